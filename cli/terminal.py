"""What every command shares: its exit codes, its common options, and how it speaks."""

import contextlib
import sys
from enum import IntEnum
from typing import Annotated

import typer

from jevloop.policies.text import printable

StudyArgument = Annotated[
    str, typer.Argument(metavar="STUDY", help="A TOML file, or the name of a shipped study.")
]
SetOption = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change a key, as in limits.usd=5."),
]


class ExitCode(IntEnum):
    OK = 0
    INCOMPLETE = 1
    BAD_USAGE = 2
    INTERRUPTED = 130


def tell(message: str) -> None:
    """Say something on stderr. A closed stderr never stops a run."""
    with contextlib.suppress(OSError):
        print(printable(message), file=sys.stderr, flush=True)
