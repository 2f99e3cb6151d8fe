"""The documents of a night, a comparison and a digest; and which findings `archive accept` is given."""

import datetime as dt
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeVar

from msgspec import structs

from reportgen.document import document_of
from reportgen.judging.comparing import Comparison
from reportgen.judging.fleets.within import within_run
from reportgen.judging.nights.history import History, judge
from reportgen.judging.results import stacked
from reportgen.judging.sections.changes import changes_section
from reportgen.judging.sections.digest import digest_of
from reportgen.judging.sections.figures import against_baseline, against_first
from reportgen.judging.sections.trends import trends_section
from reportgen.judging.sections.verdict import too_little, verdict_of
from reportgen.judging.sections.within import sections_within, sign_off_beside_changes
from reportgen.kinds import KINDS
from reportgen.model.document import Document, Judged, Section
from reportgen.model.errors import ReportgenError
from reportgen.model.findings import Finding
from reportgen.model.frames import RUN
from reportgen.model.history import Night, Nights
from reportgen.model.names import as_typed
from reportgen.model.run import Run
from reportgen.model.selection import glob
from reportgen.model.settings import Settings
from reportgen.model.summary import Verdict
from reportgen.model.tables import TESTS
from reportgen.views import Viewer
from reportgen.views.filtering import with_names
from reportgen.views.section import NOT_SHOWN

Judgements = TypeVar("Judgements", History, Comparison)


def for_sections(result: Judgements, settings: Settings) -> Judgements:
    """If `look.sections` picks some kinds, only bad news is told of the others."""
    picked = [kind for kind in KINDS if kind.name in settings.look.sections]
    if not picked:
        return result
    tables = {table.name for kind in picked for table in kind.tables}
    if TESTS.name in settings.look.sections:
        tables.add(TESTS.name)
    findings = tuple(finding for finding in result.findings if finding.is_open or finding.table in tables)
    return replace(result, findings=findings, tables_shown=tables)


def night_document(run: Run, history: History, nights: Nights, settings: Settings) -> Document:
    """Its summary's `counts["news"]` is 0 on a night that tells nothing new."""
    history, whole = for_sections(history, settings), with_names(run, settings)
    run, within = history.leftovers.without_superseded(whole), _within_night(history)
    viewer = Viewer([run], settings, nights=nights, is_unattended=True)
    news = sum(finding.is_news and finding.kind != "improvement" for finding in history.findings)
    news += sum(bool(section.alarm or section.doubt) for section in within)
    if len(history.nights) > 1 and too_little(history):
        news += 1
    sections = [changes_section(history), trends_section(history), *within]
    sections += sign_off_beside_changes(history.within, run, settings)
    counts = history.counts | {"news": news}
    judged = Judged(verdict_of(history, within), sections, history.environment_changes, counts)
    document = document_of(run, settings, "nightly", judged, viewer)
    figures = against_baseline(document.summary.figures, history, nights, viewer, whole)
    return replace(document, summary=structs.replace(document.summary, figures=figures))


def _within_night(history: History) -> list[Section]:
    return sections_within(history.within, between_runs=history.findings)


def comparison_document(together: Run, comparison: Comparison, settings: Settings) -> Document:
    """The best of all sides together says nothing, so a comparison has figures and charts of its own."""
    comparison, within = for_sections(comparison, settings), []
    for side in comparison.sides[1:]:
        tables = {
            name: frame.drop(columns=RUN) for name, frame in stacked([r.tables for r in side.repeats]).items()
        }
        run = replace(side.repeats[-1], tables=tables)
        found = within_run(run, settings, side.name)
        within += sections_within(found, f" ({side.name})" if len(comparison.sides) > 2 else "")
    sections = [changes_section(comparison), *(s if s.findings else replace(s, figures=()) for s in within)]
    sections += sign_off_beside_changes(found, run, settings)  # of the last side
    verdict = verdict_of(comparison, within)
    judged = Judged(verdict, sections, comparison.environment_changes, comparison.counts, own_summary=True)
    runs = [run for side in comparison.sides for run in side.repeats]
    viewer = Viewer(runs, settings, [side.name for side in comparison.sides for _ in side.repeats])
    return document_of(together, settings, "comparison", judged, viewer)


def digest_document(
    nights: Nights,
    gaps: Sequence[dt.date],
    load: Callable[[Night], Run],
    days: int,
    settings: Settings,
    today: dt.date,
) -> Document:
    """Of the `days` up to the latest night. `gaps` are the nights that are known to have brought nothing."""
    end = max([*gaps, *(night.date for night in nights.nights[-1:])], default=dt.date.min)
    first = end - dt.timedelta(min(days, end.toordinal()) - 1)
    history = for_sections(judge(nights, settings, first), settings)
    first = max(first, min([nights.nights[0].date, *gaps]))
    covered = [night for night in nights.nights if night.date >= first] or list(nights.nights[-1:])
    silent = _silent_days(history, gaps, first, end, {night.date for night in covered})
    whole = with_names(load(covered[-1]), settings)
    run = history.leftovers.without_superseded(whole)
    # Tonight's run may not have ended yet, and a single night is no pattern.
    since_then = _silent_days(history, (), end + dt.timedelta(1), today - dt.timedelta(1), set())
    judged = digest_of(history, first, silent, len(since_then) > 1, _within_night(history))
    viewer = Viewer([run], settings, nights=nights, is_unattended=True)
    document = document_of(run, settings, "digest", judged, viewer)
    own_pages = {page.name for section in judged.sections for page in section.pages}
    pages = [page for page in document.pages if page.is_view or page.name in own_pages]
    figures = [
        f if f.sheet in {p.name for p in pages} else structs.replace(f, sheet="")
        for f in document.summary.figures
    ]
    if len(covered) > 1:
        start = replace(with_names(load(covered[0]), settings), date=covered[0].date)
        no_verdict = Judged(Verdict("", "", "neutral", ()), ())
        then = document_of(start, settings, "", no_verdict, Viewer([start], settings, is_unattended=True))
        figures = list(against_first(figures, then.summary, history, settings.history.floor, whole))
    own = {item for section in judged.sections for item in section.attention} | set(judged.verdict.attention)
    attention = tuple(item for item in document.summary.attention if item in own or item.label == NOT_SHOWN)
    summary = structs.replace(
        document.summary, date=f"{first} to {end}", figures=tuple(figures), attention=attention
    )
    # A template's formulas add up whatever they are given, so they get no night from before the digest.
    for_template = Viewer([run], settings, nights=nights, since=covered[0].date, is_unattended=True)
    return replace(document, summary=summary, pages=pages, viewer=for_template, explorer=None)


def _silent_days(
    history: History, gaps: Sequence[dt.date], first: dt.date, last: dt.date, covered: set[dt.date]
) -> list[dt.date]:
    """A job that never started leaves no record, so every day counts on whose weekday the lab ever runs."""
    weekdays = {night.date.weekday() for night in history.nights} if len(history.nights) > 7 else range(7)
    every = (first + dt.timedelta(day) for day in range((last - first).days + 1))
    return [day for day in every if day not in covered and (day in gaps or day.weekday() in weekdays)]


def findings_named(wanted: str, history: History) -> list[Finding]:
    """The last night's open findings that have this id or incident, or else whose text or file it matches."""
    every = [*history.findings, *(one.finding for one in history.within.flagged)]
    standing = [f for f in every if f.kind != "new" and f.state not in ("accepted", "recovered")]
    # A pattern starts and ends at whole words, so that 'put' does not accept wgput's regression too.
    pattern = glob(as_typed(wanted)).pattern
    search = re.compile(rf"(?<![a-z0-9]){pattern}(?![a-z0-9])").search
    chosen = [finding for finding in standing if wanted in (finding.id, finding.incident)]
    if chosen := chosen or [
        f for f in standing if search(as_typed(f.text)) or search(as_typed(f.source or ""))
    ]:
        return chosen
    known = "; ".join(f"{f.id} ({f.name})" for f in standing[:5])
    if len(standing) > 5:
        known += "; ..."
    raise ReportgenError(
        f"no open finding matches '{wanted}'; " + (f"there are: {known}" if known else "there are none")
    )
