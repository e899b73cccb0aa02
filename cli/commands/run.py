"""`jevloop run`."""

from pathlib import Path
from typing import Annotated

import typer

from jevloop.cli.terminal import SetOption, StudyArgument


def command(
    study: StudyArgument,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The run folder to write or resume.")],
    overrides: SetOption = None,
) -> None:
    """Run a study, then print its report."""
    from jevloop.cli.running import run_to_the_end
    from jevloop.study.study import load_study

    raise typer.Exit(run_to_the_end(load_study(study, overrides or ()), out))
