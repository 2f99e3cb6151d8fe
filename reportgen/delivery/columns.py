"""Turns whole columns into lines of text, with no Python loop over rows."""

from collections.abc import Callable, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc


def spelled(column: pa.ChunkedArray, spell: Callable[[Any], str], unknown: str = "") -> pa.Array:
    """Spells each distinct value once."""
    encoded = column.combine_chunks().dictionary_encode()
    texts = pa.array([*map(spell, encoded.dictionary.to_pylist()), unknown], pa.large_string())
    return texts.take(encoded.indices.fill_null(len(texts) - 1))


def joined(parts: Sequence[pa.Array | str], separator: str = "") -> pa.Array:
    texts = (pa.scalar(p, pa.large_string()) if isinstance(p, str) else p for p in (*parts, separator))
    return pc.binary_join_element_wise(*texts)
