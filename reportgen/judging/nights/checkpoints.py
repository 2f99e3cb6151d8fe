"""What the judging of some nights hands on to the next ones, and the cache that keeps it.

Nights are judged in batches of twelve. Each batch reads the 60 nights before it and starts from the previous
batch's checkpoint, so a night costs the same however old the archive is. A checkpoint's key covers all that
it depends on. If it is absent or damaged, the earlier batches are simply judged again.
"""

import datetime as dt
import hashlib
from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import msgspec
from msgspec import Struct

from reportgen.judging.nights.life import OpenFinding
from reportgen.model.history import Acceptance, Address, Night, Nights
from reportgen.model.settings import Settings
from reportgen.model.version import __version__

BATCH_NIGHTS = 12
LOOKBACK_NIGHTS = 60

_BATCH_ROWS, _LOOKBACK_ROWS, _LEAST_LOOKBACK = 600_000, 3_000_000, 8
"""A large fleet gets shorter batches and looks less far back, to bound the memory."""
_METHOD = 8
"""Raise this whenever the same nights could give another checkpoint."""
_CHECKSUM_BYTES = hashlib.sha256().digest_size


class OpenShift(Struct):
    """A confirmed change in a measurement. Most fields are those of `Shift`."""

    address: Address
    direction: int
    since: dt.date
    onset: dt.date | None
    news: dt.date | None
    """With `onset`: None if it was before the nights that were read."""
    sizes: list[float]
    old: list[list[float]]
    """Shape: (metrics, sizes). The values before it began."""
    flagged: list[float]
    """The first size of each window that moved."""
    size: float
    support: int
    nights: int
    drift: bool
    steps: int
    jumps: bool = False


class FirstLevel(Struct):
    """A curve's first settled level, which slow_drift.py measures from."""

    series: str
    date: dt.date
    sizes: list[float]
    old: list[list[float]]


class Carried(Struct):
    """What the detector needs to know of earlier nights."""

    shifts: list[OpenShift] = []
    breaks: list[tuple[Address, list[dt.date]]] = []
    """The recent nights on which a curve began a new level."""
    first_levels: list[FirstLevel] = []


class Checkpoint(Struct):
    records: dict[str, dict[str, OpenFinding]] = {}
    """By judge and id."""
    subjects: dict[str, Address] = {}
    """The series that those are about, by their identities."""
    levels: Carried = msgspec.field(default_factory=Carried)


class Batch(NamedTuple):
    """Nights that are judged together, as positions in the archive. Those from `lookback` on are read."""

    lookback: int
    start: int
    stop: int
    is_full: bool
    """Whether the next night will begin another batch."""


def batches_of(nights: Sequence[Night]) -> list[Batch]:
    """Later nights never change an earlier batch."""
    rows, found = [0, *accumulate(night.rows for night in nights)], [Batch(0, 0, 0, True)]
    while (start := found[-1].stop) < len(nights):
        stop = min(start + BATCH_NIGHTS, bisect_left(rows, rows[start] + _BATCH_ROWS))
        fitting = min(bisect_left(rows, rows[start] - _LOOKBACK_ROWS), start - _LEAST_LOOKBACK)
        lookback = max(start - LOOKBACK_NIGHTS, fitting, 0)
        found.append(Batch(lookback, start, min(stop, len(nights)), stop <= len(nights)))
    return found[1:]


class Checkpoints:
    """The checkpoint at the start of each batch, as far as the cache has them."""

    def __init__(self, nights: Nights, batches: Sequence[Batch], settings: Settings) -> None:
        self._nights, self._keys = nights, [""]
        history = msgspec.structs.replace(settings.history, archive=None)
        method = (
            __version__,
            _METHOD,
            history,
            settings.sweeps.size,
            settings.layout,
            settings.targets,
            settings.names,
        )
        digest = hashlib.sha256(repr(method).encode())
        for batch in batches:
            inputs = nights.nights[batch.start : batch.stop], acceptances_in(nights, batch)
            digest.update(repr(inputs).encode())
            self._keys.append(f"judged-{digest.hexdigest()[:32]}")

    def latest(self, up_to: int) -> tuple[int, Checkpoint]:
        """The last batch, no later than `up_to`, whose checkpoint is at hand."""
        for batch in range(up_to, 0, -1):
            stored = self._nights.cached(self._keys[batch]) or b""
            content = stored[_CHECKSUM_BYTES:]
            if stored[:_CHECKSUM_BYTES] == self._checksum(batch, content):
                return batch, msgspec.msgpack.decode(content, type=Checkpoint)
        return 0, Checkpoint()

    def keep(self, batch: int, checkpoint: Checkpoint) -> Checkpoint:
        """Returns it as the cache will, so that nothing depends on whether it was cached."""
        content = msgspec.msgpack.encode(checkpoint)
        self._nights.cache(self._keys[batch], self._checksum(batch, content) + content)
        return msgspec.msgpack.decode(content, type=Checkpoint)

    def _checksum(self, batch: int, content: bytes) -> bytes:
        return hashlib.sha256(self._keys[batch].encode() + content).digest()


def acceptances_in(nights: Nights, batch: Batch) -> list[Acceptance]:
    """Those made on its nights, or before the next one."""
    first, last = nights.nights[batch.start].date, nights.nights[batch.stop - 1].date
    until = nights.nights[batch.stop].date if batch.stop < len(nights.nights) else last + dt.timedelta(1)
    return [acceptance for acceptance in nights.acceptances if first <= acceptance.as_of < until]
