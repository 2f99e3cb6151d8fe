"""How far each node, link or folder is from its peers.

A *member* is what is judged: one node's results for a test, for example. Its *gap* is the logarithm of how
much slower it is than its peers' median, so 0.22 is 25% more time.
"""

from dataclasses import dataclass
from math import log
from typing import Any

import numpy as np
import pandas as pd

from reportgen.judging.fleets.alike import NODE, PLACES, sets_of_peers
from reportgen.judging.points import cost_of, in_finest_metric, merged, points_of
from reportgen.judging.results import ResultTable, names_of
from reportgen.model.frames import group_by
from reportgen.model.nodes import FEWEST_PEERS
from reportgen.model.settings import Settings

ROBUST_Z = 3.5
_MAD_TO_SIGMA = 1.4826
_SHORTEST_RANGE = 3
"""Part of a curve counts if its two largest sizes stand out, or a third of them in a row and this many."""
_FLOORS_FOR_A_RANGE = 2.0
_GROSS = log(3)
"""A majority may be the normal ones, and pairs may span more switches, unless they are this far behind."""
_AGREEING = 0.8
_CLEAR_STEP = 1.5
"""Two speeds are distinct if the step between them is so many times their spread."""
_RESULTS_AT_ONCE = 10_000
"""Sets of peers are judged a few at a time, since that takes several times the memory of their points."""


@dataclass(frozen=True, eq=False)
class Peers:
    """The members of one sort that have peers."""

    members: pd.DataFrame
    """By member: its first `result`, `run`, `node`, `peers`, `what` and `label`; the name of its `test`; its
    median `gap` and the `limit` of that; and `slow_by`, its gap where it is slow, if it is. Where its peers
    run at two speeds and neither can be blamed, `speed` is 'fast' or 'slow'. Where the slower are blamed, the
    median is of the others alone; `in_median` counts those that it is of."""
    points: pd.DataFrame
    """By member and size: `metric`, `value`, its peers' `median`, `gap`, and whether it `is_slow` there."""

    def in_run(self, run: int) -> "Peers":
        members = self.members[self.members["run"] == run]
        if len(members) == len(self.members):
            return self
        return Peers(members, self.points[self.points["member"].isin(members.index)])


def peers_among(results: ResultTable, among: pd.DataFrame, settings: Settings) -> list[Peers]:
    """`among` is some rows of `results.measured`."""
    found = (_compared(results, sets, settings) for sets in sets_of_peers(among))
    return [peers for peers in found if len(peers.members)]


def _compared(results: ResultTable, sets: pd.DataFrame, settings: Settings) -> Peers:
    members = sets.join(results.frame[["run", "node"]]).rename_axis("result").reset_index()
    members["node"] = members["node"].where(members.groupby("member")["node"].transform("nunique") == 1, "")
    members = members.drop_duplicates("member").set_index("member")
    # One bad node of four spoils half of the pairs, so of two middle pairs the better counts.
    members["is_pair"] = (members["what"] == NODE) & members["node"].str.contains(",")
    batch = sets["peers"].value_counts().sort_index().cumsum() // _RESULTS_AT_ONCE
    batches = [_points(results, own, settings) for _, own in sets.groupby(sets["peers"].map(batch))]
    members = members[members.index.isin(np.concatenate([points["member"].unique() for points in batches]))]
    if members.empty:
        return Peers(members, batches[0])
    members = members.join(_named(results, members, settings), on="peers")
    judged = []
    while batches:
        if len(points := batches.pop(0)):
            judged.append(_judged(members[members.index.isin(points["member"].unique())], points))
    return Peers(
        pd.concat([own.members for own in judged]).loc[members.index],
        pd.concat([own.points for own in judged], ignore_index=True),
    )


def _judged(members: pd.DataFrame, points: pd.DataFrame) -> Peers:
    points = points.assign(cost=cost_of(points), is_pair=points["member"].map(members["is_pair"]))
    points, members["gap"] = _against_median(points, points["cost"])
    members["speed"], is_behind = _two_speeds(members)
    if is_behind.any():
        points, members["gap"] = _against_median(points, points["cost"].mask(points["member"].map(is_behind)))
    members["in_median"] = (~is_behind).groupby(members["peers"]).transform("sum")
    members["limit"] = _limits(members, points, members["gap"].mask(is_behind))
    points["is_slow"] = _slow_points(members, points)
    members["slow_by"] = points[points["is_slow"]].groupby("member")["gap"].median()
    members["speed"] = members["speed"].mask(members.groupby("peers")["slow_by"].transform("count") > 0, "")
    kept = ["member", "peers", "point", "size", "metric", "value", "median", "gap", "is_slow"]
    return Peers(members, points[kept])


def _points(results: ResultTable, sets: pd.DataFrame, settings: Settings) -> pd.DataFrame:
    """A row for each member and size at which it has peers. Its repeats are merged."""
    by_metric = points_of(results, results.frame.loc[sets.index], settings)
    rows = by_metric[0][["position"]].assign(
        **{name: by_metric[0]["result"].map(sets[name]) for name in ("peers", "member")}
    )
    points = in_finest_metric(by_metric, rows.groupby(["peers", "position"]).ngroup())
    points = points.assign(peers=rows["peers"], member=rows["member"]).dropna(subset="value")
    points = merged(points, ["member", "point"])
    points = points[points.groupby("point")["value"].transform("size") >= FEWEST_PEERS]
    numbers = points[["member", "peers", "point"]].astype("int32")
    return numbers.join(points[["size", "metric", "value", "sign", "rounding"]]).reset_index(drop=True)


def _named(results: ResultTable, members: pd.DataFrame, settings: Settings) -> pd.DataFrame:
    """By set of peers: the name of its `test`, its `floor`, and how many robust deviations, `z`, count."""
    firsts = members.drop_duplicates("peers").set_index("peers")
    own = [results[number] for number in firsts["result"]]
    what = firsts["what"].iloc[0]
    if what == NODE:
        labels = members["result"].map(results.frame["label"]).groupby(members["peers"]).nunique()
        names = names_of(own, (labels[firsts.index] > 1).tolist(), [result.run for result in own])
    else:
        unnamed = [{} if what in PLACES else {result.judging.peers_differ_in: None} for result in own]
        names = [r.judging.describe(dict(r.test_key) | less) for r, less in zip(own, unnamed, strict=True)]
    # The more tests a node has, the likelier one of them is to stray by chance.
    by_run = members.groupby("run")["label"]
    tests = firsts["run"].map(by_run.size() / by_run.nunique()) if what in (NODE, *PLACES) else 1
    z = np.sqrt(ROBUST_Z**2 + 2 * np.log(tests))
    floor = np.log1p([result.floor(name, settings) for result, name in zip(own, names, strict=True)])
    return pd.DataFrame({"test": names, "floor": floor * z / ROBUST_Z, "z": z}, firsts.index)


def _against_median(points: pd.DataFrame, counted: "pd.Series[float]") -> tuple[pd.DataFrame, Any]:
    """The points with `median` and `gap`, by the `counted` costs; and each member's gap."""
    middle = _middle(counted, points["point"], points["is_pair"])
    points = points.assign(median=np.exp(points["sign"] * middle), gap=points["cost"] - middle)
    return points, points.groupby("member")["gap"].quantile(0.5, interpolation="lower")


def _middle(
    values: "pd.Series[float]", within: "pd.Series[int]", is_pair: "pd.Series[bool]"
) -> "pd.Series[float]":
    middle = values.groupby(within).transform("median")
    if is_pair.any():
        middle = middle.mask(
            is_pair, values.groupby(within).transform("quantile", 0.5, interpolation="lower")
        )
    return middle


def _sigma(
    gaps: "pd.Series[float]", within: "pd.Series[int]", is_pair: "pd.Series[bool]"
) -> "pd.Series[float]":
    """The standard deviation, from the median gap. It is widened for few peers, who may agree by chance."""
    widening = 1 + 1.5 / (gaps.groupby(within).transform("count") - 2).clip(lower=1)
    return _MAD_TO_SIGMA * _middle(gaps.abs(), within, is_pair) * widening


def _two_speeds(members: pd.DataFrame) -> tuple["pd.Series[str]", "pd.Series[bool]"]:
    """So many slow members would widen the spread until none stood out.

    Gives each member's `speed`, and whether it is of a slower part that is to blame.
    """
    ranked = members.sort_values(["peers", "gap"])
    gaps = ranked.groupby("peers")["gap"]
    count, faster = gaps.transform("size"), gaps.cumcount()
    step = gaps.diff().where(np.minimum(faster, count - faster) >= np.maximum(2, count / 10))
    widest = step.groupby(ranked["peers"]).transform("max")
    is_slow = (step == widest).groupby(ranked["peers"]).cummax()

    def of_side(is_on_it: "pd.Series[bool]", share: float) -> "pd.Series[float]":
        return ranked["gap"].where(is_on_it).groupby(ranked["peers"]).transform("quantile", share)

    if not (widest > ranked["floor"] / 4).any():
        return pd.Series("", members.index, object), pd.Series(False, members.index)
    fast_spread, slow_spread = (of_side(side, 0.9) - of_side(side, 0.1) for side in (~is_slow, is_slow))
    is_split = of_side(is_slow, 0.5) - of_side(~is_slow, 0.5) > ranked["floor"]
    is_split &= widest > _CLEAR_STEP * fast_spread
    slow_share = is_slow.groupby(ranked["peers"]).transform("mean")
    is_to_blame = ((slow_share <= 1 / 2) & ~ranked["is_pair"]) | (widest > _GROSS)
    is_even = is_split & ~is_to_blame & (widest > _CLEAR_STEP * slow_spread) & (slow_share >= 1 / 3)
    speed = is_slow.map({True: "slow", False: "fast"}).where(is_even, "").astype(object)
    return speed, (is_split & is_to_blame & is_slow & (slow_share >= 1 / 3)).reindex(members.index)


def _limits(members: pd.DataFrame, points: pd.DataFrame, gaps: "pd.Series[float]") -> "pd.Series[float]":
    """The median gap from which each member is slow. `gaps` are those of the members that set the norm."""
    centre = _middle(gaps, members["peers"], members["is_pair"])
    noise = centre + members["z"] * _sigma(gaps - centre, members["peers"], members["is_pair"])
    rounding = members["peers"].map(points.drop_duplicates("point").groupby("peers")["rounding"].median())
    limits = pd.concat([members["floor"], rounding, noise], axis=1).max(axis=1)
    if members["what"].iloc[0] not in PLACES:
        return limits
    # Nothing says that folders should agree, so one stands apart only from others that do.
    is_near = ((gaps - centre).abs() <= np.fmax(members["floor"], rounding)).where(gaps <= limits)
    return limits.where(
        is_near.astype(float).groupby(members["peers"]).transform("mean") >= _AGREEING, np.inf
    )


def _slow_points(members: pd.DataFrame, points: pd.DataFrame) -> "pd.Series[bool]":
    """Where a member is slow over its whole curve, or far slower over a range of it."""
    of_point = members[["floor", "z"]].loc[points["member"]].set_axis(points.index)
    noise = of_point["z"] * _sigma(points["gap"], points["point"], points["is_pair"])
    stands_out = points["gap"] > np.maximum.reduce(
        [noise, points["rounding"], _FLOORS_FOR_A_RANGE * of_point["floor"]]
    )
    stands_out &= members["what"].iloc[0] not in PLACES
    is_behind = members["gap"] > members["limit"]
    suspects = members.index[is_behind | (stands_out.groupby(points["member"]).sum() > 1)]
    own = points.assign(stands_out=stands_out)[points["member"].isin(suspects)].sort_values("point")
    slow = []
    for member, curve in group_by(own, ["member"]):
        gaps = curve["gap"].to_numpy()
        if is_behind[member[0]]:
            clear = np.flatnonzero(gaps > members["floor"][member[0]] / 2)
            slow += curve.index[clear[0] : clear[-1] + 1].tolist()
        else:
            slow += curve.index[_worst_range(gaps, curve["stands_out"].to_numpy())].tolist()
    return pd.Series(points.index.isin(slow), points.index)


def _worst_range(gaps: np.ndarray, stands_out: np.ndarray) -> np.ndarray:
    ranges = np.split(np.arange(len(gaps)), np.flatnonzero(np.diff(stands_out)) + 1)
    shortest = max(_SHORTEST_RANGE, len(gaps) // 3)
    long = [
        at for at in ranges if stands_out[at[0]] and len(at) >= (2 if at[-1] == len(gaps) - 1 else shortest)
    ]
    return max(long, key=lambda at: gaps[at].sum(), default=np.zeros(0, int))
