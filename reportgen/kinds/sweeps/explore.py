"""Every curve of every suite, for the reader to set any two side by side."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from reportgen.kinds.sweeps.curves import Suite, SweepCurve, curves_of, in_order
from reportgen.kinds.sweeps.naming import varying
from reportgen.kinds.sweeps.points import METRICS
from reportgen.kinds.sweeps.table import SWEEPS
from reportgen.model.charts import fitted
from reportgen.model.cutting import PAGEFUL, SCREENFUL, cut
from reportgen.model.explorer import Explorer
from reportgen.model.grouping import grouped_by
from reportgen.model.names import sweep_name
from reportgen.model.schema import Column
from reportgen.model.units import GB_PER_S

_NAME_CHARS = 240
"""A spreadsheet's drop-down takes no more than 255."""


def explorer_of(suites: Sequence[Suite], unit: str, layout: Sequence[str], most_rows: int) -> Explorer | None:
    """Past `most_rows`, a crowd offers only its median and its extremes."""
    suites = [suite for suite in suites if len(suite.points)]
    if not suites:
        return None
    every_place = sum(len(suite.rows) for suite in suites) <= most_rows
    curves: list[SweepCurve] = []
    metrics, names, parts = _metrics(suites, unit), [], []
    for suite in suites:
        points = suite.crowds.in_full(every_place)
        own = in_order(curves_of(suite.rows, points, layout), layout)
        position = {curve.number: len(curves) + at for at, curve in enumerate(own)}
        scales = {m.name: GB_PER_S[suite.bandwidth_unit] / GB_PER_S[unit] for m in metrics if m.unit == unit}
        points = points.assign(**{name: points[name] * scale for name, scale in scales.items()})
        parts.append(points.assign(test=points["curve"].map(position))[~points["flagged"]])
        curves += own
        names += _names(suite.title, own)
    points = pd.concat(parts)
    commonest = cut(list(points["size"].value_counts().index), PAGEFUL, "sizes, the commonest")
    sizes = sorted(map(int, commonest.shown))
    if len(curves) < 2 or not sizes:
        return None
    cells = points.set_index(["test", "size"])
    grids = (cells[m.name].unstack().reindex(index=range(len(curves)), columns=sizes) for m in metrics)
    values = np.stack([grid.to_numpy(float) for grid in grids], axis=1)
    remark = (
        "" if every_place else f"A large group offers its median, its fastest and its {SCREENFUL} slowest."
    )
    titles = {suite.size_title for suite in suites}
    return Explorer(
        _distinct(names),
        metrics,
        titles.pop() if len(titles) == 1 else "Size",
        sizes,
        values,
        *_opening(curves, values[:, :, np.array(sizes) > 0]),
        commonest.after(remark),
    )


def _metrics(suites: Sequence[Suite], unit: str) -> list[Column]:
    measured = {metric.name for suite in suites for metric in suite.metrics}
    columns = (SWEEPS[name] for name in METRICS if name in measured)
    return [column._replace(unit=unit) if column.unit == "GB/s" else column for column in columns]


def _names(suite_title: str, curves: Sequence[SweepCurve]) -> list[str]:
    """'RCCL all_reduce, 8 ranks, float, in-place: node07'."""
    more = ["where", *varying(curves, ["generation"])]
    return [
        ": ".join(
            filter(None, [f"{suite_title} {sweep_name(c.key | {'label': None})}", *map(c.key.get, more)])
        )
        for c in curves
    ]


def _distinct(names: Sequence[str]) -> list[str]:
    """To a spreadsheet, case makes no difference."""
    seen: Counter[str] = Counter()
    distinct = []
    for name in (fitted(name, _NAME_CHARS) for name in names):
        seen[name.casefold()] += 1
        count = seen[name.casefold()]
        distinct.append(name if count == 1 else f"{name} #{count}")
    return distinct


def _opening(curves: Sequence[SweepCurve], values: np.ndarray) -> tuple[int, int, int]:
    """The two tests to show at first, and the last metric that both have.

    They are the place that is furthest from its median, or else from its test's first place. Failing
    that, they are the first neighbours that have a size in common.
    """
    tests = grouped_by(range(len(curves)), lambda at: (curves[at].key["suite"], curves[at].key["test"]))
    groups = grouped_by(range(len(curves)), lambda at: (curves[at].key["suite"], curves[at].key["family"]))
    sets = [group for group in groups.values() if curves[group[0]].is_median] or list(tests.values())
    alike = [(first, other) for first, *rest in sets for other in rest]
    pairs = np.array([*alike, *pairwise(range(len(curves))), (0, 0)])
    costs = np.log(np.where(values > 0, values, np.nan))
    gaps = np.abs(costs[pairs[:, 0]] - costs[pairs[:, 1]])
    typical = pd.DataFrame(gaps.reshape(len(pairs), gaps[0].size)).mean(axis=1).to_numpy()
    overlaps = ~np.isnan(typical)
    chosen = np.nanargmax(typical[: len(alike)]) if overlaps[: len(alike)].any() else overlaps.argmax()
    a, b = pairs[chosen].tolist()
    return a, b, int(np.flatnonzero(~np.isnan(gaps[chosen]).all(axis=1)).max(initial=0))
