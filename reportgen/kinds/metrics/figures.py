"""A benchmark's key figure."""

from collections import Counter

from reportgen.kinds.disagreement import median_of
from reportgen.kinds.metrics.benchmarks import Benchmark
from reportgen.model import parameters
from reportgen.model.charts import fitted
from reportgen.model.repeats import repeats_disagree
from reportgen.model.summary import Figure
from reportgen.model.units import GB_PER_S, figure


def key_figure(benchmark: Benchmark) -> Figure | None:
    """The headline metric at its best. Where links or GPUs should agree, the worst of them says more."""
    metric = benchmark.metrics[0]
    rows = [
        r for r in benchmark.rows if r["column"] == metric.name and r["value"] is not None and not r["flag"]
    ]
    if not rows or (len(rows) > 1 and not metric.better):
        return None
    if peers := Counter(row["peers"] for row in rows if row["peers"]):
        [(like, _)] = peers.most_common(1)
        row = max((r for r in rows if r["peers"] == like), key=lambda row: metric.sign * row["value"])
        which = f"worst {like}"
    else:
        row = min(rows, key=lambda row: metric.sign * row["value"])
        which = "best" if len(rows) > 1 else ""
    if repeats_disagree(row["spread"]):
        return None
    value = row["value"]
    own = next(name for name, other in benchmark.named(rows) if other is row)
    # A test that ran in one place has no name for that place.
    needs_its_file = not row["where"] and any(other["where"] for other in rows)
    said = [
        "" if row["summary"] else which,
        "" if own == benchmark.title else own,
        row["source"] if needs_its_file else "",
        median_of(row) if row["repeats"] > 1 else "",
    ]
    return Figure(
        f"{fitted(benchmark.title, 40)}: {metric.title}",
        f"{figure(value)} {metric.unit}".strip(),
        ", ".join(filter(None, said)) or parameters.joined(row["parameters"]) or "",
        benchmark.suite,
        number=value * GB_PER_S.get(metric.unit, 1.0),
        unit=metric.unit,
        better=metric.better,
        suite=benchmark.suite,
    )
