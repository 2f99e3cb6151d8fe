"""Judges the last night against those before it. State is worked out anew from nights and acceptances."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from reportgen.analysis.acceptances import Accepted, series_mapping, settle
from reportgen.analysis.arrays import Flags, Floats, Ints, coded, last_true, median, ranked
from reportgen.analysis.attendance import Attendance, Subject
from reportgen.analysis.detection import WORSE, Detector, Shift
from reportgen.analysis.judgement import COLUMNS_NEEDED, Judgement, environment_changes, worst_first
from reportgen.analysis.matching import Names
from reportgen.analysis.panel import Layout, Panel, follow_all, panel_of
from reportgen.analysis.series import Coded, Followed
from reportgen.analysis.wording import KINDS, Contrasts, Worded, without_lone_opposite, word
from reportgen.model.environment import fact_title
from reportgen.model.errors import ReportgenError
from reportgen.model.findings import EnvironmentChange, Finding, State
from reportgen.model.frames import rows_of
from reportgen.model.history import Acceptance, Night, Past
from reportgen.model.schema import Row
from reportgen.model.settings import Settings
from reportgen.model.tables import ENVIRONMENT, FILES

__all__ = ["COLUMNS_NEEDED", "History", "acceptance_of", "judge"]

SUSPECT_THAT_TRIPS = 0.25
_FACTS_QUOTED = 3


@dataclass(frozen=True, eq=False)
class History(Judgement):
    nights: Sequence[Night]
    subjects: Mapping[str, Subject]
    """What each finding is about, by its id."""
    environment_on: Callable[[int], list[EnvironmentChange]]
    """What changed between a night and the one before."""


class _News(NamedTuple):
    subject: int
    finding: Finding
    state: State
    since: int
    reason: str = ""
    worded: Worded | None = None


def judge(past: Past, settings: Settings) -> History:
    if not past.nights:
        raise ReportgenError("there is no night to judge; store one with `reportgen archive add`")
    count, names = len(past.nights), Names(settings.history.ignore)
    judged, tests = follow_all(past.tables, count, names)
    followed = [table.followed for table in judged]
    panel = panel_of(judged, _stale(past, followed), Layout(count, slice(None)), settings)
    attendance = Attendance(panel, followed, tests, names)
    dates = [night.date for night in past.nights]
    accepted = settle(past.acceptances, attendance.subjects, dates)
    last_present = last_true(attendance.present)
    retired = {a.subject for a in accepted if a.kind == "missing" and a.night > last_present[a.subject]}
    view, costs, floors = panel.costs(settings)
    contrasts, shifts = _shifts(panel, view, costs, floors, accepted)

    @cache
    def facts_on(night: int) -> list[Row]:
        table = past.tables[ENVIRONMENT.name]
        return rows_of(table[table["night"] == night], COLUMNS_NEEDED[ENVIRONMENT.name])

    @cache
    def environment_on(night: int) -> list[EnvironmentChange]:
        return environment_changes(facts_on(night - 1), facts_on(night), names) if night else []

    findings, moved, subjects = [], {}, {}
    latest = {(a.subject, a.kind): a for a in accepted}
    still_run = (news for news in shifts if news.subject not in retired)
    for news in (*_failures(attendance, latest), *_absences(attendance, latest), *still_run):
        subject = subjects[news.finding.id] = attendance.subjects[news.subject]
        dated = replace(
            news.finding,
            state=news.state,
            since=dates[news.since].isoformat(),
            source=news.finding.source or subject.cell("source"),
            reason=news.reason,
            environment=_in_words(environment_on(count - 1 if news.state == "recovered" else news.since)),
        )
        findings.append(dated)
        if news.worded:
            moved[dated.id] = news.worded.moved
    return History(
        findings=worst_first(findings, moved),
        counts=_counts(panel, costs, retired),
        environment_changes=tuple(environment_on(count - 1)),
        trips=any(map(_trips, findings)),
        panel=panel,
        contrasts={None: contrasts},
        moved=moved,
        nights=past.nights,
        costs=costs,
        subjects=subjects,
        environment_on=environment_on,
    )


def acceptance_of(finding: Finding, history: History, reason: str) -> Acceptance:
    """What to store when someone accepts one of `history.findings`."""
    series = series_mapping(history.subjects[finding.id].series, finding.kind)
    return Acceptance(finding.id, history.nights[-1].date, reason, series)


def _trips(finding: Finding) -> bool:
    return finding.is_open and (finding.state != "suspect" or abs(finding.change or 0) > SUSPECT_THAT_TRIPS)


def _stale(past: Past, tables: Sequence[Followed]) -> list[Flags]:
    """Each table's sightings in a file whose content an earlier night had."""
    files = past.tables[FILES.name]
    night, digest = files["night"].to_numpy(np.int64), coded(files["digest"])[0]
    first_night = np.full(digest.max(initial=0) + 1, len(past.nights))
    np.minimum.at(first_night, digest, night)
    again = (digest > 0) & (night > first_night[digest])
    codes, sources = coded(files["source"])
    stale = night[again], Coded(codes[again], sources)
    return [np.isin(t.files_of(t.night, t.columns["source"]), t.files_of(*stale)) for t in tables]


def _shifts(
    panel: Panel, view: Ints, costs: Floats, floors: Floats, accepted: Sequence[Accepted]
) -> tuple[Contrasts, list[_News]]:
    tonight = costs.shape[1] - 1
    detector = Detector(costs, panel.curve_of, floors)
    by_night = defaultdict(list)
    for acceptance in (a for a in accepted if a.kind in KINDS and a.subject < len(panel.curves)):
        by_night[acceptance.night].append(acceptance)
    shown: dict[tuple[int, int], tuple[Shift, int, Accepted | None]] = {}
    for night in range(tonight + 1):
        detector.step()
        if night == tonight:
            baselines = detector.baselines()
        for acceptance in by_night[night]:
            curve, direction = acceptance.subject, KINDS.index(acceptance.kind)
            # What was accepted shows once more, on the next night, so that its readers learn why it went.
            for shift in detector.shifts(curve) if night >= tonight - 1 else ():
                if shift.direction == direction and shift.state != "recovered":
                    shown[curve, direction] = shift, night, acceptance
            detector.accept(curve, direction)
    for shift in detector.shifts():
        if shift.direction == WORSE or shift.state != "recovered":
            shown[shift.curve, shift.direction] = shift, tonight - (shift.state == "recovered"), None

    past = np.where(baselines >= 0, np.take_along_axis(panel.values, baselines[None], -1), np.nan)
    old, worded = median(past), defaultdict(list)
    pairs = {}
    for key, (shift, night, _) in sorted(shown.items(), reverse=True):
        values = panel.values[:, panel.curves[shift.curve].points, : night + 1]
        pairs[key] = median(values[..., shift.baseline]), ranked(values, last_true(~np.isnan(values)))
        old[:, panel.curves[shift.curve].points] = pairs[key][0]
    contrasts = Contrasts(panel, view, floors, old, panel.values[..., tonight])
    for (curve, direction), (shift, _, _) in shown.items():
        flagged = shift.points - panel.curves[curve].points.start
        if found := word(contrasts.between(curve, *pairs[curve, direction]), direction, flagged):
            worded[curve].append(found)
    news = []
    for curve, both in worded.items():
        is_live = all(shown[curve, KINDS.index(w.finding.kind)][0].state != "recovered" for w in both)
        for found in without_lone_opposite(both, keep_regression=True) if is_live else both:
            shift, _, by = shown[curve, KINDS.index(found.finding.kind)]
            ending = (
                ", now recovered" if shift.state == "recovered" else ", by slow drift" if shift.drift else ""
            )
            finding = replace(found.finding, text=found.finding.text + ending)
            news.append(
                _News(
                    curve,
                    finding,
                    "accepted" if by else shift.state,
                    shift.since,
                    by.reason if by else "",
                    found,
                )
            )
    return contrasts, news


def _failures(attendance: Attendance, accepted: Mapping[tuple[int, str], Accepted]) -> Iterator[_News]:
    failed, present = attendance.failed, attendance.present
    tonight = failed.shape[1] - 1
    for number in np.flatnonzero(failed.any(1) & present[:, tonight]).tolist():
        attended = np.flatnonzero(present[number])
        recovered = not failed[number, tonight]
        attended = attended[:-1] if recovered else attended
        streak = attended[last_true(~failed[number, attended]) + 1 :]
        if not len(streak):
            continue
        since, finding = int(streak[0]), attendance.failure(number, slice(streak[-1], streak[-1] + 1))
        if recovered:
            yield _News(number, replace(finding, text=f"{finding.name}: no longer fails"), "recovered", since)
        elif (known := accepted.get((number, "failed"))) and known.night >= since:
            yield _News(number, finding, "accepted", since, known.reason)
        else:
            yield _News(number, finding, "confirmed", since)


def _absences(attendance: Attendance, accepted: Mapping[tuple[int, str], Accepted]) -> Iterator[_News]:
    """Tests that are missing, back or new."""
    tonight = attendance.present.shape[1] - 1
    if not tonight:
        return
    here, last = attendance.present[:, tonight], last_true(attendance.present[:, :tonight])
    retired = {n: a for (n, kind), a in accepted.items() if kind == "missing" and a.night > last[n]}
    earlier, last_night, now = slice(0, tonight), slice(tonight - 1, tonight), slice(tonight, None)
    absent = attendance.expected & ~here
    absent[[n for n, acceptance in retired.items() if acceptance.night < tonight - 1]] = False
    for number in attendance.unexplained(np.flatnonzero(absent), earlier, now):
        finding = attendance.subjects[number].finding("missing", "missing", earlier)
        known = retired.get(number)
        yield _News(
            number,
            finding,
            "accepted" if known else "confirmed",
            last[number] + 1,
            known.reason if known else "",
        )
    arrived = attendance.expected & here & (last < tonight - 1) & ~attendance.failed[:, tonight]
    for number in attendance.unexplained(np.flatnonzero(arrived), now, last_night):
        subject = attendance.subjects[number]
        if last[number] < 0 or number in retired:
            yield _News(number, subject.finding("new", "new", now), "confirmed", tonight)
        else:
            yield _News(
                number, subject.finding("missing", "no longer missing", now), "recovered", last[number] + 1
            )


def _counts(panel: Panel, costs: Floats, retired: set[int]) -> dict[str, int]:
    known = ~np.isnan(costs)
    compared = np.bincount(panel.curve_of, known[:, -1] & known[:, :-1].any(1), len(panel.curves)) > 0
    now, was, stale = panel.measured[:, -1], panel.measured[:, :-1].any(1), panel.stale[:, -1]
    gone = was & ~now
    gone[[number for number in retired if number < len(gone)]] = False
    left_over = was & now & ~compared & ~stale
    flags = {
        "series": now | gone,
        "compared": compared,
        "stale": stale,
        "no_baseline": now & ~was & ~stale,
        "ambiguous": left_over & panel.unmatched.any(1),
        "not_comparable": left_over & ~panel.unmatched.any(1),
        "no_result": gone,
    }
    return {"nights": costs.shape[1], **{name: int(which.sum()) for name, which in flags.items()}}


def _in_words(changes: Sequence[EnvironmentChange]) -> str:
    """'ROCm 6.4.1 to 7.0.0'. A fact that only one of the nights captured is not known to have changed."""
    known = [f"{fact_title(c.key)} {_brief(c.old)} to {_brief(c.new)}" for c in changes if c.old and c.new]
    more = f"; and {len(known) - _FACTS_QUOTED} more" if len(known) > _FACTS_QUOTED else ""
    return "; ".join(known[:_FACTS_QUOTED]) + more


def _brief(value: str) -> str:
    return value if len(value) <= 40 else value[:39] + "…"
