"""Tables that repeat another digit for digit: extracts, leftovers, and the start of a log written with `>>`.

A *printed table* is one sweep. Where results have no sizes, it is all that one file gives for one node.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from reportgen.model import parameters
from reportgen.model.arrays import Flags, Ints
from reportgen.model.frames import RUN, group_numbers, rows_at, stretches
from reportgen.model.paths import Names
from reportgen.model.places import Pairs, agree, cut_into_results, placed
from reportgen.model.schema import Judging, Table

_BEYOND_CHANCE = 4
"""Fewer different rows than this can come out the same by chance, as a barrier's one number does."""


def originals(frame: pd.DataFrame, table: Table, layout: Sequence[str], names: Names) -> Ints:
    """For each row that is a copy, the position of the row that ends its original; -1 for the others.

    The original is in the earliest run. There it is the one that says most about what ran, or else the one in
    the shorter file. Two logs of one run that say as much, in folders apart, are taken at their word.
    """
    found, judging = np.full(len(frame), -1), table.judging
    if not judging or judging.reused or len(frame) < 2 * _BEYOND_CHANCE:
        return found
    log = _logs(frame, table, judging)
    if not (judging.axis or log.any()):
        return found
    rows = _fingerprinted(frame, judging, log)
    is_last = ~rows["printed"].duplicated(keep="last")
    # A table that has grown since an earlier run ends, for this purpose, where it ended then.
    ends = rows[
        rows["fingerprint"].isin(rows.loc[is_last, "fingerprint"]) & (rows["nth"] >= _BEYOND_CHANCE - 1)
    ]
    ends = ends[ends["fingerprint"].duplicated(keep=False)]
    if ends.empty:
        return found
    variety = rows[rows["printed"].isin(ends["printed"])].groupby("printed")["numbers"].nunique()
    ends = ends[ends["printed"].map(variety) >= _BEYOND_CHANCE]
    lengths = frame["source"].iloc[ends.index].map(frame["source"].value_counts()).to_numpy(int)
    copies = _copies(
        ends.assign(length=lengths, is_last=is_last[ends.index]),
        _what_ran(frame.iloc[ends.index], table, layout, names),
    )
    # Of a table's copied beginnings, each row takes the shortest that holds it.
    found[rows.index] = copies.reindex(rows.index).groupby(rows["printed"]).bfill().fillna(-1)
    return found


def is_measured(frame: pd.DataFrame, judging: Judging) -> Flags:
    """False for a model's predictions, which recur exactly."""
    found = np.ones(len(frame), bool)
    for name, values in judging.measured.items():
        found &= frame[name].isin(values).to_numpy()
    return found


def _logs(frame: pd.DataFrame, table: Table, judging: Judging) -> Ints:
    """Numbers each row's log from 0. One with sizes may hold the same sweep several times over."""
    apart = (RUN, "source", "node", *((*table.key, "logged_settings") if judging.axis else ()))
    columns = [name for name in apart if name in frame]
    stretch, starts = stretches(frame, columns)
    return np.asarray(group_numbers(rows_at(frame[columns], starts), columns), np.int64)[stretch]


def _fingerprinted(frame: pd.DataFrame, judging: Judging, log: Ints) -> pd.DataFrame:
    """The measured rows, by position, each with a fingerprint of its printed table up to that row."""
    measured = [name for name in (*judging.metrics, *judging.weight[1:], judging.axis) if name]
    numbers = frame[measured].astype(float).reset_index(drop=True)
    rows = pd.DataFrame({"printed": log, "run": frame[RUN].to_numpy() if RUN in frame else 0})
    if judging.axis:
        starts_again = numbers[judging.axis].groupby(log).diff() < 0
        if starts_again.any():
            rows["printed"] = rows.groupby(["printed", starts_again.groupby(log).cumsum()]).ngroup()
    # The shift leaves room to add up a million rows.
    rows["numbers"] = (pd.util.hash_pandas_object(numbers, index=False).to_numpy() >> 21).astype(np.int64)
    rows = rows[is_measured(frame, judging) & numbers[list(judging.metrics)].notna().any(axis=1)]
    printed = rows.groupby("printed")
    return rows.assign(nth=printed.cumcount(), fingerprint=printed["numbers"].cumsum())


class _Log(NamedTuple):
    folder: str
    known: Pairs
    """All that it says of its test and node. An extract's label and suite say nothing of either."""


def _what_ran(rows: pd.DataFrame, table: Table, layout: Sequence[str], names: Names) -> list[_Log]:
    if rows.empty:
        return []
    results, result_of_row = cut_into_results(rows, table, layout)
    known = []
    for result in placed(results, names).to_dict("records"):
        key = (pair for pair in result["key"] if pair[0] not in (result["label_column"], "suite"))
        where = ((name, result[name] or None) for name in ("node", "device", "repeat"))
        settings = (
            (f"{name}=", value) for name, value in parameters.split(result["logged_settings"]).items()
        )
        pairs = (*key, *where, *result["layout"], *settings)
        known.append(_Log(result["path"].rpartition("/")[0], tuple(p for p in pairs if p[1] is not None)))
    return [known[result] for result in result_of_row]


def _copies(ends: pd.DataFrame, logs: list[_Log]) -> "pd.Series[float]":
    """The position of its original's end, for each of these ends that has one."""
    ends = ends.assign(log=pd.Series(logs, ends.index), unknowns=[-len(log.known) for log in logs])
    ends = ends.sort_values(["run", "unknowns", "length"], kind="stable")
    seen: dict[int, list[tuple[int, int, _Log]]] = defaultdict(list)
    found = {}
    for position, fingerprint, run, is_last, log in ends[
        ["fingerprint", "run", "is_last", "log"]
    ].itertuples():
        for original, then, theirs in seen[fingerprint]:
            if (then < run or (is_last and _may_be_cut_from(log, theirs))) and agree(log.known, theirs.known):
                found[position] = original
                break
        if is_last and position not in found:
            seen[fingerprint].append((position, run, log))
    return pd.Series(found, dtype=float)


def _may_be_cut_from(log: _Log, original: _Log) -> bool:
    inner, outer = sorted((f"{log.folder}/", f"{original.folder}/"), key=len, reverse=True)
    return len(log.known) < len(original.known) or outer == "/" or inner.startswith(outer)
