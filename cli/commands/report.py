"""`jevloop report`."""

import gc
from pathlib import Path
from typing import Annotated

import typer

from jevloop.cli.reporting import AgreementOption, Format, lay_out, refuse_to_overwrite, write

_BY_SUFFIX = {f".{form}": form for form in Format} | {".md": Format.MARKDOWN, ".htm": Format.HTML}


def command(
    paths: Annotated[
        list[Path], typer.Argument(metavar="PATH...", help="Run folders or CSV files of rows.")
    ],
    form: Annotated[
        Format | None,
        typer.Option(
            "--format", case_sensitive=False, help="Default: by --out's suffix, or table."
        ),
    ] = None,
    baseline: Annotated[
        str | None, typer.Option(metavar="ARM", help="The arm to compare with, in place of D0.")
    ] = None,
    agreement: AgreementOption = 0.9,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write here in place of stdout.")
    ] = None,
) -> None:
    """Say which level to run, and how sure that is."""
    from jevloop.report import document
    from jevloop.report.build import build_report
    from jevloop.report.formats.data import as_csv, as_json

    if out is not None:
        refuse_to_overwrite(out, paths)
        form = form or _BY_SUFFIX.get(out.suffix.casefold())
    gc.disable()  # rows hold no cycles, so looking for some only slows a large report
    report = build_report(paths, baseline, agreement=agreement)
    match form:
        case Format.JSON:
            write(as_json(report), out)
        case Format.CSV:
            write(as_csv(report), out)
        case Format.HTML:
            from jevloop.report.page import render_page

            write(render_page(report, paths), out)
        case _:
            lay_out(document.whole(report), form or Format.TABLE, out)
