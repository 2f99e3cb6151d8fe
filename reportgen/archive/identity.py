"""What makes two runs the same run."""

import json

import pandas as pd

from reportgen.archive.disk import checksum
from reportgen.model.errors import ReportgenError
from reportgen.model.frames import rows_of
from reportgen.model.run import Run
from reportgen.model.tables import RESULT_TABLES


def run_id(run: Run) -> str:
    """Follows the content of the benchmark files, and not their names, dates, packing or environment."""
    files = rows_of(run.files, ("source", "status", "digest"))
    cut_short = [file["source"] for file in files if file["status"] == "partial" and not file["digest"]]
    parts = digests(run.files) + (_digests_of_numbers(run, cut_short) if cut_short else [])
    if not parts:
        raise ReportgenError(f"{run.name} has no benchmark results to archive; `reportgen inspect` says why")
    if is_predicted(run):
        parts += [
            str(run.finished),
            *(fact["value"] for fact in rows_of(run.environment) if fact["key"] == "commit"),
        ]
    return checksum("\n".join(sorted(parts)).encode())[:16]


def digests(files: pd.DataFrame) -> list[str]:
    return list(files["digest"].dropna())


def is_predicted(run: Run) -> bool:
    """A model gives the same text each time, so only its files' time and commit tell two such runs apart."""
    measured = len(run.sweeps) + len(run.gemms) + int((run.kernels["origin"] == "measured").sum())
    return not measured and bool((run.cpu_models["model"] != "Benchmark").any())


def _digests_of_numbers(run: Run, sources: list[str]) -> list[str]:
    """A file that cannot be unpacked to its end has no digest, so it is known by what was read from it."""
    found = []
    for table in RESULT_TABLES:
        frame = run.tables[table.name]
        metrics = [column.name for column in table.columns if column.better]
        rows = rows_of(frame[frame["source"].isin(sources)], metrics)
        found += [checksum(json.dumps([v for v in row.values() if v is not None]).encode()) for row in rows]
    return found
