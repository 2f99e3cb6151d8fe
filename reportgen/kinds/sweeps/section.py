"""For each suite: a heatmap per metric, and charts per op."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import pandas as pd

from reportgen.kinds.disagreement import with_disagreement
from reportgen.kinds.sweeps.charts import headline_chart, op_charts
from reportgen.kinds.sweeps.curves import Suite, in_unit, suites_of
from reportgen.kinds.sweeps.explore import explorer_of
from reportgen.kinds.sweeps.figures import sweep_figures
from reportgen.kinds.sweeps.heatmaps import heatmap_page
from reportgen.kinds.sweeps.table import SWEEPS
from reportgen.model.blocks import Charts
from reportgen.model.cutting import MOST_ROWS, cut
from reportgen.model.data_pages import data_page
from reportgen.model.document import Page, Section
from reportgen.model.frames import rows_at
from reportgen.model.names import sweep_name
from reportgen.model.run import Run
from reportgen.model.settings import Settings
from reportgen.model.size_charts import on_like_axes

_FOR_PROGRAMS = {
    "bandwidth_unit",
    "generation",
    "latency_step_us",
    "bandwidth_step_gbs",
    "latency_basis",
    "bandwidth_basis",
}


def sections(run: Run, settings: Settings) -> Iterator[Section]:
    suites, most = list(suites_of(run, settings)), settings.sweeps.max_data_rows
    unit = _shared_unit(suites)
    headlines = on_like_axes([headline_chart(suite, unit) for suite in suites])
    for suite, headline in zip(suites, headlines, strict=True):
        section = Section(
            "sweeps",
            [*(heatmap_page(suite, metric, run) for metric in suite.metrics), *_charts_page(suite)],
            figures=list(sweep_figures(suite)),
            charts=[headline] if headline else [],
        )
        repeated = suite.spreads.join(rows_at(suite.rows, suite.spreads["at"]), on="at")
        yield with_disagreement(section, repeated, sweep_name)
    yield Section(
        "sweeps", data=_data(suites, unit, run, most), explorer=explorer_of(suites, unit, run.layout, most)
    )


def _shared_unit(suites: Sequence[Suite]) -> str:
    """The unit of bandwidth where suites stand together: as logged if they agree, else GB/s."""
    units = {suite.bandwidth_unit for suite in suites if len(suite.rows)}
    return units.pop() if len(units) == 1 else "GB/s"


def _data(suites: Sequence[Suite], unit: str, run: Run, most: int) -> list[Page]:
    if run.sweeps.empty:
        return []
    rows = pd.concat([suite.rows for suite in suites if len(suite.rows)], ignore_index=True)
    columns = [
        column._replace(unit=unit, number_format="#,##0.00") if column.unit == "GB/s" else column
        for column in SWEEPS.columns
    ]
    table, rows = replace(SWEEPS, columns=tuple(columns)), in_unit(rows, unit)
    return data_page("Data - sweeps", "Every sweep result", run, table, rows, _FOR_PROGRAMS, most=most)


def _charts_page(suite: Suite) -> Iterator[Page]:
    ops = cut(list(suite.ops), MOST_ROWS, "ops")
    if charts := list(filter(None, on_like_axes(op_charts(suite, ops.shown)))):
        remark = "Legends read workgroups x threads." if any(c.key["threads"] for c in suite.curves) else ""
        yield Page(
            f"{suite.title} charts",
            "How each op scales with size",
            [Charts(charts)],
            remark=ops.after(f"{remark} {suite.remark_on_twins}".strip()),
        )
