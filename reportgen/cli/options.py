"""The options that several commands share, declared once."""

import datetime as dt
import inspect
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

import reportgen
from reportgen.cli import console
from reportgen.model.errors import ReportgenError

if TYPE_CHECKING:
    from reportgen.api.reports import Report
    from reportgen.model.run import Run
    from reportgen.model.settings import Settings

log = logging.getLogger(__name__)

GATE_TRIPPED = 3
_WARNINGS_SHOWN = 5

Inputs = Annotated[list[Path], typer.Argument(metavar="PATH...", help="Folders or files of benchmark logs.")]
Outputs = Annotated[
    list[Path] | None,
    Option("--output", "-o", metavar="FILE", help="The report: .xlsx, .html or .md. Repeat it for several."),
]
Folder = Annotated[Path, Option("--output", "-o", metavar="DIR", help="The folder to write to.")]
ArchiveFolder = Annotated[Path | None, Option(metavar="DIR", help="The archive; or set history.archive.")]
Title = Annotated[str | None, Option(metavar="TEXT", help="The report's title.")]
Note = Annotated[str | None, Option(metavar="TEXT", help="A remark for the readers.")]
By = Annotated[str | None, Option(metavar="NAME", help="Rank the values of a layout name, column or fact.")]
Where = Annotated[
    list[str] | None, Option(metavar="KEY=VALUE", help="Keep only the results that match; or KEY!=VALUE.")
]
Template = Annotated[Path | None, Option(metavar="FILE.xlsx", help="Your own workbook, to be filled in.")]
FailOnRegression = Annotated[bool, Option("--fail-on-regression", help="Exit 3 if something got worse.")]
FailOnOutlier = Annotated[bool, Option("--fail-on-outlier", help="Exit 3 if a node is an outlier.")]
FailOnTarget = Annotated[bool, Option("--fail-on-target", help="Exit 3 if a pass mark is missed.")]


@dataclass(frozen=True)
class Basics:
    config: Annotated[
        Path | None, Option(metavar="FILE", help="Settings; the default is ./reportgen.toml.")
    ] = None
    as_json: Annotated[bool, Option("--json", help="Print one JSON object and nothing else.")] = False
    quiet: Annotated[bool, Option("--quiet", "-q", help="Print only warnings and errors.")] = False

    def settings(self, inputs: Sequence[Path | str] = (), **overrides: Any) -> "Settings":
        settings: Settings = reportgen.load_settings(self.config, inputs, **overrides)
        return settings

    def progress(self) -> Any:
        return console.progress(not self.quiet)

    def wants_text(self, as_json: object) -> bool:
        """Prints the JSON if that was asked for, and says whether to print text instead."""
        if self.as_json:
            console.say_json(as_json)
        return not (self.as_json or self.quiet)


@dataclass(frozen=True)
class ReadingOptions(Basics):
    """For the commands that read logs."""

    meta: Annotated[list[str] | None, Option(metavar="KEY=VALUE", help="A fact, such as bkc=25.11.")] = None
    title: Title = None
    note: Note = None
    device: Annotated[str | None, Option(metavar="ID", help="The GPU, whatever the files name.")] = None
    date: Annotated[str | None, Option(metavar="YYYY-MM-DD", help="The run's date.")] = None
    project_to: Annotated[list[str] | None, Option(metavar="ID", help="Estimate times on this GPU.")] = None
    layout: Annotated[str | None, Option(metavar="PATTERN", help="Name the parts of paths: '{node}/*'.")] = (
        None
    )
    workers: Annotated[int | None, Option(metavar="N", min=1, help="Read on at most N cores.")] = None
    traceback: Annotated[bool, Option("--traceback", help="Show where a parser crashed.")] = False
    strict: Annotated[bool, Option("--strict", help="Exit 3 if a file was not read whole.")] = False

    def settings(self, inputs: Sequence[Path | str] = (), **overrides: Any) -> "Settings":
        flags = {
            name: getattr(self, name)
            for name in ("title", "note", "device", "project_to", "layout", "workers")
        }
        flags["traceback"] = self.traceback or None
        date = self.date and as_date(self.date, "--date")
        return super().settings(
            inputs, meta=dict(map(_fact, self.meta or ())), date=date, **flags, **overrides
        )

    def finish(self, runs: Sequence["Run"], tripped: bool = False, warn: bool = True) -> None:
        """Warns of files in trouble, and exits with 3 if a gate that was asked for has tripped."""
        troubled = [
            f"{file.source}: {file.message}" for run in runs for file in run.troubled_files.itertuples()
        ]
        if warn:
            for text in troubled[:_WARNINGS_SHOWN]:
                log.warning("%s", text)
            if rest := troubled[_WARNINGS_SHOWN:]:
                log.warning("%s more files were not read whole; `reportgen inspect` lists them", len(rest))
        if tripped or (self.strict and troubled):
            raise typer.Exit(GATE_TRIPPED)


@dataclass(frozen=True)
class Gates:
    fail_on_outlier: FailOnOutlier = False
    fail_on_target: FailOnTarget = False

    @property
    def overrides(self) -> dict[str, bool]:
        return {"sign_off": True} if self.fail_on_outlier else {}

    def tripped(self, report: "Report", settings: "Settings") -> bool:
        if self.fail_on_target and not settings.targets:
            console.fail("--fail-on-target has no pass mark to check; set [[targets]] in the config")
        if self.fail_on_outlier and not report.summary.counts.get("compared_with_peers"):
            console.fail(
                "--fail-on-outlier had nothing to compare: no test ran in three like places;"
                " if your folders are nodes, say so with --layout '{node}/*'"
            )
        return (self.fail_on_outlier and report.has_outlier) or (self.fail_on_target and report.missed_target)


@dataclass(frozen=True)
class Mailing:
    to: Annotated[list[str] | None, Option(metavar="ADDRESS", help="A recipient; repeat for more.")] = None
    cc: Annotated[list[str] | None, Option(metavar="ADDRESS", help="A recipient in copy.")] = None
    bcc: Annotated[list[str] | None, Option(metavar="ADDRESS", help="A hidden recipient.")] = None
    sender: Annotated[str | None, Option("--from", metavar="ADDRESS", help="The sender.")] = None
    subject: Annotated[str | None, Option(metavar="TEXT", help="In place of the verdict.")] = None
    smtp: Annotated[str | None, Option(metavar="HOST:PORT", help="The mail server.")] = None


def as_date(text: str, option: str) -> dt.date:
    try:
        return dt.date.fromisoformat(text)
    except ValueError:
        raise typer.BadParameter(
            f"'{text}' is not a date; write it as YYYY-MM-DD", param_hint=option
        ) from None


def as_where(conditions: list[str] | None) -> dict[str, list[str]]:
    """Values that are given for one key are alternatives."""
    where: dict[str, list[str]] = {}
    for key, _, value in (condition.partition("=") for condition in conditions or ()):
        if not key.strip() or not value.strip():
            raise typer.BadParameter(
                "write it as KEY=VALUE or KEY!=VALUE, such as op=put", param_hint="--where"
            )
        where.setdefault(key.replace(" ", ""), []).append(value.strip())
    return where


def _fact(text: str) -> tuple[str, str]:
    key, _, value = text.partition("=")
    if not key.strip() or not value.strip():
        raise typer.BadParameter("write it as KEY=VALUE, such as bkc=25.11", param_hint="--meta")
    return key.strip(), value.strip()


def command(app: typer.Typer, name: str | None = None) -> Callable[[Callable[..., None]], None]:
    """Like `app.command`, but a parameter of one of the classes above stands for all its options."""

    def register(function: Callable[..., None]) -> None:
        parameters = inspect.signature(function).parameters.values()
        groups = {
            p.name: p.annotation
            for p in parameters
            if p.annotation in (Basics, ReadingOptions, Gates, Mailing)
        }
        fields = {name: inspect.signature(group).parameters for name, group in groups.items()}

        @wraps(function)
        def call(**values: Any) -> None:
            built = {n: group(**{f: values[f] for f in fields[n]}) for n, group in groups.items()}
            own = {p.name: values[p.name] for p in parameters if p.name not in groups}
            try:
                function(**own, **built)
            except ReportgenError as error:
                if any(isinstance(group, Basics) and group.as_json for group in built.values()):
                    console.say_json({"error": str(error)})
                raise

        flat = [p for p in parameters if p.name not in groups]
        flat += [p for group in fields.values() for p in group.values()]
        call.__signature__ = inspect.Signature([p.replace(kind=p.KEYWORD_ONLY) for p in flat])  # type: ignore[attr-defined]
        call.__annotations__ = {p.name: p.annotation for p in flat}
        app.command(name)(call)

    return register
