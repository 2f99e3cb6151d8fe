"""One metric of a suite's tests at every size."""

from collections.abc import Iterator, Sequence

import pandas as pd

from reportgen.kinds.sweeps.crowds import MOST_PLACES_LISTED
from reportgen.kinds.sweeps.curves import Suite, SweepCurve
from reportgen.kinds.sweeps.naming import SHAPE, varying
from reportgen.kinds.sweeps.points import NO_SIZE
from reportgen.kinds.sweeps.table import SWEEPS
from reportgen.model.blocks import ANCHOR, NOTE, TONE, Heatmap, HeatmapPart
from reportgen.model.cutting import SCREENFUL
from reportgen.model.document import Page
from reportgen.model.grouping import grouped_by
from reportgen.model.names import anchor_of_test
from reportgen.model.repeats import REPEAT_COLUMNS
from reportgen.model.run import Run
from reportgen.model.schema import Column, Row, text
from reportgen.model.units import size_label

_SHARED_HEADER_SIZES = 48
"""Up to this many sizes in a suite, its ops share one header."""
_SHORT_TITLES = {"workgroups": "WGs", "generation": "Table"}


def heatmap_page(suite: Suite, metric: Column, run: Run) -> Page:
    curves = [c for c in suite.curves if metric.name in c.metrics or (c.failures and not c.metrics)]
    ops = grouped_by(curves, lambda curve: curve.op)
    op = suite.shown["curve"].map({curve.number: curve.op for curve in curves})
    points = suite.shown[["curve", "size", "flagged", metric.name]].assign(op=op)[op.notna()]
    points["speed"] = _speeds(points, metric, suite.step(metric))
    remarks = [
        f"{str(metric.better).capitalize()} is better.",
        "Within an op, each column's best is white; the deeper the amber, the worse, up to 16 times.",
    ]
    if any(curve.repeats > 1 for curve in curves):
        remarks.append("Repeats show their median, and their typical spread.")
    if any(curve.role == "fastest" for curve in curves):
        remarks.append(f"Over {MOST_PLACES_LISTED} like places show their median and their extremes.")
    if suite.shown["pattern"].notna().any():
        remarks.append("A * is a folder's numbered logs, with the spread between them. Explore has each one.")
    if suite.remark_on_twins:
        remarks.append(suite.remark_on_twins)
    if points["flagged"].any():
        remarks.append("Grey numbers failed validation or moved no data.")
    return Page(
        suite.page(metric),
        f"{metric.header} of every test at every size",
        [Heatmap(_label_columns(ops, curves, run), list(_parts(ops, points, metric)))],
        f"{suite.page(metric)} ({metric.unit}) by {suite.size_title.lower()}",
        " ".join(remarks),
    )


def _speeds(points: pd.DataFrame, metric: Column, step: float) -> "pd.Series[float]":
    """Against the best of the op at that size. Flagged points have none."""
    values = points[metric.name].mask(points["flagged"])
    best = metric.sign * (metric.sign * values).groupby([points["op"], points["size"]]).transform("min")
    low, high = values.clip(upper=best), values.clip(lower=best)
    # A gap within the print rounding is none, and 0.00 is anything under half a step.
    speeds = (low.clip(lower=step / 2) / high.clip(lower=1e-12)).where(high - low > step * 1.01, 1.0)
    return speeds.mask(points["flagged"])


def _parts(ops: dict[str, list[SweepCurve]], points: pd.DataFrame, metric: Column) -> Iterator[HeatmapPart]:
    cells = points.set_index(["curve", "size"])
    values, speeds = cells[metric.name].unstack(), cells["speed"].unstack(fill_value=1)
    for op, curves in ops.items():
        numbers, sizes = [curve.number for curve in curves], list(map(int, values.columns))
        if len(sizes) > _SHARED_HEADER_SIZES:
            sizes = sorted(set(points.loc[points["op"] == op, "size"]))
        yield HeatmapPart(
            op,
            ["no size" if size == NO_SIZE else size_label(size) for size in sizes],
            list(map(_labels, curves)),
            values.reindex(index=numbers, columns=sizes).to_numpy(float),
            speeds.reindex(index=numbers, columns=sizes, fill_value=1.0).to_numpy(float),
        )


def _labels(curve: SweepCurve) -> Row:
    row = {**curve.key, "status": None, "repeats": curve.repeats or None, "spread": curve.spread}
    if curve.failures:
        first = curve.failures[0]
        row |= {"status": first["failure"].upper(), TONE: "bad", ANCHOR: anchor_of_test(first)}
        row[NOTE] = None if curve.metrics else first["message"] or "failed"
    return row


def _label_columns(ops: dict[str, list[SweepCurve]], curves: Sequence[SweepCurve], run: Run) -> list[Column]:
    """The layout, the test's shape, and whatever else it takes to tell an op's rows apart."""
    table = run.with_layout(SWEEPS)
    others = [name for name in (*SWEEPS.key, "generation") if name not in ("suite", "op", "label")]
    names = {name for name in (*SHAPE, *run.layout) if any(curve.key.get(name) for curve in curves)}
    names = names.union(*(varying(own, others) for own in ops.values()))
    if any(len(own) > SCREENFUL for own in ops.values()):
        # The title of so long a block scrolls out of sight.
        names.add("op")
    shown = [name for name in dict.fromkeys(("op", *run.layout, *others)) if name in names]
    columns = [table[name]._replace(title=_SHORT_TITLES.get(name, table[name].title)) for name in shown]
    are_distinct = len({tuple(c.key.get(name) for name in ("op", *shown)) for c in curves}) == len(curves)
    if any(c.is_median for c in curves) or (varying(curves, ["where"]) and not (run.layout and are_distinct)):
        columns.insert(1 if "op" in names else 0, text("where", "Label"))
    columns = columns or [SWEEPS["source"]]
    if any(curve.repeats > 1 or curve.spread for curve in curves):
        columns += REPEAT_COLUMNS
    if any(curve.failures for curve in curves):
        columns.append(text("status", "Status"))
    return columns
