"""The nodes of a fleet whose driver, firmware or settings differ from their peers'."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import pandas as pd

from reportgen.judging.fleets.lacking import MOST_PEERS
from reportgen.judging.results import ResultTable
from reportgen.model import parameters
from reportgen.model.environment import FACT_TITLES
from reportgen.model.frames import group_by, map_rows
from reportgen.model.nodes import FEWEST_PEERS
from reportgen.model.paths import NodeFinder, hosts_of

_SET_UP = [key for key in FACT_TITLES if key not in ("host", "project", "commit")]


class OddFact(NamedTuple):
    node: str
    key: str
    value: str
    usual: str


def odd_facts(nodes: pd.DataFrame, results: ResultTable, facts: pd.DataFrame) -> list[OddFact]:
    """`nodes` are the members that were compared as nodes, and `facts` is their run's environment."""
    nodes = nodes.join(results.frame[["logged_settings", "source", "folder"]], on="result")
    found = dict.fromkeys([*_odd_environments(nodes, facts), *_odd_settings(nodes)])
    return sorted(found, key=lambda odd: odd.node)


def _odd_settings(nodes: pd.DataFrame) -> Iterator[OddFact]:
    """Against the commonest value among the peers that are not slow, if two of them have it."""
    mixed = nodes[nodes.groupby("peers")["logged_settings"].transform("nunique") > 1]
    for _, members in mixed.groupby("peers"):
        settings = pd.DataFrame(map(parameters.split, members["logged_settings"]), members.index).fillna(
            "unset"
        )
        for name, values in settings.items():
            for usual, count in Counter(values[members["slow_by"].isna()]).most_common(1):
                if count > 1:
                    own = zip(members["node"], values, strict=True)
                    yield from (
                        OddFact(node, str(name), value, usual) for node, value in own if value != usual
                    )


def _odd_environments(nodes: pd.DataFrame, facts: pd.DataFrame) -> list[OddFact]:
    """Among the nodes that have one kind of GPU."""
    facts = facts[["key", "value", "source", "folder"]].astype(object)
    if (facts[facts["key"].isin(_SET_UP)].groupby("key")["value"].nunique() < 2).all():
        return []
    facts = facts.assign(node=_owners(nodes, facts))
    stated = facts[facts["key"].isin(_SET_UP) & (facts["node"] != "")].drop_duplicates(
        ["node", "key", "value"]
    )
    stated = stated.assign(value=stated["value"].astype(str) + ", ").sort_values("value")
    stated = group_by(stated, ["node", "key"])["value"].sum().str.removesuffix(", ").reset_index()
    gpus = stated[stated["key"] == "gpu"].set_index("node")["value"]
    stated["gpu"] = stated["node"].map(gpus).mask(stated["key"] == "gpu")
    found = []
    for (key, _), own in group_by(stated, ["key", "gpu"]):
        usual, count = Counter(own["value"]).most_common(1)[0]
        if len(own) >= FEWEST_PEERS and count >= MOST_PEERS * len(own):
            odd = own[own["value"] != usual]
            found += [
                OddFact(node, key, value, usual)
                for node, value in zip(odd["node"], odd["value"], strict=True)
            ]
    return sorted(found, key=lambda odd: _SET_UP.index(odd.key))


def _owners(nodes: pd.DataFrame, facts: pd.DataFrame) -> "pd.Series[str]":
    """Whose each fact is: the one node that its file names or has results of, else its path's or folder's."""
    hosts = {host for node in nodes["node"].unique() for host in hosts_of(node)}
    in_file: dict[str | None, set[str]] = defaultdict(set)
    in_folder: dict[str | None, set[str]] = defaultdict(set)
    for source, folder, node in nodes[["source", "folder", "node"]].drop_duplicates().itertuples(index=False):
        in_file[source].update(hosts_of(node))
        in_folder[folder].update(hosts_of(node))
    named = facts[(facts["key"] == "host") & facts["value"].isin(hosts) & ~facts["source"].isin(in_file)]
    for source, host in zip(named["source"], named["value"], strict=True):
        in_file[source].add(host)
    finder = NodeFinder(hosts)

    def owner(source: str | None, folder: str) -> str:
        found = (
            in_file.get(source)
            or hosts & set(hosts_of(finder.find(source or folder)[0]))
            or in_folder[folder]
        )
        return next(iter(found)) if len(found) == 1 else ""

    return map_rows(facts[["source", "folder"]], owner)
