"""`[names.COLUMN]`: the user's own names for values."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from reportgen.model import parameters
from reportgen.model.selection import LISTS_OF_PARAMETERS, glob

Renames = Mapping[str, Mapping[str, str]]
"""For a column, a parameter or a printed setting: globs, each with the name of the values that match it."""


def renamed(tables: Mapping[str, pd.DataFrame], names: Renames) -> Mapping[str, pd.DataFrame]:
    """The first glob that matches a value names it."""
    if "node" in names:
        names = {"ran_on": names["node"], **names}
    return {name: _renamed(frame, names) for name, frame in tables.items()} if names else tables


def _renamed(frame: pd.DataFrame, names: Renames) -> pd.DataFrame:
    def new_name(column: str, value: str) -> str:
        globs = names.get(column, {})
        return next((new for pattern, new in globs.items() if glob(pattern).fullmatch(value)), value)

    def new_list(_: str, cell: str) -> str | None:
        values = parameters.split(cell)
        if names.keys().isdisjoint(values):
            return cell
        return parameters.joined({name: new_name(name, value) for name, value in values.items()})

    changed: dict[str, Any] = {}
    for name in (name for name in (*LISTS_OF_PARAMETERS, *names) if name in frame):
        column, rename = frame[name], new_name if name in names else new_list
        if not pd.api.types.is_numeric_dtype(column):
            new = column.map({value: rename(name, value) for value in column.dropna().unique()}).astype("str")
            changed[name] = new.astype("category") if column.dtype == "category" else new
    return frame.assign(**changed)
