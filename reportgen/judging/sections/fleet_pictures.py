"""The fleet's charts and heatmaps."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from reportgen.judging.fleets.peers import Peers
from reportgen.judging.results import ResultTable
from reportgen.model.bar_charts import Bar, bar_chart
from reportgen.model.blocks import TONE, Heatmap, HeatmapPart
from reportgen.model.charts import GREY, PALETTE, RED, Axis, Chart, fitted
from reportgen.model.cutting import MOST_CHARTS, MOST_NODES, SCREENFUL, TOP, cut
from reportgen.model.document import Page
from reportgen.model.paths import hosts_of
from reportgen.model.schema import rate, text
from reportgen.model.size_charts import SizedLine, size_chart

_MOST_PAIRED_NODES = 32
_DEEPEST = 1.25
_BAND = (0.05, 0.95)
"""Of the members that are not outliers."""
_COMMA_OUTSIDE_BRACKETS = re.compile(r", (?![^(]*\))")
_SPEED = rate("speed", "Speed against the median", "%")
_COLOURS = (PALETTE[0], RED, PALETTE[1], PALETTE[5], PALETTE[3], PALETTE[6])


def _slowest_first(members: pd.DataFrame) -> pd.DataFrame:
    """Those that are not slow keep their order, after the others."""
    return members.sort_values("slow_by", ascending=False, kind="stable")


def anchor_of_slow(page: str, who: str) -> str:
    return f"{page} {who}"


def charts_of(peers: Peers, results: ResultTable, page: str) -> list[Chart]:
    """Of the worst test for each different set of outliers; of the first test, if there are none."""
    slow = _slowest_first(peers.members).dropna(subset="slow_by")
    sets = (
        slow.groupby("peers", sort=False)["label"]
        .agg(frozenset)
        .drop_duplicates()
        .index[:MOST_CHARTS]
        .tolist()
    )
    # A node has the same colour in every chart, as far as the colours go.
    colours = dict(zip(map(fitted, slow["label"].unique()), _COLOURS[1:], strict=False))
    charts = []
    for number in sets or [peers.members["peers"].iloc[0]]:
        members = _slowest_first(peers.members[peers.members["peers"] == number])
        points = peers.points[peers.points["peers"] == number].sort_values("point")
        has_sizes = points["point"].nunique() > 1
        if chart := _lines(members, points, colours) if has_sizes else _bars(members, points, results):
            drawn = members.dropna(subset="slow_by")["label"][: len(chart.series) - 1 if has_sizes else TOP]
            charts.append(replace(chart, anchors=[anchor_of_slow(page, label) for label in drawn]))
    return charts


def _median_of(members: pd.DataFrame) -> str:
    count = members["in_median"].iloc[0]
    return f"Median of {count:,}" if count == len(members) else f"Median of the fastest {count:,}"


def _lines(members: pd.DataFrame, points: pd.DataFrame, colours: dict[str, str]) -> Chart | None:
    """Speeds as a share of the median, since a tenth is lost on an axis that spans a whole sweep."""
    points = points.assign(speed=100 * np.exp(-points["gap"]), size=points["size"].fillna(0).astype(int))
    slow = members.dropna(subset="slow_by")
    sound = points[~points["member"].isin(slow.index)].groupby("size")["speed"]
    low, high = (sound.quantile(share) for share in _BAND)
    lines = [
        SizedLine(
            _median_of(members),
            low.index.to_numpy(),
            np.full(len(low), 100.0),
            low.to_numpy(),
            high.to_numpy(),
        )
    ]
    for member, label in slow["label"][: len(_COLOURS) - 1].items():
        own = points[points["member"] == member]
        lines.append(SizedLine(label, own["size"].to_numpy(), own["speed"].to_numpy()))
    chart = size_chart(fitted(members["test"].iloc[0], 70), "Size", _SPEED, lines)
    if chart is None:
        return None
    drawn = np.concatenate([low, high, *(line.values for line in lines)])
    bottom, top = min(drawn.min() - 5, 80) // 10 * 10, max(drawn.max() + 10, 110) // 10 * 10
    spare = (colour for colour in _COLOURS if colour not in [colours.get(one.name) for one in chart.series])
    series = [replace(one, colour=colours.get(one.name) or next(spare)) for one in chart.series]
    return replace(chart, y=Axis(_SPEED.header, False, float(max(bottom, 0)), float(top), "0"), series=series)


def _bars(members: pd.DataFrame, points: pd.DataFrame, results: ResultTable) -> Chart:
    metric = results[members["result"].iloc[0]].metrics[points["metric"].iloc[0]]
    slowest = members.sort_values("gap", ascending=False, kind="stable")[:TOP]
    values = points.set_index("member")["value"] / metric.scale
    bars = [Bar(_median_of(members), points["median"].iloc[0] / metric.scale)]
    for member, label, slow_by in slowest[["label", "slow_by"]].itertuples():
        bars.append(Bar(label, values[member], colour=GREY if pd.isna(slow_by) else RED))
    return bar_chart(fitted(members["test"].iloc[0], 70), "", Axis(metric.as_logged.header), bars)


def matrix_pages(nodes: Peers, suffix: str) -> Iterator[Page]:
    """The first is called Fleet, whether it has nodes or only pairs.

    A member's speed is taken over its slow sizes if it is an outlier, else over all.
    """
    members = nodes.members.assign(speed=np.exp(-nodes.members["slow_by"].fillna(nodes.members["gap"])))
    is_pair = members["node"].str.count(",") == 1
    name, ratio = f"Fleet{suffix}", "Speed as a ratio to the median: 0.90 is 10% slower."
    if not is_pair.all():
        yield _nodes_by_tests(name, members[~is_pair], f"{ratio} The worst come first.")
        name = f"Pairs{suffix}"
    if is_pair.any():
        worst = _slowest_first(members[is_pair])["peers"].unique()[:MOST_CHARTS]
        parts = [_pairs(members[members["peers"] == number]) for number in worst]
        yield Page(name, "Every pair of nodes against the median", [_heatmap(parts)], remark=ratio)


def _nodes_by_tests(name: str, members: pd.DataFrame, remark: str) -> Page:
    worst = cut(
        _slowest_first(members)["peers"].unique().tolist(), SCREENFUL, "tests, first those with outliers"
    )
    tests = members[members["peers"].isin(worst.shown)].groupby("peers")["test"].first()
    nodes = members.groupby("label", sort=False).agg(slow_tests=("slow_by", "count"), worst=("speed", "min"))
    nodes = nodes.assign(is_sound=nodes["slow_tests"] == 0).sort_values(["is_sound", "worst"])
    slowest = cut(nodes, MOST_NODES, "nodes, the slowest")
    shown = slowest.shown
    grid = members.pivot_table("speed", "label", "peers", "min").reindex(
        index=shown.index, columns=tests.index
    )
    rows = [{"node": node, TONE: None if is_sound else "bad"} for node, is_sound in shown["is_sound"].items()]
    shared, headers = _without_shared_parts(tests.tolist())
    heatmap = _heatmap([HeatmapPart(shared, headers, rows, grid.to_numpy(), grid.to_numpy())])
    answers = "Every node against the median, in each test"
    return Page(name, answers, [heatmap], remark=worst.after(slowest.after(remark)))


def _pairs(members: pd.DataFrame) -> HeatmapPart:
    members = members.sort_values("speed", kind="stable")
    pairs = list(map(hosts_of, members["node"]))
    everyone = list(dict.fromkeys(host for pair in pairs for host in pair))
    slowest = cut(everyone, _MOST_PAIRED_NODES, "nodes, those in the slowest pairs")
    hosts = {host: at for at, host in enumerate(sorted(slowest.shown))}
    grid = np.full((len(hosts), len(hosts)), np.nan)
    for (one, other), speed in reversed(list(zip(pairs, members["speed"], strict=True))):
        if one in hosts and other in hosts:
            grid[hosts[one], hosts[other]] = grid[hosts[other], hosts[one]] = speed
    title = slowest.titled(members["test"].iloc[0])
    return HeatmapPart(title, list(hosts), [{"node": host} for host in hosts], grid, grid)


def _heatmap(parts: Sequence[HeatmapPart]) -> Heatmap:
    return Heatmap([text("node", "Node")], parts, "change", _DEEPEST, "0.00")


def _without_shared_parts(names: Sequence[str]) -> tuple[str, list[str]]:
    """What the names of all the tests share, such as '8 ranks, float', and the rest of each."""
    parts = [_COMMA_OUTSIDE_BRACKETS.split(name) for name in names]
    shared = [part for part in parts[0][1:] if all(part in own[1:] for own in parts)]
    return ", ".join(shared), [", ".join(part for part in own if part not in shared) for own in parts]
