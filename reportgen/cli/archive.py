"""The commands that look after an archive."""

from typing import Annotated

import typer
from typer import Argument, Option

import reportgen
from reportgen.cli.console import fail, say, say_table
from reportgen.cli.options import (
    ArchiveFolder,
    Basics,
    Folder,
    Inputs,
    Outputs,
    ReadingOptions,
    as_date,
    command,
)
from reportgen.cli.reports import show_report
from reportgen.model.units import count_of, figure

app = typer.Typer(
    help="Backfill, list, report, restore, verify, accept, prune and write tickets.", no_args_is_help=True
)

RunName = Annotated[str, Argument(metavar="RUN", help="A run's id, the start of one, a date or 'latest'.")]


@command(app)
def add(paths: Inputs, options: ReadingOptions, archive: ArchiveFolder = None) -> None:
    """Backfill: one run per PATH, in any order."""
    with options.progress():
        added = reportgen.archive_add(paths, archive, options.settings(paths))
    if options.wants_text({"runs": [one._asdict() for one in added]}):
        for one in added:
            if one.run:
                outcome = "stored" if one.stored else "already archived"
                say(f"{one.path}: {outcome} as run {one.run}, dated {one.date} (from {one.date_origin})")
    if problems := [one.problem for one in added if one.problem]:
        fail("; ".join(problems))
    options.finish([], options.strict and any(one.troubled_files for one in added))


@command(app, "list")
def list_runs(options: Basics, archive: ArchiveFolder = None) -> None:
    """List the runs, and the nights that had no results."""
    with options.progress():
        entries = reportgen.archive_list(archive, options.settings())
    if options.wants_text({"runs": [entry._asdict() for entry in entries]}):
        rows = [
            [e.date, e.run, e.name, e.rows, e.headline + (f" ({e.remark})" if e.remark else "")]
            for e in entries
        ]
        say_table(["DATE", "RUN", "NAME", "ROWS", "VERDICT"], rows)


@command(app)
def report(
    options: Basics,
    run: RunName = "latest",
    archive: ArchiveFolder = None,
    output: Outputs = None,
) -> None:
    """Write the report of any past run, with trends."""
    with options.progress():
        written = reportgen.archive_report(run, output or "report.xlsx", archive, options.settings())
    show_report(written, options)


@command(app)
def restore(run: RunName, output: Folder, options: Basics, archive: ArchiveFolder = None) -> None:
    """Write a run's input files back, byte for byte."""
    with options.progress():
        files = reportgen.archive_restore(run, output, archive, options.settings())
    if options.wants_text({"files": files}):
        say(f"Restored {count_of(len(files), 'file')} to {output}")


@command(app)
def verify(options: Basics, archive: ArchiveFolder = None) -> None:
    """Check that every run is there, and every file against its checksum."""
    with options.progress():
        problems = reportgen.archive_verify(archive, options.settings())
    if options.wants_text({"problems": problems}):
        for line in problems or ["The archive is sound."]:
            say(line)
    if problems:
        fail(
            f"{count_of(len(problems), 'problem')} in the archive, the first being: {problems[0]}. "
            "Add that run's logs again to repair it, or drop it with `archive prune --run ID --yes`"
        )


@command(app)
def accept(
    finding: Annotated[str, Argument(help="The id of a finding or incident, or a pattern such as 'wgput*'.")],
    reason: Annotated[str, Option(metavar="TEXT", help="Why it is expected.")],
    options: Basics,
    archive: ArchiveFolder = None,
) -> None:
    """Accept a change, a known failure or a removed test."""
    with options.progress():
        accepted = reportgen.archive_accept(finding, reason, archive, options.settings())
    if options.wants_text({"accepted": accepted}):
        for one in accepted:
            say(f"Accepted {one.id}: {one.text}")


@command(app)
def ticket(
    finding: Annotated[str, Argument(metavar="ID", help="The id of a finding or incident.")],
    output: Folder,
    options: Basics,
    archive: ArchiveFolder = None,
) -> None:
    """Write a ticket for a finding, with the logs from before and after it began."""
    with options.progress():
        written = reportgen.archive_ticket(finding, output, archive, options.settings())
    if options.wants_text(written._asdict()):
        say(f"Wrote {written.path} and {count_of(len(written.files) - 1, 'more file')}")
        say("Only you can read them. They are not redacted, so check them before you pass them on.")


@command(app)
def prune(
    options: Basics,
    run: Annotated[str | None, Option(metavar="ID", help="This one run.")] = None,
    before: Annotated[str | None, Option(metavar="YYYY-MM-DD", help="Runs before this date.")] = None,
    keep: Annotated[int | None, Option(metavar="N", min=1, help="All but the latest N nights.")] = None,
    raw_only: Annotated[bool, Option("--raw-only", help="Drop the raw logs; keep the tables.")] = False,
    yes: Annotated[bool, Option("--yes", help="Remove them. Without this, only show them.")] = False,
    archive: ArchiveFolder = None,
) -> None:
    """Remove old runs, or just their raw logs."""
    if not (run or before or keep):
        raise typer.BadParameter("say which runs, with --before, --keep or --run")
    date = before and as_date(before, "--before")
    with options.progress():
        pruned = reportgen.archive_prune(
            archive, options.settings(), run=run, before=date, keep=keep, raw_only=raw_only, confirmed=yes
        )
    if options.wants_text({"removed": yes, "raw_only": raw_only, "runs": [one._asdict() for one in pruned]}):
        for one in pruned:
            say(f"{one.date}  {one.run}  {figure(one.bytes / 1e6)} MB")
        what = count_of(len(pruned), "run")
        if raw_only:
            what = f"the raw logs of {what}"
        say(f"Removed {what}" if yes else f"Would remove {what}; add --yes to do it")
