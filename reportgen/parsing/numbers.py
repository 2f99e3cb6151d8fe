"""Numbers as programs print them."""

import re
from collections.abc import Iterable
from functools import lru_cache
from math import nan

NUMBER = r"(?:\d{1,18}(?:\.\d{1,12})?(?:e[-+]\d\d)?|-?(?:nan|inf))"
"""A number as C's printf writes a time or a rate."""
_ZEROS = str.maketrans("123456789", "0" * 9)


def number_in(text: str | None) -> float:
    """NaN for anything else."""
    try:
        return float(text or "")
    except ValueError:
        return nan


@lru_cache(maxsize=2**10)
def step_of(number: str) -> float | None:
    """The print resolution: 0.01 for '3.25', and 1e6 for '1.2e+07'. 'nan' and 'inf' have none."""
    digits, _, exponent = number.lower().partition("e")
    if "n" in digits or len(exponent) > 3:
        return None
    return 10.0 ** (int(exponent or 0) - len(digits.partition(".")[2]))


def steps_of(numbers: Iterable[str]) -> list[float | None]:
    """Without an exponent only a number's shape matters, and a column of them has few shapes."""
    column = "\n".join(numbers)
    shapes = column if "e" in column.lower() else column.translate(_ZEROS)
    return list(map(step_of, shapes.splitlines()))


def lost_decimals(cell: str, above: list[str]) -> bool:
    """Whether a last number has fewer decimals than the fixed count that the rows above it print."""
    numbers = [re.fullmatch(r"\s*-?\d+(?:[.,](\d*))?\s*", text) for text in (*above, cell)]
    if len(above) < 2 or not all(numbers):
        return False
    *usual, last = [len(number[1] or "") for number in numbers if number]
    return len(set(usual)) == 1 and last < usual[0]
