"""Which nodes explain a run's bad pairs. A pair is bad if it is slow, failed or missed a pass mark."""

from collections import Counter
from collections.abc import Collection, Iterable
from math import exp, lgamma

import pandas as pd

from reportgen.judging.fleets.checks import FAILED, MISSED, SLOW
from reportgen.model.paths import hosts_of
from reportgen.model.units import count_of
from reportgen.model.words import in_a_row

FAULTS = {SLOW: "slow", FAILED: "failed", MISSED: "short of a pass mark"}
_THROUGHOUT = 0.9
_BY_CHANCE = 0.05
"""If bad pairs fell at random, at most this share of runs would name a node for having many."""
_FEWEST_BEYOND_CHANCE = 3

Pair = frozenset[str]


def on_pairs(checks: pd.DataFrame) -> pd.DataFrame:
    """The checks of pairs that came out good or bad."""
    pairs = [node for node in checks["node"].unique() if len(hosts_of(node)) == 2]
    return pd.DataFrame(checks[checks["node"].isin(pairs) & checks["fault"].isin(["", *FAULTS])])


def pairs_by_node(checks: pd.DataFrame) -> pd.DataFrame:
    """By host: its `pairs`, how many have each of the `FAULTS`, and how many are `bad` in any way."""
    checks = on_pairs(checks)
    counted = {
        "pairs": checks,
        **{fault: checks[checks["fault"] == fault] for fault in FAULTS},
        "bad": checks[checks["fault"] != ""],
    }
    counts = {name: pd.Series(_by_host(_pairs(own)), dtype=float) for name, own in counted.items()}
    return pd.DataFrame(counts).fillna(0).astype(int).sort_index()


def in_words(by_node: pd.DataFrame, host: str) -> str:
    """From `pairs_by_node`: 'slow in 12 and failed in 8 of its 16 pairs'."""
    counts = {name: column[host] for name, column in by_node.items()}
    faults = [f"{words} in {counts[fault]:,}" for fault, words in FAULTS.items() if counts[fault]]
    return f"{in_a_row(faults)} of its {count_of(counts['pairs'], 'pair')}"


def to_blame(checks: pd.DataFrame, known: Collection[str] = ()) -> set[str]:
    """The hosts that explain bad pairs, in one test or over all. `known` hosts are bad on other evidence.

    Once a host is named its pairs are set aside, so that they count against none of its partners.
    """
    checks = on_pairs(checks)
    tests = [checks, *(own for _, own in checks.groupby(["by", "test"]))]
    views = {(_pairs(own), _pairs(own[own["fault"] != ""])) for own in tests if own["fault"].any()}
    blamed = set(known)
    while True:
        found: set[str] = set()
        for pairs, bad in views:
            left = frozenset(pair for pair in pairs if pair.isdisjoint(blamed))
            found |= _explaining(left, bad & left, _BY_CHANCE / len(views))
        if not found:
            return blamed - set(known)
        blamed |= found


def _explaining(pairs: frozenset[Pair], bad: frozenset[Pair], chance: float) -> set[str]:
    every, bad_ones = _by_host(pairs), _by_host(bad)
    good_with_some = {host for host in every if bad_ones[host] < every[host]}
    # A bad pair says nothing against a host unless its partner does well with another.
    suspects = {host for pair in bad for host in pair if pair - {host} <= good_with_some}

    def explains(host: str) -> bool:
        if bad_ones[host] >= max(2, _THROUGHOUT * every[host]):
            return True
        is_unlikely = _chance_of(bad_ones[host], every[host], len(bad), len(pairs)) < chance / len(every)
        return is_unlikely and bad_ones[host] >= _FEWEST_BEYOND_CHANCE

    return set(filter(explains, suspects))


def _chance_of(own_bad: int, own: int, bad: int, pairs: int) -> float:
    """That `own` pairs, drawn at random, would hold at least `own_bad` of the bad: Fisher's exact test."""

    def log_ways(count: int, chosen: int) -> float:
        return lgamma(count + 1) - lgamma(chosen + 1) - lgamma(count - chosen + 1)

    return sum(
        exp(log_ways(bad, held) + log_ways(pairs - bad, own - held) - log_ways(pairs, own))
        for held in range(own_bad, min(own, bad) + 1)
    )


def _pairs(checks: pd.DataFrame) -> frozenset[Pair]:
    return frozenset(frozenset(hosts_of(node)) for node in checks["node"].unique())


def _by_host(pairs: Iterable[Pair]) -> Counter[str]:
    return Counter(host for pair in pairs for host in pair)
