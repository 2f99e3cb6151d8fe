"""The Re-test page: what was repaired, and what was not."""

from collections.abc import Collection

import pandas as pd

from reportgen.judging.fleets.sign_off import SignOff
from reportgen.model.blocks import TONE, Block, Heading, Listing, Prose
from reportgen.model.cutting import MOST_NODES, cut
from reportgen.model.document import Page, Section
from reportgen.model.grouping import grouped_by
from reportgen.model.paths import hosts_of
from reportgen.model.run import Retested
from reportgen.model.schema import Row, text
from reportgen.model.summary import Item, Tone
from reportgen.model.units import count_of
from reportgen.model.words import and_others, capital, in_a_row, listed

_PAGE = "Re-test"
_TONES: dict[str, Tone] = {
    "Not repaired": "bad",
    "Newly found": "bad",
    "Not re-tested": "warning",
    "Not judged": "warning",
    "Repaired": "good",
}
_COLUMNS = (
    text("who", "Node, pair or log"),
    text("outcome", "Outcome"),
    text("before", "Before"),
    text("now", "Now"),
)


def retest_section(before: SignOff, after: SignOff, retested: Retested) -> Section:
    rejected = {node.node for found in (before, after) for node in found.nodes if node.status == "rejected"}
    earlier, later = _faults(before.checks, rejected), _faults(after.checks, rejected)
    judged = set(
        after.checks.loc[after.checks["by"] == "peers", ["node", "test"]].itertuples(index=False, name=None)
    )
    rows: list[Row] = []
    for who in {**earlier, **later}:
        then, now = earlier.get(who, []), later.get(who, [])
        if outcome := _outcome(then, now, retested, judged):
            row = {"who": who.replace(",", " + "), "before": _in_words(then), "now": _in_words(now)}
            rows.append(row | {"outcome": outcome, TONE: _TONES[outcome]})
    rows.sort(key=lambda row: list(_TONES).index(row["outcome"]))
    by_outcome = grouped_by(reversed(rows), lambda row: row["outcome"])
    tally = in_a_row([f"{len(own):,} {outcome.lower()}" for outcome, own in by_outcome.items()])
    named = [f"{outcome}: {listed(sorted(row['who'] for row in own))}" for outcome, own in by_outcome.items()]
    shown, files = cut(rows, MOST_NODES, "lines"), count_of(len(retested.replaced), "earlier file")
    blocks: list[Block] = [
        Heading(capital(tally or "no fault, before or after")),
        Prose(f"The logs in {in_a_row(retested.folders)} replaced results of {files}."),
        Listing(_COLUMNS, shown.shown),
        *shown.remarks(),
    ]
    return Section(
        "sign-off",
        [Page(_PAGE, "What was repaired, and what was not", blocks)],
        attention=[Item(rows[0][TONE], _PAGE, ". ".join(named), _PAGE)] if rows else [],
        result=f"after the re-test, {tally}" if tally else "",
    )


def _faults(checks: pd.DataFrame, rejected: Collection[str]) -> dict[str, list[Row]]:
    """By node, pair or log. A rejected node has those of its pairs."""
    found: dict[str, list[Row]] = {}
    for fault in checks[checks["fault"] != ""].to_dict("records"):
        hosts = hosts_of(fault["node"])
        for who in [host for host in hosts if host in rejected] or [
            fault["node"] or fault["source"] or fault["test"]
        ]:
            others = [host for host in hosts if host not in (who, "")] if who in hosts else []
            words = f"with {listed(others, 2)}: {fault['words']}" if others else fault["words"]
            found.setdefault(who, []).append({**fault, "words": words})  # type: ignore[dict-item]
    return found


def _outcome(then: list[Row], now: list[Row], retested: Retested, judged: Collection[tuple[str, str]]) -> str:
    """'' for a fault that went away only because its peers changed."""
    if not then:
        return "Newly found"
    if any(fault["source"].partition("/")[0] in retested.folders for fault in now):
        return "Not repaired"
    if now:
        return "Not re-tested"
    if any(
        (fault["node"], fault["test"]) not in judged
        for fault in then
        if fault["by"] == "peers" and fault["node"]
    ):
        return "Not judged"
    return "Repaired" if any(fault["source"] in ("", *retested.replaced) for fault in then) else ""


def _in_words(faults: list[Row]) -> str:
    return and_others(faults[0]["words"], len(faults) - 1, "other fault") if faults else ""
