"""The commands that work on one run."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from msgspec.structs import asdict as fields_of

import reportgen
from reportgen.cli.console import fail, say, say_summary, say_table
from reportgen.cli.options import (
    Basics,
    By,
    Folder,
    Gates,
    Inputs,
    Mailing,
    Note,
    Outputs,
    ReadingOptions,
    Template,
    Where,
    as_where,
    command,
)
from reportgen.model.units import count_of

if TYPE_CHECKING:
    from reportgen.api.reports import Report

app = typer.Typer()

_VALUES_SHOWN = 12


def show_report(report: "Report", options: Basics, **more: object) -> bool:
    """Returns whether it printed text. `more` is added to the JSON."""
    as_json = {**fields_of(report.summary), "output": report.path, "outputs": report.paths, **more}
    if in_text := options.wants_text(as_json):
        say_summary(report.summary)
        if report.paths:
            say(f"Wrote {', '.join(map(str, report.paths))}")
    return in_text


@command(app)
def build(
    paths: Inputs,
    options: ReadingOptions,
    gates: Gates,
    output: Outputs = None,
    by: By = None,
    where: Where = None,
    template: Template = None,
    retest: Annotated[
        list[Path] | None,
        typer.Option(metavar="PATH", help="Later logs that replace the same tests on the same nodes."),
    ] = None,
) -> None:
    """Write report.xlsx, and print the verdict and key figures."""
    with options.progress():
        settings = options.settings(
            [*paths, *(retest or ())], by=by, where=as_where(where), template=template, **gates.overrides
        )
        report = reportgen.build(paths, output or "report.xlsx", settings, retest=retest or ())
    show_report(report, options)
    options.finish(report.runs, gates.tripped(report, settings))


@command(app)
def inspect(
    paths: Inputs,
    options: ReadingOptions,
    show_columns: Annotated[
        bool, typer.Option("--columns", help="Show what views and marks can select.")
    ] = False,
) -> None:
    """Show what each file was taken for, or why it was skipped."""
    if show_columns:
        _show_columns(paths, options)
        return
    # These import pandas, which --help does without.
    from reportgen.api.loading import nothing_found
    from reportgen.model.frames import rows_of

    with options.progress():
        run = reportgen.inspect(paths, options.settings(paths))
    columns = ("status", "format", "rows", "source", "message")
    files = rows_of(run.files, (*columns, "folder", "line"))
    counts = {name: len(table) for name, table in run.tables.items()}
    if options.wants_text({"date": run.date, "files": files, "counts": counts}):
        say_table(
            [column.upper() for column in columns], [[file[column] for column in columns] for file in files]
        )
        say("Rows: " + (", ".join(f"{name} {count:,}" for name, count in counts.items() if count) or "none"))
    if not run.has_results:
        fail(nothing_found(run, paths, hint=False))
    options.finish([run], warn=False)


def _show_columns(paths: list[Path], options: ReadingOptions) -> None:
    from reportgen.model.units import size_label
    from reportgen.views.columns import choices_of

    with options.progress():
        settings = options.settings(paths)
        tables = choices_of(reportgen.load(paths, settings), settings)
    if not options.wants_text(
        {"tables": {name: [one._asdict() for one in own] for name, own in tables.items()}}
    ):
        return
    for name, choices in tables.items():
        rows = []
        for one in choices:
            if one.is_measured:
                values = f"{one.values[0]:.4g} to {one.values[1]:.4g} {one.unit}"
            else:
                words = [size_label(value) if one.unit == "B" else str(value) for value in one.values]
                values = ", ".join(words[:_VALUES_SHOWN])
                if one.distinct > _VALUES_SHOWN:
                    values += f" and {one.distinct - _VALUES_SHOWN:,} more"
            rows.append([one.column, values])
        say_table([f"TABLE {name}", "VALUES"], rows)
        say("")


@command(app)
def export(
    paths: Inputs,
    output: Folder,
    options: ReadingOptions,
    format: Annotated[
        Literal["csv", "json", "parquet", "influx", "tuning"], typer.Option(help="The files' format.")
    ] = "csv",
    where: Where = None,
) -> None:
    """Write one file per table, such as DIR/sweeps.csv; or the tuning files to ship."""
    with options.progress():
        written = reportgen.export(paths, output, format, options.settings(paths, where=as_where(where)))
    tunings = [one._asdict() for one in written.tunings]
    if options.wants_text({"files": written.paths, "pushed": written.pushed, "tunings": tunings}):
        for one in written.tunings:
            say(f"Wrote {one.path}: kept {count_of(one.kept, 'solution')} and left out {one.left_out:,}")
        if not tunings:
            say(f"Wrote {count_of(len(written.paths), 'table')} to {output}")
        if written.pushed is not None:
            say(f"Pushed {count_of(written.pushed, 'point')} to InfluxDB")
    options.finish([written.run])


@command(app)
def plot(paths: Inputs, output: Folder, options: ReadingOptions, by: By = None, where: Where = None) -> None:
    """Write the charts as PNG and SVG."""
    with options.progress():
        written = reportgen.plot(paths, output, options.settings(paths, by=by, where=as_where(where)))
    if options.wants_text({"files": written.paths}):
        say(f"Wrote {count_of(len(written.paths) // 2, 'chart')} to {output}, as PNG and SVG")
    options.finish([written.run])


@command(app)
def mail(
    workbook: Annotated[Path, typer.Argument(metavar="REPORT.xlsx", help="A workbook that reportgen wrote.")],
    mailing: Mailing,
    options: Basics,
    note: Note = None,
    dry_run: Annotated[
        Path | None, typer.Option(metavar="FILE.eml", help="Write the mail; send nothing.")
    ] = None,
) -> None:
    """Send a report."""
    with options.progress():
        mailed = reportgen.mail(workbook, options.settings(note=note, mail=asdict(mailing)), dry_run)
    if options.wants_text({**asdict(mailed), "output": dry_run}) and (dry_run or mailed.accepted):
        say(f"Wrote {dry_run}; nothing was sent" if dry_run else f"Mailed {', '.join(mailed.accepted)}")
    if mailed.problem:
        fail(mailed.problem)
