"""Finds again the series that someone accepted a finding about."""

import datetime as dt
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from reportgen.analysis.attendance import Subject
from reportgen.analysis.series import Series
from reportgen.model.history import Acceptance


class Accepted(NamedTuple):
    subject: int
    kind: str
    night: int
    """The last night that it covers."""
    reason: str


def series_mapping(series: Series, kind: str) -> dict[str, str | int | None]:
    """Key columns have a prefix, since a table may have one called `kind`."""
    key = {f"key.{name}": value for name, value in series.key.items() if value is not None}
    return {"table": series.table.name, "kind": kind, "folder": series.folder, **key}


def settle(
    acceptances: Sequence[Acceptance], subjects: Sequence[Subject], dates: Sequence[dt.date]
) -> list[Accepted]:
    """Oldest first. One whose series is no longer in the history is left out."""
    tables = list(dict.fromkeys(subject.followed for subject in subjects))
    first_subject = dict(zip(tables, np.cumsum([0, *(len(t.series) for t in tables)]).tolist(), strict=False))
    by_id: dict[str, dict[str, int]] = defaultdict(dict)
    found = []
    for acceptance in acceptances:
        night, kind = bisect_right(dates, acceptance.as_of) - 1, str(acceptance.series.get("kind"))
        subject = None
        for followed in (t for t in tables if t.table.name == acceptance.series.get("table")):
            key = {name: acceptance.series.get(f"key.{name}") for name in followed.table.key}
            seen = followed.find({**key, "folder": acceptance.series.get("folder")})
            if len(seen := seen[followed.night[seen] <= night]):
                subject = first_subject[followed] + int(followed.series_of[seen[-1]])
        if subject is None:
            by_id[kind] = by_id[kind] or {s.series.finding_id(kind): n for n, s in enumerate(subjects)}
            subject = by_id[kind].get(acceptance.finding)
        if subject is not None and night >= 0:
            found.append(Accepted(subject, kind, night, acceptance.reason))
    return sorted(found, key=lambda accepted: accepted.night)
