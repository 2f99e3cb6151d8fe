"""The nodes of a fleet that lack a test which the others ran, or that have no peers."""

from collections import Counter, defaultdict
from collections.abc import Iterator

import pandas as pd

from reportgen.judging.failures import op_of
from reportgen.judging.fleets.slow import Flagged, outlier_id
from reportgen.judging.ids import finding_id
from reportgen.judging.results import Result, ResultTable
from reportgen.model.findings import Finding
from reportgen.model.frames import group_by, group_numbers
from reportgen.model.nodes import FEWEST_PEERS
from reportgen.model.paths import hosts_of

MOST_PEERS = 2 / 3
"""The share of its peers that must have a test or a fact for it to be expected of a node."""


def lacking(
    nodes: pd.DataFrame, results: ResultTable, of_run: pd.DataFrame, facts: pd.DataFrame, side: str | None
) -> list[Flagged]:
    """`nodes` are the members that were compared as nodes, and `of_run` has their run's results."""
    failures = defaultdict(list)
    for failure in map(results.__getitem__, of_run.index[of_run["status"] == "failed"]):
        failures[failure.ran_on].append(failure)
    hosts = nodes["node"].map(lambda node: len(hosts_of(node)))
    return [
        *_idle(of_run, facts, side),
        *_without_a_test(nodes[hosts == 1], results, of_run, failures, side),
        *_unpaired(nodes[hosts == 2], results, {host for node in failures for host in hosts_of(node)}, side),
    ]


def without_peers(nodes: pd.DataFrame, measured: pd.DataFrame) -> list[str]:
    """The single nodes that were compared in no test, though two others ran one of their ops."""
    compared = {host for node in nodes["node"].unique() for host in hosts_of(node)}
    singles = [node for node in measured["node"].unique() if node and len(hosts_of(node)) == 1]
    if len(singles) < FEWEST_PEERS or compared.issuperset(singles):
        return []
    named = measured[measured["node"].isin(singles)]
    named = named.assign(op=[key[:2] for key in named["test_key"]])
    is_common = group_by(named, ["table", "op"])["node"].transform("nunique") >= FEWEST_PEERS
    return sorted(set(named.loc[is_common, "node"]) - compared)


def _idle(of_run: pd.DataFrame, facts: pd.DataFrame, side: str | None) -> Iterator[Flagged]:
    """The nodes that a capture of their own describes, but that have neither a result nor a test."""
    named = facts[facts["key"] == "host"].dropna(subset=["value", "source"])
    hosts = (host.partition(".")[0] for host in named["value"].tolist())
    captured = {
        host: source for host, source in zip(hosts, named["source"].tolist(), strict=True) if host in source
    }
    with_results = of_run.loc[of_run["table"] != "environment", "node"].unique()
    busy = {host.partition(".")[0] for node in with_results if node for host in hosts_of(node)}
    if len(busy & captured.keys()) < MOST_PEERS * len(busy):
        return
    for node in sorted(captured.keys() - busy):
        name = f"Every test on {node}"
        finding = Finding(
            id=finding_id(node, "missing", side),
            kind="missing",
            source=captured[node],
            text=f"{name}: missing, though its environment was captured",
            node=node,
            name=name,
            side=side,
        )
        yield Flagged(finding, "any test", node)


def _without_a_test(
    nodes: pd.DataFrame,
    results: ResultTable,
    of_run: pd.DataFrame,
    failures: dict[str, list[Result]],
    side: str | None,
) -> Iterator[Flagged]:
    """A node's peers are those of its largest set. A test that failed on it is not also lacking."""
    by_size = nodes.assign(size=nodes.groupby("peers")["node"].transform("size"))
    homes = by_size.sort_values("size", ascending=False, kind="stable").drop_duplicates("node")
    peers = [dict(zip(own["node"], own["result"], strict=True)) for _, own in homes.groupby("peers")]
    for result, ran in _tests_run(results, of_run):
        for own in peers:
            if (count := len(ran & own.keys())) < MOST_PEERS * len(own):
                continue
            for node in sorted(own.keys() - ran):
                if not any(_may_explain(failure, result) for failure in failures[node]):
                    yield _lack(node, results[own[node]].folder, result, count, side)


def _may_explain(failure: Result, result: Result) -> bool:
    return not (op_of(failure) and op_of(result)) or op_of(failure) == op_of(result)


def _tests_run(results: ResultTable, of_run: pd.DataFrame) -> Iterator[tuple[Result, set[str]]]:
    """A result of each test, and the nodes that ran it. A workload's GEMMs or kernels count as one test."""
    measured = of_run[of_run["metrics"].astype(bool) & (of_run["also"] == "")]
    measured = measured.assign(test=measured["test"].mask(measured["total"].astype(bool), -1))
    test = group_numbers(measured, ["table", "test", "shared_path"])
    everyone = measured["node"].nunique()
    count = measured["node"].groupby(test).transform("nunique")
    for _, nodes in measured.loc[count.between(FEWEST_PEERS - 1, everyone - 1), "node"].groupby(test):
        yield results[nodes.index[0]], set(nodes)


def _lack(node: str, folder: str, result: Result, peers: int, side: str | None) -> Flagged:
    test = (
        result.path.rpartition("/")[2]
        if result.judging.weight
        else result.judging.describe(dict(result.test_key))
    )
    if result.group_name:
        test += f" in {result.group_name}"
    finding = Finding(
        id=outlier_id(result, node, "missing", side),
        kind="missing",
        text=f"{test} on {node}: missing, though {peers:,} of its peers ran it",
        node=node,
        name=f"{test} on {node}",
        table=result.table,
        folder=folder,
        side=side,
    )
    return Flagged(finding, test, node)


def _unpaired(
    pairs: pd.DataFrame, results: ResultTable, failed: set[str], side: str | None
) -> Iterator[Flagged]:
    """Where a test ran on every pair of the other nodes, those that are in fewer than half of their pairs."""
    for _, members in pairs.groupby("peers"):
        ran = list(map(hosts_of, members["node"].unique()))
        counts = Counter(host for pair in ran for host in pair)
        few = {host for host, count in counts.items() if 2 * count < len(counts) - 1}
        others, among_others = len(counts) - len(few), sum(few.isdisjoint(pair) for pair in ran)
        if others < MOST_PEERS * len(counts) or among_others < others * (others - 1) // 2:
            continue
        # A rack that was paired only within itself lacks nothing, and nor does a node whose pairs failed.
        joined = {host for pair in ran if not few.issuperset(pair) for host in pair}
        result, name = results[members["result"].iloc[0]], members["test"].iloc[0]
        for host in sorted(few & joined - failed):
            test = f"{len(counts) - 1 - counts[host]:,} of its pairs in {name}"
            finding = Finding(
                id=outlier_id(result, host, "missing", side),
                kind="missing",
                text=f"{host}: no result for {test}, though every other pair ran",
                node=host,
                name=f"{name} on {host}",
                table=result.table,
                side=side,
            )
            yield Flagged(finding, test, host)
