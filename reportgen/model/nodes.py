"""Which node each result ran on: the one that its log names, or else its path."""

from functools import cache
from typing import Any

import pandas as pd

from reportgen.model.frames import columns_like, group_by
from reportgen.model.paths import NODE_MARK, Names, NodeFinder, hosts_of, with_part

FEWEST_PEERS = 3


def node_in_full(node: str, folder: str) -> str:
    """'node07'; or '3f9a1c (node07)', where its folder has another name."""
    return f"{node} ({folder})" if node and folder else node


def nodes_of(places: pd.DataFrame, names: Names) -> dict[str, Any]:
    """The columns `node`, `shared_path` and `node_folder`, which `places.placed` explains."""
    finder = NodeFinder(host for node in places["node"].unique() if node for host in hosts_of(node))
    found = list(map(cache(finder.find), places["path"]))
    nodes = places[["run", "test", "path", "repeat"]].assign(
        **columns_like(
            places,
            node=list(map(cache(names.given), places["node"])),
            in_path=[named for named, _ in found],
            shared_path=[path for _, path in found],
        )
    )
    if nodes["repeat"].any():
        nodes["node"] = nodes["node"].mask(_moves_between_repeats(nodes), "")
    if nodes["in_path"].any():
        # Containers may all call themselves `localhost`.
        alike = group_by(nodes, ["run", "test", "shared_path", "node"])
        is_vague = (nodes["node"] == "") | (alike["in_path"].transform("nunique") > 1)
        nodes["node"] = nodes["node"].mask(is_vague & (nodes["in_path"] != ""), nodes["in_path"])
    if nodes["node"].nunique() >= FEWEST_PEERS:
        nodes = _with_own_parts_marked(nodes)
    folders = list(map(cache(_if_another_name), nodes["in_path"], nodes["node"]))
    return {
        "node": nodes["node"],
        "shared_path": nodes["shared_path"],
        **columns_like(places, node_folder=folders),
    }


def _moves_between_repeats(nodes: pd.DataFrame) -> "pd.Series[bool]":
    """Whether each of a layout's repeats ran on one node, but not all on the same."""
    there = ["run", "test", "path"]
    in_a_repeat = group_by(nodes, [*there, "repeat"])["node"].transform("nunique")
    alike = group_by(nodes.assign(in_a_repeat=in_a_repeat), there)
    moves = (alike["node"].transform("nunique") > 1) & (alike["in_a_repeat"].transform("max") == 1)
    return pd.Series(moves & (nodes["repeat"] != ""))


def _with_own_parts_marked(nodes: pd.DataFrame) -> pd.DataFrame:
    """A folder or file is its node's own if each node of the test has one name there, and no other has it."""
    paths = nodes.loc[nodes["node"] != "", "shared_path"]
    known = nodes.loc[paths.index][paths.groupby(nodes["test"]).transform("nunique") >= FEWEST_PEERS]
    for depth, part in known["shared_path"].str.split("/", expand=True).items():
        own = known.assign(part=part).dropna(subset="part")
        counts = group_by(own.drop_duplicates(["run", "test", "node", "part"]), ["run", "test"]).agg(
            pairs=("node", "size"), nodes=("node", "nunique"), parts=("part", "nunique")
        )
        counts["is_own"] = (counts["pairs"] == counts["nodes"]) & (counts["pairs"] == counts["parts"])
        tests = counts.groupby("test").agg(is_own=("is_own", "all"), most=("nodes", "max"))
        own = own[own["test"].isin(tests.index[tests["is_own"] & (tests["most"] >= FEWEST_PEERS)])]
        marked = [with_part(path, int(str(depth)), NODE_MARK) for path in nodes.loc[own.index, "shared_path"]]
        nodes.loc[own.index, "shared_path"] = marked
        unnamed = own[own["in_path"] == ""]
        nodes.loc[unnamed.index, "in_path"] = unnamed["part"]
    return nodes


def _if_another_name(in_path: str, node: str) -> str:
    is_the_same = all(host.partition(".")[0].lower() in node.lower() for host in hosts_of(in_path))
    return "" if is_the_same else in_path
