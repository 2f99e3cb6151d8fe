"""The Sign-off page: each node's status, one line for the whole, and room for signatures."""

from collections import Counter

from reportgen.judging.fleets.sign_off import STATUSES, SignOff
from reportgen.judging.fleets.targets import TargetOutcome
from reportgen.model.blocks import TONE, Block, Heading, Listing, Prose
from reportgen.model.cutting import SCREENFUL, cut
from reportgen.model.document import Page, Section
from reportgen.model.paths import hosts_of
from reportgen.model.run import Run
from reportgen.model.schema import Row, text, whole
from reportgen.model.summary import Figure, Item, Tone, Verdict
from reportgen.model.units import count_of
from reportgen.model.words import capital, in_a_row, listed

_PAGE = "Sign-off"
_TONES: dict[str, Tone | None] = {"rejected": "bad", "incomplete": "warning", "accepted": None}
_NODES = (
    text("node", "Node"),
    text("status", "Status"),
    whole("good", "Checks passed"),
    text("reasons", "Reasons"),
)
_SIGNATURES = (
    text("party", "For the"),
    text("date", "Date"),
    text("place", "Place"),
    text("signature", "Name, role and signature"),
)
_ROOM_TO_SIGN = "\n\n"
_RULE = (
    "Rejected: it has a fault of its own, or explains its bad pairs, which then count against no partner. "
    "Incomplete: a result is missing, or a bad one could be either node's fault. Test these again."
)


def sign_off_section(found: SignOff, marks: list[TargetOutcome], run: Run) -> Section:
    counts: Counter[str] = Counter(node.status for node in found.nodes)
    whole_line = _for_the_whole(found, counts)
    blocks: list[Block] = [
        Heading(f"{capital(whole_line)}."),
        Prose(_basis(found, marks, run)),
        Listing(_NODES, _node_rows(found)),
    ]
    if found.loose_ends:
        loose_ends = cut(found.loose_ends, SCREENFUL, "faults")
        blocks += [Heading("Faults of no known node"), *map(Prose, loose_ends.shown), *loose_ends.remarks()]
    parties: list[Row] = [{"party": party, "signature": _ROOM_TO_SIGN} for party in ("Supplier", "Customer")]
    blocks += [Heading("Signatures"), Listing(_SIGNATURES, parties, kept=("date", "place"))]
    attention = []
    if counts["accepted"] < len(found.nodes):
        attention.append(Item("bad" if counts["rejected"] else "warning", _PAGE, capital(whole_line), _PAGE))
    others = in_a_row([f"{counts[status]:,} {status}" for status in STATUSES[:-1] if counts[status]])
    outcome = f"{'not ' if attention or found.loose_ends else ''}signed off after the re-test"
    return Section(
        "sign-off",
        [Page(_PAGE, "Each node accepted, rejected or incomplete", blocks, remark=_RULE)],
        figures=[Figure("Nodes accepted", f"{counts['accepted']:,} of {len(found.nodes):,}", others, _PAGE)],
        attention=attention,
        nodes=found.nodes,
        answer=Verdict(outcome, f"{capital(outcome)}.", "neutral", ()) if run.retested else None,
    )


def _for_the_whole(found: SignOff, counts: Counter[str]) -> str:
    total = len(found.nodes)
    if counts["accepted"] == total:
        words = f"all {total:,} nodes are accepted" if total > 1 else f"{found.nodes[0].node} is accepted"
        if found.loose_ends:
            faults = count_of(len(found.loose_ends), "fault")
            return f"not signed off: {words}, but no node is known for {faults}"
        return words
    parts = [f"{counts['accepted']:,} of {count_of(total, 'node')} accepted"]
    for status in STATUSES[:-1]:
        if names := [node.node for node in found.nodes if node.status == status]:
            parts.append(
                f"{len(names):,} {status} ({listed(names)})"
                if len(names) <= 3
                else f"{len(names):,} {status}"
            )
    return f"not signed off: {', '.join(parts)}"


def _basis(found: SignOff, marks: list[TargetOutcome], run: Run) -> str:
    """What was judged, and by what, so that the page can be printed by itself."""
    logs = f"The logs in {run.name}"
    if run.retested:
        logs += f", re-tested in {in_a_row(run.retested.folders)}"
    compared = found.checks.loc[found.checks["by"] == "peers", "test"].nunique()
    sentences = [f"{logs}, as of {run.date}."]
    if compared:
        sentences.append(f"Nodes were compared with their peers in {count_of(compared, 'test')}.")
    if marks:
        sentences.append(f"Pass marks: {'; '.join(f'{mark.name}, {mark.mark}' for mark in marks)}.")
    else:
        sentences.append(
            "No pass marks were set, so this does not show that the whole cluster is fast enough."
        )
    return " ".join(sentences)


def _node_rows(found: SignOff) -> list[Row]:
    """A test that merely finished is no check."""
    checks = found.checks
    passed: Counter[str] = Counter()
    for node, count in (
        checks.loc[(checks["by"] != "log") & (checks["fault"] == ""), "node"].value_counts().items()
    ):
        passed.update(dict.fromkeys(hosts_of(str(node)), count))
    return [
        {
            "node": node.node,
            "status": capital(node.status),
            "good": passed[node.node],
            "reasons": "\n".join(node.reasons),
            TONE: _TONES[node.status],
        }
        for node in found.nodes
    ]
