"""Synthetic nights for the archive's tests. `python -m tests.archive.nights` rewrites the kept archive."""

import datetime as dt
import os
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from reportgen.archive import Archive
from reportgen.ingest.read import read_run
from reportgen.model.history import Acceptance
from reportgen.model.settings import CsvMapping, Settings
from reportgen.model.summary import Summary
from tests.support import write_tree

VERSION_1 = Path(__file__).parent / "format-1"
SUMMARY = Summary(title="Synthetic", date="2026-03-01", headline="all well", verdict="Fine.", tone="good")
WORKBOOK = b"A synthetic stand-in for a workbook.\n"
COLUMNS = {"sweeps": ("op", "msg_bytes", "latency_us"), "gemms": ("m", "time_us")}
SETTINGS = Settings(csv=(CsvMapping("lab", "sweeps", {"msg_bytes": "octets", "latency_us": "delay"}),))


def day(number):
    return dt.date(2026, 3, number)


def sweep(latency):
    return f"octets,delay\n8,{latency}\n16,{latency + 1}\n"


def read(folder):
    return read_run([folder], SETTINGS, digests=True)


def night(root, number, latency, others=None, hour=1):
    folder = root / f"logs-{latency}-{hour}" / str(day(number))
    write_tree(folder, {"node/put.csv": sweep(latency), **(others or {})})
    finished = dt.datetime.combine(day(number), dt.time(hour), dt.UTC).timestamp()
    os.utime(folder / "node/put.csv", (finished, finished))
    return read(folder)


def store(archive, run):
    return archive.store(run, WORKBOOK, SUMMARY)[0]


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def write_version_1():
    shutil.rmtree(VERSION_1, ignore_errors=True)
    archive = Archive(VERSION_1)
    with TemporaryDirectory() as logs:
        others = {"notes.txt": "Synthetic logs.\n", "core.bin": b"\0\1\2"}
        runs = [store(archive, night(Path(logs), number, number * 10, others)) for number in (1, 2)]
    archive.prune(runs[:1], raw_only=True, confirmed=True)
    archive.accept(Acceptance("abc123", day(2), "a synthetic reason", {"table": "sweeps", "op": "put"}))
    archive.record_delivery(runs[1].id, "mail", ["perf-team@example.org"])
    archive.record_gap(day(3), stale=runs[1])


if __name__ == "__main__":
    write_version_1()
