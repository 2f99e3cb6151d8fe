"""The Outliers page, and the Summary's line for each node or folder that stands out."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import PurePosixPath

import numpy as np
import pandas as pd

from reportgen.judging.changes.wording import first_three
from reportgen.judging.fleets.alike import NODE, PLACES
from reportgen.judging.fleets.facts import OddFact
from reportgen.judging.fleets.fleet import Fleet
from reportgen.judging.fleets.pairs import in_words, pairs_by_node
from reportgen.judging.fleets.slow import Flagged
from reportgen.judging.sections.fleet_pictures import anchor_of_slow, charts_of, matrix_pages
from reportgen.model import parameters
from reportgen.model.blocks import ANCHOR, TONE, Block, Charts, Heading, Listing
from reportgen.model.charts import Chart
from reportgen.model.cutting import (
    FEW,
    IN_THE_JSON,
    MOST_CHARTS,
    MOST_LINES,
    PAGEFUL,
    SCREENFUL,
    TOP,
    cut,
    first_and_rest,
)
from reportgen.model.document import Page, Section
from reportgen.model.environment import fact_title
from reportgen.model.grouping import grouped_by
from reportgen.model.nodes import FEWEST_PEERS
from reportgen.model.paths import hosts_of
from reportgen.model.schema import Column, Row, real, text, whole
from reportgen.model.summary import Figure, Item
from reportgen.model.units import count_of, printable
from reportgen.model.words import and_others, capital, in_a_row, listed, speed_in_words

_SLOW_COLUMNS = (
    text("node", "Node"),
    text("place", "Place"),
    text("test", "Test"),
    text("sizes", "Sizes"),
    Column("change", "float", "Against the median", "", "+0%;-0%"),
    real("new", "Its value"),
    real("old", "Median"),
    text("unit", "Unit"),
    text("at", "At"),
    text("since", "Since"),
    text("remark", "Note"),
)
_PAIR_COLUMNS = (
    text("node", "Node"),
    text("remark", "Note"),
    whole("pairs", "Pairs"),
    whole("slow", "Slow"),
    whole("failed", "Failed"),
    whole("bad", "Either"),
)
_FACT_COLUMNS = (
    text("node", "Node"),
    text("fact", "Fact"),
    text("value", "It has"),
    text("usual", "Its peers have"),
)


def fleet_section(
    fleet: Fleet, suffix: str, regressed: Collection[tuple[str | None, str]] = ()
) -> Section | None:
    """`suffix` tells apart the pages of several sides. `regressed` has the nodes and tables whose slowness a
    regression already tells of."""
    if not (fleet.peers or fleet.without_peers or fleet.blamed):
        return None
    name, nodes = f"Outliers{suffix}", fleet.nodes
    said = [
        one
        for one in fleet.slow
        if not (one.finding.node and (one.finding.node, one.finding.table) in regressed)
    ]
    told = [one for one in (*said, *fleet.lacking) if one.finding.state != "suspect"]
    of_places = [one for one in told if one.what in PLACES]
    of_nodes = [one for one in told if one.what not in PLACES]
    charts, blocks = _charts(fleet, name), [*_bad_pairs(fleet), *_exceptions(fleet, name)]
    if charts:
        blocks += [Heading("Against the median"), Charts(charts)]
    noun, keeping_up, count = _census(fleet)
    result = _agreement(fleet, noun, keeping_up, count)
    remark = f"{capital(result)}." if result else ""
    page = Page(name, "What is slower than its peers, or set up differently", blocks, remark=remark)
    if any(one.what not in PLACES for one in (*fleet.slow, *fleet.lacking)):
        result = in_a_row(_counted([one for one in of_nodes if one.is_known], "known "))
    matrices = list(matrix_pages(nodes, suffix)) if nodes else []
    figures = []
    if count:
        label, value = f"{noun.capitalize()}s up to speed{suffix}", f"{keeping_up:,} of {count:,}"
        figures.append(Figure(label, value, "against the median of their peers", matrices[0].name))
    return Section(
        "fleet",
        [page, *matrices] if blocks else matrices,
        figures=figures,
        attention=[
            *_node_lines(fleet, of_nodes, name),
            *_place_lines(fleet, of_places, name),
            *_doubts(fleet, of_nodes, name),
        ],
        charts=charts[:1] if nodes and nodes.members["slow_by"].notna().any() else [],
        findings=[one.finding for one in (*fleet.slow, *fleet.lacking)],
        alarm=", ".join(_counted([one for one in of_nodes if not one.is_known])),
        culprits=list(_by_who(of_nodes)) if all(_is_of_one_node(one) for one in of_nodes) else [],
        doubt=", ".join(_counted([one for one in of_places if not one.is_known])),
        result=result,
        counts={"compared_with_peers": sum(len(peers.members) for peers in fleet.peers)},
    )


def _charts(fleet: Fleet, page: str) -> list[Chart]:
    """Of the nodes, and of other places if one is slow. Links and GPUs have none."""
    charts = []
    for peers in fleet.peers:
        is_of_interest = peers is fleet.nodes or peers.members["slow_by"].notna().any()
        if is_of_interest and peers.members["what"].iloc[0] in (NODE, *PLACES):
            charts += charts_of(peers, fleet.results, page)
    return charts[:MOST_CHARTS]


def _is_of_one_node(flagged: Flagged) -> bool:
    return flagged.finding.kind == "outlier" and len(hosts_of(flagged.finding.node or ",")) == 1


def _census(fleet: Fleet) -> tuple[str, int, int]:
    """What was compared, how many of them are not slow, and how many there are.

    Single nodes stand for the fleet only if most of its hosts were compared alone.
    """
    everyone = set(fleet.nodes.members["node"].unique()) if fleet.nodes else set()
    singles = {node for node in everyone if len(hosts_of(node)) == 1}
    if 2 * len(singles) <= len({host for node in everyone for host in hosts_of(node)}):
        singles = set()
    noun = "node" if singles else "pair" if {len(hosts_of(node)) for node in everyone} == {2} else "set"
    named, counted = {flagged.finding.node for flagged in fleet.slow}, singles or everyone
    if fleet.nodes and not singles:
        named = set(fleet.nodes.members.dropna(subset="slow_by")["node"])
    if len(counted) < FEWEST_PEERS:
        return noun, 0, 0
    return noun, len(counted - named), len(counted)


def _agreement(fleet: Fleet, noun: str, keeping_up: int, count: int) -> str:
    alone = len(fleet.without_peers)
    if not (count and fleet.nodes):
        return f"{count_of(alone, 'node')} could not be compared" if alone else ""
    words = f"{keeping_up:,} of {count_of(count, noun)} keep up with their peers"
    if fleet.nodes.members["speed"].any():
        words = f"the {count_of(count, noun)} run at two speeds"
    elif keeping_up == count:
        words = f"none of the {count_of(count, noun)} is slower than its peers"
    return f"{words}, but {alone:,} more had no peers" if alone else words


def _counted(found: Sequence[Flagged], adjective: str = "") -> list[str]:
    """'3 slow nodes', '1 slow xGMI link', '2 nodes with a test missing'."""
    slow = Counter(
        what
        for what, *_ in {(one.what, one.who, one.member) for one in found if one.finding.kind == "outlier"}
    )
    nodes_first = sorted(slow, key=lambda what: (what != NODE, what))
    counts = [
        count_of(slow[what], f"{adjective}{'slower' if what in PLACES else 'slow'} {what}")
        for what in nodes_first
    ]
    if lacking := len({one.finding.node for one in found if one.finding.kind == "missing"}):
        counts.append(
            f"{count_of(lacking, 'node')} with a test {'still missing' if adjective else 'missing'}"
        )
    return counts


def _by_who(found: Iterable[Flagged]) -> dict[str, list[Flagged]]:
    return grouped_by(found, lambda flagged: flagged.who)


def _since(own: Sequence[Flagged]) -> str:
    return f", since {min(flagged.finding.since or '' for flagged in own)}"


def _shortened(lines: list[Item], names: Sequence[str], page: str) -> list[Item]:
    named, rest = first_and_rest(lines, MOST_LINES)
    if not rest:
        return lines
    others = [name.replace(",", "+") for name in names[len(named) :]]
    return [*named, Item(rest[0].tone, "Also", listed(others, TOP if len(others[0]) < 30 else 2), page)]


def _node_lines(fleet: Fleet, told: Sequence[Flagged], page: str) -> list[Item]:
    """One line for each node: its slowness, what it lacks and how it differs."""
    differing = grouped_by(fleet.odd_facts, lambda odd: odd.node)
    by_node = _by_who(sorted(told, key=lambda flagged: (flagged.is_known, flagged.who not in fleet.blamed)))
    tests = fleet.nodes.members["label"].value_counts() if fleet.nodes else pd.Series()
    pairs = pairs_by_node(fleet.checks) if fleet.blamed else pd.DataFrame()
    only_failing = sorted(fleet.blamed - {one.finding.node for one in fleet.slow})
    lines = [Item("bad", "Failing node", f"{host}: {in_words(pairs, host)}", page) for host in only_failing]
    for who, own in by_node.items():
        slow, lacks = ([f for f in own if f.finding.kind == kind] for kind in ("outlier", "missing"))
        clauses = [_slowness(slow, tests.get(who, 0))] if slow else []
        if slow and who in fleet.blamed:
            clauses = [in_words(pairs, who), f"{slow[0].words} in {slow[0].test}"]
        if lacks:
            clauses.append(f"no result for {_tests(lacks)}")
        if odd := differing.get(own[0].finding.node or ""):
            clauses.append(_set_up(odd))
        words = "; ".join(clauses) if who == "." else f"{who.replace(',', ', ')}: {'; '.join(clauses)}"
        anchor = anchor_of_slow(page, who) if slow and who not in fleet.blamed else page
        if all(flagged.is_known for flagged in own):
            lines.append(Item("neutral", "Known", words + _since(own), anchor))
        else:
            lines.append(Item("bad", f"Slow {slow[0].what}" if slow else "Missing", words, anchor))
    return _shortened(lines, [*only_failing, *by_node], page)


def _place_lines(fleet: Fleet, told: Sequence[Flagged], page: str) -> list[Item]:
    """'c3-12/ is 43% slower than the other 11 folders, in osu_bw'."""
    by_place, lines = _by_who(sorted(told, key=lambda flagged: flagged.is_known)), []
    for who, own in by_place.items():
        worst, tests = own[0], sum((peers.members["label"] == who).sum() for peers in fleet.peers)
        words = f"{speed_in_words(np.exp(-worst.gap))} than {worst.against}, in {worst.test}"
        if tests > 1:
            log = PurePosixPath(worst.finding.source or "").name
            words = f"slower in {len(own):,} of its {tests:,} tests; at worst {words} ({log})"
        words = f"{who} is {words}"
        if all(flagged.is_known for flagged in own):
            lines.append(Item("neutral", "Known", words + _since(own), anchor_of_slow(page, who)))
        else:
            lines.append(Item("warning", "Slower", words, anchor_of_slow(page, who)))
    return _shortened(lines, list(by_place), page)


def _doubts(fleet: Fleet, told: Sequence[Flagged], page: str) -> Iterator[Item]:
    if once := _by_who(one for one in fleet.slow if one.finding.state == "suspect"):
        slow_once = first_three([f"{who} in {_tests(own)}" for who, own in once.items()])
        yield Item("neutral", "Slow once", f"{slow_once}. Spikes are common here, so it must recur", page)
    for peers in fleet.peers:
        if len(mixed := peers.members[peers.members["speed"] != ""]):
            yield Item("warning", "Two speeds", _two_speeds(mixed), page)
    if fleet.without_peers:
        why = "too few others ran the same test, with the same GPUs and settings, in a folder like theirs"
        yield Item("warning", "No peers", f"{listed(fleet.without_peers)} could not be compared: {why}", page)
    named = {one.finding.node for one in told}
    differing = grouped_by((odd for odd in fleet.odd_facts if odd.node not in named), lambda odd: odd.node)
    for words, nodes in list(grouped_by(differing, lambda node: _set_up(differing[node])).items())[:FEW]:
        yield Item("neutral", "Differs", f"{listed(nodes)}: {words}", page)


def _two_speeds(mixed: pd.DataFrame) -> str:
    gaps = mixed.pivot_table("gap", "peers", "speed", "median")
    apart = gaps["slow"] - gaps["fast"]
    own = mixed[mixed["peers"] == apart.idxmax()]
    faster = own.loc[own["speed"] == "fast", "label"].str.replace(",", "+").tolist()
    lead = speed_in_words(np.exp(apart.max()))
    words = f"{listed(faster)} are {lead} than the other {len(own) - len(faster):,}"
    return f"{words} in {and_others(own['test'].iloc[0], len(apart) - 1, 'other test')}"


def _slowness(own: Sequence[Flagged], tests: int) -> str:
    """A node's findings in a clause. `tests` is how many of its tests had peers."""
    worst = own[0]
    if worst.member:
        members = list(dict.fromkeys(flagged.member for flagged in own if flagged.member))
        if len(members) == 1:
            return f"{worst.words} in {worst.test} ({worst.member})"
        shared = set.intersection(*(set(parameters.split(member).values()) - {""} for member in members))
        which = count_of(len(members), worst.what)
        if len(shared) == 1 and len(members) > 2:
            which += f", all to or from {min(shared)}"
        return f"{which}; at worst {worst.words} in {worst.test} ({worst.member})"
    if len(own) == tests > 2 and own[-1].gap > worst.gap / 2:
        return f"{own[len(own) // 2].words} in all {tests:,} tests"
    words = ", ".join(
        filter(None, (f"{worst.words} in {worst.test}", worst.finding.sizes, worst.finding.remark))
    )
    return f"{words}; also slow in {count_of(len(own) - 1, 'other test')}" if own[1:] else words


def _tests(own: Sequence[Flagged]) -> str:
    return and_others(own[0].test, len(own) - 1, "other test")


def _set_up(odd_facts: Sequence[OddFact]) -> str:
    facts = [printable(f"{fact_title(d.key)} {d.value}, where its peers have {d.usual}") for d in odd_facts]
    return "; ".join(facts[:2]) + (f"; {len(facts) - 2} more facts differ" if facts[2:] else "")


def _bad_pairs(fleet: Fleet) -> Iterator[Block]:
    if not (fleet.blamed or any(one.what == "pair" for one in fleet.slow)):
        return
    counts = pairs_by_node(fleet.checks).query("bad > 0").sort_values("bad", ascending=False, kind="stable")
    explains = {"remark": "Explains its bad pairs", TONE: "bad"}
    rows = [
        {"node": host, **own.to_dict(), **(explains if host in fleet.blamed else {})}
        for host, own in counts.iterrows()
    ]
    first = cut(rows, SCREENFUL, "nodes that have a bad pair")
    yield from (Heading("Bad pairs, by node"), Listing(_PAIR_COLUMNS, first.shown))
    yield from first.remarks()


def _exceptions(fleet: Fleet, page: str) -> Iterator[Block]:
    by_who = _by_who(fleet.slow).items()
    if slow := [row | {ANCHOR: anchor_of_slow(page, who)} for who, own in by_who for row in _slow_rows(own)]:
        first = cut(slow, PAGEFUL, "lines")
        yield from (Heading("Slower than their peers"), Listing(_SLOW_COLUMNS, first.shown))
        yield from first.remarks(IN_THE_JSON)
    lacking = _by_who(fleet.lacking).items()
    if rows := [{"node": node, "test": first_three([one.test for one in own])} for node, own in lacking]:
        yield from (Heading("Tests that a node lacks"), Listing(_SLOW_COLUMNS, rows))
    rows = [
        {"node": listed([odd.node for odd in own], 8), "fact": fact_title(key), "value": has, "usual": usual}
        for (key, has, usual), own in grouped_by(fleet.odd_facts, lambda odd: odd[1:]).items()
    ]
    if rows:
        yield from (Heading("Set up differently"), Listing(_FACT_COLUMNS, rows[:PAGEFUL]))


def _slow_rows(own: Sequence[Flagged]) -> list[Row]:
    """A node that is slow at everything needs no line for each test."""
    named, rest = first_and_rest(own, FEW + 1)
    rows = list(map(_slow_row, named))
    if rest:
        ends = dict.fromkeys(speed_in_words(np.exp(-flagged.gap)) for flagged in (rest[-1], rest[0]))
        rows.append(_where(own[0]) | {"test": f"and {len(rest):,} more, {' to '.join(ends)}"})
    return rows


def _where(flagged: Flagged) -> Row:
    return {"node" if flagged.finding.node else "place": None if flagged.who == "." else flagged.who}


def _slow_row(flagged: Flagged) -> Row:
    row = {column.name: getattr(flagged.finding, column.name, None) or None for column in _SLOW_COLUMNS}
    test = f"{flagged.test} ({flagged.member})" if flagged.member else flagged.test
    tone = "neutral" if flagged.is_known else "warning" if flagged.what in PLACES else "bad"
    return row | _where(flagged) | {"test": test, TONE: tone}
