"""A profile's or a workload's total time, as one more row of its table.

Many small kernels that all get slower move nothing by themselves, so the total is a series of its own.
"""

from collections.abc import Sequence

import pandas as pd

from reportgen.model.frames import RUN, group_numbers
from reportgen.model.schema import Judging, Row, Table
from reportgen.model.selection import is_flagged
from reportgen.model.words import in_lower_case

TOTAL = "total"
"""The `also` of such a result."""
COVERS = "_covers"
"""What a total is of. Totals of different things do not compare."""

_WHERE = (RUN, "folder", "source", "node", "logged_settings")


def totals_of(frame: pd.DataFrame, table: Table, layout: Sequence[str], flag: str) -> pd.DataFrame:
    """A row for each file's total. It has the column `flag` if all of its rows do."""
    if not (table.judging and table.judging.weight):
        return frame[:0]
    judging, (time, calls) = table.judging, table.judging.weight
    is_counted = frame[[time, calls, *filter(None, [judging.share_column])]].notna().all(axis=1)
    for name, values in judging.only.items():
        is_counted &= frame[name].isin(values) | (frame[name].isna() & (None in values))
    rows = frame[is_counted & ~is_flagged(table, frame)]
    within = [name for name in dict.fromkeys((*_WHERE, *judging.weight_within, *layout)) if name in rows]
    number = group_numbers(rows, within)
    parts = pd.DataFrame({time: rows[time] * rows[calls], calls: rows[calls], "rows": 1})
    sums = parts.astype(float).groupby(number).sum()
    totals = rows.loc[~number.duplicated(), [*within, *judging.only]].set_axis(sums.index).join(sums)
    totals[flag] = rows[flag].groupby(number).all()
    # A profile lists all that ran. A workload's file may have timed only some of its problems.
    if not judging.share_column:
        totals[COVERS] = (
            pd.util.hash_pandas_object(rows[[*_problem(table), calls]], False).groupby(number).sum()
        )
        totals[COVERS] = totals[COVERS].astype(str)
    unknown = frame.drop(columns=totals.columns, errors="ignore")[:0].reindex(totals.index)
    return pd.DataFrame(totals.join(unknown)[totals["rows"] > 1])


def judging_of_total(table: Table, judging: Judging) -> Judging:
    def describe(key: Row) -> str:
        within = ", ".join(str(key[name]) for name in judging.weight_within if key.get(name))
        return (
            f"all {in_lower_case(table.title)} ({within})" if within else f"all {in_lower_case(table.title)}"
        )

    return Judging(judging.weight, describe)


def _problem(table: Table) -> list[str]:
    assert table.judging
    return [name for name in table.key if name not in table.judging.weight_within]
