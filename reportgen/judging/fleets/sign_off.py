"""Which nodes can be accepted.

A node is rejected for a fault of its own, or for bad pairs that it explains. It is accepted if something
judged it and every check of it is settled. Otherwise it is incomplete.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass

import pandas as pd

from reportgen.judging.fleets.checks import FAILED, MISSED, OPEN, SLOW, Check, as_table
from reportgen.judging.fleets.fleet import Fleet
from reportgen.judging.fleets.lacking import MOST_PEERS
from reportgen.judging.fleets.pairs import FAULTS, in_words, on_pairs, pairs_by_node, to_blame
from reportgen.judging.fleets.targets import TargetOutcome
from reportgen.judging.fleets.within import Within
from reportgen.model.cutting import FEW, first_and_rest
from reportgen.model.paths import hosts_of
from reportgen.model.run import Run
from reportgen.model.summary import NodeStatus
from reportgen.model.units import count_of
from reportgen.model.words import in_natural_order, listed

STATUSES = ("rejected", "incomplete", "accepted")


@dataclass(frozen=True, eq=False)
class SignOff:
    nodes: list[NodeStatus]
    """Worst first."""
    checks: pd.DataFrame
    """As in `fleets.checks`, with the pass marks and with what is lacking."""

    @property
    def loose_ends(self) -> list[str]:
        """The faults that belong to no known node."""
        checks = self.checks
        return list(checks.loc[(checks["node"] == "") & (checks["fault"] != ""), "words"].unique())


def sign_off(within: Within, run: Run) -> SignOff:
    fleet = within.fleet
    more = [*_of_marks(within.marks), *_lacking(fleet), *_unread(fleet, run), *_at_lower_speed(within)]
    checks = pd.concat([fleet.checks, as_table(more)], ignore_index=True)
    # A night may not be sure yet that a node is slow.
    sure = {one.finding.node for one in fleet.slow if one.finding.state != "suspect"}
    doubted = {one.finding.node for one in fleet.slow} - sure
    checks.loc[checks["node"].isin(doubted) & (checks["fault"] == SLOW), "fault"] = OPEN

    everyone = _hosts(
        [*fleet.results.frame.loc[fleet.results.frame["run"] == fleet.run, "ran_on"], *checks["node"]]
    )
    rejected = _rejected(checks, fleet.blamed)
    unsettled = defaultdict(list)
    for host, words in (
        *_unsettled(checks, rejected),
        *_never_good_with_others(checks, rejected, everyone),
        *_unjudged(checks, within.marks, everyone),
    ):
        unsettled[host].append(words)
    nodes = []
    for host in sorted(everyone, key=in_natural_order):
        if host in rejected:
            nodes.append(NodeStatus(host, "rejected", _shortened(rejected[host])))
        elif host in unsettled:
            nodes.append(NodeStatus(host, "incomplete", _shortened(unsettled[host])))
        else:
            nodes.append(NodeStatus(host, "accepted"))
    return SignOff(sorted(nodes, key=lambda node: STATUSES.index(node.status)), checks)


def _of_marks(marks: list[TargetOutcome]) -> Iterator[Check]:
    for mark in marks:
        for miss in mark.missed:
            finding = miss.finding
            fault = {"": MISSED, "absent": OPEN}.get(finding.failure, FAILED)
            words = f"{mark.name}: {miss.words}" if finding.node else finding.text
            yield finding.node or "", "mark", mark.name, fault, words, finding.source or ""
        for node in mark.met_by:
            yield node, "mark", mark.name, "", "", ""


def _lacking(fleet: Fleet) -> Iterator[Check]:
    for one in fleet.lacking:
        yield one.who, "node", one.test, OPEN, f"no result for {one.test}", ""


def _unread(fleet: Fleet, run: Run) -> Iterator[Check]:
    """A file is of the nodes that it has results of, or else of its folder's only node."""
    results = fleet.results.frame[fleet.results.frame["run"] == fleet.run]
    unread = run.troubled_files["source"]
    unread = unread[~unread.isin(results.loc[results["status"] == "failed", "source"])]
    if unread.empty:
        return
    in_file, in_folder = (results.groupby(name)["ran_on"].unique() for name in ("source", "folder"))
    for source in unread:
        beside = in_folder.get(source.rpartition("/")[0], ())
        for node in in_file.get(source, beside if len(beside) == 1 else [""]):
            yield node, "node", source, OPEN, f"{source} could not be read in full", source


def _at_lower_speed(within: Within) -> Iterator[Check]:
    """Of two speeds, only a pass mark can say that the lower will do."""
    if not within.fleet.nodes:
        return
    members, marked = within.fleet.nodes.members, {node for mark in within.marks for node in mark.met_by}
    for _, own in members[members["speed"] != ""].groupby("peers"):
        slower = own.loc[(own["speed"] == "slow") & ~own["node"].isin(marked), "node"]
        test = own["test"].iloc[0]
        for host in sorted(_hosts(slower) - _hosts(own.loc[own["speed"] == "fast", "node"])):
            yield host, "node", test, OPEN, f"only at the lower of two speeds in {test}", ""


def _rejected(checks: pd.DataFrame, blamed: Collection[str]) -> dict[str, list[str]]:
    """The hosts, and the reasons."""
    faults = checks[~checks["fault"].isin(["", OPEN])]
    own = faults[(faults["node"] != "") & ~faults["node"].str.contains(",")]
    # A mark that was missed for a failed test adds nothing to that failure.
    own = own[(own["by"] != "mark") | (own["fault"] != FAILED)].sort_values("by", kind="stable")
    reasons: dict[str, list[str]] = defaultdict(list)
    for host, words in zip(own["node"], own["words"], strict=True):
        reasons[host].append(words)
    explaining = {*blamed, *to_blame(checks, known={*blamed, *reasons})}
    pairs, shared = pairs_by_node(checks), on_pairs(faults)
    bad_pairs = [
        (set(hosts_of(node)), words) for node, words in zip(shared["node"], shared["words"], strict=True)
    ]
    for host in pairs.index[pairs["bad"] > 0]:
        if host in explaining:
            pair, words = next((p, words) for p, words in bad_pairs if host in p)
            reasons[host][:0] = [in_words(pairs, host), f"with {min(pair - {host})}: {words}"]
    return dict(reasons)


def _unsettled(checks: pd.DataFrame, rejected: Collection[str]) -> Iterator[tuple[str, str]]:
    """Hosts, each with an open check of its own, or with bad results that it shares and no node explains."""
    faults = checks[(checks["fault"] != "") & (checks["node"] != "")]
    partners: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)
    for node, fault, words in faults[["node", "fault", "words"]].itertuples(index=False):
        hosts = hosts_of(node)
        if any(host in rejected for host in hosts):
            continue
        if len(hosts) == 1:
            yield node, words
        elif len(hosts) > 2:
            yield from ((host, f"with {len(hosts) - 1:,} other nodes: {words}") for host in hosts)
        else:
            for host, partner in (hosts, hosts[::-1]):
                partners[host, fault].setdefault(partner, words)
    for (host, fault), own in partners.items():
        if len(own) == 1:
            yield from ((host, f"with {partner}: {words}") for partner, words in own.items())
        else:
            yield host, f"{FAULTS.get(fault, 'no clear result')} with {listed(sorted(own), 4)}"


def _never_good_with_others(
    checks: pd.DataFrame, rejected: Collection[str], everyone: set[str]
) -> Iterator[tuple[str, str]]:
    """A bad partner excuses a bad result, but the test must then be passed with another."""
    shared = checks[checks["node"].isin([node for node in checks["node"].unique() if "," in node])]
    good_in_any = _hosts(shared.loc[shared["fault"] == "", "node"])
    for (by, test), own in shared.groupby(["by", "test"], sort=False):
        name = str(test or "a test")
        good = _hosts(own.loc[own["fault"] == "", "node"]) if test else good_in_any
        for node in own.loc[own["fault"] != "", "node"].unique():
            hosts = hosts_of(node)
            if partners := [host for host in hosts if host in rejected]:
                for host in set(hosts) - good:
                    yield host, f"{name} must be run again without {listed(partners, 2)}"
        if by == "peers" and len(ran := _hosts(own["node"])) >= MOST_PEERS * len(everyone):
            failed = _hosts(shared.loc[shared["fault"] == FAILED, "node"])
            for host in everyone - ran - failed:
                yield host, f"no result for {name}"


def _unjudged(
    checks: pd.DataFrame, marks: list[TargetOutcome], everyone: set[str]
) -> Iterator[tuple[str, str]]:
    """Finishing a test is not enough. Nor is keeping up with peers, if they are held to a pass mark."""
    judged = {by: _hosts(checks.loc[checks["by"] == by, "node"].unique()) for by in ("mark", "peers")}
    for host in everyone:
        for mark in marks:
            if mark.hint:
                yield host, f"no result matches the pass mark {mark.name}"
        if judged["mark"] and host not in judged["mark"]:
            yield host, "no pass mark applies to it"
        elif host not in judged["mark"] and host not in judged["peers"]:
            yield host, "it has neither peers nor a pass mark to be judged by"


def _hosts(nodes: "Collection[str] | pd.Series[str]") -> set[str]:
    return {host for node in set(nodes) if node for host in hosts_of(node)}


def _shortened(reasons: list[str]) -> tuple[str, ...]:
    named, rest = first_and_rest(list(dict.fromkeys(reasons)), FEW + 1)
    return (*named, f"and {count_of(len(rest), 'more reason')}") if rest else tuple(named)
