"""A suite's rows as points: one for each size of each test in each place."""

import pandas as pd

from reportgen.model.frames import group_numbers
from reportgen.model.repeats import median_of_repeats, prefer_sound
from reportgen.model.settings import Settings

NO_SIZE = -1
"""Stands for the size of a result that has none, such as a barrier's."""

METRICS = ("latency_us", "bandwidth_gbs", "bus_bandwidth_gbs", "msgs_per_s")


def sizes_of(rows: pd.DataFrame, settings: Settings) -> tuple["pd.Series[int]", str]:
    """The size by which each row is laid out, and what to call it."""
    message, volume = rows["msg_bytes"].fillna(NO_SIZE).astype(int), rows["volume_bytes"]
    if settings.sweeps.size == "message" or not (volume != message).any():
        return message, "Message size"
    return volume.fillna(message).astype(int), "Volume or message size" if volume.hasnans else "Volume"


def points_of(rows: pd.DataFrame, sizes: "pd.Series[int]", min_bytes: int) -> pd.DataFrame:
    """Repeats give their median, as `median_of_repeats` describes.

    `curve` numbers a place's points, and `family` a group's. Tables of two generations define their numbers
    differently, so they are kept apart. `at` is the index in `rows` of the point's first repeat.
    """
    points = rows[list(METRICS)].assign(
        curve=group_numbers(rows, ["place", "generation"]).astype("int32"),
        family=group_numbers(rows, ["group", "generation"]).astype("int32"),
        size=sizes,
        flagged=rows["flag"].notna(),
        at=rows.index.astype("int32"),
    )
    points = points[(sizes >= min_bytes) | (sizes == NO_SIZE)]
    points = prefer_sound(points, points["flagged"], ["curve", "size"]).dropna(subset=METRICS, how="all")
    points = median_of_repeats(points, ["curve", "size"], METRICS)
    # Size 0 is printed once for each size too small to hold an element; those are not runs.
    empty = points["size"] == 0
    return points.assign(repeats=points["repeats"].mask(empty, 1), spread=points["spread"].mask(empty))
