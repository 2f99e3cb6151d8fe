"""The findings about nodes, links and folders that are slower than their peers."""

from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from reportgen.judging.fleets.alike import NODE, PLACES
from reportgen.judging.fleets.peers import Peers
from reportgen.judging.ids import finding_id, known
from reportgen.judging.points import label_of, span_of
from reportgen.judging.results import Result, ResultTable
from reportgen.model.findings import Finding
from reportgen.model.paths import hosts_of
from reportgen.model.units import count_of
from reportgen.model.words import in_lower_case


class Flagged(NamedTuple):
    """A finding about one run, with the parts from which a page words it."""

    finding: Finding
    test: str
    who: str
    """The node as it is shown, or the folder."""
    gap: float = 0.0
    what: str = NODE
    """`node`, `pair`, one of `alike.PLACES`, or what the log calls a link or a GPU."""
    member: str = ""
    """Which link or GPU is slow."""
    words: str = ""
    """'bandwidth 20% below the median'."""
    against: str = ""
    """'the other 5 folders'."""

    @property
    def is_known(self) -> bool:
        """Whether an earlier night told of it."""
        return bool(self.finding.state) and not self.finding.is_news


def slow_members(
    peers: Peers, results: ResultTable, side: str | None, blamed: Collection[str]
) -> Iterator[tuple[Result, Flagged]]:
    """In each test, the slow pairs of a `blamed` host are one finding about that host."""
    members = peers.members.assign(others=peers.members.groupby("peers")["label"].transform("size") - 1)
    slow = members.dropna(subset="slow_by").sort_values("slow_by", ascending=False, kind="stable")
    points: dict[Any, pd.DataFrame] = dict(
        list(peers.points[peers.points["is_slow"]].sort_values("point").groupby("member"))
    )
    for _, own in slow.groupby("peers", sort=False):
        rows: list[Any] = list(own.itertuples())
        pairs_of: dict[str, list[Any]] = {}
        for pair in (row for row in rows if row.is_pair and len(hosts_of(row.node)) == 2):
            for host in hosts_of(pair.node):
                if host in blamed:
                    pairs_of.setdefault(host, []).append(pair)
        for host, pairs in pairs_of.items():
            # One that is to blame for failures is not also slow for its pair with a slow node.
            if all(
                any(len(pairs_of.get(other, ())) > len(pairs) for other in hosts_of(p.node)) for p in pairs
            ):
                continue
            typical = pairs[len(pairs) // 2]._replace(node=host, label=host)
            yield results[typical.result], _flagged(typical, points[typical.Index], results, side, len(pairs))
        for member in rows:
            if pairs_of.keys().isdisjoint(hosts_of(str(member.node))):
                yield results[member.result], _flagged(member, points[member.Index], results, side)


def outlier_id(result: Result, who: str, kind: str, side: str | None) -> str:
    """Of a finding about one node's or one folder's result."""
    return finding_id(
        repr((result.table, result.also or None, known(result.test_key), result.group_name, who, None)),
        kind,
        side,
    )


def id_of_member(member: Any, results: ResultTable, side: str | None = None) -> str:
    result = results[member.result]
    who = member.label if member.what in PLACES else member.node or result.place_name
    return outlier_id(result, who, "outlier", side)


def _flagged(
    member: Any, points: pd.DataFrame, results: ResultTable, side: str | None, pairs: int = 0
) -> Flagged:
    result, distance = results[member.result], np.abs(points["gap"].to_numpy() - member.slow_by)
    typical = points.iloc[np.flatnonzero(distance <= max(distance.min(), 0.1 * member.slow_by))[-1]]
    metric = result.metrics[typical["metric"]]
    change, span = float(np.expm1(metric.column.sign * member.slow_by)), span_of(points["size"].to_numpy())
    what, who, name, against = _described(member, result)
    title = "" if result.judging.better_column else in_lower_case(metric.column.title)
    words = f"{title} {abs(change):.0%} {'above' if change > 0 else 'below'} {against}".strip()
    text, remark = f"{name}: {words} {span}".strip(), ""
    if pairs:
        remark = f"in {count_of(pairs, 'pair')}"
        text += f", {remark}"
    finding = Finding(
        id=id_of_member(member, results, side),
        kind="outlier",
        metric=metric.column.name,
        change=round(change, 9),
        source=result.source,
        text=text,
        node=None if what in PLACES else member.node or None,
        name=name,
        table=result.table,
        folder=result.folder,
        side=side,
        sizes=span,
        old=float(typical["median"] / metric.scale),
        new=float(typical["value"] / metric.scale),
        unit=metric.unit,
        at=label_of(typical["size"]),
        share=result.share or None,
        remark=remark,
        key=known(result.key),
    )
    link = "" if member.what in (NODE, *PLACES) else member.label
    return Flagged(finding, member.test, who, member.slow_by, what, link, words, against)


def _described(member: Any, result: Result) -> tuple[str, str, str, str]:
    """`Flagged.what` and `Flagged.who`, the finding's name, and what it is set against."""
    if member.what in PLACES:
        name = f"{member.test} in {result.group_name or member.label}"
        which = "other" if member.in_median > member.others else "fastest"
        others = count_of(min(member.in_median, member.others), member.what)
        return member.what, member.label, name, f"the {which} {others}"
    if member.what == NODE:
        what = {1: NODE, 2: "pair"}.get(len(hosts_of(member.node)), "set")
        return what, member.label, f"{member.test} on {member.label}", "the median"
    name = f"{member.test} ({member.label})"
    if member.node:
        name += f" on {member.node}"
    return member.what, member.node or result.folder, name, f"the median {member.what}"
