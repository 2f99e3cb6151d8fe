"""Where the GPU's time goes: each profile's kernels by their share of it."""

import re
from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from reportgen.kinds.roofline.names import distinct_kernels, short_device
from reportgen.kinds.roofline.points import standing_for, typical_of_like
from reportgen.kinds.roofline.table import KERNELS
from reportgen.model.blocks import LINK, Block, Heading, Listing, Prose, index_of
from reportgen.model.charts import Chart, fitted
from reportgen.model.cutting import FEW, IN_THE_DATA, SCREENFUL, TOP, Cut, cut
from reportgen.model.document import Page, Section
from reportgen.model.frames import group_numbers, rows_of
from reportgen.model.grid_charts import chart_blocks, grid_chart
from reportgen.model.grids import grid_of
from reportgen.model.grouping import distinct_names
from reportgen.model.repeats import REPEAT_COLUMNS, repeats_disagree
from reportgen.model.schema import Row, cost, share, text, whole
from reportgen.model.summary import Figure
from reportgen.model.units import count_of, duration, percent

PAGE = "Kernel time"
_COLUMNS = (
    text("name", "Kernel"),
    KERNELS["time_fraction"],
    cost("total_us", "Total", "µs"),
    KERNELS["calls"],
    cost("time_us", "Each launch", "µs"),
    *(KERNELS[name] for name in ("bandwidth_gbs", "gflops", "roof_fraction")),
    *REPEAT_COLUMNS,
)
_OVERVIEW = (
    text("title", "Profile"),
    whole("kernels", "Kernels"),
    cost("total_us", "Kernel time", "µs"),
    text("longest", "Longest kernel"),
    share("time_fraction", "Its share"),
)


def kernel_time_section(points: pd.DataFrame) -> Section:
    """`points` are those that have a share of their profile's time."""
    points = points.assign(profile=group_numbers(points, ("source", "node", "device", "logged_settings")))
    count = points["profile"].nunique()
    points = typical_of_like(points, "profile", "total_us").sort_values("total_us", ascending=False)
    by_profile = points.groupby("profile")
    totals = by_profile.agg(total_us=("total_us", "sum"), kernels=("total_us", "size"))
    profiles = cut(totals.sort_values("total_us", ascending=False), SCREENFUL, "profiles, longest first")
    longest = [rows_of(by_profile.get_group(number)[:SCREENFUL]) for number in profiles.shown.index]
    titles = distinct_names([_possible_titles(rows[0]) for rows in longest])
    overview = list(map(_overview, titles, longest, rows_of(profiles.shown)))
    blocks: list[Block] = [index_of(_OVERVIEW, overview)]
    for about, rows in zip(overview, longest, strict=True):
        blocks += _blocks(about, rows)
    blocks += profiles.remarks(IN_THE_DATA)
    first, rows = overview[0], longest[0]
    return Section(
        "roofline",
        [Page(PAGE, "Which kernels take the GPU's time", blocks, "Where the time goes")],
        figures=[] if repeats_disagree(rows[0]["spread"]) else [_figure(first, rows)],
        charts=list(filter(None, [_chart(first["title"], rows)])),
        holds=count_of(count, "kernel profile"),
    )


def _figure(about: Row, rows: list[Row]) -> Figure:
    detail = f"{about['longest']}, in {about['title']}"
    if len(rows) > 1:
        return Figure("Longest kernel's share of time", percent(about["time_fraction"]), detail, PAGE)
    time_us = rows[0]["time_us"] or 0
    return Figure("Kernel time for each launch", duration(time_us), detail, PAGE, time_us, better="lower")


def _possible_titles(row: Row) -> list[str]:
    """Ever more of a profile's path. rocprof-compute gives every profile's file the same name."""
    parts = re.sub(r"(?:/(?:results_)?pmc_perf\w*)?\.csv$", "", row["source"]).split("/")
    device = f" ({short_device(row['device'])})" if row["device"] else ""
    titles = ["/".join(parts[-depth:]) + device for depth in range(1, len(parts) + 1)]
    return [*titles, ", ".join(filter(None, (titles[0], row["node"], row["logged_settings"])))]


def _overview(title: str, rows: list[Row], totals: Row) -> Row:
    first = rows[0]
    name = distinct_kernels((row["kernel"] for row in rows), 44)[first["kernel"]]
    return totals | {
        "title": title,
        LINK: f"profile:{title}",
        "longest": name,
        "time_fraction": first["time_fraction"],
    }


def _blocks(about: Row, rows: list[Row]) -> Iterator[Block]:
    yield Heading(about["title"], about[LINK])
    if rows[0]["alike"] > 1:
        yield Prose(standing_for(rows[0]["alike"]), "remark")
    if len(rows) > 3:
        yield from chart_blocks(_chart(about["title"], rows))
    names = distinct_kernels((row["kernel"] for row in rows), 90)
    yield Listing(
        _COLUMNS, [row | {"name": names[row["kernel"]]} for row in rows], kept=[c.name for c in _COLUMNS[:5]]
    )
    covered = (
        f"They take {percent(sum(row['time_fraction'] for row in rows))} of {duration(about['total_us'])}."
    )
    yield from Cut(rows, about["kernels"], "kernels, longest first").remarks(covered)
    notes = dict.fromkeys(row["note"] for row in rows if row["note"] and not row["gflops"])
    for note in list(notes)[:FEW]:
        which = [names[row["kernel"]] for row in rows if row["note"] == note]
        more = f" and {len(which) - 1} more" if len(which) > 1 else ""
        yield Prose(f"{fitted(which[0])}{more}: {note}.", "remark")


def _chart(title: str, rows: list[Row]) -> Chart | None:
    names = distinct_kernels((row["kernel"] for row in rows[:TOP]), 44)
    bars = (row | {"name": names[row["kernel"]]} for row in rows[:TOP])
    grid = grid_of(f"Kernel time: {fitted(title, 60)}", KERNELS["time_fraction"], bars, _COLUMNS[:1])
    return grid_chart(replace(grid, chart="bar"))
