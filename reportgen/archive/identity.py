"""What makes two runs the same run."""

import pandas as pd

from reportgen.archive.disk import checksum
from reportgen.model.errors import ReportgenError
from reportgen.model.frames import rows_of
from reportgen.model.run import Run


def run_id(run: Run) -> str:
    """Follows the content of the benchmark files, and not their names, dates, packing or environment."""
    parts = digests(run.files)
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
