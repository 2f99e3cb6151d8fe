"""`make bench`: times reportgen beside the scripts that it replaces, and checks its answers.

Arguments name the sections to run; with none, all but `largest` do.
It needs 3 GB in the temporary folder.
"""

import argparse
import compileall
import filecmp
import shutil
import tempfile
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import pandas as pd

import reportgen as api
from benchmarks.bench import CALL_LOG, MODEL, PROJECT, Bench, counted, head, quiet, row, versus
from benchmarks.inputs import write_archive
from benchmarks.scaling import cluster, formats, largest, parsers, scaling, views
from benchmarks.timing import python, reportgen


def scripts(bench: Bench) -> None:
    head("Against the scripts", "Work", "reportgen", "Scripts", "Result", "Target")
    night, fleet = bench.night_logs, bench.fleet_logs
    versus(
        "A night",
        counted(bench.build(night), sweeps=1_944, gemms=209, kernels=36),
        bench.scripts(night),
        "2x faster",
    )
    bench.check(night, bench.night)
    of_fleet = bench.scripts(fleet)
    whole = counted(bench.build(fleet), sweeps=54_000, gemms=2_000, kernels=1_000)
    versus("A fleet", whole, of_fleet, "3x faster, under 400 MiB")
    bench.check(fleet, bench.fleet)
    versus(
        "Its call log and CSV",
        counted(bench.build(fleet / MODEL), gemms=2_000),
        bench.scripts(fleet, "gemms"),
        "5x faster, under 250 MiB",
    )
    of_points = bench.scripts(fleet, "points")
    versus(
        "Its 1,000 points", counted(bench.build(fleet / "roofline"), kernels=1_000), of_points, "12x faster"
    )
    versus(
        "Its 1,000 points, `plot`",
        bench.time(reportgen("plot", fleet / "roofline", "-o", "plots")).saying("Wrote 1 chart"),
        of_points,
        "4x faster",
    )
    versus(
        "Its 2,000 sweep files",
        counted(bench.build(fleet / "rocshmem"), sweeps=54_000),
        bench.scripts(fleet, "sweeps"),
        "within 3x",
    )


def start(bench: Bench) -> None:
    head("Start-up", "Work", "reportgen", "Imports alone", "Result", "Target")
    small = min((bench.night_logs / "rocshmem").iterdir())
    versus(
        "One small file",
        counted(bench.build(small), sweeps=27),
        bench.time(python("import pandas, xlsxwriter, typer")),
        "within 1.4x",
    )
    for flag, words in (("--help", "Usage:"), ("--version", api.__version__)):
        ours = bench.time(reportgen(flag)).saying(words)
        versus(f"`{flag}`", ours, bench.time(python("import typer")), "within 3x")


def history(bench: Bench) -> None:
    head("History", "Work", "reportgen", "Against", "Result", "Target")
    timings = []
    for nights in (70, 300):
        archive = write_archive(bench.work / f"archive{nights}", bench.night, nights - 1)
        where = ("--archive", archive)
        # However many nights it is given, `archive add` ends by judging all that were never judged.
        last = replace(bench.night, seed=998).write(bench.work / "last-2025-12-31")
        added = bench.once("archive", "add", last, *where).saying("stored as run")
        row(f"`archive add` of the last of {nights} nights, which judges them all", added, "", "", "")
        before = set((archive / "runs").iterdir())
        tonight = ("nightly", bench.night_logs, "--date", "2026-01-01", "-o", "out.xlsx", "--json")
        row("The first `nightly` after that", quiet(bench.once(*tonight, *where)), "", "", "6 s")
        for folder in set((archive / "runs").iterdir()) - before:
            shutil.rmtree(folder)
        timings.append(bench.nightly(bench.night_logs, archive))
    versus("`nightly` on 300 nights, against 70", timings[1], timings[0], "1.25x the time, 1.15x the memory")
    versus("The same, against `build`", timings[1], counted(bench.build(bench.night_logs), sweeps=1_944), "")
    for days in ("7", "70"):
        digest = bench.time(reportgen("digest", *where, "--days", days, "-o", "out.xlsx", "--json"))
        assert not [finding for finding in digest.json["findings"] if finding["state"] == "confirmed"]
        row(f"`digest --days {days}`", digest, "", "", "")
    sides = [replace(bench.night, seed=1000 + n).write(bench.work / f"{'ab'[n % 2]}-{n}") for n in range(20)]
    versus(
        "`compare` of 2 x 10, against `inspect`",
        quiet(bench.time(reportgen("compare", "a-*", "b-*", "-o", "out.xlsx", "--json"))),
        bench.time(reportgen("inspect", *sides)).saying("B.log", 20 * 72),
        "within 3x",
    )
    for command, words in (
        ("list", "2026-01-01"),
        ("report -o out.xlsx", "No regressions"),
        ("verify", "is sound"),
        ("prune --keep 30", "Would remove 271 runs"),
    ):
        timing = bench.time(reportgen("archive", *command.split(), *where)).saying(words)
        row(f"`archive {command}` on 300 nights", timing, "", "", "")
    row("`archive ticket`", bench.ticket(bench.night, archive), "", "", "")
    accepted = bench.once("archive", "accept", "put", "--reason", "x", *where)
    assert accepted.output.startswith("Accepted")
    row("`archive accept`", accepted, "", "", "")


def commands(bench: Bench) -> None:
    head("Other commands", "Command", "A night", "A fleet")
    inputs = {bench.night_logs: len(bench.night.tests), bench.fleet_logs: len(bench.fleet.tests)}

    def both(name: str, command, words: str, clear: str = "") -> None:
        """The output must have these words, where {tests} is the number of tests."""
        timings = []
        for logs, tests in inputs.items():
            empty = partial(shutil.rmtree, bench.work / f"{clear}{logs.name}", ignore_errors=True)
            timings.append(bench.time(command(logs), before=empty if clear else time.time))
            assert words.format(tests=f"{tests:,}") in timings[-1].output, timings[-1].output[-2000:]
        row(name, *timings)

    def through_api(call: str):
        return lambda logs: python(f"import reportgen; print(f'{{len({call.format(logs)}.tests):,}} tests')")

    both("`inspect`", lambda logs: reportgen("inspect", logs), "_v1073741824B.log")
    both("`reportgen.load`", through_api('reportgen.load("{0.name}")'), "{tests} tests")
    both(
        "`reportgen.build`",
        through_api('reportgen.build("{0.name}", "{0.name}.xlsx").runs[0]'),
        "{tests} tests",
    )
    for suffix in ("xlsx", "html", "md"):
        both(
            f"`build -o FILE.{suffix}`",
            lambda logs, s=suffix: reportgen("build", logs, "-o", f"out.{s}"),
            "All {tests} tests passed",
        )
    for format in ("csv", "json", "parquet", "influx"):
        both(
            f"`export --format {format}`",
            lambda logs, f=format: reportgen("export", logs, "-o", "tables", "--format", f),
            "Wrote",
        )
    rows = len(pd.read_parquet(bench.work / "tables/sweeps.parquet"))
    lines = [len((bench.work / f"tables/sweeps.{s}").read_text().splitlines()) for s in ("csv", "json", "lp")]
    assert rows == 27 * len(bench.fleet.tests) and lines == [rows + 1, rows + 2, rows + 1]
    both("`plot`", lambda logs: reportgen("plot", logs, "-o", "plots"), "as PNG and SVG")
    assert len(list(bench.work.glob("plots/*.png"))) == len(list(bench.work.glob("plots/*.svg"))) > 10
    both(
        "`mail --dry-run`",
        lambda logs: reportgen("mail", f"{logs.name}.xlsx", "--to", "a@example.org", "--dry-run", "x.eml"),
        "nothing was sent",
    )
    assert f"{len(bench.fleet.tests):,} tests passed" in (bench.work / "x.eml").read_text()
    both(
        "`archive add`",
        lambda logs: reportgen("archive", "add", logs, "--archive", f"of-{logs.name}"),
        "stored as run",
        clear="of-",
    )
    both(
        "`archive restore`",
        lambda logs: reportgen(
            "archive", "restore", "latest", "-o", f"back-{logs.name}", "--archive", f"of-{logs.name}"
        ),
        "Restored",
        clear="back-",
    )
    assert filecmp.cmp(bench.fleet_logs / CALL_LOG, next(bench.work.glob(f"back-fleet/**/{CALL_LOG}")), False)
    shutil.rmtree(bench.work / "back-fleet")


def main() -> None:
    sections = {
        section.__name__: section
        for section in (scripts, start, history, cluster, views, commands, scaling, formats, parsers, largest)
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
        for name in given.sections or list(sections)[:-1]:
            sections[name](bench)


if __name__ == "__main__":
    main()
