"""Invented runs and histories, built straight from rows."""

import datetime as dt
import itertools
import zlib
from typing import NamedTuple

from reportgen.judging.comparing import Side, compare_sides
from reportgen.judging.nights.history import acceptance_of, judge
from reportgen.judging.results import stacked
from reportgen.kinds import TABLES
from reportgen.model.frames import RUN, frame_of
from reportgen.model.history import Night, Past
from reportgen.model.run import Run
from reportgen.model.settings import HistorySettings, Settings, SweepSettings

SIZES = [2**power for power in range(0, 24, 2)]
GIB = 2**30 / 1e9
_digests = itertools.count()
_EMPTY = {name: frame_of(table, []) for name, table in TABLES.items()}


def _origin(op, folder, key):
    source = f"{key.get('label') or op}.log"
    named = {"suite": "rocshmem", "op": op, "ranks": 2, **key}
    return {**named, "folder": folder, "source": source if folder == "." else f"{folder}/{source}"}


def sweep(op="put", slower=1.0, folder=".", sizes=SIZES, digest=None, basis="loop", **key):
    """Printed to two decimals, as rocSHMEM does. `slower` is a factor, or one for each size it names."""
    origin, rows = _origin(op, folder, key), []
    for size in sizes:
        latency = (5 + (size or 0) / 2e4) * (slower.get(size, 1) if isinstance(slower, dict) else slower)
        measured = {
            "msg_bytes": size,
            "volume_bytes": size and size * 2,
            "latency_us": round(latency, 2),
            "bandwidth_gbs": size and round(size * 2 / latency / 1e3 / GIB, 2) * GIB,
            "latency_step_us": 0.01,
            "bandwidth_step_gbs": 0.01 * GIB,
        }
        bases = {"bandwidth_unit": "GiB/s", "latency_basis": basis, "bandwidth_basis": basis}
        rows.append(("sweeps", origin | measured | bases | {"digest": digest}))
    return rows + attempt(op, "passed", folder, digest, **key)


def attempt(op="put", status="failed", folder=".", digest=None, failure="crashed", **key):
    origin = _origin(op, folder, key)
    why = {"failure": failure, "message": "Signal: Aborted"} if status in ("failed", "superseded") else {}
    return [("tests", origin | {"status": status} | why), ("files", origin | {"digest": digest})]


def gemm(m, time_us, calls=1, workload="llama", folder="."):
    key = {"workload": workload, "m": m, "n": 64, "k": 64}
    return [("gemms", key | {"time_us": time_us, "calls": calls, "folder": folder, "source": "tuned.csv"})]


def cpu_model(cycles, model="ECM"):
    origin = {"folder": ".", "source": f"{model}.txt"}
    row = {"kernel": "triad", "machine": "snb", "model": model, "cycles_per_cacheline": cycles}
    return [("cpu_models", row | origin), ("files", origin | {"digest": f"{model} {cycles}"})]


def fact(key, value, folder="."):
    return [("environment", {"key": key, "value": value, "folder": folder, "origin": "captured"})]


def _measured_anew(row):
    """No two sweeps agree to the last digit, unless they are given one `digest`."""
    digest = row.get("digest") or str(next(_digests))
    trace = (
        {"latency_us": row["latency_us"] * (1 + zlib.crc32(digest.encode()) * 1e-21)}
        if row.get("latency_us")
        else {}
    )
    return row | trace | {"digest": digest}


def run(*parts):
    rows = {name: [] for name in TABLES}
    for name, row in itertools.chain(*parts):
        rows[name].append(_measured_anew(row))
    tables = {name: frame_of(TABLES[name], rows[name]) if rows[name] else _EMPTY[name] for name in TABLES}
    return Run(f"logs{next(_digests)}", dt.date(2026, 3, 1), "--date", None, tables)


def settings(size="volume", **history):
    return Settings(sweeps=SweepSettings(size=size), history=HistorySettings(**history))


def compared(*sides, **options):
    """Each side is a run, or a list of repeats."""
    named = [Side(name, s if isinstance(s, list) else [s]) for name, s in zip("ABCD", sides, strict=False)]
    return compare_sides(named, settings(**options))


def day(night):
    return dt.date(2026, 3, 1) + dt.timedelta(night)


class Replayed(NamedTuple):
    findings: tuple

    @property
    def trips(self):
        return any(finding.trips for finding in self.findings)


class Lab:
    """An archive in memory. It adds nights one at a time, and judges the last."""

    def __init__(self, **options):
        self.settings, self.runs, self.acceptances = settings(**options), [], []
        self.stored, self.summaries, self.most_read = {}, {}, 0
        self._judged = self._history = None

    def quiet(self, nights, *parts):
        self.runs += [run(*parts) for _ in range(nights)]
        return self

    def night(self, *parts):
        return self.quiet(1, *parts).judge()

    def each_night(self, nights):
        """Adds nights, each a list of parts, and gives what each one found. As in a digest, one replay does all."""
        first = day(len(self.runs))
        self.runs += [run(*parts) for parts in nights]
        last = judge(self, self.settings, since=first)
        return [*map(Replayed, last.earlier.values()), last]

    def rerun(self, *parts):
        """Another run of the last night's date."""
        self.runs[-1] = run(*parts)
        return self.judge()

    @property
    def nights(self):
        return [Night(one.name, day(n)) for n, one in enumerate(self.runs)]

    def read(self, start, stop, columns, layout):
        self.most_read = max(self.most_read, stop - start)
        tables = stacked([{name: one.tables[name] for name in columns} for one in self.runs[start:stop]])
        return Past(
            self.nights[start:stop], {name: tables[name][[*wanted, RUN]] for name, wanted in columns.items()}
        )

    def summary(self, index):
        return self.summaries.get(index)

    def cached(self, key):
        return self.stored.get(key)

    def cache(self, key, content):
        self.stored[key] = content

    def judge(self):
        """Asking again costs nothing until the nights, the acceptances or the settings change."""
        inputs = self.nights, list(self.acceptances), self.settings
        if inputs != self._judged:
            self._judged, self._history = inputs, judge(self, self.settings)
        return self._history

    def accept(self, reason="expected", only=""):
        history = self.judge()
        every = [
            *filter(lambda f: f.is_open, history.findings),
            *(one.finding for one in history.within.flagged),
        ]
        chosen = [finding for finding in every if only in finding.name]
        self.acceptances += [acceptance_of(finding, history, reason) for finding in chosen]


def states(result):
    return [(f.name.split(",")[0], f.kind, f.state) for f in result.findings]


def kinds(result):
    return [(f.name.split(",")[0], f.kind) for f in result.findings]
