"""Choosing rows of a table by `where`, and saying why none is chosen. Marks, views and --where share it."""

import re
from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from typing import Any

import numpy as np
import pandas as pd

from reportgen.model import parameters
from reportgen.model.arrays import Flags
from reportgen.model.errors import ReportgenError, nearest
from reportgen.model.schema import Table
from reportgen.model.settings import Value, Wanted
from reportgen.model.units import number_in, size_label

Where = Mapping[str, Wanted]

NOT = "!"
"""After a name in `where`: the rows that do not match. `--where node!=x` has it there."""
LISTS_OF_PARAMETERS = ("parameters", "logged_settings")
NAME_OF_NUMBER = "metric"
"""The column that names the number, in a table of named numbers."""
_MOST_CANDIDATES = 2000
_WILDCARDS = {("*", "*"): "containing", ("", "*"): "starting with", ("*", ""): "ending in"}


def matching(frame: pd.DataFrame, where: Where) -> Flags:
    """Text may hold * and ?, a list means any of its values, and '8 GiB' is a number."""
    found = np.ones(len(frame), bool)
    for key, wanted in where.items():
        column = column_of(frame, key.removesuffix(NOT))
        found &= _is_any_of(column, values_of(wanted)) != key.endswith(NOT)
    return found


def not_contradicting(frame: pd.DataFrame, where: Where) -> Flags:
    """Like `matching`, but what is unknown may be anything. A test that died early did not say it all."""
    found = np.ones(len(frame), bool)
    for key, wanted in where.items():
        found &= matching(frame, {key: wanted}) | column_of(frame, key.removesuffix(NOT)).isna().to_numpy()
    return found


def names_in(where: Where) -> list[str]:
    return [key.removesuffix(NOT) for key in where]


def values_of(wanted: Wanted) -> list[Value]:
    return list(wanted) if isinstance(wanted, list | tuple) else [wanted]


def in_words(where: Where) -> str:
    """'op = put or get, node != node07'."""
    signs = {key: "!=" if key.endswith(NOT) else "=" for key in where}
    return ", ".join(
        f"{key.removesuffix(NOT)} {signs[key]} {' or '.join(map(str, values_of(wanted)))}"
        for key, wanted in where.items()
    )


def for_readers(where: Where) -> str:
    """As `in_words`, but without the usual wildcards: 'op starting with wg, node not containing gpu'."""
    conditions = []
    for key, wanted in where.items():
        phrases = list(filter(None, map(_wildcards_in_words, values_of(wanted))))
        if len(phrases) < len(values_of(wanted)):
            conditions.append(in_words({key: wanted}))
        elif key.endswith(NOT):
            conditions.append(f"{key.removesuffix(NOT)} not {' and not '.join(phrases)}")
        else:
            conditions.append(f"{key} {' or '.join(phrases)}")
    return ", ".join(conditions)


def _wildcards_in_words(value: Value) -> str | None:
    """None unless it has wildcards at its ends, and only there."""
    parts = re.fullmatch(r"(\*?)([^*?]+)(\*?)", str(value))
    return f"{_WILDCARDS[parts[1], parts[3]]} {parts[2]}" if parts and (parts[1] or parts[3]) else None


def glob(pattern: str) -> re.Pattern[str]:
    """Only * and ? are special, since kernels and devices have brackets in their names."""
    return re.compile(re.escape(pattern).replace(r"\*", ".*").replace(r"\?", "."), re.DOTALL)


def column_of(frame: pd.DataFrame, name: str) -> "pd.Series[Any]":
    """A column, or else the values of a parameter or a printed setting."""
    if name in frame:
        return frame[name]
    found = pd.Series(index=frame.index, dtype="str")
    for lists in _lists_of_parameters(frame):
        values = {cell: parameters.split(cell).get(name) for cell in lists.dropna().unique()}
        found = found.fillna(lists.map(values).astype("str"))
    return found


def selectable(frame: pd.DataFrame) -> list[str]:
    """The names that `column_of` knows: the columns, then the parameters and printed settings."""
    lists = (cell for column in _lists_of_parameters(frame) for cell in column.dropna().unique())
    names = [*frame.columns, *(name for cell in lists for name in parameters.split(cell))]
    return [name for name in dict.fromkeys(names) if not name.startswith("_")]


def table_named(name: str, tables: Mapping[str, Table]) -> Table:
    if name not in tables:
        raise ReportgenError(f"there is no table '{name}'; {nearest(name, tables)}")
    return tables[name]


def spelt_out(table: Table, metric: str, where: Where) -> tuple[str, Where]:
    """In a table of named numbers, `metric` may be a number's name instead of the column that holds it."""
    if table.judging and NAME_OF_NUMBER in table.key and metric not in table.by_name:
        return table.judging.metrics[0], {**where, NAME_OF_NUMBER: metric}
    return metric, where


def is_flagged(table: Table, frame: pd.DataFrame) -> Flags:
    """The rows that are not to be trusted, such as those with wrong data."""
    found = np.zeros(len(frame), bool)
    if table.judging:
        for name, values in table.judging.unless.items():
            found |= frame[name].isin(values).to_numpy()
        for name in (name for name, values in table.judging.only.items() if values == (None,)):
            found |= frame[name].notna().to_numpy()
    return found


def unknown_name(table: Table, frame: pd.DataFrame, names: Iterable[str]) -> str:
    """What to say of the first of these names that cannot be selected; or '' if all can."""
    unknown = [name for name in names if name not in table.by_name and name not in frame]
    known = {*table.by_name, *selectable(frame)} if unknown else set()
    for name in unknown:
        if name not in known:
            return f"{table.name} has no column '{name}'; {nearest(name, known)}"
    return ""


def why_none(table: Table, frame: pd.DataFrame, where: Where) -> str:
    """Why no row matches, with the nearest names or values."""
    if frame.empty:
        return f"there are no results in {table.name}"
    return unknown_name(table, frame, names_in(where)) or unmet_condition(frame, where)


def unmet_condition(frame: pd.DataFrame, where: Where) -> str:
    """Blames the one condition that stands in the way; failing that, the first that leaves no rows."""
    meets = {key: matching(frame, {key: wanted}) for key, wanted in where.items()}

    def meeting(keys: Iterable[str]) -> Flags:
        return np.asarray(np.all([np.ones(len(frame), bool), *(meets[key] for key in keys)], 0))

    keys = list(where)
    suspects = [(key, meeting(meets.keys() - {key})) for key in keys]
    suspects += [(key, meeting(keys[:at])) for at, key in enumerate(keys)]
    key, rows = next((key, rows) for key, rows in suspects if rows.any() and not meets[key][rows].any())
    subject = "no result that fits the rest" if meets[key].any() else "no result"
    if key.endswith(NOT):
        return f"{subject} has {in_words({key: where[key]})}"
    wanted = values_of(where[key])
    hint = _nearest_values(column_of(frame, key)[rows], wanted[0] if wanted else "")
    return f"{subject} has {key} = {' or '.join(map(repr, wanted))}; {hint}"


def _lists_of_parameters(frame: pd.DataFrame) -> list["pd.Series[str]"]:
    return [frame[name] for name in LISTS_OF_PARAMETERS if name in frame]


def _is_any_of(column: "pd.Series[Any]", wanted: list[Value]) -> Flags:
    """A number and the text that spells it are the same."""
    numbers = {number_in(value) for value in wanted} - {None}
    patterns = [glob(value) for value in wanted if isinstance(value, str)]
    chosen = [
        value
        for value in column.dropna().unique().tolist()
        if any(pattern.fullmatch(str(value)) for pattern in patterns)
        or (numbers and _spelt_number(value, wanted) in numbers)
    ]
    return column.isin(chosen).to_numpy(bool)


def _spelt_number(value: Value, wanted: list[Value]) -> float | None:
    """Text against text is matched by its letters, so that version 7.1 is not 7.10; but sizes are numbers."""
    is_plain_text = isinstance(value, str) and all(isinstance(one, str) and "B" not in one for one in wanted)
    return None if is_plain_text else number_in(value)


def _nearest_values(column: "pd.Series[Any]", wanted: Value) -> str:
    values = column.dropna().drop_duplicates().tolist()
    number = number_in(wanted)
    as_typed = size_label if column.name in ("msg_bytes", "volume_bytes") else lambda value: value
    if number is not None and pd.api.types.is_numeric_dtype(column):
        close = list(map(as_typed, sorted(values, key=lambda value: abs(value - number))[:3]))
    else:
        spelt = {str(value).lower(): value for value in map(as_typed, values[:_MOST_CANDIDATES])}
        close = [spelt[word] for word in get_close_matches(str(wanted).lower(), spelt, n=3, cutoff=0)]
    if not close:
        return "the log does not give it"
    return f"the nearest {'are' if close[1:] else 'is'} {', '.join(map(repr, close))}"
