"""The inputs of the speed benchmark."""

import datetime as dt
import itertools
import random
import re
import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import reportgen
from benchmarks.cluster import node_name
from benchmarks.synthetic import Gemm, Night, Test
from reportgen.archive import Archive
from reportgen.model.summary import Summary

OPS = ("put", "get", "wgput", "wgget", "waveput", "waveget", "putnbi", "getnbi")
FIRST_DATE = dt.date(2025, 1, 1)


def night_of(seed: int, sweeps: int, shapes: int, calls: int, points: int) -> Night:
    """Every sweep has 27 sizes, from 16 B to 1 GiB."""
    dice = random.Random(seed)
    shapes_of_test = itertools.product(range(2, 1000), (64, 256, 1024), (1, 4, 16), OPS)
    tests = [
        Test(op, ranks, workgroups, threads)
        for ranks, threads, workgroups, op in itertools.islice(shapes_of_test, sweeps)
    ]
    sizes = dice.sample(
        list(itertools.product(range(1024, 32768, 512), (1, 8, 64, 512, 4096), range(1024, 16384, 1024))),
        shapes,
    )
    gemms = [Gemm(*size, calls // shapes + (index < calls % shapes)) for index, size in enumerate(sizes)]
    return Night(seed, tests, gemms, points // 4)


def write_clutter(folder: Path, night: Night, files: int) -> Path:
    """A night among files that are not benchmarks."""
    dice = random.Random(night.seed)
    night.write(folder)
    for index in range(files):
        path = folder / f"build/{index % 200}/file{index}.{('txt', 'o', 'py', 'json', 'log')[index % 5]}"
        path.parent.mkdir(parents=True, exist_ok=True)
        prose = "".join(
            f"[{n}%] Building object {dice.random():.8f}, please wait\n" for n in range(dice.randrange(100))
        )
        path.write_bytes(b"\x7fELF\2\1\1\0" + dice.randbytes(4000) if path.suffix == ".o" else prose.encode())
    return folder


def write_binaries(folder: Path, night: Night, megabytes: int) -> Path:
    """A night beside a profiler's raw buffers, of a megabyte each."""
    dice = random.Random(night.seed)
    (night.write(folder) / ".rocprofv3").mkdir()
    for index in range(megabytes):
        records = b"".join(dice.randbytes(24) + bytes(56) + b"relax_kernel(float*)" for _ in range(10_000))
        (folder / f".rocprofv3/{index}-kernel_trace.dat").write_bytes(records)
    return folder


def write_on_nodes(folder: Path, sample: Path, nodes: int) -> Path:
    """A sample log on each node, with noise in its decimals so that none is a copy."""
    noise, text = random.Random(nodes), sample.read_text()
    for node in map(node_name, range(1, nodes + 1)):
        (folder / node).mkdir(parents=True)
        own = re.sub(r"(?<=\d\.\d)\d", lambda _: str(noise.randrange(10)), text)
        (folder / node / sample.name).write_text(own.replace("-H alder,birch ", ""))
    return folder


def write_rocpd(path: Path, launches: int, kernels: int) -> Path:
    with closing(sqlite3.connect(path)) as database, database:
        database.executescript(
            """CREATE TABLE rocpd_kernel_symbol (id INTEGER PRIMARY KEY, name);
            CREATE TABLE rocpd_kernel_dispatch (kernel_id, start, end);
            CREATE VIEW kernels AS SELECT name, end - start AS duration
            FROM rocpd_kernel_dispatch JOIN rocpd_kernel_symbol ON kernel_id = id"""
        )
        names = ((n, f"void stencil<{n}>({'float const*, ' * 12}int)") for n in range(kernels))
        database.executemany("INSERT INTO rocpd_kernel_symbol VALUES (?, ?)", names)
        times = ((n % kernels, n * 9_000, n * 9_000 + 2_000 + n % 6_007) for n in range(launches))
        database.executemany("INSERT INTO rocpd_kernel_dispatch VALUES (?, ?, ?)", times)
    return path


def write_archive(folder: Path, night: Night, nights: int) -> Path:
    """Nights as `nightly` would store them, less their workbooks, which judging never opens."""
    logs, archive = folder.with_name(f"logs-of-{folder.name}"), Archive(folder)
    few_calls = [gemm._replace(calls=1 + gemm.calls // 100) for gemm in night.gemms]
    for day in range(nights):
        replace(night, seed=night.seed + 1 + day, gemms=few_calls).write(logs)
        date = FIRST_DATE + dt.timedelta(day)
        run = reportgen.load(logs, reportgen.load_settings(date=date), digests=True)
        archive.store(
            archive.candidate(run),
            b"",
            Summary(title="", date=str(date), headline="", verdict="", tone="good"),
        )
    return folder


def write_copies(folder: Path, sample: Path, copies: int) -> Path:
    for copy in range(copies):
        shutil.copytree(sample, folder / str(copy), ignore=shutil.ignore_patterns("expected.json"))
    return folder
