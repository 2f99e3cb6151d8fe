"""The one way in which repeats are merged: their median, with their count and spread."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from reportgen.model.frames import first_known, group_numbers, rows_where
from reportgen.model.schema import share, whole

WIDEST_SPREAD = 1.0
"""Repeats that spread this far disagree. On shared clouds, five real repeats spread by up to 47% for a kernel
and 99% for a sweep, taking the median over its sizes."""
REPEAT_COLUMNS = (whole("repeats", "Runs"), share("spread", "Spread"))
_LEFT_OUT = 0.1


def median_of_repeats(frame: pd.DataFrame, by: Sequence[str], values: Sequence[str]) -> pd.DataFrame:
    """One row for each combination of the columns `by`, in order of appearance.

    The columns `values` become medians, as floats, and the others are those of the first repeat. `repeats`
    is the number of rows. `spread` is (largest - smallest) / median of the first of `values` that is known,
    and is unknown for a single result. Of many repeats, it leaves out a tenth at each end, such as a warm-up.
    """
    number, measured = group_numbers(frame, by), frame[list(values)].astype(float)
    if number.is_unique:
        return frame.assign(**dict(measured), repeats=np.int32(1), spread=np.nan).reset_index(drop=True)
    repeats = measured.groupby(number)
    medians, counts = repeats.median(), repeats.size()
    ranges = repeats.quantile(1 - _LEFT_OUT, "higher") - repeats.quantile(_LEFT_OUT, "lower")
    spread = first_known(ranges / medians.abs().replace(0, np.nan)).where(counts > 1)
    firsts: pd.DataFrame = frame[~number.duplicated()].reset_index(drop=True)
    return firsts.assign(**medians, repeats=counts, spread=spread)


def prefer_sound(frame: pd.DataFrame, is_flagged: "pd.Series[bool]", by: Sequence[str]) -> pd.DataFrame:
    """Leaves out a flagged row, such as one with wrong data, if a sound one has its values in `by`."""
    if not is_flagged.any():
        return frame
    all_are_flagged = is_flagged.groupby(group_numbers(frame, by)).transform("all")
    return frame[~is_flagged | all_are_flagged]


def repeats_disagree(spread: float | None) -> bool:
    """Whether repeats lie so far apart that their median stands for none of them.

    Pass a sweep's median spread over its sizes, since noise alone scatters single sizes further.
    """
    return spread is not None and spread >= WIDEST_SPREAD


def disagreeing(merged: pd.DataFrame) -> pd.DataFrame:
    """Of the rows that `median_of_repeats` gave, those whose repeats disagree."""
    return rows_where(merged, (merged["spread"] >= WIDEST_SPREAD).to_numpy(bool))
