"""Looking after an archive."""

import datetime as dt
import logging
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from reportgen.api import dating
from reportgen.api.config import load_settings
from reportgen.api.loading import Paths, as_paths, load_whole, settled
from reportgen.archive import Archive, StoredRun, receipts
from reportgen.delivery.files import refuse_inside_archive
from reportgen.document import document_of
from reportgen.ingest.dates import FROM_PARENT, named_date
from reportgen.judging.nights.history import History, acceptance_of, judge, prepare
from reportgen.model.errors import ReportgenError
from reportgen.model.run import Run
from reportgen.model.settings import Settings
from reportgen.render.xlsx.layout import workbook_of
from reportgen.views import Viewer
from reportgen.views.filtering import with_names

log = logging.getLogger(__name__)

Folder = str | Path | None
_EVIDENCE_NIGHTS = 20


class Added(NamedTuple):
    path: Path
    run: str | None = None
    date: dt.date | None = None
    date_origin: str = ""
    stored: bool = False
    troubled_files: int = 0
    problem: str | None = None


class ListedRun(NamedTuple):
    date: dt.date
    run: str | None
    name: str
    rows: int | None
    headline: str
    remark: str = ""


class PrunedRun(NamedTuple):
    date: dt.date
    run: str
    bytes: int


def open_archive(folder: Folder, settings: Settings | None, may_be_new: bool = False) -> Archive:
    if not (named := folder or (settings or load_settings()).history.archive):
        raise ReportgenError("no archive is named; pass --archive DIR, or set history.archive")
    archive = Archive(Path(named))
    if not may_be_new:
        archive.require()
    return archive


def archive_add(paths: Paths, archive: Folder = None, settings: Settings | None = None) -> list[Added]:
    """Stores one run for each path. One that cannot be stored does not stop the others."""
    paths = as_paths(paths)
    settings = settled(settings, paths)
    store = open_archive(archive, settings, may_be_new=True)
    if settings.date and len(paths) > 1:
        raise ReportgenError("--date would give all these runs one date; add them one at a time")
    named = {path: named_date([path]) for path in paths}
    # A date in a parent that they all share says nothing about which night each one is.
    share_a_date = len(paths) > 1 and len(set(named.values())) == 1
    # Logs that turn up twice keep the date that they were first stored under.
    oldest_first = sorted(paths, key=lambda path: named[path] or (dt.date.max,))
    added = [_add(store, path, settings, share_a_date) for path in oldest_first]
    if any(one.stored for one in added):
        prepare(store.nights(), settings)
    return added


def _add(store: Archive, path: Path, settings: Settings, ignore_parents: bool) -> Added:
    try:
        run = load_whole(path, settings, digests=True)
        if ignore_parents and run.date_origin == FROM_PARENT:
            run = dating.dated_by_files(run)
        new = store.candidate(run)
        stored, is_new = new.earlier, False
        if stored is None or not new.is_archived:
            if problem := dating.problem_with_date(new.run, store, dt.date.today()):
                raise ReportgenError(problem)
            named = with_names(new.run, settings)
            document = document_of(named, settings, viewer=Viewer([named], settings, is_unattended=True))
            stored, is_new = store.store(new, workbook_of(document), document.summary)
    except ReportgenError as error:
        return Added(path, problem=str(error))
    return Added(path, stored.id, stored.date, stored.manifest.date_origin, is_new, len(run.troubled_files))


def archive_list(archive: Folder = None, settings: Settings | None = None) -> list[ListedRun]:
    """The runs, and the nights that brought none, oldest first."""
    store = open_archive(archive, settings)
    runs = store.runs()
    counting = {stored.date: stored.id for stored in runs if stored.manifest.has_results}
    entries = []
    for stored in runs:
        manifest = stored.manifest
        remarks = {
            "only its logs were kept": not manifest.has_results,
            "a later run counts": counting.get(stored.date, stored.id) != stored.id,
            "logs pruned": not stored.has_raw,
        }
        remark = ", ".join(text for text, applies in remarks.items() if applies)
        entries.append(
            ListedRun(stored.date, stored.id, manifest.name, stored.result_rows, manifest.headline, remark)
        )
    dates = {stored.id: stored.date for stored in runs}
    for gap in store.gaps():
        if gap.date not in dates.values():
            since = dates.get(gap.stale_run or "")
            headline = f"no new results since {since}" if since else "no results"
            entries.append(ListedRun(gap.date, None, "", None, headline))
    return sorted(entries, key=lambda entry: entry.date)


def find_results(store: Archive, name: str) -> StoredRun:
    stored = store.find(name)
    if not stored.manifest.has_results:
        raise ReportgenError(f"only the logs of run {stored.id} were kept; `archive restore` gives them back")
    return stored


def archive_load(run: str = "latest", archive: Folder = None, settings: Settings | None = None) -> Run:
    """An archived run's tables. `run` is an id, the start of one, a date or 'latest'."""
    store = open_archive(archive, settings)
    return store.load(find_results(store, run))


def archive_restore(
    run: str, output: str | Path, archive: Folder = None, settings: Settings | None = None
) -> list[Path]:
    """Writes a run's input files under `output`, byte for byte."""
    store = open_archive(archive, settings)
    refuse_inside_archive(Path(output, "file"))
    return store.restore(store.find(run), Path(output))


def archive_verify(archive: Folder = None, settings: Settings | None = None) -> list[str]:
    """What is missing or damaged, each with its file's name. Empty means sound."""
    return [str(problem) for problem in open_archive(archive, settings).verify()]


def archive_prune(
    archive: Folder = None,
    settings: Settings | None = None,
    *,
    run: str | None = None,
    before: dt.date | None = None,
    keep: int | None = None,
    raw_only: bool = False,
    confirmed: bool = False,
) -> list[PrunedRun]:
    """The runs that meet every condition given. Unless `confirmed`, nothing is removed."""
    if not (run or before or keep):
        raise ReportgenError("say which runs to prune, with `run`, `before` or `keep`")
    store = open_archive(archive, settings)
    runs = store.runs()
    # A run that was deleted by hand, or whose manifest is damaged, is known only by its receipt.
    lost = receipts.latest(store.path).get(run or "")
    if lost and not raw_only and all(stored.id != lost.run for stored in runs):
        if confirmed:
            store.remove(lost)
        return [PrunedRun(lost.date, lost.run, 0)]
    kept = sorted({stored.date for stored in store.runs_so_far()})[-keep:] if keep else []
    cutoff = min([before or dt.date.max, *kept])
    named = [store.find(run)] if run else runs
    old = [stored for stored in named if stored.date < cutoff]
    if raw_only:
        old = [stored for stored in old if stored.has_raw]
    history = _history(store, settings or load_settings()) if old and not raw_only else None
    if history and not run:
        old = _not_needed_as_evidence(old, store, history)
    pruned = [PrunedRun(stored.date, stored.id, stored.size(raw_only)) for stored in old]
    if confirmed:
        if history and old:
            _renew_acceptances(store, history, max(stored.date for stored in old))
        for stored in old:
            store.remove(receipts.Receipt(stored.manifest.stored_at, stored.id, stored.date), raw_only)
    return pruned


def _history(store: Archive, settings: Settings) -> History | None:
    with suppress(ReportgenError):
        return judge(store.nights(), settings)
    return None


def _renew_acceptances(store: Archive, history: History, pruned_until: dt.date) -> None:
    """An acceptance is read on its own night, so one that still holds moves to the latest."""
    for record in history.records.values():
        if record.accepted_on and record.accepted_on <= pruned_until < history.nights[-1].date:
            for way in sorted(record.accepted_ways) or [record.finding.failure]:
                store.accept(acceptance_of(replace(record.finding, failure=way), history, record.reason))


def _not_needed_as_evidence(old: list[StoredRun], store: Archive, history: History) -> list[StoredRun]:
    """Without the nights from before it began, an open finding would vanish."""
    dates = [night.date for night in store.nights().nights]
    findings = [finding for finding in history.findings if finding.is_open]
    began = min((f.since for f in findings if f.since and f.kind in ("regression", "missing")), default="")
    evidence = [date for date in dates if str(date) < began][-_EVIDENCE_NIGHTS:]
    prunable = [stored for stored in old if not evidence or stored.date < evidence[0]]
    if len(prunable) < len(old):
        log.warning(
            "keeping the nights from %s, which open findings rest on; accept those to prune more", evidence[0]
        )
    return prunable
