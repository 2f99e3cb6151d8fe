"""The table that every judge reads: a row for each number that a result measured.

    result  run  place  position  size  metric  value  sign  step  calls

- `result`, `run` and `place` are numbers, as in `ResultTable.frame`, which has the test, node and file.
- `position` orders a curve's points and matches them between results. `size` is what readers know it by.
- `metric` says which of the result's metrics `value` is, counting from 0. `sign` is 1 if more of it is worse
  and -1 if more is better, and `step` is its print resolution, or 0.
- `calls` is the weight of a row that adds up with its repeats, as a GEMM's does; else 0.

`value` is NaN for a row that is there but is not judged, such as one with wrong data.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from reportgen.judging.results import RESULT, ResultTable, judging_of
from reportgen.judging.statistics.arrays import finest_metric
from reportgen.kinds import TABLES
from reportgen.model.frames import group_numbers, rows_where
from reportgen.model.schema import Table
from reportgen.model.settings import Settings
from reportgen.model.units import size_label

_SHARED = ["result", "position", "size", "calls"]
_OF_A_METRIC = ["value", "sign", "step", "is_printed", "is_negative"]


def points_of(results: ResultTable, among: pd.DataFrame, settings: Settings) -> list[pd.DataFrame]:
    """The points of some results, once for each metric: first those to quote first. All have the same rows.

    `among` is some rows of `results.frame`, of which only `metrics` is read. `is_printed` and `is_negative`
    say what kind of number a row has.
    """
    count = max(map(len, among["metrics"].unique()), default=1)
    is_wanted = results.frame.index.isin(among.index)
    sizes: list[pd.DataFrame] = []
    values: list[list[pd.DataFrame]] = [[] for _ in range(count)]
    for (name, _), rows in results.rows.items():
        if not (wanted := is_wanted[rows[RESULT]]).any():
            continue
        if not wanted.all():
            texts = {column.name for column in TABLES[name].columns if column.kind == "text"}
            unread = texts - judging_of(TABLES[name]).unless.keys()
            rows = rows_where(rows.drop(columns=list(unread), errors="ignore"), wanted)
        sizes.append(_sizes(rows, TABLES[name], settings))
        for parts, own in zip(values, _values(rows, TABLES[name], results, count), strict=True):
            parts.append(pd.DataFrame(own, copy=False))
    shared = _stacked(sizes, _SHARED).astype({"result": int})
    shared = shared.assign(
        **{name: results.frame[name].to_numpy()[shared["result"]] for name in ("run", "place")}
    )
    # The tables of all metrics hold one copy of the columns that they share.
    return [
        pd.concat([shared, _stacked(parts, _OF_A_METRIC)], axis=1).assign(metric=np.int8(metric))
        for metric, parts in enumerate(values)
    ]


def _stacked(parts: list[pd.DataFrame], columns: list[str]) -> pd.DataFrame:
    """It empties the list, which may hold hundreds of megabytes."""
    whole = pd.concat(parts, ignore_index=True) if parts else pd.DataFrame(columns=columns, dtype=float)
    parts.clear()
    return whole


def in_finest_metric(by_metric: Sequence[pd.DataFrame], point: "pd.Series[int]") -> pd.DataFrame:
    """One table, in which the rows that share a number in `point` have the metric that is best to judge by.

    It adds `point`, and `rounding`: the logarithm of the change that print rounding could make there.
    """
    seen = [
        points.assign(step=points["step"].where(points["value"] > 0, 0))
        .groupby(point)
        .agg(
            typical=("value", "mean"),
            largest=("value", "max"),
            count=("value", "count"),
            step=("step", "max"),
        )
        for points in by_metric
    ]
    best, rounding = finest_metric(*(np.array([own[name] for own in seen]) for name in seen[0].columns))
    at = seen[0].index.get_indexer(pd.Index(point))
    chosen = {
        name: np.choose(best[at], [points[name] for points in by_metric])
        for name in ("metric", "value", "sign", "step")
    }
    return by_metric[0].assign(**chosen, point=point, rounding=rounding[at])


def merged(points: pd.DataFrame, by: Sequence[str]) -> pd.DataFrame:
    """One row for each combination of `by`, with the median of its repeats, or their mean by `calls`."""
    number = group_numbers(points, by)
    if number.max() == len(points) - 1:
        return points
    values = points["value"].groupby(number).median()
    if (adding := points[(points["calls"] > 0) & (points["value"] > 0)]).size:
        calls = adding["calls"].groupby(number).sum()
        values.update((adding["value"] * adding["calls"]).groupby(number).sum() / calls)
    return pd.DataFrame(points[~number.duplicated()]).assign(value=values.to_numpy())


def cost_of(points: pd.DataFrame) -> "pd.Series[float]":
    """The logarithm of each value, signed so that more is worse."""
    return pd.Series(points["sign"] * np.log(points["value"]))


def label_of(size: float) -> str:
    return "" if np.isnan(size) else size_label(int(size))


def span_of(sizes: Sequence[float] | np.ndarray) -> str:
    """'from 16 KiB to 1 GiB', 'at 4 MiB', or '' for a result that has no size."""
    first, last = label_of(sizes[0]), label_of(sizes[-1])
    if first and first != last:
        return f"from {first} to {last}"
    return f"at {last}" if last else ""


def _numbers(rows: pd.DataFrame, name: str | None, unknown: float = np.nan) -> np.ndarray:
    return rows[name].to_numpy(float, na_value=unknown) if name else np.full(len(rows), unknown)


def _sizes(rows: pd.DataFrame, table: Table, settings: Settings) -> pd.DataFrame:
    judging = judging_of(table)
    along, shown = _numbers(rows, judging.axis), _numbers(rows, judging.axis_shown)
    preferred, other = (along, shown) if settings.sweeps.size == "message" else (shown, along)
    calls = np.maximum(_numbers(rows, judging.adds_up_by, 1), 1e-9) if judging.adds_up_by else np.float32(0)
    return pd.DataFrame(
        {
            "result": rows[RESULT].to_numpy(),
            # Where only the shown size is known it places the point, apart from those whose axis is known.
            "position": np.where(np.isnan(along), np.nan_to_num(shown) - 2.0**52, along),
            "size": np.where(np.isnan(preferred), other, preferred),
            "calls": calls,
        },
        copy=False,
    )


def _values(
    rows: pd.DataFrame, table: Table, results: ResultTable, count: int
) -> Iterator[dict[str, np.ndarray]]:
    """The columns that differ between metrics, for each of the first `count`."""
    result_of_row, own = pd.factorize(rows[RESULT].to_numpy())
    number, kinds = pd.factorize(results.frame["metrics"].to_numpy()[own])
    kind_of_row = number[result_of_row]
    is_excused = np.zeros(len(rows), bool)
    for name, flags in judging_of(table).unless.items():
        is_excused |= rows[name].isin(flags).to_numpy()
    for metric in range(count):
        value, step, sign = np.full(len(rows), np.nan), np.zeros(len(rows)), np.zeros(len(rows), np.int8)
        for kind, metrics in enumerate(kinds):
            if metric < len(metrics):
                column, at = metrics[metric].column, kind_of_row == kind
                value[at], step[at] = _numbers(rows, column.name)[at], _numbers(rows, column.step, 0)[at]
                sign[at] = column.sign
        is_negative = value < 0
        # A printed 0.00 is something under a step. Any other zero, or a negative, is no measurement.
        value = np.where(value == 0, step / 2, value)
        yield {
            "value": np.where((value > 0) & ~is_excused, value, np.nan),
            "sign": sign,
            "step": step,
            "is_printed": (value > 0) | is_excused,
            "is_negative": is_negative,
        }
