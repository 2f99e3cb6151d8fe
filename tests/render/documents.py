"""Small synthetic documents that use every block."""

import numpy as np
from msgspec.structs import replace

from reportgen.model.blocks import (
    ANCHOR,
    LINK,
    NOTE,
    TONE,
    Charts,
    Heading,
    Heatmap,
    HeatmapPart,
    Listing,
    Prose,
    Sparkline,
)
from reportgen.model.charts import RED, Axis, Chart, Series
from reportgen.model.document import Document, Page
from reportgen.model.findings import EnvironmentChange
from reportgen.model.schema import real, text
from reportgen.model.settings import LookSettings
from reportgen.model.summary import Figure, Item, Rank, Summary

SUMMARY = Summary(
    title="MI300X acceptance",
    date="2026-12-30",
    headline="1 slow node",
    verdict="1 of 500 nodes is slow.",
    tone="bad",
    figures=(Figure("Peak bandwidth", "300 GB/s", "all_reduce", "Nodes", change="2% above the baseline"),),
    attention=(Item("bad", "Slow node", "node417 is 30% slower", "node:417"),),
)
FLEET_CHART = Chart(
    "line",
    "all_reduce across the fleet",
    Axis("Size"),
    Axis("Bus bandwidth (GB/s)"),
    [
        Series("Median", [10.0, 123.4, 300.0], low=[9.0, 110.0, 280.0], high=[11.0, 130.0, 310.0]),
        Series("node417", [7.0, 86.0, 210.0], colour=RED),
    ],
    ["1 KiB", "1 MiB", "1 GiB"],
    anchors=["node:417"],
)


def charts_of_every_kind(name):
    ranged = {"low": [1.0, np.nan], "high": [3.0, None], "labels": [name, ""], "names": [name, name]}
    series = [
        Series(name, [2.0, None], [1.0, 2.0], **ranged),
        Series("b", [4.0, 5.0], [1.0, 2.0], colours=[RED, None]),
    ]
    return [
        Chart(kind, name, Axis(name), Axis(name), series, [name, name], [(name, 1, 2)] * (kind == "scatter"))
        for kind in ("line", "scatter", "bar", "column", "stacked")
    ]


def fleet(**look):
    nodes = [
        {
            "node": f"node{n}",
            "size": ("1 GiB", "16 KiB", "512 B")[n % 3],
            "rate": 210.0 if n == 417 else 999.0 + n,
            ANCHOR: f"node:{n}",
        }
        for n in range(1, 501)
    ]
    listing = Listing(
        [text("node", "Node"), text("size", "Size"), real("rate", "Rate", "GB/s")], nodes, filters=True
    )
    values = np.tile(np.arange(1.0, 32), (20, 1))
    part = HeatmapPart("all_reduce", [f"{n} KiB" for n in range(1, 32)], nodes[:20], values, 1 / values)
    pages = [
        Page("Heatmap", "Every size", [Heatmap([text("node", "Node")], [part])]),
        Page("Nodes", "Every node", [listing]),
        Page("Charts", "Every chart", [Charts([FLEET_CHART])]),
    ]
    return Document(SUMMARY, [FLEET_CHART], pages, LookSettings(**look))


def saying(words):
    """A document with these words wherever text can go."""
    summary = replace(
        SUMMARY,
        **dict.fromkeys(("title", "headline", "verdict", "system", "organisation", "note"), words),
        figures=(Figure(words, words, words, words, change=words),),
        attention=(Item("bad", words, words, words),),
        ranking=(Rank(words, 1.0),),
        environment={words: words},
        environment_changes=(EnvironmentChange(key=words, old=words, new=words),),
    )
    columns = [text("name", words), text("history", "History")]
    row = {"name": words, "history": Sparkline([0.1, None, -2], 1), TONE: "bad", ANCHOR: words, LINK: words}
    numbers = np.array([[np.nan]])
    blocks = [
        Heading(words, words),
        Prose(words),
        Listing(columns, [row] * 50, {"name": words}),
        Heatmap(columns[:1], [HeatmapPart(words, [words], [{"name": words, NOTE: words}], numbers, numbers)]),
        Charts(charts_of_every_kind(words)),
    ]
    return Document(summary, [], [Page(words, words, blocks, words, words)], LookSettings())
