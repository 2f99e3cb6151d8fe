"""What the sections of the speed benchmark share: inputs, timing and the rows of a Markdown table."""

import csv
import math
import shutil
import sys
import tempfile
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import reportgen as api
from benchmarks.inputs import night_of
from benchmarks.synthetic import Night
from benchmarks.timing import Command, Timing, reportgen, timed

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
        return self.time(
            reportgen("build", logs, "--json", *(more if "-o" in more else ("-o", "out.xlsx", *more)))
        )

    def once(self, *arguments: str | Path) -> Timing:
        """A command that has less to do the second time."""
        return timed(self.work, reportgen(*arguments), runs=0)

    def nightly(self, logs: Path, archive: Path) -> Timing:
        stored = set((archive / "runs").iterdir())

        def forget_tonight() -> None:
            for folder in set((archive / "runs").iterdir()) - stored:
                shutil.rmtree(folder)
            for event in (archive / "events").glob("*"):
                event.unlink()

        command = reportgen(
            "nightly", logs, "--date", "2026-01-01", "-o", "out.xlsx", "--archive", archive, "--json"
        )
        return quiet(self.time(command, before=forget_tonight))

    def ticket(self, night: Night, archive: Path) -> Timing:
        """For a night on which `put` has slowed down."""
        slow = replace(night, seed=999, slower={"put": 1.5}).write(Path(f"{archive}-slow-2026-01-02"))
        findings = api.nightly(slow, archive, self.work / "out.xlsx").summary.findings
        finding = next(one for one in findings if one.kind == "regression" and one.key.get("op") == "put")
        folder = Path(f"{archive}-ticket")
        timing = self.time(reportgen("archive", "ticket", finding.id, "-o", folder, "--archive", archive))
        assert len(list(folder.rglob(Path(finding.source).name))) == 2
        return timing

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


def ratio(work: str, tenth: Timing, whole: Timing) -> None:
    row(work, tenth, whole, f"{whole.seconds / tenth.seconds:.1f}x")


def counted(build: Timing, **rows: int) -> Timing:
    """The timing of a build, once it is seen to have read so many rows and no damaged file."""
    counts = build.json["counts"]
    assert {table: counts[table] for table in rows} == rows and not counts["damaged_files"], counts
    return build


def quiet(judged: Timing) -> Timing:
    """The timing of a night or a comparison, once it is seen to have compared its series and passed."""
    assert judged.json["tone"] != "bad" and judged.json["counts"]["compared"] > 300, judged.json["verdict"]
    return judged
