"""Between DataFrames and Arrow tables, for Parquet files and for work on whole columns."""

import io
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from reportgen.model.frames import typed
from reportgen.model.schema import Column, text, whole

_TYPES = {"text": pa.large_string(), "int": pa.int64(), "float": pa.float64()}


def to_arrow(frame: pd.DataFrame, columns: Iterable[Column]) -> pa.Table:
    """The given columns in their declared types, with null for what is unknown."""
    return pa.table({column.name: _array(frame[column.name], column) for column in columns})


def _array(cells: "pd.Series[Any]", column: Column) -> pa.Array:
    if column.kind == "float":
        numbers = cells.to_numpy(float, na_value=np.nan)
        return pa.array(numbers, mask=~np.isfinite(numbers))
    return pa.array(cells, from_pandas=True).cast(_TYPES[column.kind])


def to_parquet(table: pa.Table) -> bytes:
    import pyarrow.parquet as pq

    sink = io.BytesIO()
    pq.write_table(table, sink, compression="snappy", store_schema=False)
    return sink.getvalue()


def from_arrow(table: pa.Table, columns: Iterable[Column], categorical: bool = False) -> pd.DataFrame:
    """The given columns, typed as in `frames` unless text is to be categorical. An absent one is unknown."""
    types = {**_TYPES, "text": pa.dictionary(pa.int32(), pa.string())} if categorical else _TYPES
    present = set(table.column_names)
    arrays = {
        c.name: (table[c.name] if c.name in present else pa.nulls(len(table))).cast(types[c.kind])
        for c in columns
    }
    dtypes = {_TYPES[c.kind]: typed(c, []).dtype for c in (text("", ""), whole("", ""))}
    frame: pd.DataFrame = pa.table(arrays).to_pandas(types_mapper=dtypes.get)
    return frame
