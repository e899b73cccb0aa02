"""`jevloop run`."""

from pathlib import Path
from typing import Annotated

import typer

from jevloop.cli.terminal import EventsOption, RayOption, SetOption, StudyArgument, WorkersOption


def command(
    study: StudyArgument,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The run folder to write or resume.")],
    overrides: SetOption = None,
    events: EventsOption = None,
    workers: WorkersOption = None,
    ray: RayOption = None,
) -> None:
    """Run a study, then print its report."""
    from jevloop.cli.running import run_in_foreground
    from jevloop.study.study import load_study

    loaded = load_study(study, overrides or ())
    raise typer.Exit(run_in_foreground(loaded, out, events=events, workers=workers, ray=ray))
