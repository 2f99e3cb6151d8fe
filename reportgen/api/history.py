"""What an archive's nights say: a night's report, the digest, and the findings that can be accepted."""

import datetime as dt
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace as replace_field

from msgspec.structs import replace

from reportgen.api.archiving import Folder, find_results, open_archive
from reportgen.api.config import load_settings
from reportgen.api.judged import digest_document, findings_named, night_document
from reportgen.api.reports import DEFAULT_OUTPUT, Outputs, Report, checked_outputs, publish, write_report
from reportgen.archive import Archive, Candidate, StoredRun
from reportgen.archive.disk import UnusableFile
from reportgen.judging.nights.history import History, acceptance_of, judge
from reportgen.model.document import Document
from reportgen.model.errors import ReportgenError
from reportgen.model.findings import Finding
from reportgen.model.privacy import without_homes
from reportgen.model.settings import Settings


def judged_night(
    store: Archive,
    tonight: Candidate,
    settings: Settings,
    is_owed: Callable[[StoredRun], bool] = lambda _: False,
) -> tuple[History, Document]:
    """`is_owed` says whether a night's mail has yet to reach anyone."""
    nights = store.nights(tonight)
    history = judge(nights, settings, told_until=_told_until(store, nights.nights[-1].date, is_owed))
    document = night_document(tonight.run, history, nights, settings)
    archived = without_homes(str(store.workbook_path(tonight.id)))
    return history, replace_field(document, summary=replace(document.summary, archived=archived))


def _told_until(store: Archive, tonight: dt.date, is_owed: Callable[[StoredRun], bool]) -> dt.date:
    """The last night that was reported on. `archive add` reports nothing, so it counts no nights."""
    for stored in reversed(store.runs_so_far()):
        with suppress(UnusableFile):
            if stored.date < tonight and "nights" in stored.summary().counts and not is_owed(stored):
                return stored.date
    return dt.date.min


def archive_report(
    run: str = "latest",
    output: Outputs = DEFAULT_OUTPUT,
    archive: Folder = None,
    settings: Settings | None = None,
) -> Report:
    """The report of a past run, judged against the nights before it."""
    outputs, settings = checked_outputs(output), settings or load_settings()
    store = open_archive(archive, settings)
    stored = find_results(store, run)
    loaded, then = store.load(stored), stored.summary()
    title = settings.title or (None if then.title.lower().endswith("benchmarks") else then.title)
    settings = replace(
        settings, title=title, note=then.note, organisation=settings.organisation or then.organisation
    )
    history, document = judged_night(store, Candidate(stored.id, loaded), settings)
    write_report(document, outputs, settings)
    return Report(outputs, document.summary, (loaded,), history.trips)


def digest(
    archive: Folder = None,
    days: int = 7,
    output: Outputs = "digest.xlsx",
    settings: Settings | None = None,
    today: dt.date | None = None,
) -> Report:
    """The report of the days up to the latest night. `today` stands in for the clock."""
    outputs, settings = checked_outputs(output), settings or load_settings()
    if days < 1:
        raise ReportgenError("a digest covers at least one day")
    store = open_archive(archive, settings)
    nights = store.nights()
    # A night whose logs could only be kept brought no results either.
    gaps = {gap.date for gap in store.gaps()} | {s.date for s in store.runs() if not s.manifest.has_results}
    document = digest_document(
        nights,
        sorted(gaps),
        lambda night: store.load(store.find(str(night.date))),
        days,
        settings,
        today or dt.date.today(),
    )
    return Report(outputs, publish(document, outputs, settings), ())


def archive_accept(
    finding: str, reason: str, archive: Folder = None, settings: Settings | None = None
) -> list[Finding]:
    """Accepts the latest night's findings that have this id, are of this incident, or match this pattern."""
    settings = settings or load_settings()
    store = open_archive(archive, settings)
    if not reason.strip() or not finding.strip():
        raise ReportgenError("give a finding and a reason; they stay in the archive for whoever asks later")
    latest = store.find("latest")
    run = store.load(latest)
    nights = store.nights(Candidate(latest.id, run))
    history = judge(nights, settings)
    chosen = findings_named(finding, history)
    for one in chosen:
        store.accept(acceptance_of(one, history, reason))
    return [replace(one, state="accepted", reason=reason) for one in chosen]
