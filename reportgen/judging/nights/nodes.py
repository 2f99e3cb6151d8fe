"""The judge of what each night shows by itself: slow nodes, lacking tests and missed pass marks."""

from collections import Counter
from collections.abc import Mapping
from functools import cached_property
from math import log2

import numpy as np
import pandas as pd
from msgspec.structs import replace

from reportgen.judging.fleets.peers import peers_among
from reportgen.judging.fleets.slow import Flagged, id_of_member
from reportgen.judging.fleets.within import Within, within
from reportgen.judging.nights.judge import Evidence
from reportgen.judging.nights.life import Holding, Observed, OpenFinding
from reportgen.judging.statistics.arrays import median
from reportgen.judging.totals import TOTAL
from reportgen.model.frames import RUN
from reportgen.model.paths import hosts_of
from reportgen.model.settings import Settings

_SPIKY_NIGHTS = 2


class Nodes:
    """A slow node's extent is the doublings of its gap. Within half its limit, it is repaired."""

    def __init__(self, evidence: Evidence, facts: pd.DataFrame, settings: Settings, first: int) -> None:
        """It will be asked about the nights from `first` on."""
        self._evidence, self._facts, self._settings = evidence, facts, settings
        self._results = results = evidence.attendance.followed.results
        among = results.frame[
            results.is_measured & (results.frame["run"] >= first) & (results.frame["also"] != TOTAL)
        ]
        self._peers = peers_among(results, among, settings)
        self._latest: tuple[int, Within] | None = None

    def within(self, night: int) -> Within:
        if not (self._latest and self._latest[0] == night):
            facts = self._facts[self._facts[RUN] == night]
            self._latest = night, within(self._results, self._peers, night, facts, self._settings)
        return self._latest[1]

    def observe(self, night: int, records: Mapping[str, OpenFinding]) -> Observed:
        if not (self._peers or self._settings.targets or records):
            return Observed([], {})
        found = self.within(night)
        known = {record.finding.node for record in records.values() if record.finding.kind == "outlier"}
        slow_tests = Counter(one.who for one in found.fleet.slow)
        tests = max((len(set(peers.members["peers"])) for peers in found.fleet.peers), default=0)

        def is_doubtful(one: Flagged) -> bool:
            """Where single logs are often slow for a night, one that is so must be slow again to count."""
            is_first = one.finding.id not in records and (
                not one.finding.node or one.finding.node not in known
            )
            return bool(one.gap) and is_first and 2 * slow_tests[one.who] <= tests and self._has_spikes(night)

        holding = [
            Holding(
                replace(one.finding, state="suspect" if is_doubtful(one) else "confirmed"),
                extent=log2(one.gap or 1),
            )
            for one in found.flagged
        ]
        others = records.keys() - {one.finding.id for one in holding}
        return Observed(holding, dict.fromkeys(self._ended([records[id] for id in others], found, night)))

    def _ended(self, records: list[OpenFinding], found: Within, night: int) -> list[str]:
        """A node that did not run tonight stays as it was."""
        if not records:
            return []
        frame = self._results.frame
        ran = {host for node in frame.loc[frame["run"] == night, "node"].unique() for host in hosts_of(node)}
        near = {
            id_of_member(member, self._results)
            for peers in found.fleet.peers
            for member in peers.members[peers.members["gap"] > peers.members["limit"] / 2].itertuples()
        }
        checked = (
            r.finding for r in records if not r.finding.node or ran.issuperset(hosts_of(r.finding.node))
        )
        return [finding.id for finding in checked if finding.id not in near or finding.state == "suspect"]

    def _has_spikes(self, night: int) -> bool:
        return int(self._spikes[: max(night - 1, 0)].sum()) >= _SPIKY_NIGHTS

    @cached_property
    def _spikes(self) -> np.ndarray:
        """From the second night on: whether some slowest place fell far behind for that night alone."""
        curves = self._evidence.attendance.curves
        found = np.zeros(max(len(self._evidence.dates) - 2, 0), bool)
        for slowest in (curve for curve in curves.curves if curve.series.role == "slowest"):
            gaps = curves.costs[slowest.points] - curves.costs[curves[slowest.group].points]
            behind = np.nan_to_num(median(gaps.T))
            found |= behind[1:-1] - np.maximum(behind[:-2], behind[2:]) > self._settings.history.floor
        return found
