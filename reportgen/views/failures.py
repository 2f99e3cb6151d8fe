"""Which failed tests belong in a view, and in which of its cells."""

from collections.abc import Sequence

import pandas as pd

from reportgen.model.grids import FAILED, Cell, Key
from reportgen.model.paths import outline_of
from reportgen.model.schema import Row
from reportgen.model.selection import Where, column_of, matching, not_contradicting
from reportgen.model.settings import View


def failures_of(where: Where, tests: pd.DataFrame, chosen: pd.DataFrame) -> pd.DataFrame:
    """Those that nothing in `where` rules out, and that something ties to the view: a suite or an op that
    it names, a suite that it shows, or a log named like one of its own."""
    failed = tests[tests["status"] == "failed"]
    failed = failed[not_contradicting(failed, where)]
    if failed.empty:
        return failed
    belongs = _files(failed).isin(_files(chosen.drop_duplicates("source")))
    named = {name: where[name] for name in ("suite", "op") if name in where}
    if named:
        belongs |= matching(failed, named)
    if "suite" in chosen and "op" not in named:
        belongs |= failed["suite"].str.lower().isin(chosen["suite"].dropna().drop_duplicates().str.lower())
    return pd.DataFrame(failed[belongs])


def with_failures(
    cells: dict[tuple[Key, Key], Cell], failed: pd.DataFrame, every: pd.DataFrame, view: View
) -> dict[tuple[Key, Key], Cell]:
    """A failed test marks its cell, if that is empty. `every` has all rows of the view's table.

    Of a key that varies within a log, such as the size, it marks every value. Another key that the test
    does not give comes from its log's rows, or stays unknown.
    """
    if failed.empty:
        return cells
    keys, spanned = {}, set()
    for name in (*view.rows, *view.columns):
        own, by_log = column_of(failed, name), column_of(every, name).groupby(every["source"])
        if own.isna().any() and (by_log.nunique() > 1).any():
            spanned.add(name)
        elif own.isna().any() and len(every):
            own = own.astype(object).fillna(failed["source"].map(by_log.first()))
        keys[name] = own.astype(object).where(own.notna(), None).tolist()
    cells = dict(cells)
    known_rows, known_columns = (list(dict.fromkeys(key[side] for key in cells)) for side in (0, 1))
    for values in dict.fromkeys(zip(*keys.values(), strict=True)) or [()]:
        key = dict(zip(keys, values, strict=True))
        for row in _fitting(key, view.rows, spanned, known_rows):
            for column in _fitting(key, view.columns, spanned, known_columns):
                cells.setdefault((row, column), Cell(None, 0, FAILED))
    return cells


def _files(rows: pd.DataFrame) -> "pd.Series[str]":
    return rows["source"].map(lambda source: outline_of(source.rpartition("/")[2]))


def _fitting(key: Row, names: Sequence[str], spanned: set[str], known: list[Key]) -> list[Key]:
    """The test's own row or column; for each known value of what it spans."""
    is_open = [name in spanned and key[name] is None for name in names]
    own = tuple(key[name] for name in names)
    if not (any(is_open) and known):
        return [own]
    filled = (
        tuple(b if fills else a for a, b, fills in zip(own, other, is_open, strict=True)) for other in known
    )
    return list(dict.fromkeys(filled))
