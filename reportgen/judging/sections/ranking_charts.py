"""The charts of a ranking."""

from collections.abc import Sequence
from itertools import islice

import numpy as np
import pandas as pd

from reportgen.judging.points import label_of
from reportgen.judging.ranking.standings import Standings
from reportgen.model.bar_charts import Bar, bar_chart
from reportgen.model.charts import MAX_SERIES, Axis, Chart, Series, fitted, log_axis
from reportgen.model.cutting import SCREENFUL, TOP, cut
from reportgen.model.size_charts import SizedLine, on_like_axes, size_chart
from reportgen.model.words import capital


def league_chart(standings: Standings, name: str) -> Chart:
    bars = [Bar(str(one), round(score, 4), f"{score:.0%}") for one, score in standings.scores.items()]
    ends = cut(bars, SCREENFUL, "contenders, from both ends", "ends")
    title = ends.titled(f"Speed against the best, by {name}")
    return bar_chart(title, "", Axis("Score", number_format="0%"), ends.shown)


def overlay_charts(standings: Standings, order: Sequence[str]) -> list[Chart]:
    """Each test's curves, in one colour for each contender."""

    def chart(test: int) -> Chart | None:
        metric, curves = standings.curves(test)
        curves, lines = curves.reset_index().dropna(subset="size"), []
        for contender in cut(order, MAX_SERIES, keep="ends").shown:
            own = curves[curves["contender"] == contender]
            band = () if own["low"].equals(own["high"]) else (own["low"].to_numpy(), own["high"].to_numpy())
            lines.append(
                SizedLine(contender, own["size"].to_numpy(np.int64), own["median"].to_numpy(), *band)
            )
        return size_chart(fitted(standings.tests[test], 70), "Size", metric.as_logged, lines)

    has_sizes = set(standings.cells.dropna(subset="size")["test"])
    charts = islice(filter(None, (chart(t) for t in _widest_first(standings) if t in has_sizes)), TOP)
    return list(filter(None, on_like_axes(list(charts))))


def scaling_charts(standings: Standings, name: str) -> list[Chart]:
    """If the contenders are numbers: each test against them, at its smallest, middle and largest size."""
    try:
        order = sorted(standings.contenders, key=float)
    except ValueError:
        return []
    charts = []
    for test in _widest_first(standings)[:TOP]:
        metric, curves = standings.curves(test)
        low, middle, high = (curves[column].unstack().reindex(columns=order) for column in curves.columns)
        counts = middle.count(axis=1)
        rows = np.flatnonzero((counts == counts.max()) & (middle.index != 0))
        if counts.max() < 2 or not len(rows):
            continue
        series = [
            Series(
                label_of(middle.index[at]) or metric.column.title,
                middle.iloc[at].tolist(),
                low=low.iloc[at].tolist(),
                high=high.iloc[at].tolist(),
            )
            for at in np.unique(rows[[0, len(rows) // 2, -1]])
        ]
        values = [value for line in series for value in (*line.low, *line.high) if value]
        header = metric.as_logged.header
        y = log_axis(header, values) if max(values) > 30 * min(values) else Axis(header, minimum=0)
        title = fitted(f"{standings.tests[test]} by {name}", 70)
        charts.append(Chart("line", title, Axis(capital(name)), y, series, order))
    return charts


def _widest_first(standings: Standings) -> list[int]:
    """The tests that most contenders ran, and of those the ones that part them furthest."""
    tests = pd.DataFrame({"ran": standings.speeds.count(axis=1), "slowest": standings.speeds.min(axis=1)})
    return tests[tests["ran"] > 1].sort_values(["ran", "slowest"], ascending=[False, True]).index.tolist()
