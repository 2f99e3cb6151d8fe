"""One night: judge it, archive it, write its report and deliver it."""

import datetime as dt
import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from dataclasses import replace as replace_field
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from reportgen.api import dating
from reportgen.api.archiving import open_archive
from reportgen.api.dating import Calendar
from reportgen.api.delivering import Delivery, attempt
from reportgen.api.history import judged_night
from reportgen.api.loading import Paths, as_paths, inspect, nothing_found, settled
from reportgen.api.reports import (
    DEFAULT_OUTPUT,
    Outputs,
    Report,
    checked_outputs,
    in_template,
    spare_inputs,
    write_report,
)
from reportgen.archive import Archive, Candidate, StoredRun
from reportgen.archive.identity import unread_id
from reportgen.archive.raw import every_file
from reportgen.document.verdict import with_late_doubt
from reportgen.ingest.dates import FROM_NAME
from reportgen.ingest.newest_night import newest_night
from reportgen.model.document import Document
from reportgen.model.errors import ReportgenError
from reportgen.model.paths import Names
from reportgen.model.privacy import without_homes
from reportgen.model.run import Run
from reportgen.model.settings import Settings
from reportgen.model.summary import Item, Summary
from reportgen.model.words import listed
from reportgen.render.xlsx.layout import workbook_of

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class NightlyReport(Report):
    run_id: str | None = None
    """The archived run that holds these logs; None if none does, or if there was nothing new."""
    stored: bool = False
    """Whether this call archived it."""
    mailed: list[str] = field(default_factory=list)
    pushed: int | None = None
    problems: list[str] = field(default_factory=list)
    """What could not be done. One step's failure does not stop the others."""


def nightly(
    paths: Paths,
    archive: str | Path | None = None,
    output: Outputs = DEFAULT_OUTPUT,
    settings: Settings | None = None,
    now: dt.datetime | None = None,
) -> NightlyReport:
    """Calling it again does only what was left undone. `now` stands in for the clock."""
    outputs, paths = checked_outputs(output), as_paths(paths)
    settings = settled(settings, paths)
    now = (now or dt.datetime.now()).astimezone()
    return _Nightly(paths, open_archive(archive, settings, may_be_new=True), outputs, settings, now).run()


class LeftOut(NamedTuple):
    """The dated folders and files below the input that are of other nights."""

    entries: int = 0
    never_read: Sequence[str] = ()
    """Those that are newer than the archive's latest night."""

    def noted_in(self, summary: Summary) -> Summary:
        if not self.entries:
            return summary
        words = "1 dated folder or file of another night"
        if self.entries > 1:
            words = f"{self.entries:,} dated folders or files of other nights"
        if self.never_read:
            words += f", of which {len(self.never_read):,} no report has covered: {listed(self.never_read)}"
        item = Item("warning" if self.never_read else "neutral", "Left out", words)
        return replace(
            summary, attention=(*summary.attention, item), counts=summary.counts | {"left_out": self.entries}
        )


@dataclass
class _Nightly:
    paths: list[Path]
    archive: Archive
    outputs: tuple[Path, ...]
    settings: Settings
    now: dt.datetime
    problems: list[str] = field(default_factory=list)
    left_out: LeftOut = field(default_factory=LeftOut)

    def __post_init__(self) -> None:
        self.delivery = Delivery(self.archive, self.settings, self.problems)
        self.calendar = Calendar(self.archive, self.paths, self.settings.date, self.now)

    def run(self) -> NightlyReport:
        if missing := [path for path in self.paths if not path.exists()]:
            return self._without_results(f"{missing[0]} does not exist")
        try:
            self.paths = self._newest_night()
            run = inspect(self.paths, self.settings, digests=True)
            if not run.has_results:
                unread = run if len(run.troubled_files) else None
                return self._without_results(nothing_found(run, self.paths), unread)
            spare_inputs(self.outputs, [run])
            return self._with_results(run)
        except ReportgenError as error:
            cause = str(error)
        except MemoryError:
            cause = "out of memory"
        except Exception as error:  # Even a fault of reportgen's own must not make a night silent.
            if self.settings.traceback:
                raise
            cause = f"internal error ({type(error).__name__}); --traceback shows where"
        return self._failed(cause)

    def _newest_night(self) -> list[Path]:
        up_to = self.settings.date or dating.last_possible_date(self.archive, self.now.date())
        names = Names(self.settings.history.ignore)
        paths, others = newest_night(self.paths, up_to, [self.archive.path, *self.outputs], names)
        last = max((stored.date for stored in self.archive.runs_so_far()), default=dt.date.min)
        missed = [other.path for other in others if last < other.date <= up_to]
        if missed:
            log.warning(
                "only the newest night is read; store %s with `archive add`",
                listed(list(map(str, missed)), 1),
            )
        self.left_out = LeftOut(len(others), [str(path.relative_to(self.paths[0])) for path in missed])
        return paths

    def _with_results(self, run: Run) -> NightlyReport:
        tonight = self.archive.candidate(run)
        seen = tonight.earlier or self.archive.superset_of(run)
        date = seen and self.calendar.night_of_leftovers(run, seen)
        if seen and date and not self.delivery.is_owed(tonight.earlier):
            return self._unjudged(date, f"no new results since {seen.date}", stale=seen)
        if tonight.earlier:
            as_archived = self.archive.load(tonight.earlier) if tonight.is_archived else tonight.run
            return self._judged(tonight._replace(run=as_archived))
        run = self.calendar.with_trusted_date(run, self.paths)
        if problem := dating.problem_with_date(run, self.archive, self.now.date()):
            self.problems.append(problem)
            run = replace_field(run, date=self.calendar.next_night())
        return self._judged(tonight._replace(run=run), may_keep=not problem)

    def _judged(self, tonight: Candidate, may_keep: bool = True) -> NightlyReport:
        history, document = judged_night(self.archive, tonight, self.settings, self.delivery.is_owed)
        document = replace_field(document, summary=self.left_out.noted_in(document.summary))
        document, workbook = self._with_workbook(document)
        summary, run_id, stored = document.summary, None, False
        with attempt(self.problems):
            if may_keep:
                if not tonight.is_archived:
                    _, stored = self.archive.store(tonight, workbook, summary, self.now)
                run_id = tonight.id
        if not run_id:
            unsaved = Item("bad", "Not archived", without_homes(self.problems[0]))
            headline, attention = f"{summary.headline}; not archived", (unsaved, *summary.attention)
            summary = replace(summary, headline=headline, archived=None, tone="bad", attention=attention)
        written: tuple[Path, ...] = ()
        with attempt(self.problems):
            write_report(document, self.outputs, self.settings, workbook)
            written = self.outputs
        # Adding a capture does not make the same logs news again.
        occasion = tonight.earlier.first_id if tonight.earlier else tonight.id
        filename = next((path.name for path in self.outputs if path.suffix == ".xlsx"), DEFAULT_OUTPUT)
        mailed = self.delivery.mail(occasion, summary, workbook, filename, even_if_quiet=not run_id)
        pushed = None
        if may_keep:
            pushed = self.delivery.push(occasion, history.leftovers.without_copies(tonight.run))
        return NightlyReport(
            written, summary, (tonight.run,), history.trips, run_id, stored, mailed, pushed, self.problems
        )

    def _with_workbook(self, document: Document) -> tuple[Document, bytes]:
        """A template that cannot be filled does not cost the night its verdict."""
        if self.settings.template:
            try:
                return in_template(document, self.settings.template)
            except ReportgenError as error:
                self.problems.append(str(error))
                item = Item("warning", "Template", without_homes(str(error)))
                summary = with_late_doubt(document.summary, "template not filled", [item])
                document = replace_field(document, summary=summary)
        return document, workbook_of(document)

    def _without_results(self, cause: str, unread: Run | None = None) -> NightlyReport:
        date = self.calendar.night_without_results(self.paths)
        return self._unjudged(date, "no results", cause, unread=unread)

    def _failed(self, cause: str) -> NightlyReport:
        """The logs are kept unread, so that the night can be reported once the cause is mended."""
        unread = Run(self.paths[0].absolute().name, None, FROM_NAME, None, {}, tuple(every_file(self.paths)))
        date = self.calendar.night_without_results(self.paths)
        return self._unjudged(date, "the report failed", cause, unread=unread, is_gap=False)

    def _unjudged(
        self,
        date: dt.date,
        headline: str,
        cause: str = "",
        stale: StoredRun | None = None,
        unread: Run | None = None,
        is_gap: bool = True,
    ) -> NightlyReport:
        """Silence looks like success, so a night with nothing to judge is mailed too."""
        self.problems.append(cause or headline)
        summary = Summary(
            title=self.settings.title or self._last_title(),
            date=str(date),
            headline=headline,
            verdict=f"{headline.capitalize()}, so nothing was judged"
            + (f": {without_homes(cause)}." if cause else "."),
            tone="bad",
            organisation=self.settings.organisation,
            note=self.settings.note,
        )
        occasion, run_id, stored = f"failure-{date}", None, False
        with attempt(self.problems):
            if is_gap:
                occasion = self.archive.record_gap(date, stale, self.now).id
        with attempt(self.problems):
            if unread and unread.originals:
                logs = Candidate(unread_id(unread), replace_field(unread, date=date))
                stored, run_id = self.archive.store(logs, None, summary, self.now)[1], logs.id
                kept = f" The logs are kept in the archive, as run {run_id}."
                summary = replace(summary, verdict=summary.verdict + kept)
        mailed = self.delivery.mail(occasion, summary, None, "", even_if_quiet=True)
        return NightlyReport((), summary, (), False, run_id, stored, mailed, None, self.problems)

    def _last_title(self) -> str:
        with suppress(ReportgenError, IndexError):
            return (
                self.archive.runs_so_far()[-1]
                .summary()
                .title.replace("benchmarks", "nightly")
                .replace("Benchmarks", "Nightly")
            )
        return "Nightly"
