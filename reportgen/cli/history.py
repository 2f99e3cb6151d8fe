"""The commands that say what got worse."""

from dataclasses import asdict
from typing import Annotated

import typer

import reportgen
from reportgen.cli.console import fail, say
from reportgen.cli.options import (
    ArchiveFolder,
    Basics,
    By,
    FailOnRegression,
    Gates,
    Inputs,
    Mailing,
    Note,
    Outputs,
    ReadingOptions,
    Template,
    Title,
    Where,
    as_where,
    command,
)
from reportgen.cli.reports import show_report
from reportgen.model.units import count_of

app = typer.Typer()


@command(app)
def compare(
    sides: Annotated[
        list[str],
        typer.Argument(
            metavar="[NAME=]BASE [NAME=]OTHER...",
            help="Each a folder, a quoted glob of repeats, an archived run, or archived dates FIRST..LAST.",
        ),
    ],
    options: ReadingOptions,
    gates: Gates,
    output: Outputs = None,
    by: By = None,
    where: Where = None,
    template: Template = None,
    archive: ArchiveFolder = None,
    fail_on_regression: FailOnRegression = False,
) -> None:
    """Compare runs with the first one, in comparison.xlsx."""
    if len(sides) < 2:
        raise typer.BadParameter("give a base and at least one side to compare with it")
    inputs = [*sides, *(side.partition("=")[2] or side for side in sides)]
    with options.progress():
        settings = options.settings(
            inputs,
            by=by,
            where=as_where(where),
            history={"archive": archive},
            template=template,
            **gates.overrides,
        )
        report = reportgen.compare(sides, output or "comparison.xlsx", settings)
    show_report(report, options)
    options.finish(report.runs, (fail_on_regression and report.regressed) or gates.tripped(report, settings))


@command(app)
def nightly(
    paths: Inputs,
    options: ReadingOptions,
    gates: Gates,
    mailing: Mailing,
    archive: ArchiveFolder = None,
    output: Outputs = None,
    by: By = None,
    template: Template = None,
    fail_on_regression: FailOnRegression = False,
) -> None:
    """Judge a night against the archive, store it, and deliver it."""
    with options.progress():
        settings = options.settings(
            paths,
            by=by,
            history={"archive": archive},
            mail=asdict(mailing),
            template=template,
            **gates.overrides,
        )
        night = reportgen.nightly(paths, output=output or "report.xlsx", settings=settings)
    done = {name: getattr(night, name) for name in ("run_id", "stored", "mailed", "pushed", "problems")}
    if show_report(night, options, **done):
        if night.stored:
            say(f"Archived as run {night.run_id}")
        elif night.run_id:
            say(f"Already archived as run {night.run_id}")
        if night.mailed:
            say(f"Mailed {', '.join(night.mailed)}")
        if night.pushed is not None:
            say(f"Pushed {count_of(night.pushed, 'point')} to InfluxDB")
    if night.problems:
        fail("; ".join(night.problems))
    options.finish(night.runs, (fail_on_regression and night.regressed) or gates.tripped(night, settings))


@command(app)
def digest(
    options: Basics,
    archive: ArchiveFolder = None,
    days: Annotated[int, typer.Option(metavar="N", min=1, help="How many days it covers.")] = 7,
    output: Outputs = None,
    template: Template = None,
    title: Title = None,
    note: Note = None,
) -> None:
    """Write digest.xlsx: what happened in the days up to the latest night."""
    with options.progress():
        report = reportgen.digest(
            archive,
            days,
            output or "digest.xlsx",
            options.settings(title=title, note=note, template=template),
        )
    show_report(report, options)
