"""A ticket for a finding: what a library's developer needs, and the raw logs behind it."""

import datetime as dt
import logging
import shutil
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from reportgen.api.archiving import Folder, open_archive
from reportgen.api.config import load_settings
from reportgen.archive import Archive, StoredRun
from reportgen.archive.disk import UnusableFile
from reportgen.archive.nights import ArchivedNights
from reportgen.delivery.files import private_folder
from reportgen.formats import formats_for
from reportgen.ingest.content import FileContent
from reportgen.ingest.reopen import holders, reopened
from reportgen.ingest.storage import StoredBytes
from reportgen.judging.nights.history import judge
from reportgen.judging.sections.lines import in_brief
from reportgen.judging.tickets.evidence import charts_of, facts_of, logs_of, night_titles, numbers_of
from reportgen.judging.tickets.onset import Onset, Surveyed
from reportgen.model.cutting import FEW, TOP
from reportgen.model.errors import ReportgenError
from reportgen.model.findings import Finding
from reportgen.model.markers import OUTPUT_MARKER
from reportgen.model.names import suite_title
from reportgen.model.run import Original
from reportgen.model.settings import Settings
from reportgen.parsing.surroundings import launch_lines
from reportgen.render.markdown import from_template

log = logging.getLogger(__name__)

TICKET = "ticket.md"
_NIGHTS_BEFORE, _NIGHTS_AFTER = 14, 7
_NIGHTS_JUDGED_AGAIN = dt.timedelta(days=30)


class Ticket(NamedTuple):
    path: Path
    """Of ticket.md."""
    files: list[Path]
    """All that was written."""
    findings: list[Finding]
    last_good: dt.date | None
    first_bad: dt.date


class _Logs(NamedTuple):
    """One night's logs in a ticket."""

    title: str
    date: dt.date
    folder: str
    sources: list[str]
    commands: list[str]
    problem: str = ""


def archive_ticket(
    finding: str, output: str | Path, archive: Folder = None, settings: Settings | None = None
) -> Ticket:
    """For a finding's or an incident's id: ticket.md, charts and raw logs, which only the owner can read."""
    settings, folder = settings or load_settings(), Path(output)
    store = open_archive(archive, settings)
    id = finding.strip().lower()
    reported, every = _night_that_reported(store, id, settings)
    findings = [one for one in every if id in (one.id, one.incident)]
    first_line = f"<!-- {OUTPUT_MARKER}: ticket {id} -->"
    nights = ArchivedNights(store.path, _runs_around(store, findings, reported), [], None)
    surveyed = Surveyed(nights, findings, settings, reported.manifest.layout)
    onsets = [surveyed.onset(one) for one in findings]
    with private_folder(folder, may_replace=_starts_with(folder / TICKET, first_line)) as draft:
        logs = [
            _copy_logs(store, store.find(surveyed.nights[night].run), title, lines, draft, settings)
            for (night, title), lines in _logs_by_night(onsets, surveyed).items()
        ]
        details = [
            (onset.finding, numbers_of(onset), _draw(onset, surveyed, draft) if position < FEW else [])
            for position, onset in enumerate(onsets[:TOP])
        ]
        text = from_template(
            TICKET,
            first_line=first_line,
            title=_title(findings),
            findings=findings,
            others=sum(one.incident == findings[0].incident for one in every) - len(findings),
            details=details,
            reported=reported.date,
            titles=night_titles(onsets[0]),
            has_before=onsets[0].before is not None,
            facts=facts_of(onsets, surveyed),
            logs=logs,
        )
        (draft / TICKET).write_bytes(text)
        files = sorted(folder / path.relative_to(draft) for path in draft.rglob("*") if path.is_file())
    before, after = onsets[0].before, onsets[0].after
    last_good = None if before is None else surveyed.nights[before].date
    return Ticket(folder / TICKET, files, findings, last_good, surveyed.nights[after].date)


def _title(findings: Sequence[Finding]) -> str:
    """'RCCL all_reduce bus bandwidth down 12% since ROCm 7.0.2'."""
    first = findings[0]
    if first.kind != "regression" or not first.key.get("op"):
        return first.text + (f" (and {len(findings) - 1:,} more)" if findings[1:] else "")
    return f"{suite_title(str(first.key['suite']))} {in_brief(findings)}"


def _night_that_reported(store: Archive, id: str, settings: Settings) -> tuple[StoredRun, Sequence[Finding]]:
    """The latest that has a finding or an incident with this id, and all its findings."""
    runs = store.runs_so_far()
    sources = [_as_stored(runs), _judged_again(store, runs, settings)]
    # `archive add` judges nothing, so its nights may have newer findings than any that were stored.
    if not list(_as_stored(runs[-1:])):
        sources.reverse()
    for stored, findings in (night for source in sources for night in source):
        if id and any(finding.since and id in (finding.id, finding.incident) for finding in findings):
            return stored, findings
    raise ReportgenError(
        f"{store.path} has no finding or incident '{id}'; "
        "take an id from a nightly report's Changes sheet, or from `archive report --json`"
    )


def _as_stored(runs: Sequence[StoredRun]) -> Iterator[tuple[StoredRun, Sequence[Finding]]]:
    """What `nightly` reported, newest first."""
    for stored in reversed(runs):
        try:
            summary = stored.summary()
        except UnusableFile:
            continue
        if "nights" in summary.counts:
            yield stored, summary.findings


def _judged_again(
    store: Archive, runs: Sequence[StoredRun], settings: Settings
) -> Iterator[tuple[StoredRun, Sequence[Finding]]]:
    """The findings of the recent nights, newest first."""
    if not runs:
        return
    history = judge(store.nights(), settings, runs[-1].date - _NIGHTS_JUDGED_AGAIN)
    yield runs[-1], [*history.findings, *(one.finding for one in history.within.flagged)]
    for date in sorted(history.earlier, reverse=True):
        yield store.find(str(date)), history.earlier[date]


def _runs_around(store: Archive, findings: Sequence[Finding], reported: StoredRun) -> list[StoredRun]:
    """The nights around the start of the findings, and the one that reported them."""
    runs, wanted = store.runs_so_far(), {reported.date}
    dates = sorted({stored.date for stored in runs if stored.date <= reported.date})
    for since in {dt.date.fromisoformat(finding.since or "") for finding in findings}:
        if since not in dates:
            raise ReportgenError(f"the night of {since}, on which it began, has been pruned from the archive")
        start = dates.index(since)
        wanted.update(dates[max(start - _NIGHTS_BEFORE, 0) : start + _NIGHTS_AFTER])
    return [stored for stored in runs if stored.date in wanted]


def _starts_with(path: Path, line: str) -> bool:
    try:
        return path.read_bytes().startswith(line.encode())
    except OSError:
        return False


def _logs_by_night(onsets: Sequence[Onset], surveyed: Surveyed) -> dict[tuple[int, str], dict[str, int]]:
    """By night and its title: the sources, each with a line at which its test begins."""
    found: dict[tuple[int, str], dict[str, int]] = {}
    for onset in onsets:
        for night, title in zip((onset.before, onset.after), night_titles(onset), strict=True):
            if night is not None:
                found[night, title] = logs_of(onset, night, surveyed) | found.get((night, title), {})
    return dict(sorted(found.items()))


def _copy_logs(
    store: Archive, stored: StoredRun, title: str, lines: Mapping[str, int], draft: Path, settings: Settings
) -> _Logs:
    logs = _Logs(title, stored.date, f"{title.lower().replace(' ', '-')}-{stored.date}", [], [])
    if not lines:
        return logs._replace(problem="that night has no log of it")
    programs = "|".join(format.programs for format in formats_for(settings)[0] if format.programs)
    commands = {}
    with TemporaryDirectory(dir=draft) as scratch:
        try:
            names = holders(store.raw_names(stored), lines)
            store.restore(stored, Path(scratch), set(names))
        except ReportgenError as error:
            log.warning("the ticket has no logs of %s: %s", stored.date, error)
            return logs._replace(problem=str(error))
        for entry in reopened([Original(name, Path(scratch, name)) for name in names], lines):
            copy = draft / logs.folder / entry.source
            copy.parent.mkdir(parents=True, exist_ok=True)
            with entry.stored._replace(compression=None).open() as stream, copy.open("wb") as file:
                shutil.copyfileobj(stream, file)
            commands[entry.source] = _command_above(entry.stored, lines[entry.source], programs)
    sources = sorted(commands)
    return logs._replace(
        sources=sources,
        commands=list(dict.fromkeys(filter(None, map(commands.get, sources)))),
        problem="" if len(sources) == len(lines) else "the archive has no copy of some of them",
    )


def _command_above(stored: StoredBytes, line: int, programs: str) -> str:
    """The last one that a log shows before one of its lines."""
    above = ""
    for block in FileContent(stored).blocks():
        lines = block.split("\n")[:-1]
        above = next(reversed(launch_lines(lines[:line], programs)), above)
        if (line := line - len(lines)) <= 0:
            break
    return above


def _draw(onset: Onset, surveyed: Surveyed, draft: Path) -> list[tuple[str, str]]:
    """Returns each picture's name and description."""
    from reportgen.render.pictures import SLIDE, png_of  # matplotlib is slow to import.

    drawn = []
    for by, chart in charts_of(onset, surveyed).items():
        name = f"{onset.finding.id}-{by}.png"
        (draft / name).write_bytes(png_of(chart, SLIDE))
        drawn.append((name, chart.description))
    return drawn
