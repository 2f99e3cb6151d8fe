"""Checks a parser's values, and packs lists of numbers so that millions of rows take little memory."""

import struct
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from math import isfinite, nan
from typing import Any

from reportgen.model.schema import Column
from reportgen.parsing.inputs import Damage

_SMALLEST, _LARGEST = 1e-30, 1e30
"""No benchmark gives a number outside these, and arithmetic on one could overflow."""
_LARGEST_WHOLE = 2**63
_MOST_SHARED = 512


def checked(column: Column, value: Any) -> Any:
    """A value that is fit for the column."""
    if value is None:
        return None
    if column.kind == "text":
        if not isinstance(value, str):
            raise TypeError(f"{value!r} is not text")
        return _one_copy(value) if value.isascii() else value.encode(errors="backslashreplace").decode()
    most = _LARGEST_WHOLE if column.kind == "int" else _LARGEST
    if value and not _SMALLEST < abs(value) < most:
        if isinstance(value, int) or isfinite(value):
            raise Damage(f"{column.name} is {str(value)[:30]}, which cannot be real")
        return None
    if column.kind == "int" and value != int(value):
        raise Damage(f"{column.name} is {value}, not a whole number")
    return int(value) if column.kind == "int" else float(value)


def packed(column: Column, values: Sequence[Any]) -> Sequence[Any]:
    """Floats as the bytes of 64-bit ones, with NaN for unknown. Integers too, if all are known."""
    # Most lists hold only numbers that are fit, and checking each would be much of a large run's time.
    with suppress(TypeError, OverflowError, ValueError, struct.error):
        if column.kind == "int":
            return _as_bytes(values, "q")
        if column.kind == "float" and sum(values) < _LARGEST and min(filter(None, values)) > _SMALLEST:
            return _as_bytes(values, "d")
    cells = [checked(column, value) for value in values]
    if column.kind == "float":
        return _as_bytes([nan if cell is None else cell for cell in cells], "d")
    return cells


def _as_bytes(numbers: Sequence[Any], code: str) -> Sequence[Any]:
    content = struct.pack(f"{len(numbers)}{code}", *numbers)
    return _one_copy(content) if len(numbers) <= _MOST_SHARED else content


@lru_cache(maxsize=128)
def _one_copy(cell: str | bytes) -> str | bytes:
    """A fleet's logs repeat the same sizes, line numbers and words, which need be sent and kept only once."""
    return cell
