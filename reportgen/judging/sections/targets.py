"""The Targets page, and the Summary's line for each mark that was missed."""

from collections.abc import Sequence

from reportgen.judging.fleets.targets import TargetOutcome
from reportgen.model.blocks import TONE, Block, Heading, Listing
from reportgen.model.cutting import IN_THE_JSON, MOST_LINES, MOST_NODES, cut, first_and_rest
from reportgen.model.document import Page, Section
from reportgen.model.schema import Column, Row, real, text, whole
from reportgen.model.summary import Figure, Item
from reportgen.model.units import as_logged, count_of
from reportgen.model.words import capital, listed

_SIGNED = "+0.0%;-0.0%"
_MARKS = (
    text("name", "Target"),
    text("mark", "Mark"),
    text("outcome", "Outcome"),
    whole("met", "Met by"),
    whole("checked", "Of"),
    real("worst", "Worst value"),
    Column("margin", "float", "Worst margin", "", _SIGNED),
    text("who", "Missed by"),
)
_MISSES = (
    text("name", "Target"),
    text("node", "Missed by"),
    real("new", "Value"),
    Column("change", "float", "Against the mark", "", _SIGNED),
    text("test", "Result"),
    text("since", "Since"),
    text("source", "Source"),
)


def targets_section(outcomes: Sequence[TargetOutcome], suffix: str) -> Section | None:
    if not outcomes:
        return None
    name, missed = f"Targets{suffix}", [outcome for outcome in outcomes if outcome.missed]
    new = [outcome for outcome in missed if not all(flagged.is_known for flagged in outcome.missed)]
    known = [outcome for outcome in missed if outcome not in new]
    blocks: list[Block] = [Listing(_MARKS, [_mark_row(outcome) for outcome in outcomes])]
    if rows := [row for outcome in missed if not outcome.hint for row in _miss_rows(outcome)]:
        misses = cut(rows, MOST_NODES, "misses")
        blocks += [Heading("Who missed"), Listing(_MISSES, misses.shown), *misses.remarks(IN_THE_JSON)]
    remark = "A mark is met only if every result that it matches meets it. A test that failed misses it."
    result = ""
    if known:
        result = f"{count_of(len(known), 'pass mark')} still missed"
    elif not new:
        result = (
            f"all {len(outcomes):,} pass marks were met" if len(outcomes) > 1 else "the pass mark was met"
        )
    tally = f"{len(outcomes) - len(missed):,} of {len(outcomes):,}"
    return Section(
        "targets",
        [Page(name, "Each pass mark, and who missed it", blocks, remark=remark)],
        figures=[Figure(f"Pass marks met{suffix}", tally, "by every result that they match", name)],
        attention=_lines(new, known, name),
        findings=[flagged.finding for outcome in outcomes for flagged in outcome.missed],
        alarm=count_of(len(new), "missed pass mark") if new else "",
        result=result,
    )


def _lines(new: Sequence[TargetOutcome], known: Sequence[TargetOutcome], page: str) -> list[Item]:
    lines = [Item("bad", "Missed mark", _in_words(outcome), page) for outcome in new]
    lines += [Item("neutral", "Known", _in_words(outcome), page) for outcome in known]
    named, rest = first_and_rest(lines, MOST_LINES)
    if not rest:
        return lines
    return [*named, Item(rest[0].tone, "Missed mark", f"{len(rest)} more pass marks are missed", page)]


def _nodes(outcome: TargetOutcome) -> list[str]:
    return [flagged.who.replace(",", "+") for flagged in outcome.missed if flagged.who]


def _in_words(outcome: TargetOutcome) -> str:
    if len(outcome.missed) == 1:
        return outcome.missed[0].finding.text
    who = f"{len(outcome.missed):,} of {len(outcome.checked):,} miss it ({listed(_nodes(outcome))})"
    if outcome.worst and (outcome.margin or 0) < 0:
        who += f"; the worst has {as_logged(outcome.worst)}"
    return f"{outcome.name}, {outcome.mark}: {who}"


def _mark_row(outcome: TargetOutcome) -> Row:
    return {
        "name": outcome.name,
        "mark": outcome.mark,
        "outcome": "No match" if outcome.hint else "Missed" if outcome.missed else "Met",
        "met": max(len(outcome.checked) - len(outcome.missed), 0),
        "checked": len(outcome.checked),
        "worst": outcome.worst,
        "margin": outcome.margin,
        "who": outcome.hint or listed(_nodes(outcome), 6),
        TONE: "bad" if outcome.missed else "good",
    }


def _miss_rows(outcome: TargetOutcome) -> list[Row]:
    rows = []
    for flagged in outcome.missed:
        finding = flagged.finding
        row = {column.name: getattr(finding, column.name, None) for column in _MISSES}
        test = capital(flagged.words) if finding.new is None else finding.remark
        rows.append(row | {"name": outcome.name, "node": flagged.who, "test": test})
    return rows
