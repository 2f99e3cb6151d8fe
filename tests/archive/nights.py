"""Synthetic nights for the archive's tests."""

import datetime as dt
import os
from pathlib import Path

import reportgen
from reportgen.archive import Archive
from reportgen.archive.receipts import Receipt
from reportgen.ingest.read import read_run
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
    return archive.store(archive.candidate(run), WORKBOOK, SUMMARY)[0]


def backfill(archive, logs, **settings):
    """As `archive add`, but with no workbook, which takes most of its time."""
    store(Archive(Path(archive)), reportgen.load(logs, reportgen.load_settings(**settings), digests=True))


def past(archive, tonight=None, columns=COLUMNS):
    nights = archive.nights(tonight and archive.candidate(tonight))
    return nights.read(0, len(nights.nights), columns)


def remove(archive, stored, raw_only=False):
    archive.remove(Receipt(stored.manifest.stored_at, stored.id, stored.date), raw_only)


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
