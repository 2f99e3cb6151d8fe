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
from pathlib import Path

import reportgen as api
from benchmarks.bench import CALL_LOG, MODEL, PROJECT, Bench, head, row, versus
from benchmarks.cluster import node_name, write_cluster
from benchmarks.inputs import night_of, write_archive, write_clutter, write_copies
from benchmarks.synthetic import write_call_log
from benchmarks.timing import Timing, python, reportgen, timed

SLOW = {7: 1.2, 23: 1.2, 58: 1.2}
SLOW_NODES = set(map(node_name, SLOW))
MARKS = """
[[targets]]
table = "sweeps"
where = { op = "all_reduce", msg_bytes = 8589934592 }
metric = "bus_bandwidth_gbs"
min = 290
"""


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
        "7x faster, under 250 MiB",
    )
    of_points = bench.scripts(fleet, "points")
    versus(
        "Its 1,000 points", counted(bench.build(fleet / "roofline"), kernels=1_000), of_points, "15x faster"
    )
    versus(
        "Its 1,000 points, `plot`",
        bench.time(reportgen("plot", fleet / "roofline", "-o", "plots")),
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
    for flag in ("--help", "--version"):
        versus(f"`{flag}`", bench.time(reportgen(flag)), bench.time(python("import typer")), "within 3x")


def history(bench: Bench) -> None:
    head("History", "Work", "reportgen", "Against", "Result", "Target")
    timings = []
    for nights in (70, 300):
        archive = write_archive(bench.work / f"archive{nights}", bench.night, nights)
        # The first night on an archive works out the state that later nights start from.
        last = replace(bench.night, seed=998).write(bench.work / "last-2025-12-31")
        first = timed(bench.work, reportgen("nightly", last, "-o", "out.xlsx", "--archive", archive), runs=0)
        row(f"The first `nightly` on {nights} added nights", first, "", "", "")
        timings.append(bench.nightly(bench.night_logs, archive))
        assert timings[-1].json["tone"] == "good" and timings[-1].json["counts"]["compared"] > 300
    versus("`nightly` on 300 nights, against 70", timings[1], timings[0], "1.25x the time, 1.15x the memory")
    versus("The same, against `build`", timings[1], bench.build(bench.night_logs), "")
    where = ("--archive", archive)
    for days in ("7", "70"):
        digest = bench.time(reportgen("digest", *where, "--days", days, "-o", "out.xlsx", "--json"))
        assert not [finding for finding in digest.json["findings"] if finding["state"] == "confirmed"]
        row(f"`digest --days {days}`", digest, "", "", "")
    sides = [replace(bench.night, seed=1000 + n).write(bench.work / f"{'ab'[n % 2]}-{n}") for n in range(20)]
    compared = bench.time(reportgen("compare", "a-*", "b-*", "-o", "out.xlsx", "--json"))
    assert compared.json["tone"] == "good"
    versus(
        "`compare` of 2 x 10, against `inspect`",
        compared,
        bench.time(reportgen("inspect", *sides)),
        "within 3x",
    )
    for command in (["list"], ["report", "-o", "out.xlsx"], ["verify"], ["prune", "--keep", "30"]):
        row(
            f"`archive {command[0]}` on 300 nights",
            bench.time(reportgen("archive", *command, *where)),
            "",
            "",
            "",
        )
    slow = replace(bench.night, seed=999, slower={"put": 1.5}).write(bench.work / "slow-2026-01-02")
    assert api.nightly(slow, archive, bench.work / "out.xlsx").summary.findings
    row(
        "`archive accept`",
        timed(bench.work, reportgen("archive", "accept", "put", "--reason", "x", *where), runs=0),
        "",
        "",
        "",
    )


def cluster(bench: Bench) -> None:
    head("A cluster with three slow nodes", "Work", "100 nodes", "1,000 nodes", "Ratio")
    sizes = {
        nodes: write_cluster(bench.work / f"cluster{nodes}", nodes, bench.seed, SLOW) for nodes in (100, 1000)
    }
    (bench.work / "marks.toml").write_text(MARKS)

    def both(work: str, *more: str) -> list[dict]:
        small, large = (bench.build(logs, *more) for logs in sizes.values())
        row(work, small, large, f"{large.seconds / small.seconds:.1f}x")
        return [small.json, large.json]

    for work, output in (("`build`", "out.xlsx"), ("As HTML", "out.html"), ("As Markdown", "out.md")):
        assert all(nodes_with("outlier", summary) == SLOW_NODES for summary in both(work, "-o", output))
        row("Its size", "", f"{(bench.work / output).stat().st_size / 1e6:.2f} MB", "")
    assert all(
        nodes_with("target", s) == SLOW_NODES for s in both("With pass marks", "--config", "marks.toml")
    )
    for summary in both("`--by node`", "--by", "node"):
        assert {rank["name"] for rank in summary["ranking"][-len(SLOW) :]} == SLOW_NODES
    code = "import reportgen; print(len(reportgen.build({!r}, 'out.xlsx').runs[0].sweeps))"
    small, large = (bench.time(python(code.format(str(logs)))) for logs in sizes.values())
    assert (int(small.output), int(large.output)) == (55_800, 558_000)
    row("`reportgen.build`", small, large, f"{large.seconds / small.seconds:.1f}x")
    fewer = bench.build(write_cluster(bench.work / "cluster800", 800, bench.seed, SLOW))
    assert nodes_with("outlier", counted(fewer, sweeps=446_400).json) == SLOW_NODES
    row("800 nodes", "", fewer, "")


def largest(bench: Bench) -> None:
    head("The largest run", "Work", "reportgen")
    logs = write_cluster(bench.work / "cluster10000", 10_000, bench.seed, SLOW)
    once = timed(bench.work, reportgen("build", logs, "-o", "out.xlsx", "--json"), runs=0)
    assert nodes_with("outlier", once.json) == SLOW_NODES and once.json["counts"]["sweeps"] == 5_580_000
    row("`build` of 10,000 nodes", once)


def counted(build: Timing, **rows: int) -> Timing:
    """The timing of a build, once it is seen to have read so many rows and no damaged file."""
    counts = build.json["counts"]
    assert {table: counts[table] for table in rows} == rows and not counts["damaged_files"], counts
    return build


def nodes_with(kind: str, summary: dict) -> set[str]:
    return {finding["node"] for finding in summary["findings"] if finding["kind"] == kind}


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
    for suffix in ("xlsx", "html", "md"):
        both(f"`build -o FILE.{suffix}`", lambda logs, s=suffix: reportgen("build", logs, "-o", f"out.{s}"))
    for format in ("csv", "json", "parquet", "influx"):
        both(
            f"`export --format {format}`",
            lambda logs, f=format: reportgen("export", logs, "-o", "tables", "--format", f),
        )
    lines = (len((bench.work / f"tables/sweeps.{s}").read_text().splitlines()) for s in ("csv", "json", "lp"))
    assert [count - 27 * len(bench.fleet.tests) for count in lines] == [1, 2, 1]
    both("`plot`", lambda logs: reportgen("plot", logs, "-o", "plots"))
    assert len(list(bench.work.glob("plots/*.png"))) == len(list(bench.work.glob("plots/*.svg"))) > 10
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
    assert filecmp.cmp(bench.fleet_logs / CALL_LOG, next(bench.work.glob(f"back/**/{CALL_LOG}")), False)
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
            rows.append(run.files["rows"].sum() + len(run.tests))
        assert rows[1] >= rows[0] > 0 and not run.files["message"].str.contains("please report").any()
        row(sample.name, *(f"{taken:.3f} s" for taken in seconds), f"{seconds[1] / seconds[0]:.1f}x")


def main() -> None:
    sections = {
        section.__name__: section
        for section in (scripts, start, history, cluster, commands, scaling, parsers, largest)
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
