"""A run folder, held by one run at a time."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import orjson

from jevloop.runtime.jsonl import EVENTS, ROWS, STUDY, Appender, read_lines
from jevloop.study.frozen import Frozen, freeze
from jevloop.study.ledger import Ledger
from jevloop.study.study import Study


@dataclass(frozen=True)
class RunFolder:
    path: Path
    frozen: Frozen
    ledger: Ledger
    events: Appender
    rows: Appender


@contextmanager
def open_folder(path: Path, study: Study) -> Iterator[RunFolder]:
    frozen = freeze(study)
    path.mkdir(parents=True, exist_ok=True)
    if (path / STUDY).exists():
        frozen = orjson.loads((path / STUDY).read_bytes())
    else:
        (path / STUDY).write_bytes(orjson.dumps(frozen, option=orjson.OPT_INDENT_2))
    ledger = Ledger()
    for row, _ in read_lines(path / ROWS):
        ledger.add(row)
    with ExitStack() as stack:
        events, rows = (stack.enter_context(closing(Appender(path / n))) for n in (EVENTS, ROWS))
        yield RunFolder(path, frozen, ledger, events, rows)
