"""The digest of some days: what began, what recovered, what is still open, and the empty nights."""

import datetime as dt
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from reportgen.judging.nights.history import History
from reportgen.judging.sections import lines
from reportgen.judging.sections.charts import leading, night_chart
from reportgen.judging.sections.lines import described, in_brief, incidents_of, status_of
from reportgen.judging.sections.trends import environment_log, trends_section
from reportgen.judging.sections.verdict import recoveries, tests_counted, too_little
from reportgen.model.blocks import ANCHOR, TONE, Block, Heading, Listing, Prose
from reportgen.model.document import Judged, Page, Section
from reportgen.model.findings import Finding
from reportgen.model.schema import Row, text, whole
from reportgen.model.summary import Item, Tone, Verdict
from reportgen.model.units import count_of
from reportgen.model.words import capital, listed

PAGE = "Digest"

_NOUNS = {
    lines.REGRESSION: "regression",
    lines.FAILED: "failure",
    lines.MISSING: "missing test",
    lines.NOT_RERUN: "test not rerun",
}
_LESSER = {lines.FLAKY: "flaky test", lines.SUSPECT: "suspect", lines.IMPROVED: "improvement"}
_COLUMNS = (
    text("status", "Status"),
    text("what", "What"),
    text("since", "Began"),
    text("ended", "Ended"),
    whole("days", "Days"),
    text("remarks", "Remarks"),
    text("incident", "Incident"),
)


class Episode(NamedTuple):
    """An incident, as it was last reported."""

    findings: list[Finding]
    ended: dt.date | None
    """The night on which it recovered, or was accepted."""

    @property
    def first(self) -> Finding:
        return self.findings[0]

    @property
    def began(self) -> dt.date:
        return dt.date.fromisoformat(self.first.since or "")


def episodes_of(history: History) -> list[Episode]:
    """Of the nights that the history kept. Suspects count only on the last night."""
    last: dict[tuple[str, str | None], tuple[Finding, dt.date]] = {}
    for date, findings in (*history.earlier.items(), (history.nights[-1].date, history.findings)):
        for finding in findings:
            known = last.get(name := (finding.id, finding.since))
            if finding.kind != "new" and not (known and known[0].state == finding.state == "accepted"):
                last[name] = finding, date
    tonight = {(finding.id, finding.since): finding for finding in history.findings if finding.is_open}
    # One of a pool of nodes is reported only on the nights when it runs.
    tonight |= {name: f for name, (f, _) in last.items() if f.kind == "regression" and f.trips and f.node}
    over = {
        name: finding
        for name, (finding, _) in last.items()
        if finding.state in ("recovered", "accepted") or status_of(finding) is lines.IMPROVED
    }
    # The failures of a test that turned out to be flaky are told as that.
    flaky = {finding.name for finding, _ in last.values() if finding.kind == "flaky"}
    ended = incidents_of(f for f in over.values() if not (f.kind == "failed" and f.name in flaky))
    found = [Episode(incident, None) for incident in incidents_of(tonight.values())]
    return found + [Episode(same, max(last[f.id, f.since][1] for f in same)) for same in ended]


def digest_of(
    history: History,
    first: dt.date,
    without_results: Sequence[dt.date],
    has_stopped: bool,
    within: Sequence[Section],
) -> Judged:
    """`first` is the digest's first day. `within` has the last night's slow nodes and pass marks.

    `has_stopped` says that nights have been due since the last one.
    """
    episodes, last = episodes_of(history), history.nights[-1].date
    episodes = [episode for episode in episodes if (episode.ended or first) >= first]
    rows = [_row(episode, history, first) for episode in episodes]
    items = [Item(row[TONE] or "neutral", row["status"], row["line"], row[ANCHOR]) for row in rows]
    nights = len(history.earlier) + (1 if last >= first else 0)
    blocks: list[Block] = [Heading("What happened" if rows else "Nothing got worse"), Listing(_COLUMNS, rows)]
    if without_results:
        dates = [str(date) for date in without_results]
        which = f"{count_of(len(dates), 'night')}: {listed(dates, 7)}"
        items.append(Item("warning", "No results", which, PAGE))
        blocks += [Heading("Nights with no results"), Prose(", ".join(dates))]
    blocks += environment_log(history, first)

    standing = [s for s in within if any(finding.state == "confirmed" for finding in s.findings)]
    parts = [*_tally(episodes, first), *filter(None, (s.alarm or s.result for s in standing))]
    if caveat := too_little(history):
        parts.append(f"{caveat} on the last night" if len(history.nights) > 1 else caveat)
    if without_results:
        parts.append(f"{count_of(len(without_results), 'night')} with no results")
    if has_stopped:
        parts.insert(0, f"no results since {last}")
        items.insert(0, Item("warning", "No results", f"nothing has been stored since {last}", PAGE))
    span = f"{count_of(nights, 'night')} with results from {first} to {max([last, *without_results])}"
    tone: Tone = "good"
    if any(episode.first.trips and episode.first.kind != "flaky" for episode in episodes) or standing:
        tone = "bad"
    elif has_stopped or without_results or caveat or any(episode.first.is_open for episode in episodes):
        tone = "warning"
    headline = ", ".join(parts)
    if not has_stopped and (still_open := _still_open(episodes)):
        headline = "; ".join(
            filter(None, [f"{parts[0]}: {in_brief(still_open[0].findings)}", ", ".join(parts[1:])])
        )
    sentence, method = f"{capital(headline)}.", f"This covers {history.counts['series']:,} series, on {span}."
    page = Page(PAGE, "What began, what recovered and what is still open", blocks, remark=f"{capital(span)}.")
    charts = [night_chart(history, finding) for finding in leading(history) if finding.trips][:2]
    findings = [finding for episode in episodes for finding in episode.findings]
    changes = Section("changes", [page], charts=charts, findings=findings)
    sections = [changes, trends_section(history), *within]
    counts = {"nights": nights, "nights_without_results": len(without_results)}
    counts["series"] = history.counts["series"]
    return Judged(Verdict(headline, sentence, tone, tuple(items), method), sections, counts=counts)


def _still_open(episodes: Sequence[Episode]) -> list[Episode]:
    return [
        episode
        for status in _NOUNS
        for episode in episodes
        if status_of(episode.first) is status and episode.first.trips
    ]


def _tally(episodes: Sequence[Episode], first: dt.date) -> Iterator[str]:
    still_open = _still_open(episodes)
    for status, noun in _NOUNS.items():
        same = [episode for episode in still_open if status_of(episode.first) is status]
        # Regressions are counted by incident, and anything else by test, as a night's subject does.
        sizes = [(one.began, 1 if status is lines.REGRESSION else len(one.findings)) for one in same]
        count, new = sum(size for _, size in sizes), sum(size for began, size in sizes if began >= first)
        if same and status is lines.NOT_RERUN:
            yield tests_counted(count, noun)
        elif same:
            words = count_of(count, f"{'new' if new == count else 'open'} {noun}")
            yield f"{words} ({new:,} new)" if 0 < new < count else words
    if not still_open:
        yield "no open regressions"
    for status, noun in _LESSER.items():
        same = [episode for episode in episodes if status_of(episode.first) is status]
        if count := sum(len(episode.findings) if status is lines.FLAKY else 1 for episode in same):
            yield count_of(count, noun)
    yield from recoveries([finding for episode in episodes for finding in episode.findings])
    if count := sum(episode.first.state == "accepted" for episode in episodes):
        yield f"{count:,} accepted"


def _row(episode: Episode, history: History, first: dt.date) -> Row:
    finding, (label, tone) = episode.first, status_of(episode.first)
    what = described(episode.findings, history.series)
    ended = episode.ended if finding.state in ("recovered", "accepted") else None
    days = ((ended or history.nights[-1].date) - episode.began).days
    if finding.state != "recovered":
        days += 1
    when = f"Since {episode.began}"
    if ended:
        when = f"From {episode.began} until {ended}"
    elif finding.is_open:
        when += f", {count_of(days, 'day')} so far"
    if finding.trips and status_of(finding) not in (lines.FLAKY, lines.NOT_RERUN):
        label = "Began" if episode.began >= first else "Still open"
    change = "Ended with" if finding.state == "recovered" else "Began with"
    remarks = [f"{change} {finding.environment}"] if finding.environment else []
    if finding.reason:
        remarks.append(f"Accepted: {finding.reason}")
    return {
        "status": label,
        "what": what,
        "since": str(episode.began),
        "ended": ended and str(ended),
        "days": days if ended or finding.is_open else None,
        "remarks": "\n".join(remarks) or None,
        "incident": finding.incident if finding.is_open else None,
        "line": ". ".join([what, when, *remarks]),
        TONE: None if tone == "neutral" else tone,
        ANCHOR: lines.anchor_of(finding) if finding.is_open else f"{finding.id} since {finding.since}",
    }
