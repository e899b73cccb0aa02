"""Running a study in the foreground."""

from pathlib import Path

import anyio

from jevloop.cli.terminal import ExitCode, tell
from jevloop.study.folder import open_folder
from jevloop.study.run import StudyRun
from jevloop.study.study import Study


def run_to_the_end(study: Study, out: Path) -> ExitCode:
    with open_folder(out, study) as folder:

        async def run() -> bool:
            end = await StudyRun(study, folder, tell).run()
            tell(f"{end.finished}/{end.planned} episodes finished. {end.stopped_by or ''}")
            return end.finished == end.planned

        complete = anyio.run(run, backend=study.table.backend)
    return ExitCode.OK if complete else ExitCode.INCOMPLETE
