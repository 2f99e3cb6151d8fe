"""What makes two runs the same run."""

import json

from reportgen.archive.disk import checksum
from reportgen.model.errors import ReportgenError
from reportgen.model.frames import rows_of
from reportgen.model.run import Run
from reportgen.model.tables import RESULT_TABLES


def run_id(run: Run) -> str:
    """Follows the content of the benchmark files, and not their names, dates, packing or environment."""
    files = rows_of(run.files, ("source", "status", "digest"))
    digests = [file["digest"] for file in files if file["digest"]]
    cut_short = [file["source"] for file in files if file["status"] == "partial" and not file["digest"]]
    digests += _digests_of_numbers(run, cut_short) if cut_short else []
    if not digests:
        raise ReportgenError(f"{run.name} has no benchmark results to archive; `reportgen inspect` says why")
    return checksum("\n".join(sorted(digests)).encode())[:16]


def _digests_of_numbers(run: Run, sources: list[str]) -> list[str]:
    """A file that cannot be unpacked to its end has no digest, so it is known by what was read from it."""
    digests = []
    for table in RESULT_TABLES:
        frame = run.tables[table.name]
        metrics = [column.name for column in table.columns if column.better]
        rows = rows_of(frame[frame["source"].isin(sources)], metrics)
        digests += [checksum(json.dumps([v for v in row.values() if v is not None]).encode()) for row in rows]
    return digests
