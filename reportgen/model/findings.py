"""What changed between runs."""

from typing import Literal

from msgspec import Struct

Kind = Literal["regression", "improvement", "failed", "missing", "new"]
State = Literal["suspect", "confirmed", "accepted", "recovered", ""]


class Finding(Struct, frozen=True, kw_only=True):
    """One curve that moved in one direction, or one test that failed, vanished or appeared."""

    id: str
    kind: Kind
    state: State = ""
    metric: str | None = None
    change: float | None = None
    """New / old - 1, the median over the range that moved."""
    source: str | None = None
    since: str | None = None
    text: str


class EnvironmentChange(Struct, frozen=True, kw_only=True):
    key: str
    old: str | None
    new: str | None
    folder: str = "."
