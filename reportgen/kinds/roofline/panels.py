"""Roofline points in panels, each of which is one chart and one table."""

import posixpath
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import pandas as pd

from reportgen.kinds.gemms.table import gemm_shape
from reportgen.kinds.roofline.analysis import gemm_points
from reportgen.kinds.roofline.names import UNKNOWN_DEVICE, short_device
from reportgen.kinds.roofline.points import typical_of_like
from reportgen.kinds.roofline.roofs import Ceilings
from reportgen.kinds.roofline.table import KERNELS, MIXBENCH
from reportgen.model.cutting import MOST_ROWS, Cut
from reportgen.model.frames import group_numbers, rows_of
from reportgen.model.grouping import distinct_names, grouped_by
from reportgen.model.schema import Row
from reportgen.model.units import MAIN_MEMORY

_MOST_POINTS = 5_000


@dataclass(frozen=True, eq=False)
class Panel:
    """The points of one device and precision in one place. mixbench's precisions share a panel."""

    points: list[Row]
    """Those that take the most time first."""
    count: int
    """With those that a very large panel leaves out."""
    ceilings: list[Row]
    is_gemms: bool
    title: str = ""

    @property
    def device(self) -> str:
        return str(self.points[0]["device"] or UNKNOWN_DEVICE)

    @property
    def is_sweep(self) -> bool:
        return bool(self.points[0]["suite"] == MIXBENCH)

    @property
    def precision(self) -> str | None:
        return None if self.is_sweep else self.points[0]["precision"]

    def possible_titles(self) -> list[str]:
        """The plain one, and then with ever more of where it is from."""
        kind = MIXBENCH if self.is_sweep else "GEMMs" if self.is_gemms else ""
        what = f"{(self.precision or '').upper()} {kind}".strip()
        name = ", ".join(filter(None, [short_device(self.device), what]))
        folder, source, logged_settings = (
            self.points[0][column] or "" for column in ("folder", "source", "logged_settings")
        )
        places = (folder, posixpath.basename(source), source, f"{source}, {logged_settings}")
        return [name, *(f"{name} ({place})" for place in places)]

    @property
    def anchor(self) -> str:
        return f"panel:{self.title}"

    @property
    def interest(self) -> tuple[int, ...]:
        """Greater for the panels that a reader wants first."""
        is_named, has_roofs = self.device != UNKNOWN_DEVICE, bool(self.ceilings)
        return (
            bool(self.plotted),
            not self.is_gemms,
            has_roofs,
            is_named,
            not self.is_sweep,
            len(self.measured),
        )

    @cached_property
    def plotted(self) -> list[Row]:
        return [p for p in self.points if (p["intensity"] or 0) > 0 and (p["gflops"] or 0) > 0]

    @cached_property
    def measured(self) -> list[Row]:
        """One point per kernel and size, less those that a model predicted."""
        return [p for p in self.plotted if p["level"] in MAIN_MEMORY and p["origin"] != "model"]


def panels_of(points: pd.DataFrame, gemms: pd.DataFrame, ceilings: Ceilings) -> Cut[list[Panel]]:
    """The panels to show, kernels before GEMMs."""
    frames = [(_with_panels(points), False)] if len(points) else []
    if gemms["roof_gflops"].notna().any():
        frames.append((_timed_gemms(gemms), True))
    shown = [(typical_of_like(frame, "panel", "gflops"), is_gemms) for frame, is_gemms in frames]
    panels = [panel for frame, is_gemms in shown for panel in _panels(frame, ceilings, is_gemms)]
    panels.sort(key=lambda panel: panel.interest, reverse=True)
    titles = distinct_names([panel.possible_titles() for panel in panels])
    panels = [replace(panel, title=title) for panel, title in zip(panels, titles, strict=True)]
    return Cut(panels, sum(frame["panel"].nunique() for frame, _ in shown), "devices, precisions and places")


def _with_panels(points: pd.DataFrame) -> pd.DataFrame:
    """A tool's log is a panel of its own, but a lab's points may come one to a file."""
    is_log = points["suite"].notna() & (points["origin"] != "model")
    points = points.assign(
        log=points["source"].where(is_log | (points["device"].isna() & points["roof"].notna())),
        panel_precision=points["precision"].where(points["suite"] != MIXBENCH),
    )
    keys = ("folder", "log", "node", "logged_settings", "device", "panel_precision")
    return points.assign(panel=group_numbers(points, keys))


def _timed_gemms(gemms: pd.DataFrame) -> pd.DataFrame:
    timed = gemm_points(gemms[gemms["roof_gflops"].notna()])
    return timed.assign(
        kernel=timed["workload"],
        total_us=timed["time_us"] * timed["calls"].fillna(1).astype(float),
        panel=group_numbers(timed, ("folder", "node", "device", "precision")),
        group=group_numbers(timed, ("device", "precision", "flops", "bytes")),
    )


def _panels(frame: pd.DataFrame, ceilings: Ceilings, is_gemms: bool) -> Iterator[Panel]:
    frame = frame[frame["panel"].isin(frame["panel"].unique()[:MOST_ROWS])]
    counts = frame["panel"].value_counts()
    frame = frame.sort_values("total_us", ascending=False, kind="stable").groupby("panel").head(_MOST_POINTS)
    rows = rows_of(frame)
    if is_gemms:
        blank = dict.fromkeys(KERNELS.by_name)
        rows = [blank | row | {"shape": gemm_shape(row), "note": None} for row in rows]
    for number, points in sorted(grouped_by(rows, lambda row: row["panel"]).items()):
        yield Panel(points, int(counts[number]), ceilings.over(points[0]), is_gemms)
