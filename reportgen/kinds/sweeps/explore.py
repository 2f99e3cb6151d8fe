"""Every curve of every suite, for the reader to set any two side by side."""

from collections import Counter
from collections.abc import Sequence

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
    metrics, curves, names, parts = _metrics(suites, unit), [], [], []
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
    cells = points.set_index(["test", "size"])[[metric.name for metric in metrics]].unstack()
    columns = pd.MultiIndex.from_product([[metric.name for metric in metrics], sizes])
    values = cells.reindex(index=range(len(curves)), columns=columns).to_numpy(float)
    values = values.reshape(len(curves), len(metrics), len(sizes))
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
        *_opening(curves, values),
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
    """The two tests to show at first, and the last metric that they have.

    They are the place that is furthest from its median; or else the place of a test that is furthest
    from its first; or else the first two.
    """
    tests = grouped_by(range(len(curves)), lambda at: (curves[at].key["suite"], curves[at].key["test"]))
    groups = grouped_by(range(len(curves)), lambda at: (curves[at].key["suite"], curves[at].key["family"]))
    sets = [group for group in groups.values() if curves[group[0]].is_median] or list(tests.values())
    bases, others = np.array([(first, other) for first, *rest in sets for other in rest] or [(0, 1)]).T
    positive = np.where(values > 0, values, np.nan)
    gaps = pd.DataFrame(np.abs(np.log(positive[others] / positive[bases])).reshape(len(bases), -1))
    widest = gaps.mean(axis=1).fillna(0).argmax()
    measured = np.flatnonzero((values[bases[widest]] > 0).any(axis=1))
    return int(bases[widest]), int(others[widest]), int(measured.max(initial=0))
