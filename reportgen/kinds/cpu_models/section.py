"""kerncraft's results: for each kernel and machine, where the cycles go and what limits it."""

from collections.abc import Iterator, Sequence
from itertools import islice
from operator import itemgetter

import pandas as pd

from reportgen.kinds.cpu_models.charts import cpu_charts
from reportgen.kinds.cpu_models.table import (
    CPU_LEVELS,
    CPU_MODELS,
    CPU_TRANSFERS,
    ECM_TERMS,
    MEASURED_MODEL,
    PARTIAL_MODELS,
    sizes_of,
)
from reportgen.kinds.disagreement import with_disagreement
from reportgen.model.blocks import Block, Charts, Heading, Listing, Prose
from reportgen.model.cutting import IN_THE_DATA, MOST_ROWS, SCREENFUL, cut
from reportgen.model.data_pages import data_page
from reportgen.model.document import Page, Section
from reportgen.model.frames import rows_of
from reportgen.model.grouping import distinct_names, grouped_by
from reportgen.model.places import with_places
from reportgen.model.repeats import median_of_repeats, repeats_disagree
from reportgen.model.run import Run
from reportgen.model.schema import Column, Row, real, share, text, whole
from reportgen.model.settings import Settings
from reportgen.model.summary import Figure
from reportgen.model.units import count_of, figure, flop_rate

PAGE = "CPU models"
_VERBS = {
    MEASURED_MODEL: "measures",
    "ECMData": "puts the slowest transfer at",
    "ECMCPU": "puts the core alone at",
}
_HALF_PAGE_CATEGORIES = 6
_WHICH = (CPU_MODELS["defines"], CPU_MODELS["model"], CPU_MODELS["cores"], text("place_name", "Where"))
_RESULTS = (
    *(CPU_MODELS[name] for name in ("bottleneck", "gflops", "cycles_per_cacheline", "saturation_cores")),
    *(CPU_MODELS[term.lower()]._replace(number_format="#,##0.0") for term in ECM_TERMS),
    whole("repeats", "Runs"),
)
_LEVELS = (
    text("level", "Level"),
    real("bandwidth_gbs", "Bandwidth", "GB/s"),
    CPU_MODELS["intensity"],
    real("gflops", "Limit", "GFLOP/s"),
    real("cycles", "Limit", "cy/CL"),
)
_CHECKS = (
    real("gflops", "Predicted", "GFLOP/s"),
    real("measured_gflops", "Measured", "GFLOP/s"),
    real("cycles_per_cacheline", "Predicted", "cy/CL"),
    real("measured_cycles", "Measured", "cy/CL"),
    share("reached", "Share of predicted speed"),
)
_TRANSFERS = (text("level", "Level"), *(real(name, name.capitalize(), "per CL") for name in CPU_TRANSFERS))


def sections(run: Run, settings: Settings) -> Iterator[Section]:
    placed = with_places(run.cpu_models, CPU_MODELS, run.layout, settings.history.ignore)
    merged = median_of_repeats(placed, ["place"], [c.name for c in CPU_MODELS.columns if c.kind == "float"])
    kernels = _by_kernel(merged)
    page = Page(
        PAGE,
        "Where a CPU kernel's cycles go, by kerncraft's models",
        [block for at, kernel in enumerate(kernels.items()) for block in _blocks(*kernel, at < SCREENFUL)],
        remark="kerncraft's predictions; only Benchmark rows are measured. cy/CL is cycles for a cache "
        "line of work. T_comp is arithmetic, and the other terms move data between levels.",
    )
    headlines = {title: _headline(rows) for title, rows in kernels.items()}
    figures = (
        _figure(title, row)
        for title, row in headlines.items()
        if _speed(row) and not repeats_disagree(row["spread"])
    )
    section = Section(
        "cpu_models",
        [page],
        data_page("Data - CPU models", "Every CPU model result", run, CPU_MODELS, run.cpu_models),
        figures=list(islice(figures, 1)),
        charts=list(islice((chart for kernel in kernels.items() for chart in cpu_charts(*kernel)), 1)),
        holds=count_of(len(run.cpu_models), "CPU model result"),
    )
    yield with_disagreement(section, merged, lambda row: f"{row['kernel']} ({row['model']})")


def _by_kernel(merged: pd.DataFrame) -> dict[str, list[Row]]:
    """Under a title for each kernel and machine, its results, smallest size first."""
    rows = [row | {"repeats": row["repeats"] if row["repeats"] > 1 else None} for row in rows_of(merged)]
    groups = grouped_by(rows, lambda row: (f"{row['kernel']} on {row['machine']}", row["folder"]))
    titles = distinct_names([[title, f"{title} ({folder})"] for title, folder in groups])
    return {title: sorted(own, key=_order) for title, own in zip(titles, groups.values(), strict=True)}


def _order(row: Row) -> tuple[list[int], int, bool, str]:
    return sizes_of(row), row["cores"] or 0, row["model"] == MEASURED_MODEL, row["model"]


def _headline(rows: list[Row]) -> Row:
    """The largest size's result, by the fullest model that has one."""
    fullness = {"ECM": 2, MEASURED_MODEL: 0, **dict.fromkeys(PARTIAL_MODELS, -1)}
    return max(rows, key=lambda row: (bool(_speed(row)), fullness.get(row["model"], 1), sizes_of(row)))


def _speed(row: Row) -> str:
    if row["gflops"]:
        return flop_rate(row["gflops"])
    return f"{figure(row['cycles_per_cacheline'])} cy/CL" if row["cycles_per_cacheline"] else ""


def _limit(row: Row) -> str:
    level = {"CPU": "the core", "MEM": "memory"}.get(row["bottleneck"], row["bottleneck"])
    return f", limited by {level}" if level else ""


def _figure(title: str, row: Row) -> Figure:
    label = "Measured on the CPU" if row["model"] == MEASURED_MODEL else f"CPU prediction ({row['model']})"
    return Figure(label, _speed(row), f"{title}{_limit(row)}", PAGE)


def _account(row: Row) -> str:
    cores = f" on {count_of(row['cores'], 'core')}" if row["cores"] else ""
    where = f" at {row['defines']}" if row["defines"] else ""
    sentence = (
        f"{row['model']} {_VERBS.get(row['model'], 'predicts')} {_speed(row)}{cores}{where}{_limit(row)}."
    )
    if row["saturation_cores"]:
        return f"{sentence} Memory saturates at {count_of(row['saturation_cores'], 'core')}."
    return f"{sentence} It does not saturate memory." if row["model"] == "ECM" else sentence


def _blocks(title: str, rows: list[Row], charted: bool) -> Iterator[Block]:
    yield Heading(title)
    if _speed(headline := _headline(rows)):
        yield Prose(_account(headline))
    if charted and (charts := cpu_charts(title, rows)):
        wide = max(len(chart.categories) for chart in charts) > _HALF_PAGE_CATEGORIES
        yield Charts(charts, across=1 if wide else 2, height=280)
    yield from _listing("", _RESULTS, rows)
    for note in dict.fromkeys(f"{row['model']}: {row['note']}." for row in rows if row["note"]):
        yield Prose(note, "remark")
    yield from _listing("Measured against predicted", _CHECKS, list(_checks(rows)))
    yield from _listing("Measured data transfers", _TRANSFERS, _by_level(rows, CPU_TRANSFERS))
    rooflines = [row for row in rows if row["model"].startswith("Roofline")]
    # A level with a bandwidth and no limit sees no traffic, so only the limits decide what is shown.
    levels = _by_level(rooflines, ("gflops", "cycles"), beside=("bandwidth_gbs", "intensity"))
    marked = [
        row | {"level": f"{row['level']} (bottleneck)"} if row["level"] == row["bottleneck"] else row
        for row in levels
    ]
    yield from _listing("What each level allows", _LEVELS, marked)
    if any(row["level"] != "CPU" and row["intensity"] is None for row in levels):
        yield Prose(
            "For intensities in FLOP/byte and points on the roofline, run kerncraft with --json.", "remark"
        )


def _by_level(rows: list[Row], figures: Sequence[str], beside: Sequence[str] = ()) -> list[Row]:
    """Columns such as `l2_loads` as a row for each level that has any of the `figures`."""
    levels = (
        row | {"level": level} | {name: row.get(f"{level.lower()}_{name}") for name in (*figures, *beside)}
        for row in rows
        for level in ("CPU", *CPU_LEVELS)
    )
    return [row for row in levels if any(row[name] is not None for name in figures)]


def _checks(rows: list[Row]) -> Iterator[Row]:
    """Each whole model beside the Benchmark run of its size, cores and place, or else those of all places."""
    runs = grouped_by((row for row in rows if row["model"] == MEASURED_MODEL), itemgetter("defines", "cores"))
    for row in rows:
        if row["model"] in (MEASURED_MODEL, *PARTIAL_MODELS):
            continue
        alike = runs.get((row["defines"], row["cores"]), [])
        for run in [run for run in alike if run["place_name"] == row["place_name"]] or alike:
            gflops, cycles = run["gflops"], run["cycles_per_cacheline"]
            ratios = ((gflops, row["gflops"]), (row["cycles_per_cacheline"], cycles))
            reached = next((part / whole for part, whole in ratios if part and whole), None)
            where = " against ".join(dict.fromkeys(filter(None, (row["place_name"], run["place_name"]))))
            measured = {"measured_gflops": gflops, "measured_cycles": cycles, "reached": reached}
            yield row | measured | {"place_name": where or None}


def _listing(caption: str, columns: Sequence[Column], rows: list[Row]) -> Iterator[Block]:
    if caption and rows:
        yield Prose(caption, "caption")
    ends = cut(rows, MOST_ROWS, "rows, the smallest and the largest sizes", "ends")
    yield Listing([*_WHICH, *columns], ends.shown)
    yield from ends.remarks(IN_THE_DATA)
