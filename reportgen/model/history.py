"""What the archive hands to the analysis of history."""

import datetime as dt
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd


class Night(NamedTuple):
    """A run that counts: the latest with results on its date."""

    run: str
    date: dt.date


class Acceptance(NamedTuple):
    """Someone said that a finding is expected."""

    finding: str
    """The finding's id."""
    as_of: dt.date
    """The date of the latest night when it was accepted."""
    reason: str
    series: Mapping[str, str | int | None]
    """The finding's table, kind, folder and key, which find it again if a new pattern changes its id;
    and what was seen: the run, the failure and the worst change."""


@dataclass(frozen=True, eq=False)
class Past:
    nights: Sequence[Night]
    """Oldest first. The last is the one being reported on."""
    tables: Mapping[str, pd.DataFrame]
    """The rows of every night, with an added column `night` that indexes `nights`."""
    acceptances: Sequence[Acceptance] = ()
