"""Judges a night against those before it. The result depends only on the nights and the acceptances."""

import datetime as dt
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from reportgen.judging.changes.environment import Timeline
from reportgen.judging.changes.judgement import Judgement, sensitivity_of
from reportgen.judging.changes.wording import Contrasts
from reportgen.judging.fleets.targets import columns_named
from reportgen.judging.fleets.within import Within
from reportgen.judging.leftovers import Leftovers
from reportgen.judging.nights.changed import PER_MILLE
from reportgen.judging.nights.checkpoints import Batch, Checkpoints, acceptances_in, batches_of
from reportgen.judging.nights.life import OpenFinding
from reportgen.judging.nights.replay import Replay
from reportgen.judging.results import columns_needed
from reportgen.judging.series.curves import Curves
from reportgen.judging.statistics.detector import Detector
from reportgen.judging.statistics.noise import WORSE
from reportgen.kinds import RESULT_TABLES
from reportgen.model.errors import ReportgenError
from reportgen.model.findings import Finding
from reportgen.model.history import Acceptance, Address, Night, Nights, address_of
from reportgen.model.layout import Layout
from reportgen.model.renaming import renamed
from reportgen.model.settings import Settings
from reportgen.model.tables import ENVIRONMENT, FILES, TESTS


@dataclass(frozen=True, eq=False)
class History(Judgement):
    nights: Sequence[Night]
    """The recent ones that were read. The last is the one that was judged."""
    curves: Curves
    detector: Detector
    timeline: Timeline
    within: Within
    """What the last night shows by itself."""
    records: Mapping[str, OpenFinding]
    """Every open or accepted finding, by id."""
    leftovers: Leftovers
    earlier: Mapping[dt.date, Sequence[Finding]]
    """The findings of the earlier nights that were asked for."""


def judge(
    nights: Nights, settings: Settings, since: dt.date = dt.date.max, told_until: dt.date | None = None
) -> History:
    """Judges the last night, and keeps the findings of the others from `since` on.

    `told_until` is the last night whose report reached its readers, if that is not the night before.
    """
    if not nights.nights:
        raise ReportgenError("there is no night to judge; store one with `reportgen archive add`")
    earlier: dict[dt.date, Sequence[Finding]] = {}
    replay = _replayed(nights, batches_of(nights.nights), settings, since, told_until, earlier)
    if replay is None:
        raise ReportgenError("the latest night cannot be read; `reportgen archive verify` says why")
    tonight, timeline = len(replay.nights) - 1, replay.evidence.timeline
    findings = tuple(earlier.pop(replay.nights[-1].date))
    contrasts, restless = replay.changed.contrasts(tonight), timeline.restless(tonight)
    counts = {
        "nights": len(nights.nights),
        **_counts(replay),
        "within_noise": _within_noise(replay, contrasts),
    }
    return History(
        findings=findings,
        counts=counts,
        environment_changes=tuple(c for c in timeline.changes_on(tonight) if c.key not in restless),
        contrasts={None: contrasts},
        moved=replay.moved,
        sensitivity=sensitivity_of(replay.changed.detector.visible(tonight)),
        nights=replay.nights,
        curves=replay.changed.curves,
        detector=replay.changed.detector,
        timeline=timeline,
        within=_within(replay, findings),
        records={id: record for records in replay.records.values() for id, record in records.items()},
        leftovers=replay.leftovers,
        earlier=earlier,
    )


def prepare(nights: Nights, settings: Settings) -> None:
    """Brings the cache up to date after nights were added, so that the next night need not."""
    full = [batch for batch in batches_of(nights.nights) if batch.is_full]
    if Checkpoints(nights, full, settings).latest(len(full))[0] < len(full):
        _replayed(nights, full, settings, dt.date.max, None, {})


def acceptance_of(finding: Finding, history: History, reason: str) -> Acceptance:
    """What to store when someone accepts one of the last night's findings."""
    night, moved, followed = history.nights[-1], history.moved.get(finding.id), history.curves.followed
    subject = history.records[finding.id].subject
    series = next((series.number for series in followed.series if series.identity == subject), None)
    address = address_of(finding) if series is None else followed.address(series)
    worst = round(moved.worst * PER_MILLE) if moved else None
    seen: Address = {
        "kind": finding.kind,
        "run": night.run,
        "failure": finding.failure or None,
        "worst": worst,
    }
    return Acceptance(finding.id, night.date, reason, address | seen)


def _replayed(
    nights: Nights,
    batches: Sequence[Batch],
    settings: Settings,
    since: dt.date,
    told_until: dt.date | None,
    kept: dict[dt.date, Sequence[Finding]],
) -> Replay | None:
    """Judges the last batch, and as many before it as it takes. Findings from `since` on go into `kept`."""
    layout = Layout(settings.layout).names if settings.layout else ()
    marked = (FILES,) if columns_named(settings, FILES) else ()
    columns = {
        table.name: list(dict.fromkeys([*columns_needed(table), *columns_named(settings, table), *layout]))
        for table in (*RESULT_TABLES, TESTS, ENVIRONMENT, *marked)
        if table.judging or table in (TESTS, ENVIRONMENT) or columns_named(settings, table)
    }
    columns[ENVIRONMENT.name] = list(dict.fromkeys([*columns[ENVIRONMENT.name], "value"]))
    checkpoints, replay = Checkpoints(nights, batches, settings), None
    first, checkpoint = checkpoints.latest(sum(nights.nights[b.start].date <= since for b in batches[1:]))
    for number, batch in list(enumerate(batches))[first:]:
        replay = past = None  # Two at once would double the memory.
        past, start = (
            nights.read(batch.lookback, batch.stop, columns, layout),
            nights.nights[batch.start].date,
        )
        past = replace(past, tables=renamed(past.tables, settings.names))
        if past.nights and past.nights[-1].date >= start:
            replay = Replay(past, start, acceptances_in(nights, batch), checkpoint, settings, since)
            replay.run(told_until)
            kept |= {
                date: found
                for date, found in replay.between_nights.items()
                if date >= since or batch is batches[-1]
            }
            checkpoint = checkpoints.keep(number + 1, replay.checkpoint()) if batch.is_full else checkpoint
    return replay


def _within(replay: Replay, between_nights: Sequence[Finding]) -> Within:
    """A node that has gone missing since earlier nights does not also lack what its peers ran."""
    gone = {f.node for f in between_nights if f.kind == "missing" and f.state != "recovered"}
    findings = {f.id: f for f in replay.within_night if f.kind != "missing" or f.node not in gone}
    return replay.nodes.within(len(replay.nights) - 1).with_findings(findings)


def _within_noise(replay: Replay, contrasts: Contrasts) -> int:
    """How many series are slower tonight by twice the floor, and yet no finding."""
    detector, curves = replay.changed.detector, contrasts.curves
    windows = detector.levels.windows
    slower = windows.curve[windows.mean(contrasts.worse - 2 * curves.floors[:, WORSE]) > 0]
    return len({*slower[curves.is_counted[slower]].tolist()} - {curve for curve, _ in detector.shifts()})


def _counts(replay: Replay) -> dict[str, int]:
    attendance, tonight = replay.evidence.attendance, len(replay.nights) - 1
    curves, count = attendance.curves, len(attendance.curves)
    known, measured, stale = (
        ~np.isnan(curves.costs),
        attendance.measured[:count],
        attendance.stale[:count, -1],
    )
    wanted = curves.is_counted & ~np.isin(np.arange(count), list(replay.retired()))
    compared = curves.with_points(known[:, -1] & known[:, :-1].any(1)) & wanted
    now, was = measured[:, -1] & wanted, measured[:, :-1].any(1)
    gone = was & ~now & wanted
    gone[gone] = [
        replay.evidence.absences.is_due(number, tonight) for number in np.flatnonzero(gone).tolist()
    ]
    negative = attendance.negative[:count, -1] & wanted & ~gone
    flags = {
        "series": now | gone | negative,
        "negative": negative,
        "compared": compared,
        "stale": now & stale,
        "no_baseline": now & ~was & ~stale,
        "not_comparable": was & now & ~compared & ~stale,
        "no_result": gone,
        "disagreeing": curves.disagreeing[:, -1] & compared,
    }
    counts = {name: int(which.sum()) for name, which in flags.items()}
    return counts | {"passed_unmeasured": attendance.passed_unmeasured(slice(-1), slice(-1, None))}
