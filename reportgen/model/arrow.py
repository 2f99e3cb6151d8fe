"""Between DataFrames and Arrow tables, for Parquet files and for work on whole columns."""

from collections.abc import Iterable

import pandas as pd
import pyarrow as pa

from reportgen.model.frames import typed
from reportgen.model.schema import Column, text, whole

_TYPES = {"text": pa.large_string(), "int": pa.int64(), "float": pa.float64()}


def to_arrow(frame: pd.DataFrame, columns: Iterable[Column]) -> pa.Table:
    """The given columns in their declared types, with null for what is unknown."""
    return pa.table({c.name: pa.array(frame[c.name], from_pandas=True).cast(_TYPES[c.kind]) for c in columns})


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
