"""A page for each suite of named numbers, with a table for each benchmark and a matrix for its links."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from operator import itemgetter
from statistics import median

from reportgen.kinds.disagreement import with_disagreement
from reportgen.kinds.metrics.benchmarks import (
    Benchmark,
    benchmarks_of,
    is_link,
    merged_metrics,
    metric_of,
)
from reportgen.kinds.metrics.charts import benchmark_charts, ranked_bars
from reportgen.kinds.metrics.figures import key_figure
from reportgen.kinds.metrics.table import DESTINATION, METRICS, SOURCE, metric_name
from reportgen.model import parameters
from reportgen.model.blocks import TONE, Block, Charts, Heading, Heatmap, HeatmapPart, Listing, Prose
from reportgen.model.cutting import IN_THE_DATA, MOST_ROWS, TOP, cut
from reportgen.model.data_pages import data_page
from reportgen.model.document import Page, Section
from reportgen.model.grids import grid_of, heatmap_part, in_order
from reportgen.model.grouping import grouped_by
from reportgen.model.names import metric_title
from reportgen.model.repeats import REPEAT_COLUMNS
from reportgen.model.run import Run
from reportgen.model.schema import Row, real, text
from reportgen.model.settings import Settings
from reportgen.model.units import count_of
from reportgen.model.words import capital, in_natural_order

_DEEPEST = 1.5
_FROM, _TO = text(SOURCE, "From"), text(DESTINATION, "")
_ABOUT_A_ROW = (*REPEAT_COLUMNS, text("flag", "Remark"))


def sections(run: Run, settings: Settings) -> Iterator[Section]:
    for _, merged in merged_metrics(run, settings).groupby("suite", sort=False, dropna=False):
        benchmarks = list(benchmarks_of(merged))
        suite, blocks = benchmarks[0].suite, list(_blocks(benchmarks))
        section = Section(
            "metrics",
            [Page(suite, f"Every result of {suite}", blocks)],
            figures=list(filter(None, map(key_figure, benchmarks[:MOST_ROWS]))),
            charts=[block.charts[0] for block in blocks if isinstance(block, Charts) and block.charts][:1],
        )
        yield with_disagreement(section, merged, metric_name)
    yield Section(
        "metrics",
        data=data_page("Data - metrics", "Every named number", run, METRICS, run.metrics, ("step", "peers")),
        holds=count_of(len(run.metrics), "measurement"),
    )


def _blocks(benchmarks: Sequence[Benchmark]) -> Iterator[Block]:
    """Benchmarks that have the same metrics, and one row each, share a table."""
    alike: dict[object, list[Benchmark]] = {}
    for benchmark in benchmarks:
        is_one_row = len(benchmark.rows) == len(benchmark.metrics) and not benchmark.varying
        alike.setdefault(tuple(benchmark.metrics) if is_one_row else benchmark, []).append(benchmark)
    tables = cut(list(alike.values()), MOST_ROWS, "benchmarks")
    for first, *others in tables.shown:
        if others:
            rows = [(own.name, row) for own in (first, *others) for row in own.rows]
            yield Heading(capital(first.metrics[0].title))
            yield Charts(
                ranked_bars(first.suite, first.metrics[0], [r for r in rows if not r[1]["flag"]]), across=1
            )
            joined = [{**row, "parameters": {"benchmark": name, **row["parameters"]}} for name, row in rows]
            yield from _table(Benchmark(first.suite, "", joined))
        else:
            yield Heading(first.name or first.suite)
            yield Charts(benchmark_charts(first))
            for rows_of_table in _by_parameters([row for row in first.rows if not is_link(row)]):
                yield from _table(Benchmark(first.suite, first.name, rows_of_table))
            yield from _matrices([row for row in first.rows if is_link(row)])
    yield from tables.remarks(IN_THE_DATA)


def _by_parameters(rows: Sequence[Row]) -> list[list[Row]]:
    """Metrics with other parameters, such as a total beside a number for each GPU, get another table."""
    tables: dict[frozenset[str], list[Row]] = {}
    for own in grouped_by(rows, itemgetter("column")).values():
        tables.setdefault(frozenset(name for row in own for name in row["parameters"]), []).extend(own)
    return list(tables.values())


def _table(benchmark: Benchmark) -> Iterator[Block]:
    """A row for each setting and place, and a column for each metric. A lone row is listed downwards."""
    varying = benchmark.varying
    if fixed := parameters.joined({n: v[0] for n, v in benchmark.parameters.items() if n not in varying}):
        yield Prose(f"With {fixed}.", "remark")
    wide: dict[tuple[str, ...], Row] = {}
    for row in benchmark.rows:
        own = {f"={name}": row["parameters"].get(name) for name in varying} | {"where": row["where"] or None}
        cells = wide.setdefault(tuple(value or "" for value in own.values()), own)
        cells |= {row["column"]: row["value"]} | {n: v for n, v in _about(row).items() if not cells.get(n)}
    if len(wide) == 1:
        rows = [
            {**row, "metric": capital(metric_title(row["metric"], row["unit"])), **_about(row)}
            for row in benchmark.rows
        ]
        columns = (METRICS["metric"], real("value", "Value"), METRICS["unit"], METRICS["better"])
        yield Listing((*columns, *_ABOUT_A_ROW), rows[:MOST_ROWS])
        return
    labels = [text(f"={name}", capital(metric_title(name))) for name in varying] + [text("where", "Where")]
    metrics = cut(
        [metric._replace(title=capital(metric.title)) for metric in benchmark.metrics], TOP, "metrics"
    )
    keys = cut(sorted(wide, key=lambda key: list(map(in_natural_order, key[:-1]))), MOST_ROWS, "rows")
    yield Listing([*labels, *metrics.shown, *_ABOUT_A_ROW], [wide[key] for key in keys.shown])
    yield from (*keys.remarks(IN_THE_DATA), *metrics.remarks(IN_THE_DATA))


def _about(row: Row) -> Row:
    runs = row["repeats"] if row["repeats"] > 1 else None
    return {
        "repeats": runs,
        "spread": row["spread"],
        "flag": row["flag"],
        TONE: "warning" if row["flag"] else None,
    }


def _matrices(links: Sequence[Row]) -> Iterator[Block]:
    """One for each metric, place and setting."""
    described = [
        {**row, "others": parameters.joined({**row["parameters"], SOURCE: None, DESTINATION: None})}
        for row in links
    ]
    # A matrix is one place's, though each of its links is a test with a place of its own.
    matrices = cut(
        list(grouped_by(described, itemgetter("column", "others", "where")).values()), TOP, "matrices"
    )
    if matrices.shown:
        yield Prose(
            "From each row to each column. Red is slower than the median of like links, and blue faster.",
            "remark",
        )
        yield Heatmap([_FROM], list(map(_matrix, matrices.shown)), "change", _DEEPEST)
        yield from matrices.remarks(IN_THE_DATA)


def _matrix(links: list[Row]) -> HeatmapPart:
    first, metric = links[0], metric_of(links[0])
    like = grouped_by((link for link in links if link["value"] is not None), itemgetter("peers"))
    typical = {peers: median(link["value"] for link in own) for peers, own in like.items() if peers}
    cells = []
    for link in sorted(links, key=lambda link: in_natural_order(link["parameters"][SOURCE])):
        speed, usual = None, typical.get(link["peers"], 0)
        if link["better"] and usual > 0 and link["value"] is not None:
            speed = max(link["value"] / usual, 1e-9) ** -metric.sign
        cells.append({**link["parameters"], "value": link["value"], "speed": speed})
    title = ", ".join(filter(None, (capital(metric.header), first["others"], first["where"])))
    values, speeds = (grid_of(title, real(name, ""), cells, [_FROM], [_TO]) for name in ("value", "speed"))
    order = sorted(values.column_keys, key=in_order)
    return heatmap_part(replace(values, order=order), replace(speeds, order=order).values)
