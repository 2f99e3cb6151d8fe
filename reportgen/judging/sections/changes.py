"""The Changes page: the findings, what else changed, and the curves that moved."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from math import log1p

from msgspec import structs

from reportgen.judging.changes.judgement import Judgement
from reportgen.judging.comparing import Comparison, OddRepeat
from reportgen.judging.nights.history import History
from reportgen.judging.sections.change_map import change_map, score_pages
from reportgen.judging.sections.charts import curve_charts, leading, summary_charts
from reportgen.judging.sections.lines import (
    IMPROVED,
    REGRESSION,
    SUSPECT,
    anchor_of,
    described,
    settling,
    status_of,
)
from reportgen.judging.sections.verdict import coverage
from reportgen.judging.tickets.command import ticket_command
from reportgen.model.blocks import ANCHOR, TONE, Block, Charts, Heading, Listing, Prose
from reportgen.model.charts import fitted
from reportgen.model.cutting import FEW, IN_THE_JSON, MOST_LINES, MOST_ROWS, Cut, cut
from reportgen.model.document import Page, Section
from reportgen.model.environment import fact_title
from reportgen.model.findings import Finding
from reportgen.model.grouping import grouped_by
from reportgen.model.schema import Row, real, share, text
from reportgen.model.summary import Figure, Item
from reportgen.model.words import capital, change_in_words, in_lower_case, speed_in_words

PAGE = "Changes"

_MAX_FINDINGS = 500
_COLUMNS = (
    text("status", "Status"),
    text("text", "Finding"),
    text("since", "Since"),
    real("old", "Before", number_format="General"),
    real("new", "After", number_format="General"),
    text("unit", "Unit"),
    share("share", "Share of time"),
    text("remarks", "Remarks"),
    text("id", "Id"),
    text("incident", "Incident"),
)


def changes_section(result: Judgement) -> Section:
    comparison = result if isinstance(result, Comparison) else None
    odd = list(_odd_repeats(comparison.odd_repeats)) if comparison else []
    pages = [*change_map(result), *(score_pages(comparison) if comparison else ())]
    if result.findings or result.environment_changes or odd:
        blocks = [*_findings(_folded(result)), *_environment(result)]
        if odd:
            blocks += [Heading("Repeats that stand apart"), *map(Prose, odd[:MOST_ROWS])]
        shown = [finding for finding in leading(result) if finding.state != "recovered"][:MOST_LINES]
        if charts := [chart for finding in shown for chart in curve_charts(result, finding)]:
            blocks += [Heading("The curves that moved most"), Charts(charts)]
        pages.insert(0, Page(PAGE, "What moved, and what else changed", blocks))
    if pages:
        pages[0] = replace(pages[0], remark=f"{coverage(result, in_full=True)} {pages[0].remark}".strip())
    return Section(
        "changes",
        pages,
        figures=_figures(comparison) if comparison else (),
        attention=[Item("neutral", "Odd repeat", words, PAGE) for words in odd[:FEW]],
        charts=summary_charts(result),
        findings=result.findings,
    )


def _figures(result: Comparison) -> list[Figure]:
    counts, tally = result.counts, Counter(map(status_of, result.findings))
    page = PAGE if result.findings else ""
    suspects = f"and {tally[SUSPECT]:,} too noisy to judge" if tally[SUSPECT] else ""
    figures = [
        Figure("Series compared", f"{counts['compared']:,}", f"of {counts['series']:,}"),
        Figure("Regressions", f"{tally[REGRESSION]:,}", suspects, page),
        Figure("Improvements", f"{tally[IMPROVED]:,}", sheet=page),
    ]
    if slower := [finding for finding in result.findings if status_of(finding) is REGRESSION]:
        worst = max(slower, key=lambda finding: abs(log1p(finding.change or 0)))
        label = f"Worst change, in {in_lower_case(worst.metric_title)}"
        figures.insert(2, Figure(label, f"{worst.change:+.0%}", worst.name, page))
    return figures


def _folded(result: Judgement) -> list[Finding]:
    """Many results that left one file together, or came with it, are one row."""

    def cause(finding: Finding) -> Hashable:
        is_in_bulk = finding.kind in ("missing", "new")
        return (finding.incident, finding.state, finding.source) if is_in_bulk else finding.id

    rows = []
    for same in grouped_by(result.findings, cause).values():
        rows += [structs.replace(same[0], text=described(same, result.series))] if len(same) > FEW else same
    return rows


def _findings(findings: Sequence[Finding]) -> Iterator[Block]:
    """Hundreds of regressions must not crowd out the failures that rank below them."""
    by_kind = grouped_by(range(len(findings)), lambda rank: findings[rank].kind).values()
    shown = [findings[rank] for rank in sorted(rank for ranks in by_kind for rank in ranks[:_MAX_FINDINGS])]
    yield Heading("Findings, worst first" if findings else "No findings")
    yield from Cut(shown, len(findings), f"findings, the first {_MAX_FINDINGS} of each kind").remarks(
        IN_THE_JSON
    )
    yield Listing(_COLUMNS, list(map(_row, shown)))
    if command := ticket_command(findings):
        yield Prose(
            f"For a ticket to give to a developer, run this with any id or incident: {command}", "remark"
        )


def _row(finding: Finding) -> Row:
    label, tone = status_of(finding)
    remarks = (
        finding.reason and f"Accepted: {finding.reason}",
        finding.more_runs and settling(finding.more_runs, bool(finding.since)),
        finding.environment and f"That night: {finding.environment}",
        finding.between,
        capital(finding.remark),
        finding.source,
    )
    return {
        "status": label,
        "text": finding.text,
        "since": finding.since,
        "old": _rounded(finding.old),
        "new": _rounded(finding.new),
        "unit": (f"{finding.unit} at {finding.at}" if finding.at else finding.unit) or None,
        "share": finding.share,
        "remarks": "\n".join(remark for remark in remarks if isinstance(remark, str) and remark) or None,
        "id": finding.id if finding.since else None,
        "incident": finding.incident if finding.since else None,
        TONE: None if tone == "neutral" else tone,
        ANCHOR: anchor_of(finding),
    }


def _rounded(value: float | None) -> float | None:
    return value and (round(value) if value >= 1000 else float(f"{value:.4g}"))


def _environment(result: Judgement) -> Iterator[Block]:
    changes, is_night = result.environment_changes, isinstance(result, History)
    if result.counts.get("nights") == 1:
        return
    title = "Changes in the environment since last night" if is_night else "Differences in the environment"
    yield Heading(title)
    known = cut([change for change in changes if change.old and change.new], MOST_ROWS, "changes")
    yield from (Prose(change_in_words(change)) for change in known.shown)
    yield from known.remarks(IN_THE_JSON)
    if halves := [fact_title(change.key) for change in changes if not (change.old and change.new)]:
        where = "on only one of the nights" if is_night else "on only one side"
        yield Prose(f"Captured {where}: {fitted(', '.join(dict.fromkeys(halves)), 600)}.", "remark")
    if not changes:
        exception = ", bar those that change most nights" if is_night else ""
        yield Prose(f"None among the facts that were captured{exception}.", "remark")


def _odd_repeats(repeats: Sequence[OddRepeat]) -> Iterator[str]:
    worst_first = sorted(repeats, key=lambda odd: -abs(log1p(odd.slower)))
    for (side, source), (worst, *others) in grouped_by(worst_first, lambda o: (o.side, o.source)).items():
        how = speed_in_words(1 / (1 + worst.slower))
        also = f", and stands apart in {len(others):,} more series" if others else ""
        yield f"{side}, {source}: {worst.series} is {how} than in the side's other repeats{also}"
