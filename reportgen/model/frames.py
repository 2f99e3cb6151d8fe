"""Between plain rows and DataFrames whose columns and types follow a table's declaration."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache, reduce
from itertools import chain, compress, repeat
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from reportgen.model.arrays import Flags, Ints
from reportgen.model.schema import Column, Row, Table

RUN = "_run"
"""Where the rows of several runs are stacked, the column that counts those runs. No layout can name it."""

_TEXT = pd.StringDtype("pyarrow", na_value=np.nan)
_CHUNK_ROWS = 2**17
_MANY_ROWS = 1_000


def typed(column: Column, cells: Sequence[Any]) -> Any:
    """An array of the column's type. None, NaN, infinities and empty text all become 'unknown'."""
    if column.kind == "text":
        texts = pa.array([cell or None for cell in cells], pa.large_string())
        return pd.arrays.ArrowStringArray(texts, dtype=_TEXT)  # type: ignore[call-arg]
    if column.kind == "int":
        array = pa.array(cells, pa.int64())
        unknown = array.is_null().to_numpy(zero_copy_only=False)
        return pd.arrays.IntegerArray(array.fill_null(0).to_numpy().copy(), unknown)
    numbers = np.array(cells, dtype=float)
    return np.where(np.isfinite(numbers), numbers, np.nan)


def frame_of_blocks(table: Table, blocks: Sequence[tuple[Any, ...]]) -> pd.DataFrame:
    """A block is a count of rows, then for each column a shared value, a list, or 64-bit numbers as bytes."""
    if not blocks:
        return _empty(table.columns).copy(deep=False)
    counts, *columns = zip(*blocks, strict=True)
    lengths = np.array(counts, dtype=np.int64)
    block_of_row = np.repeat(np.arange(len(blocks)), lengths)

    def array(column: Column, cells: tuple[Any, ...]) -> Any:
        kinds = set(map(type, cells))
        if not kinds & {bytes, list} and cells.count(cells[0]) == len(cells):
            return _repeated(column, cells[0], len(block_of_row))
        if list in kinds and column.kind == "text":
            lists = (c if type(c) is list else repeat(c, n) for c, n in zip(cells, counts, strict=True))
            return typed(column, list(chain.from_iterable(lists)))
        shared = [None if type(c) in (bytes, list) else c for c in cells] if kinds & {bytes, list} else cells
        values = typed(column, shared).take(block_of_row)
        if bytes in kinds:
            is_packed = [type(cell) is bytes for cell in cells]
            numbers = np.frombuffer(b"".join(compress(cells, is_packed)), column.kind + "64")
            values[np.repeat(is_packed, lengths)] = numbers
        if list in kinds:
            is_listed = [type(cell) is list for cell in cells]
            listed = chain.from_iterable(compress(cells, is_listed))
            values[np.repeat(is_listed, lengths)] = typed(column, list(listed))
        return values

    arrays = {column.name: array(column, cells) for column, cells in zip(table.columns, columns, strict=True)}
    return pd.DataFrame(arrays, copy=False)


def _repeated(column: Column, cell: Any, rows: int) -> Any:
    """Most columns of a fleet's millions of rows have one value, and need hardly any memory."""
    if column.kind == "int" and cell is None:
        return pd.arrays.IntegerArray(np.zeros(rows, np.int64), np.ones(rows, bool))
    if column.kind != "text":
        return typed(column, [cell]).repeat(rows)
    chunk = pa.repeat(pa.scalar(cell or None, pa.large_string()), min(rows, _CHUNK_ROWS))
    texts = pa.chunked_array([chunk] * (1 + rows // _CHUNK_ROWS))[:rows]
    return pd.arrays.ArrowStringArray(texts, dtype=_TEXT)  # type: ignore[call-arg]


@cache
def _empty(columns: tuple[Column, ...]) -> pd.DataFrame:
    of_kind = {column.kind: column for column in columns}
    arrays = {kind: typed(column, []) for kind, column in of_kind.items()}
    return pd.DataFrame({column.name: arrays[column.kind] for column in columns}, copy=False)


def frame_of(table: Table, rows: Sequence[Row]) -> pd.DataFrame:
    """A table from rows. Absent columns are unknown, and undeclared ones are left out."""
    arrays = {column.name: typed(column, [row.get(column.name) for row in rows]) for column in table.columns}
    return pd.DataFrame(arrays, copy=False)


def cells_of(column: "pd.Series[Any]") -> list[Any]:
    """A column as Python values, with None for what is unknown."""
    if len(column) > _MANY_ROWS and column.dtype == _TEXT:
        column = column.astype("category")
    if isinstance(column.dtype, pd.CategoricalDtype):
        # Arrow would make a string for each cell. The code of an unknown one is -1.
        values = np.array([*column.dtype.categories.tolist(), None], object)
        return list(values[column.cat.codes].tolist())
    cells: list[Any] = pa.array(column.values, from_pandas=True).to_pylist()
    return cells


def rows_of(frame: pd.DataFrame, columns: Iterable[str] | None = None) -> list[Row]:
    """A table as rows of Python values, with None for what is unknown."""
    if frame.empty:
        return []
    names = list(frame.columns if columns is None else columns)
    columns_of_cells = (cells_of(frame[name]) for name in names)
    return [dict(zip(names, cells, strict=True)) for cells in zip(*columns_of_cells, strict=True)]


def rows_where(frame: pd.DataFrame, is_wanted: Flags) -> pd.DataFrame:
    """As `frame[is_wanted]`, which would first spell out in full each column that `_repeated` made."""
    if not is_wanted.any():
        return frame.iloc[:0]
    if len(frame) <= _CHUNK_ROWS or is_wanted.all():
        return frame[is_wanted]
    index = frame.index[is_wanted]
    kept = {name: pd.Series(column.array[is_wanted], index, column.dtype) for name, column in frame.items()}
    return pd.DataFrame(kept, index, copy=False)


def rows_at(frame: pd.DataFrame, positions: Any) -> pd.DataFrame:
    """The same for `frame.iloc[positions]`."""
    if len(frame) <= _CHUNK_ROWS:
        return frame.iloc[np.asarray(positions, int)]
    if not len(positions):
        return frame.iloc[:0]
    wanted, order = np.unique(np.asarray(positions, int), return_inverse=True)
    span = frame.iloc[wanted[0] : wanted[-1] + 1]
    return rows_where(span, np.bincount(wanted - wanted[0]) > 0).iloc[order]


def group_by(frame: pd.DataFrame, columns: Iterable[str]) -> Any:
    """`groupby` in order of appearance, with unknown as a value like any other."""
    return frame.groupby(list(columns), sort=False, dropna=False, observed=True)


def group_numbers(frame: pd.DataFrame, columns: Iterable[str]) -> "pd.Series[int]":
    """As `group_by(frame, columns).ngroup()`, which takes several times as long to name the groups too."""
    number = np.zeros(len(frame), np.int64)
    for name in columns:
        values: Any = frame[name].values
        codes, known = pd.factorize(values)
        if not (len(known) and codes.any()):
            continue
        # The code of an unknown value is -1.
        if number.any() or codes.min() < 0:
            codes, _ = pd.factorize(number * (len(known) + 1) + codes)
        number = codes
    return pd.Series(number, frame.index)


def first_known(frame: pd.DataFrame) -> "pd.Series[Any]":
    """For each row, the value in the first column that has one."""
    return reduce(lambda found, column: found.fillna(column), (column for _, column in frame.items()))


def map_rows(frame: pd.DataFrame, function: Callable[..., Any]) -> "pd.Series[Any]":
    """The function of each row's values. It is called once for each distinct row."""
    number = group_numbers(frame, frame.columns)
    distinct = rows_where(frame, ~number.duplicated().to_numpy())
    columns: list[Any] = [column for _, column in distinct.items()]
    results = map(function, *(column.to_numpy(object, na_value=None) for column in columns))
    return pd.Series(np.fromiter(results, object, len(distinct))[number.to_numpy()], frame.index, object)


def stretches(frame: pd.DataFrame, columns: Iterable[str]) -> tuple[Ints, Ints]:
    """Numbers the stretches of neighbouring rows that agree in these columns, and gives their first rows.

    A log's rows lie together, so this is many times faster than `group_by` at cutting a table into results.
    """
    begins = np.arange(len(frame)) == 0
    for name in columns:
        if begins.all():
            break
        column = frame[name]
        array = pa.array(column.cat.codes if isinstance(column.dtype, pd.CategoricalDtype) else column.values)
        if array.null_count < len(array):
            before, after = array[:-1], array[1:]
            differs = pc.coalesce(pc.not_equal(before, after), pc.xor(before.is_null(), after.is_null()))
            begins[1:] |= differs.to_numpy(zero_copy_only=False)
    return np.cumsum(begins) - 1, np.flatnonzero(begins)


def columns_like(like: pd.DataFrame, **cells: list[Any]) -> dict[str, Any]:
    """Lists as columns of Python objects, on the index of a frame."""
    return {name: pd.Series(values, like.index, object) for name, values in cells.items()}
