"""What one run's nodes say about each other: which are slow, lack a test, or are set up differently."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from reportgen.judging.fleets.alike import NODE
from reportgen.judging.fleets.checks import checks_of
from reportgen.judging.fleets.facts import OddFact, odd_facts
from reportgen.judging.fleets.lacking import lacking, without_peers
from reportgen.judging.fleets.pairs import to_blame
from reportgen.judging.fleets.peers import Peers
from reportgen.judging.fleets.slow import Flagged, slow_members
from reportgen.judging.results import ResultTable
from reportgen.model.paths import hosts_of


@dataclass(frozen=True, eq=False)
class Fleet:
    results: ResultTable
    run: int
    facts: pd.DataFrame
    """The run's environment."""
    peers: Sequence[Peers]
    """Of each sort that the run has."""
    slow: list[Flagged]
    """Worst first."""
    lacking: list[Flagged]
    blamed: set[str]
    """The hosts that explain slow or failed pairs."""

    @cached_property
    def checks(self) -> pd.DataFrame:
        return checks_of(self.results, self.run, self.peers)

    @property
    def nodes(self) -> Peers | None:
        return _nodes(self.peers)

    @cached_property
    def odd_facts(self) -> list[OddFact]:
        return odd_facts(self.nodes.members, self.results, self.facts) if self.nodes else []

    @cached_property
    def without_peers(self) -> list[str]:
        nodes = self.nodes.members if self.nodes else pd.DataFrame({"node": []})
        frame = self.results.frame
        return without_peers(nodes, frame[self.results.is_measured & (frame["run"] == self.run)])


def fleet_of(
    results: ResultTable, every: Sequence[Peers], run: int, facts: pd.DataFrame, side: str | None = None
) -> Fleet:
    """`every` is what `peers_among` gives, for this run and perhaps others."""
    peers = [own for own in (sort.in_run(run) for sort in every) if len(own.members)]
    of_run = results.frame[results.frame["run"] == run]
    has_pairs = any(len(hosts_of(node)) == 2 for node in of_run["ran_on"].unique())
    blamed = to_blame(checks_of(results, run, peers)) if has_pairs else set()
    # A result is named once: among its like before across nodes, and by its main metric first.
    slow: dict[object, Flagged] = {}
    for result, flagged in (found for sort in peers for found in slow_members(sort, results, side, blamed)):
        slow.setdefault(
            (
                result.table,
                result.key,
                result.source,
                result.logged_settings,
                flagged.finding.node or result.node,
            ),
            flagged,
        )
    lacks = []
    if nodes := _nodes(peers):
        lacks = lacking(nodes.members, results, of_run, facts, side)
    worst_first = sorted(slow.values(), key=lambda flagged: -flagged.gap)
    return Fleet(results, run, facts, peers, worst_first, lacks, blamed)


def _nodes(peers: Sequence[Peers]) -> Peers | None:
    return next((sort for sort in peers if sort.members["what"].iloc[0] == NODE), None)
