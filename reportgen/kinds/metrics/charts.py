"""Charts of a benchmark whose parameters vary."""

import re
from collections.abc import Sequence
from dataclasses import replace

from reportgen.kinds.metrics.benchmarks import Benchmark, is_link
from reportgen.model.charts import MAX_SERIES, Chart, Series, fitted
from reportgen.model.cutting import SCREENFUL
from reportgen.model.grid_charts import grid_chart, value_axis
from reportgen.model.grids import grid_of
from reportgen.model.names import metric_title
from reportgen.model.schema import Column, Row, text
from reportgen.model.words import capital

_LOAD = re.compile(r"concurren|rate|qps|batch|user|client|thread|stream|queue|depth|load", re.IGNORECASE)
"""The parameters that raise a load, and so trade latency for throughput."""
_NAME = text("name", "")

_Lines = dict[str, dict[str, dict[str, float]]]
"""By series, then by the value of the swept parameter, then by metric."""


def benchmark_charts(benchmark: Benchmark) -> list[Chart]:
    """Along a numeric parameter, lines; otherwise ranked bars. Links are shown as a matrix instead."""
    rows = [r for r in benchmark.rows if r["value"] is not None and not r["flag"] and not is_link(r)]
    numeric = list(filter(benchmark.is_numeric, benchmark.varying))
    # Like GPUs are numbered too, but one does not lead to the next.
    if not numeric or any(row["peers"] for row in rows):
        return ranked_bars(benchmark.title, benchmark.metrics[0], benchmark.named(rows))
    swept = max(numeric, key=lambda name: len(benchmark.parameters[name]))
    lines: _Lines = {}
    for name, row in benchmark.named([row for row in rows if swept in row["parameters"]], but=swept):
        steps = lines.setdefault(name, {})
        steps.setdefault(row["parameters"][swept], {})[row["column"]] = row["value"]
    lines = dict([(name, steps) for name, steps in lines.items() if len(steps) > 1][:MAX_SERIES])
    if not lines:
        return ranked_bars(benchmark.title, benchmark.metrics[0], benchmark.named(rows))
    rate, time = (
        next((m for m in benchmark.metrics if m.better == way), None) for way in ("higher", "lower")
    )
    charts = [
        _trade_off(benchmark.title, swept, lines, rate, time)
        if rate and time and _LOAD.search(swept)
        else None,
        _along(benchmark.title, swept, lines, benchmark.metrics[0]),
    ]
    return [chart for chart in charts if chart]


def ranked_bars(title: str, metric: Column, named: Sequence[tuple[str, Row]]) -> list[Chart]:
    known = (
        {_NAME.name: name, metric.name: row["value"]}
        for name, row in named
        if row["column"] == metric.name and row["value"] is not None
    )
    best_first = sorted(known, key=lambda row: metric.sign * row[metric.name])
    grid = grid_of(f"{title}: {metric.title}", _for_an_axis(metric), best_first, [_NAME])
    return list(filter(None, [grid_chart(replace(grid, chart="bar"))]))


def _for_an_axis(metric: Column) -> Column:
    return metric._replace(title=capital(metric.title))


def _along(title: str, swept: str, lines: _Lines, metric: Column) -> Chart | None:
    steps = text("step", capital(metric_title(swept)))
    points = (
        {_NAME.name: name, steps.name: step, metric.name: values.get(metric.name)}
        for name, own in lines.items()
        for step, values in own.items()
    )
    grid = grid_of(f"{title}: {metric.title}", _for_an_axis(metric), points, [_NAME], [steps])
    return grid_chart(
        replace(grid, order=sorted(grid.column_keys, key=lambda key: float(key[0])), chart="line")
    )


def _trade_off(title: str, swept: str, lines: _Lines, rate: Column, time: Column) -> Chart | None:
    """What each gain in throughput costs in latency, as the load rises."""
    series = []
    for name, own in lines.items():
        steps = sorted((step for step in own if {rate.name, time.name} <= own[step].keys()), key=float)
        if 1 < len(steps) <= SCREENFUL:
            y, x = ([own[step][metric.name] for step in steps] for metric in (rate, time))
            series.append(
                Series(fitted(name), y, x, labels=steps if len(lines) <= 3 else (), label_position="above")
            )
    if not series:
        return None
    times, rates = [x for s in series for x in s.x], [y for s in series for y in s.y if y is not None]
    title = f"{title}: {rate.title} against {time.title}, as {swept.replace('_', ' ')} rises"
    return Chart(
        "scatter", title, value_axis(_for_an_axis(time), times), value_axis(_for_an_axis(rate), rates), series
    )
