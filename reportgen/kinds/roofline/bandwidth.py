"""BabelStream's page: how much of its memory's bandwidth each device and programming model reaches."""

import posixpath
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from reportgen.kinds.roofline.names import SAYS_NOTHING
from reportgen.kinds.roofline.table import KERNELS
from reportgen.model.blocks import TONE, Block, Heading, Heatmap, Listing, Prose
from reportgen.model.charts import Chart
from reportgen.model.cutting import IN_THE_DATA, MOST_ROWS, SCREENFUL, cut
from reportgen.model.document import Page, Section
from reportgen.model.frames import group_numbers, rows_of
from reportgen.model.grid_charts import chart_blocks, grid_chart
from reportgen.model.grids import grid_of, heatmap_part
from reportgen.model.repeats import REPEAT_COLUMNS, repeats_disagree
from reportgen.model.schema import Row, real, share, text, whole
from reportgen.model.summary import Figure, Item
from reportgen.model.units import count_of, figure, percent

PAGE = "Bandwidth"
_FEWEST_SIZES = 4
_BANDWIDTH, _OF_PEAK = KERNELS["bandwidth_gbs"], KERNELS["bandwidth_fraction"]
_MACHINE, _MODEL, _LABEL = (
    text("machine", "Device"),
    text("model", "Model"),
    text("label", "Device and model"),
)


def bandwidth_section(points: pd.DataFrame) -> Section:
    """A result is one log's kernels on one device, model and precision, at its largest array size."""
    points = points.assign(
        result=group_numbers(points, ("source", "node", "device", "logged_settings", "precision"))
    )
    kernel = "Triad" if (points["kernel"] == "Triad").any() else points["kernel"].iloc[0]
    sizes = points["problem_size"].fillna(0)
    largest = points[sizes == sizes.groupby(points["result"]).transform("max")]
    results = _results(largest, kernel)
    ranked = results[results["bandwidth_gbs"].notna()]
    chart = _chart(ranked, largest, kernel)
    blocks: list[Block] = [
        *chart_blocks(chart),
        *_by_model(ranked, kernel),
        *_listing(results, largest, kernel),
        *_by_size(points[points["kernel"] == kernel], results, kernel),
    ]
    remark = "BabelStream's rates, at each log's largest array size. The peak is the data sheet's."
    answers = "How much of its memory's bandwidth each device reaches"
    return Section(
        "roofline",
        [Page(PAGE, answers, blocks, "Memory bandwidth", remark)],
        figures=[
            _figure(row, len(ranked)) for row in rows_of(ranked[:1]) if not repeats_disagree(row["spread"])
        ],
        attention=list(_above_peak(ranked)),
        charts=[chart] if chart else [],
        holds=count_of(len(results), "BabelStream result"),
    )


def _results(largest: pd.DataFrame, kernel: str) -> pd.DataFrame:
    """A row for each result, fastest first, with its `machine` and a `label` that no other has."""
    lead_first = largest.sort_values("kernel", key=lambda names: names != kernel, kind="stable")
    results = lead_first.drop_duplicates("result")
    shared = posixpath.commonpath(results["folder"].unique())
    results = results.assign(
        bandwidth_gbs=results["bandwidth_gbs"].where(results["kernel"] == kernel),
        bandwidth_fraction=results["bandwidth_fraction"].where(results["kernel"] == kernel),
        model=results["programming_model"].fillna("Not named"),
        file=results["source"]
        .str.removeprefix(f"{shared}/")
        .str.replace(r"\.[A-Za-z]{1,4}$", "", regex=True),
    )
    machine = _machines(results)
    results = results.assign(
        machine=machine, label=machine + (", " + results["programming_model"]).fillna("")
    )
    return results.sort_values("bandwidth_gbs", ascending=False, kind="stable")


def _machines(results: pd.DataFrame) -> "pd.Series[str]":
    """A machine is a device in one node or folder. Where a model ran twice there, each log stands alone."""
    device = results["device"].str.replace(SAYS_NOTHING, "", regex=True)
    is_bare_id = device.str.startswith("Device ", na=False) & results["device_id"].notna()
    device = device.mask(is_bare_id, results["device_id"].str.upper())
    home = results["node"].fillna(results["file"].str.rpartition("/")[0].replace("", None))
    precision = (
        (", " + results["precision"].str.upper()).fillna("") if results["precision"].nunique() > 1 else ""
    )

    def with_place(place: "pd.Series[str]") -> "pd.Series[str]":
        return (device + " (" + place + ")").fillna(place)

    is_in_one_home = home.groupby(device).transform("nunique") <= 1
    name = with_place(home).mask(is_in_one_home, device).fillna(results["file"]) + precision
    for place in (results["file"], results["file"] + (", " + results["logged_settings"]).fillna("")):
        has_a_model_twice = (
            results.assign(name=name).duplicated(["name", "model"]).groupby(name).transform("any")
        )
        name = name.mask(has_a_model_twice, with_place(place) + precision)
    return name


def _figure(best: Row, count: int) -> Figure:
    of_peak = f"{percent(best['bandwidth_fraction'])} of peak; " if best["bandwidth_fraction"] else ""
    return Figure(
        f"{'Best memory' if count > 1 else 'Memory'} bandwidth ({best['kernel']})",
        f"{figure(best['bandwidth_gbs'])} GB/s",
        of_peak + best["label"] + (f"; of {count:,} results" if count > 1 else ""),
        PAGE,
        number=best["bandwidth_gbs"],
        better="higher",
        unit="GB/s",
    )


def _above_peak(ranked: pd.DataFrame) -> Iterator[Item]:
    above = ranked[ranked["bandwidth_fraction"] > 1]
    if len(above):
        [first] = rows_of(above[:1])
        others = f", and {count_of(len(above) - 1, 'more result')} passed theirs" if len(above) > 1 else ""
        text = f"{first['label']} reached {percent(first['bandwidth_fraction'])} of its memory's peak{others}"
        yield Item("warning", "Doubtful", f"{text}; the arrays may fit in a cache", PAGE)


def _chart(ranked: pd.DataFrame, largest: pd.DataFrame, kernel: str) -> Chart | None:
    """The results, best first; or the kernels of a lone one."""
    title, names, shown = f"BabelStream {kernel}", _LABEL, ranked
    if len(ranked) == 1:
        title, names = f"BabelStream on {ranked['label'].iloc[0]}", KERNELS["kernel"]
        shown = largest[largest["result"].isin(ranked["result"])]
    elif len(ranked) > SCREENFUL and ranked["machine"].duplicated().any():
        title, shown = f"{title}: each device's best model", ranked.drop_duplicates("machine")
    of_peak = shown["bandwidth_fraction"].map(lambda share: f"({percent(share)} of peak)", "ignore")
    bars = rows_of(
        shown.assign(remark=of_peak.astype("str").fillna("")), (names.name, _BANDWIDTH.name, "remark")
    )
    return grid_chart(replace(grid_of(title, _BANDWIDTH, bars, [names]), chart="bar"))


def _by_model(ranked: pd.DataFrame, kernel: str) -> Iterator[Block]:
    models = ranked.groupby("machine", sort=False).size()
    if not (models > 1).any():
        return
    shown = ranked[ranked["machine"].isin(models.nlargest(MOST_ROWS).index)]
    yield Heading("Device by programming model")
    yield Prose("The deeper a cell's colour, the further it is behind its row's best.", "remark")
    for metric, number_format in ((_BANDWIDTH, "#,##0"), (_OF_PEAK, "0%")):
        if known := rows_of(shown.dropna(subset=metric.name)):
            grid = grid_of("", metric, known, [_MACHINE], [_MODEL])
            part = heatmap_part(grid, grid.values / np.nanmax(grid.values, axis=1, keepdims=True))
            yield Prose(f"{kernel}: {metric.header}", "caption")
            yield Heatmap([_MACHINE], [part], deepest=2, number_format=number_format)


def _listing(results: pd.DataFrame, largest: pd.DataFrame, kernel: str) -> Iterator[Block]:
    ends = cut(results, MOST_ROWS, "results, the fastest and the slowest", "ends")
    shown = ends.shown
    rates = largest[largest["result"].isin(shown["result"])]
    rows = {
        row["result"]: row | {TONE: "warning" if (row["bandwidth_fraction"] or 0) > 1 else None}
        for row in rows_of(shown)
    }
    for rate in rows_of(rates, ("result", "kernel", "bandwidth_gbs")):
        rows[rate["result"]][rate["kernel"]] = rate["bandwidth_gbs"]
    columns = [
        _LABEL,
        share("bandwidth_fraction", f"{kernel}'s share of peak"),
        *(real(name, name, "GB/s", "#,##0.0") for name in rates["kernel"].unique()),
        whole("problem_size", "Elements"),
        *REPEAT_COLUMNS,
        text("file", "Log"),
    ]
    yield Heading("Every kernel")
    yield Listing(columns, list(rows.values()))
    yield from ends.remarks(IN_THE_DATA)
    if results["bandwidth_fraction"].isna().any():
        yield Prose(
            "A share of peak needs a device that the catalogue knows. Name it with --device ID where a log "
            "does not, or add it under [devices.ID] in reportgen.toml.",
            "remark",
        )


def _by_size(points: pd.DataFrame, results: pd.DataFrame, kernel: str) -> Iterator[Block]:
    points = points[points["problem_size"].notna()].sort_values("problem_size")
    swept = results[results["result"].map(points["result"].value_counts()) >= _FEWEST_SIZES]
    if lines := rows_of(points.merge(swept[["result", "label"]])):
        grid = grid_of(
            f"BabelStream {kernel} by array size", _BANDWIDTH, lines, [_LABEL], [KERNELS["problem_size"]]
        )
        yield Heading("By array size")
        yield from chart_blocks(grid_chart(grid))
