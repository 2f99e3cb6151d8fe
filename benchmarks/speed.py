"""`make bench`: times reportgen beside the scripts that it replaces, and checks its answers.

Arguments name the sections to run; with none, all of them do. It needs 3 GB in the temporary folder.
"""

import argparse
import compileall
import csv
import math
import shutil
import sys
import tempfile
import time
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import reportgen as api
from benchmarks.inputs import night_of, write_archive, write_clutter, write_copies
from benchmarks.synthetic import Night, write_call_log
from benchmarks.timing import Command, Timing, python, reportgen, timed

PROJECT = Path(__file__).resolve().parents[1]
MODEL = "hipblaslt/demo-70B"
CALL_LOG, TUNING_CSV = f"{MODEL}/demo-70B_hipblaslt.log", f"{MODEL}/tuning_result.csv"


class Bench:
    def __init__(self, work: Path, baselines: Path, seed: int, runs: int) -> None:
        self.work, self.baselines, self.seed, self.runs = work, baselines, seed, runs
        self.night = night_of(seed, sweeps=72, shapes=209, calls=25_000, points=36)
        self.fleet = night_of(seed, sweeps=2_000, shapes=2_000, calls=2_500_000, points=1_000)

    @cached_property
    def night_logs(self) -> Path:
        return self.night.write(self.work / "night")

    @cached_property
    def fleet_logs(self) -> Path:
        return self.fleet.write(self.work / "fleet")

    def time(self, *commands: Command, folder: Path | None = None, **more) -> Timing:
        return timed(folder or self.work, *commands, runs=self.runs, **more)

    def build(self, logs: Path, *more: str) -> Timing:
        return self.time(reportgen("build", logs, "-o", "out.xlsx", *more))

    def nightly(self, logs: Path, archive: Path) -> Timing:
        stored = set((archive / "runs").iterdir())

        def forget_tonight() -> None:
            for folder in set((archive / "runs").iterdir()) - stored:
                shutil.rmtree(folder)

        command = reportgen("nightly", logs, "--date", "2026-01-01", "-o", "out.xlsx", "--archive", archive)
        return self.time(command, before=forget_tonight)

    def scripts(self, logs: Path, *kinds: str) -> Timing | None:
        """The heatmap script cannot take a path with a slash, so the scripts run beside links to the logs."""
        if not self.baselines.is_dir():
            return None
        folder = Path(tempfile.mkdtemp(dir=self.work))
        (folder / "sweeps").symlink_to(logs / "rocshmem")
        tuning = [
            "--input_log",
            logs / CALL_LOG,
            "--input_csv",
            logs / TUNING_CSV,
            "--output_csv",
            "../theirs.csv",
        ]
        commands = {
            "sweeps": ["heatmap-parse-rocshmem.py", "sweeps"],
            "gemms": ["tuning_analysis.py", *tuning],
            "points": ["plot_roofline.py", logs / "roofline/kernels.csv"],
        }
        chosen = [commands[kind] for kind in kinds or commands]
        return self.time(
            *([sys.executable, self.baselines / script, *rest] for script, *rest in chosen), folder=folder
        )

    def check(self, logs: Path, night: Night) -> None:
        run = api.load(logs)
        with (logs / TUNING_CSV).open() as file:
            tuned_us = sum(
                int(row["count"]) * float(row["tuned_latency(us)"]) for row in csv.DictReader(file)
            )
        assert len(run.sweeps) == 27 * len(night.tests) and set(run.tests["status"]) == {"passed"}
        assert run.gemms["calls"].sum() == sum(gemm.calls for gemm in night.gemms) and len(run.gemms) == len(
            night.gemms
        )
        assert math.isclose(run.gemms["tuned_total_us"].sum(), tuned_us)
        assert run.kernels["roof_fraction"].between(0, 1).sum() == 4 * night.sizes_per_kernel
        assert set(run.files["status"]) == {"ok"}
        if self.baselines.is_dir():
            theirs = (self.work / "theirs.csv").read_text().splitlines()[-1].split(",")
            assert math.isclose(float(theirs[10]), tuned_us, rel_tol=1e-6)


def head(title: str, *columns: str) -> None:
    print(f"\n{title}\n\n| " + " | ".join(columns) + " |\n|---" + "|--:" * (len(columns) - 1) + "|")


def row(*cells: object) -> None:
    shown = (f"{c.seconds:.2f} s, {c.mebibytes:.0f} MiB" if isinstance(c, Timing) else c or "" for c in cells)
    print("| " + " | ".join(map(str, shown)) + " |", flush=True)


def versus(work: str, ours: Timing, theirs: Timing | None, target: str) -> None:
    ratio = theirs.seconds / ours.seconds if theirs else None
    verdict = ratio and (f"{ratio:.1f}x faster" if "faster" in target else f"{1 / ratio:.2f}x its time")
    row(work, ours, theirs, verdict, target)


def scripts(bench: Bench) -> None:
    head("Against the scripts", "Work", "reportgen", "Scripts", "Result", "Target")
    night, fleet = bench.night_logs, bench.fleet_logs
    versus("A night", bench.build(night), bench.scripts(night), "3x faster")
    bench.check(night, bench.night)
    of_fleet = bench.scripts(fleet)
    versus("A fleet", bench.build(fleet), of_fleet, "6x faster, under 400 MiB")
    bench.check(fleet, bench.fleet)
    (bench.work / "long.toml").write_text("[sweeps]\nmax_data_rows = 1000000\n")
    versus("A fleet, with every sweep row", bench.build(fleet, "--config", "long.toml"), of_fleet, "faster")
    versus(
        "Its call log and CSV",
        bench.build(fleet / MODEL),
        bench.scripts(fleet, "gemms"),
        "7x faster, under 250 MiB",
    )
    of_points = bench.scripts(fleet, "points")
    versus("Its 1,000 points", bench.build(fleet / "roofline"), of_points, "15x faster")
    versus(
        "Its 1,000 points, `plot`",
        bench.time(reportgen("plot", fleet / "roofline", "-o", "plots")),
        of_points,
        "4x faster",
    )
    versus(
        "Its 2,000 sweep files", bench.build(fleet / "rocshmem"), bench.scripts(fleet, "sweeps"), "within 3x"
    )


def start(bench: Bench) -> None:
    head("Start-up", "Work", "reportgen", "Imports alone", "Result", "Target")
    small = min((bench.night_logs / "rocshmem").iterdir())
    versus(
        "One small file",
        bench.build(small),
        bench.time(python("import pandas, xlsxwriter, typer")),
        "within 1.4x",
    )
    for flag in ("--help", "--version"):
        versus(f"`{flag}`", bench.time(reportgen(flag)), bench.time(python("import typer")), "within 3x")


def history(bench: Bench) -> None:
    head("History", "Work", "reportgen", "Against", "Result", "Target")
    archive = write_archive(bench.work / "archive", bench.night, 365)
    where = ("--archive", archive)
    tonight = bench.nightly(bench.night_logs, archive)
    versus("`nightly` on 365 nights, against `build`", tonight, bench.build(bench.night_logs), "within 2.5x")
    sides = [replace(bench.night, seed=1000 + n).write(bench.work / f"{'ab'[n % 2]}-{n}") for n in range(20)]
    compared = bench.time(reportgen("compare", "a-*", "b-*", "-o", "out.xlsx", "--fail-on-regression"))
    versus(
        "`compare` of 2 x 10, against `inspect`",
        compared,
        bench.time(reportgen("inspect", *sides)),
        "within 3x",
    )
    for command in (["list"], ["report", "-o", "out.xlsx"], ["verify"], ["prune", "--keep", "30"]):
        row(
            f"`archive {command[0]}` on 366 nights",
            bench.time(reportgen("archive", *command, *where)),
            "",
            "",
            "",
        )
    slow = replace(bench.night, seed=999, slower={"put": 1.5}).write(bench.work / "slow-2026-01-02")
    api.nightly(slow, archive, bench.work / "out.xlsx")
    row(
        "`archive accept` on 367 nights",
        timed(bench.work, reportgen("archive", "accept", "put", "--reason", "x", *where), runs=1),
        "",
        "",
        "",
    )


def commands(bench: Bench) -> None:
    head("Other commands", "Command", "A night", "A fleet")

    def both(name: str, command, before=lambda logs: None) -> None:
        row(
            name,
            *(
                bench.time(command(logs), before=lambda logs=logs: before(logs))
                for logs in (bench.night_logs, bench.fleet_logs)
            ),
        )

    def clear(name: str) -> None:
        shutil.rmtree(bench.work / name, ignore_errors=True)

    both("`inspect`", lambda logs: reportgen("inspect", logs))
    both("`reportgen.load`", lambda logs: python(f"import reportgen; reportgen.load({str(logs)!r})"))
    both(
        "`reportgen.build`",
        lambda logs: python(f"import reportgen; reportgen.build({str(logs)!r}, '{logs.name}.xlsx')"),
    )
    for format in ("csv", "json", "parquet", "influx"):
        both(
            f"`export --format {format}`",
            lambda logs, f=format: reportgen("export", logs, "-o", "tables", "--format", f),
        )
    both("`plot`", lambda logs: reportgen("plot", logs, "-o", "plots"))
    both(
        "`mail --dry-run`",
        lambda logs: reportgen("mail", f"{logs.name}.xlsx", "--to", "a@example.org", "--dry-run", "x.eml"),
    )
    both(
        "`archive add`",
        lambda logs: reportgen("archive", "add", logs, "--archive", f"of-{logs.name}"),
        lambda logs: clear(f"of-{logs.name}"),
    )
    both(
        "`archive restore`",
        lambda logs: reportgen("archive", "restore", "latest", "-o", "back", "--archive", f"of-{logs.name}"),
        lambda logs: clear("back"),
    )
    clear("back")


def scaling(bench: Bench) -> None:
    head("Ten times the input", "Work", "A tenth", "The whole", "Ratio")

    def ratio(work: str, tenth: Timing, whole: Timing) -> None:
        row(work, tenth, whole, f"{whole.seconds / tenth.seconds:.1f}x")

    tenth = night_of(bench.seed, sweeps=200, shapes=200, calls=250_000, points=100)
    ratio("`build` of a fleet", bench.build(tenth.write(bench.work / "tenth")), bench.build(bench.fleet_logs))
    timings = []
    for gemms in (tenth.gemms, bench.fleet.gemms):
        write_call_log(bench.work / "stamped.log", gemms, timestamps=True)
        timings.append(bench.build(bench.work / "stamped.log"))
        assert api.load(bench.work / "stamped.log").gemms["calls"].sum() == sum(gemm.calls for gemm in gemms)
    (bench.work / "stamped.log").unlink()
    ratio("2.5 million calls, each line distinct", *timings)
    cluttered = (
        write_clutter(bench.work / f"clutter{files}", bench.night, files) for files in (2_000, 20_000)
    )
    ratio("A night among 20,000 other files", *map(bench.build, cluttered))
    archives = (write_archive(bench.work / f"nights{nights}", bench.fleet, nights) for nights in (6, 60))
    ratio("`nightly` on 60 nights of a fleet", *(bench.nightly(bench.fleet_logs, path) for path in archives))


def parsers(bench: Bench) -> None:
    head("`reportgen.inspect` on copies of each sample", "Format", "30 copies", "300 copies", "Ratio")
    for sample in sorted((PROJECT / "tests/samples").iterdir()):
        seconds, rows = [], []
        for copies in (30, 300):
            logs = write_copies(bench.work / f"{sample.name}-{copies}", sample, copies)
            times = []
            for _ in range(bench.runs):
                began = time.perf_counter()
                run = api.inspect(logs)
                times.append(time.perf_counter() - began)
            seconds.append(min(times))
            rows.append(run.files["rows"].sum())
        assert rows[1] == 10 * rows[0] > 0
        row(sample.name, *(f"{taken:.3f} s" for taken in seconds), f"{seconds[1] / seconds[0]:.1f}x")


def main() -> None:
    sections = {
        section.__name__: section for section in (scripts, start, history, commands, scaling, parsers)
    }
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("sections", nargs="*", metavar="|".join(sections))
    options.add_argument("--baselines", type=Path, default=PROJECT.parent / "shared/baselines")
    options.add_argument("--seed", type=int, default=1)
    options.add_argument("--runs", type=int, default=3)
    given = options.parse_args()
    # As installing a wheel does, even where Python is told to write no bytecode.
    compileall.compile_dir(PROJECT / "reportgen", quiet=1)
    with tempfile.TemporaryDirectory() as work:
        bench = Bench(Path(work), given.baselines.resolve(), given.seed, given.runs)
        for name in given.sections or sections:
            sections[name](bench)


if __name__ == "__main__":
    main()
