"""A run's tables as files for other tools."""

import logging
import os
import re
from collections.abc import Iterator
from pathlib import Path

import msgspec
import pandas as pd

from reportgen.delivery.columns import joined, spelled
from reportgen.delivery.files import write_files
from reportgen.delivery.line_protocol import points
from reportgen.kinds import TABLES
from reportgen.model.arrow import to_arrow, to_parquet
from reportgen.model.errors import ReportgenError, nearest
from reportgen.model.markers import OUTPUT_MARKER
from reportgen.model.run import Run
from reportgen.model.schema import Table

log = logging.getLogger(__name__)

SUFFIXES = {"csv": ".csv", "json": ".json", "parquet": ".parquet", "influx": ".lp"}

_FORMULA = re.compile(r"[\t\r]|\s*[-+=@]")
_NEGATIVE_NUMBER = re.compile(r"-\d+(?:\.\d+)?(?:[eE][-+]?\d+)?", re.ASCII)
_BATCH_ROWS = 20_000


def export(run: Run, folder: Path, format: str = "csv") -> dict[str, Path]:
    """Writes every table, the empty ones too, so that none is left over from an earlier export."""
    if format not in SUFFIXES:
        raise ReportgenError(
            f"there is no export format '{format}'; {nearest(format, [*SUFFIXES, 'tuning'])}"
        )
    paths = {name: folder / f"{name}{SUFFIXES[format]}" for name in TABLES}
    _spare_the_input(run, list(paths.values()))
    write_files(
        (paths[name], _content(run, run.with_layout(table), format)) for name, table in TABLES.items()
    )
    return paths


def _spare_the_input(run: Run, paths: list[Path]) -> None:
    """A benchmark's own file can well be called kernels.csv."""
    existing = {os.path.realpath(path): path for path in paths if os.path.exists(path)}
    recognised = set(run.files["source"][run.files["format"].notna()]) if existing else set()
    for original in run.originals:
        if original.source in recognised and (path := existing.get(os.path.realpath(original.path))):
            raise ReportgenError(f"{path} is one of the input files; export to another folder")


def _content(run: Run, table: Table, format: str) -> Iterator[bytes]:
    """The file in pieces, so that a large table is never held as text."""
    log.info("Writing %s", table.name)
    frame = run.tables[table.name]
    batches = [frame[start : start + _BATCH_ROWS] for start in range(0, len(frame), _BATCH_ROWS)]
    if format == "parquet":
        yield to_parquet(to_arrow(frame, table.columns))
    elif format == "influx":
        yield f"# {OUTPUT_MARKER}\n".encode()
        yield from (
            "".join(f"{line}\n" for line in lines).encode() for lines in points(run, table, _BATCH_ROWS)
        )
    elif format == "csv":
        yield f"{','.join(table.by_name)}\n".encode()
        yield from (_csv(batch, table) for batch in batches)
    else:
        # pandas would write 1234.56 as 1234.559999999999945, and round small numbers.
        yield b"["
        for position, batch in enumerate(batches):
            rows = map(msgspec.json.encode, to_arrow(batch, table.columns).to_pylist())
            yield (b",\n" if position else b"\n") + b",\n".join(rows)
        yield b"\n]\n"


def _csv(frame: pd.DataFrame, table: Table) -> bytes:
    rows = to_arrow(frame, table.columns)
    cells = [spelled(rows[c.name], _csv_text if c.kind == "text" else repr) for c in table.columns]
    return "\n".join([*joined(cells, ",").to_pylist(), ""]).encode()


def _csv_text(text: str) -> str:
    """Quoted, since some spreadsheets split on semicolons too, and never taken for a formula."""
    if _FORMULA.match(text) and not _NEGATIVE_NUMBER.fullmatch(text):
        text = f"'{text}"
    return '"' + text.replace('"', '""') + '"'
