"""The commands that say what got worse."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

import reportgen
from reportgen.cli.console import fail, say
from reportgen.cli.options import ArchiveFolder, FailOnRegression, Inputs, Mailing, Reading, Workbook, command
from reportgen.cli.reports import show_report
from reportgen.model.units import count_of

app = typer.Typer()


@command(app)
def compare(
    sides: Annotated[
        list[str],
        typer.Argument(
            metavar="[NAME=]BASE [NAME=]OTHER...",
            help="Each a folder, a quoted glob of repeat folders, or an archived run's id or date.",
        ),
    ],
    options: Reading,
    output: Workbook = Path("comparison.xlsx"),
    archive: ArchiveFolder = None,
    fail_on_regression: FailOnRegression = False,
) -> None:
    """Compare runs with the first one."""
    if len(sides) < 2:
        raise typer.BadParameter("give a base and at least one side to compare with it")
    inputs = [*sides, *(side.partition("=")[2] or side for side in sides)]
    with options.progress():
        report = reportgen.compare(sides, output, options.settings(inputs, history={"archive": archive}))
    show_report(report, options)
    options.finish(report.runs, fail_on_regression and report.regressed)


@command(app)
def nightly(
    paths: Inputs,
    options: Reading,
    mailing: Mailing,
    archive: ArchiveFolder = None,
    output: Workbook = Path("report.xlsx"),
    fail_on_regression: FailOnRegression = False,
) -> None:
    """Judge a night against the archive, store it, and deliver it."""
    with options.progress():
        settings = options.settings(paths, history={"archive": archive}, mail=asdict(mailing))
        night = reportgen.nightly(paths, output=output, settings=settings)
    done = {name: getattr(night, name) for name in ("run_id", "stored", "mailed", "pushed", "problems")}
    if show_report(night, options, **done):
        if night.stored:
            say(f"Archived as run {night.run_id}")
        elif night.run_id:
            say(f"Already archived as run {night.run_id}: no new results since {night.summary.date}")
        if night.mailed:
            say(f"Mailed {', '.join(night.mailed)}")
        if night.pushed is not None:
            say(f"Pushed {count_of(night.pushed, 'point')} to InfluxDB")
    if night.problems:
        fail("; ".join(night.problems))
    options.finish(night.runs, fail_on_regression and night.regressed)
