"""Which failed tests belong in a view, and in which of its cells."""

from collections.abc import Sequence

import pandas as pd

from reportgen.model.frames import cells_of
from reportgen.model.grids import FAILED, Cell, Key
from reportgen.model.paths import outline_of
from reportgen.model.selection import Where, column_of, matching, not_contradicting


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
    cells: dict[tuple[Key, Key], Cell], failed: pd.DataFrame, rows: Sequence[str], columns: Sequence[str]
) -> dict[tuple[Key, Key], Cell]:
    """A failed test marks the empty cells that it could have filled. It adds its row or column, if it has
    one and says enough to name it."""
    cells = dict(cells)
    known_rows, known_columns = (list(dict.fromkeys(key[side] for key in cells)) for side in (0, 1))
    for row, column in dict.fromkeys(zip(_keys(failed, rows), _keys(failed, columns), strict=True)):
        for fitting_row in _fitting(row, known_rows):
            for fitting_column in _fitting(column, known_columns):
                cells.setdefault((fitting_row, fitting_column), Cell(None, 0, FAILED))
    return cells


def _files(rows: pd.DataFrame) -> "pd.Series[str]":
    return rows["source"].map(lambda source: outline_of(source.rpartition("/")[2]))


def _keys(failed: pd.DataFrame, names: Sequence[str]) -> list[Key]:
    return list(zip(*(cells_of(column_of(failed, name)) for name in names), strict=True)) or [()] * len(
        failed
    )


def _fitting(key: Key, known: list[Key]) -> list[Key]:
    if None not in key:
        return [key]
    return [other for other in known if all(a is None or a == b for a, b in zip(key, other, strict=True))]
