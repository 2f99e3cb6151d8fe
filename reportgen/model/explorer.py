"""Curves from which a reader picks two to compare."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from reportgen.model.schema import Column


@dataclass(frozen=True, eq=False)
class Explorer:
    tests: Sequence[str]
    """No two are the same, whatever their case."""
    metrics: Sequence[Column]
    size_title: str
    sizes: Sequence[int]
    """In bytes, smallest first. One below zero stands for a result that has no size."""
    values: np.ndarray
    """Shape: (tests, metrics, sizes), with NaN for what was not measured."""
    a: int
    b: int
    metric: int
    """With the tests `a` and `b`, what is picked at first."""
    remark: str = ""
    """What is left out."""
