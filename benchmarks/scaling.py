"""The sections of the speed benchmark that set an input beside one of ten times the size."""

import time
from functools import cache
from pathlib import Path

import openpyxl
import pandas as pd

import reportgen as api
from benchmarks.bench import PROJECT, Bench, counted, head, ratio, row
from benchmarks.cluster import COLLECTIVES, node_name, write_cluster
from benchmarks.inputs import (
    night_of,
    write_archive,
    write_binaries,
    write_clutter,
    write_copies,
    write_on_nodes,
    write_rocpd,
)
from benchmarks.synthetic import write_call_log
from benchmarks.timing import python

SLOW = {7: 1.2, 23: 1.2, 58: 1.2}
SLOW_NODES = set(map(node_name, SLOW))
MARKS = """
[[targets]]
table = "sweeps"
where = { op = "all_reduce", msg_bytes = 8589934592 }
metric = "bus_bandwidth_gbs"
min = 290
"""
VIEW = '[[views]]\ntitle = "{}"\ntable = "sweeps"\nmetric = "bus_bandwidth_gbs"\ncombine = "{}"\n{}\n'
VIEWS = [
    VIEW.format("Results", "count", ""),
    VIEW.format("By node", "worst", 'where = { msg_bytes = "8 GiB" }\nrows = ["node"]\ncolumns = ["op"]'),
    *(
        VIEW.format(f"{op} by size", "median", f'where.op = "{op}"\nrows = ["msg_bytes"]')
        for op in COLLECTIVES
    ),
    *(VIEW.format(f"{op} by node", "best", f'where.op = "{op}"\nrows = ["node"]') for op in COLLECTIVES),
]


@cache
def clusters(bench: Bench) -> list[Path]:
    return [write_cluster(bench.work / f"cluster{nodes}", nodes, bench.seed, SLOW) for nodes in (100, 1000)]


def cluster(bench: Bench) -> None:
    head("A cluster with three slow nodes", "Work", "100 nodes", "1,000 nodes", "Ratio")
    sizes = clusters(bench)
    (bench.work / "marks.toml").write_text(MARKS)

    def both(work: str, *more: str) -> list[dict]:
        small, large = (bench.build(logs, *more) for logs in sizes)
        ratio(work, small, large)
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
    small, large = (bench.time(python(code.format(str(logs)))) for logs in sizes)
    assert (int(small.output), int(large.output)) == (55_800, 558_000)
    ratio("`reportgen.build`", small, large)
    fewer = bench.build(write_cluster(bench.work / "cluster800", 800, bench.seed, SLOW))
    assert nodes_with("outlier", counted(fewer, sweeps=446_400).json) == SLOW_NODES
    row("800 nodes", "", fewer, "")


def views(bench: Bench) -> None:
    head("Views and templates", "Work", "100 nodes", "1,000 nodes", "Ratio")
    (bench.work / "views.toml").write_text("".join(VIEWS))
    template = openpyxl.Workbook()
    template.active["A1"] = '{{ view("By node") }}'
    template.save(bench.work / "house.xlsx")
    plain, viewed, filled, called = [], [], [], []
    for logs, rows in zip(clusters(bench), (55_800, 558_000), strict=True):
        plain.append(counted(bench.build(logs), sweeps=rows))
        viewed.append(bench.build(logs, "--config", "views.toml"))
        assert [figure["number"] for figure in viewed[-1].json["figures"]] == [rows]
        filled.append(bench.build(logs, "--config", "views.toml", "--template", "house.xlsx"))
        by_node = pd.read_excel(bench.work / "out.xlsx", index_col=0)
        assert by_node.size == rows // 62 and set(by_node.sum(axis=1).nsmallest(3).index) == SLOW_NODES
        report = f"reportgen.build({logs.name!r}, settings=reportgen.load_settings('views.toml'))"
        code = f"import reportgen; print({report}.summary.figures[0].number)"
        called.append(bench.time(python(code)).saying(str(rows)))
    ratio("`build`", *plain)
    ratio("With twenty views", *viewed)
    added = (f"{more.seconds / less.seconds - 1:.0%}" for less, more in zip(plain, viewed, strict=True))
    row("What they add; the target is under 25%", *added, "")
    ratio("The same through `reportgen.build`", *called)
    ratio("Into a template", *filled)


def largest(bench: Bench) -> None:
    head(
        "The largest run; the target is 11 times, and 2.5 GiB", "Work", "1,000 nodes", "10,000 nodes", "Ratio"
    )
    sizes = [
        write_cluster(bench.work / f"cluster{nodes}", nodes, bench.seed, SLOW) for nodes in (1_000, 10_000)
    ]
    timings = [
        counted(bench.build(logs), sweeps=rows)
        for logs, rows in zip(sizes, (558_000, 5_580_000), strict=True)
    ]
    assert all(nodes_with("outlier", timing.json) == SLOW_NODES for timing in timings)
    ratio("`build`", *timings)


def nodes_with(kind: str, summary: dict) -> set[str]:
    return {finding["node"] for finding in summary["findings"] if finding["kind"] == kind}


def scaling(bench: Bench) -> None:
    head("Ten times the input", "Work", "A tenth", "The whole", "Ratio")
    tenth = night_of(bench.seed, sweeps=200, shapes=200, calls=250_000, points=100)
    small = counted(bench.build(tenth.write(bench.work / "tenth")), sweeps=5_400)
    ratio("`build` of a fleet", small, counted(bench.build(bench.fleet_logs), sweeps=54_000))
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
    ratio("A night among 20,000 other files", *(counted(bench.build(c), sweeps=1_944) for c in cluttered))
    cluttered = (write_binaries(bench.work / f"binaries{size}", bench.night, size) for size in (25, 250))
    ratio("A night among 250 MB of binary files", *(counted(bench.build(c), sweeps=1_944) for c in cluttered))
    archives = (write_archive(bench.work / f"nights{nights}", bench.fleet, nights) for nights in (6, 60))
    ratio("`nightly` on 60 nights of a fleet", *(bench.nightly(bench.fleet_logs, path) for path in archives))
    tickets = (
        bench.ticket(n, write_archive(bench.work / f"of{len(n.tests)}", n, 8)) for n in (tenth, bench.fleet)
    )
    ratio("`archive ticket` for a fleet", *tickets)


def formats(bench: Bench) -> None:
    head("Formats", "`build` of", "A tenth", "The whole", "Ratio")
    for sample, table, rows in (("hpl/good.out", "metrics", 2), ("imb/imb.log", "sweeps", 9)):
        timings = []
        for nodes in (200, 2_000):
            logs = write_on_nodes(bench.work / f"{table}{nodes}", PROJECT / "tests/samples" / sample, nodes)
            timings.append(counted(bench.build(logs), **{table: rows * nodes}))
        ratio(f"{sample.partition('/')[0]} on 2,000 nodes", *timings)
    timings = []
    for launches in (100_000, 1_000_000):
        database = write_rocpd(bench.work / f"{launches}_results.db", launches, kernels=200)
        timings.append(counted(bench.build(database), kernels=200))
        assert api.load(database).kernels["calls"].sum() == launches
    ratio("rocprofv3's database of a million launches", *timings)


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
