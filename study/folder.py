"""A run folder, held by one run at a time, and mended when it is opened."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import orjson

from jevloop.runtime.faults import UsageError
from jevloop.runtime.jsonl import EVENTS, ROWS, STUDY, Appender, mend_tail, read_lines, to_line
from jevloop.runtime.lock import held
from jevloop.study.changes import carry_over
from jevloop.study.file import apply_overrides
from jevloop.study.frozen import FORMAT, Frozen, freeze
from jevloop.study.ledger import Ledger
from jevloop.study.recovery import recover_rows
from jevloop.study.study import Study


@dataclass(frozen=True)
class RunFolder:
    path: Path
    frozen: Frozen
    ledger: Ledger
    events: Appender
    rows: Appender
    is_resumed: bool

    @property
    def run_id(self) -> str:
        return str(self.frozen["run_id"])

    def record_checkpoints(self, study: Study) -> None:
        """Keep what each server says it serves, and refuse a server that now says otherwise."""
        for role, model in study.models.items():
            record = self.frozen["models"][role]
            if model.checkpoint is None or model.checkpoint == record.get("checkpoint"):
                continue
            if record.get("checkpoint") and self.ledger.finished:
                raise UsageError(
                    f"the {role} served {record['checkpoint']!r} in this run, and now serves "
                    f"{model.checkpoint!r}. Serve the same checkpoint, or run into a new folder"
                )
            record["checkpoint"] = model.checkpoint
            _write_frozen(self.path, self.frozen)


@contextmanager
def open_folder(path: Path, study: Study) -> Iterator[RunFolder]:
    """Start a run of `study` in `path`, or go on with the one that is there."""
    frozen = freeze(study)
    with ExitStack() as stack:
        try:
            path.mkdir(parents=True, exist_ok=True)
            stack.enter_context(held(path))
            is_resumed = _has_episodes(path)
            if (path / STUDY).exists() or is_resumed:
                frozen = _continued(path, frozen, is_resumed)
            _write_frozen(path, frozen)
            events, rows = (stack.enter_context(_appender(path / name)) for name in (EVENTS, ROWS))
        except OSError as error:
            cause = "it is a file" if isinstance(error, FileExistsError) else error.strerror
            raise UsageError(
                f"cannot use {path} as a run folder: {cause}. Choose another"
            ) from None
        ledger = _take_stock(path, events, rows)
        yield RunFolder(path.resolve(), frozen, ledger, events, rows, is_resumed)


def read_frozen(path: Path) -> Frozen:
    try:
        frozen = orjson.loads((path / STUDY).read_bytes().removeprefix(b"\xef\xbb\xbf"))
    except OSError:
        raise UsageError(f"{path} is no run folder: it has no {STUDY}") from None
    except orjson.JSONDecodeError:
        frozen = None
    if not isinstance(frozen, dict) or not isinstance(frozen.get("format"), int):
        raise UsageError(f"{path / STUDY} is damaged or is not jevloop's; restore it")
    if frozen["format"] > FORMAT:
        raise UsageError(f"{path} was written by a later jevloop; upgrade to open it")
    return frozen


def frozen_study(path: Path, overrides: list[str]) -> Study:
    """The study that was last run in this folder."""
    frozen = read_frozen(path)
    apply_overrides(frozen["study"], overrides)
    return Study(frozen["study"], live=frozen["live"])


def _has_episodes(path: Path) -> bool:
    starts = read_lines(path / EVENTS, containing=b'"episode_started"')
    return any(read_lines(path / ROWS)) or any(starts)


def _continued(path: Path, new: Frozen, is_resumed: bool) -> Frozen:
    old = read_frozen(path)
    if not is_resumed:  # nothing ran, so nothing is frozen yet
        return new | {"run_id": old["run_id"]}
    try:
        return carry_over(old, new)
    except UsageError as error:
        raise UsageError(
            f"{path} holds a run, and {error}\nUndo that, or run into a new folder"
        ) from None


def _write_frozen(path: Path, frozen: Frozen) -> None:
    draft = path / f".{STUDY}.new"
    with draft.open("wb") as file:
        file.write(orjson.dumps(frozen, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE))
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path / STUDY)


def _appender(path: Path) -> closing[Appender]:
    mend_tail(path)
    return closing(Appender(path))


def _take_stock(path: Path, events: Appender, rows: Appender) -> Ledger:
    ledger = Ledger()
    for row, _ in read_lines(path / ROWS):
        ledger.add(row)
    for row in recover_rows(
        path / EVENTS, events, ledger.lacks_row, "interrupted", "the run was killed"
    ):
        rows.write(to_line(row))
        ledger.add(row)
    return ledger
