"""A run's tables and charts as files for other tools."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

from reportgen.api.loading import Paths, load, settled
from reportgen.api.tuning import TuningFile, export_tunings
from reportgen.delivery import exports
from reportgen.delivery.files import write_file
from reportgen.delivery.influx import push
from reportgen.document import document_of
from reportgen.ingest.workers import allowed_cores, run_jobs
from reportgen.model.charts import Chart
from reportgen.model.errors import ReportgenError
from reportgen.model.run import Run
from reportgen.model.settings import Settings
from reportgen.model.units import count_of

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Written:
    paths: list[Path]
    run: Run
    pushed: int | None = None
    """The number of points sent to InfluxDB."""
    tunings: Sequence[TuningFile] = ()


def export(
    paths: Paths, output: str | Path, format: str = "csv", settings: Settings | None = None
) -> Written:
    """One file per table, as csv, json, parquet or influx. With `influx.url` set, influx is also pushed.

    The format tuning gives the logs' tuning files instead, with only the solutions to keep.
    """
    settings = settled(settings, paths)
    run = load(paths, settings)
    if format == "tuning":
        tunings = export_tunings(run, Path(output), settings)
        return Written([one.path for one in tunings], run, tunings=tunings)
    files = list(exports.export(run, Path(output), format).values())
    if format != "influx" or not settings.influx.url:
        return Written(files, run)
    return Written(files, run, push(run, settings.influx))


def plot(paths: Paths, output: str | Path, settings: Settings | None = None) -> Written:
    """The report's charts as PNG and SVG."""
    settings = settled(settings, paths)
    run = load(paths, settings)
    from reportgen.render.pictures import png_and_svg  # matplotlib is slow to import.

    charts: dict[str, Chart] = {}
    for position, (page, chart) in enumerate(document_of(run, settings).all_charts(), start=1):
        name = re.sub(r"[^a-z0-9_]+", "-", f"{page.name.split()[0]} {chart.title}".lower()).strip("-")[:100]
        charts[f"{name}-{position}" if name in charts else name] = chart
    if not charts:
        raise ReportgenError("these results give no chart; `reportgen build` shows them as tables")
    log.info("Drawing %s", count_of(len(charts), "chart"))
    drawn = run_jobs(png_and_svg, list(charts.values()), allowed_cores(settings.workers), _not_drawn)
    files = {
        Path(output, name + suffix): content
        for name, pictures in zip(charts, drawn, strict=True)
        for suffix, content in zip((".png", ".svg"), pictures, strict=True)
    }
    for file, content in files.items():
        write_file(file, content)
    return Written(list(files), run)


def _not_drawn(chart: Chart, how: str) -> NoReturn:
    raise ReportgenError(f"cannot draw '{chart.title}': the process that was drawing it ended ({how})")
