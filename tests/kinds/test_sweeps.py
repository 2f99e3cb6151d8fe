import pytest

from reportgen.document import document_of
from reportgen.kinds import TABLES
from reportgen.kinds.steps import sections_of
from reportgen.model.frames import frame_of
from reportgen.model.run import Run
from reportgen.model.settings import Settings

SIZES = (1024, 2048, 4096)


def sweep(rate=100.0, sizes=SIZES, **columns):
    usual = {"suite": "rccl", "op": "all_reduce", "ranks": 8, "source": "a.log", "folder": "."}
    return [
        usual
        | {
            "msg_bytes": size,
            "line": line,
            "latency_us": size / rate,
            "bandwidth_gbs": rate * size / sizes[-1],
        }
        | columns
        for line, size in enumerate(sizes, start=1)
    ]


def run_of(sweeps, tests=()):
    rows = {"sweeps": sweeps, "tests": tests}
    return Run(
        "run", None, "", None, {name: frame_of(table, rows.get(name, [])) for name, table in TABLES.items()}
    )


def section(sweeps, tests=()):
    return sections_of(run_of(sweeps, tests), Settings())[0]


def bandwidths(section):
    [part] = section.pages[1].blocks[0].parts
    return {row["where"]: values[-1] for row, values in zip(part.rows, part.values.tolist(), strict=True)}


def charts(section):
    return section.pages[-1].blocks[0].charts


@pytest.mark.parametrize(
    ("column", "values"),
    [
        ("node", ("alder", "birch")),
        ("logged_settings", ("PORTS=0", "PORTS=1")),
        ("source", ("near.log", "far.log")),
    ],
)
def test_unlike_results_stay_apart(column, values):
    found = section(sweep(98.0, **{column: values[0]}) + sweep(260.0, **{column: values[1]}))
    assert sorted(bandwidths(found).values()) == [98, 260] and found.figures[0].value == "260.00 GB/s"


def test_repeats_that_agree_give_their_median():
    [peak, _] = section(sweep(100.0) + sweep(102.0) + sweep(105.0)).figures
    assert peak.value == "102.00 GB/s" and peak.detail.endswith("the median of 3 runs that spread by 5%")


def test_a_key_figure_is_never_the_median_of_repeats_that_disagree():
    found = section(sweep(100.0) + sweep(400.0))
    assert found.figures == [] and found.result == "the repeats of all_reduce, 8 ranks disagree"
    [item] = found.attention
    assert item.tone == "warning" and "its 2 repeats spread by 120%" in item.text


def test_flagged_rows_give_no_key_figure_and_no_part_of_a_median():
    found = section(
        sweep(100.0) + sweep(900.0, flag="wrong data") + sweep(5000.0, ranks=1, flag="no data moved")
    )
    assert [figure.value for figure in found.figures] == ["100.00 GB/s", "10.24 µs"]
    assert section(sweep(flag="wrong data")).figures == []


def test_a_large_group_is_its_median_and_its_extremes():
    rates = {f"node{n:02}": 100.0 + n % 3 for n in range(40)} | {"node07": 50.0, "node31": 150.0}
    found = section(
        [
            row
            for node, rate in rates.items()
            for row in sweep(rate, node=node, folder=node, source=f"{node}/a.log")
        ]
    )
    shown = bandwidths(found)
    assert len(shown) == 5 and (
        shown["median of 40 nodes"],
        shown["fastest: node31"],
        shown["among the slowest: node07"],
    ) == (101, 150, 50)
    [line] = charts(found)[1].series
    assert (line.low[-1], line.y[-1], line.high[-1]) == (50, 101, 150)
    assert found.figures[0].detail.endswith("at 4 KiB; the best of 40, from 50.00 to 150.00")


def test_a_failure_marks_the_run_that_it_cut_short():
    failure = {**sweep()[0], "node": "birch", "line": 9, "status": "failed", "failure": "crashed"}
    found = section(sweep(node="alder") + sweep(sizes=SIZES[:2], node="birch"), [failure])
    assert {row["where"]: row["status"] for row in found.pages[0].blocks[0].parts[0].rows} == {
        "alder": None,
        "birch": "CRASHED",
    }


def test_a_new_suites_failed_test_is_in_its_heatmap():
    failure = {
        "suite": "echo",
        "op": "ping",
        "source": "b.log",
        "folder": ".",
        "line": 1,
        "status": "failed",
        "failure": "hung",
    }
    parts = section(sweep(suite="echo"), [failure]).pages[0].blocks[0].parts
    assert [(part.title, part.rows[0]["status"]) for part in parts] == [
        ("all_reduce", None),
        ("ping", "HUNG"),
    ]


def test_charts_are_split_by_what_is_least_compared():
    rows = [
        row
        for dtype in ("float", "half")
        for ranks in (2, 4, 8, 16, 32, 64)
        for row in sweep(dtype=dtype, ranks=ranks)
    ]
    drawn = charts(section(rows))
    assert [chart.title for chart in drawn[::2]] == ["all_reduce latency: float", "all_reduce latency: half"]
    assert [series.name for series in drawn[0].series] == [
        "2 ranks",
        "4 ranks",
        "8 ranks",
        "16 ranks",
        "32 ranks",
        "64 ranks",
    ]


def test_a_title_does_not_repeat_its_metric():
    assert charts(section(sweep(suite="osu", op="latency")))[0].title == "OSU latency"


@pytest.mark.parametrize(("doublings", "is_log"), [(5, False), (20, True)])
def test_bandwidth_has_a_log_axis_where_a_linear_one_hides_the_small_sizes(doublings, is_log):
    assert charts(section(sweep(sizes=[8 << n for n in range(doublings)])))[1].y.log == is_log


def test_neighbouring_charts_share_their_kind_of_axis():
    rows = sweep(op="put", sizes=[8 << n for n in range(5)]) + sweep(
        op="get", sizes=[8 << n for n in range(20)]
    )
    assert [chart.y.log for chart in charts(section(rows))] == [True] * 4


def test_the_summarys_charts_share_their_unit():
    rows = sweep(2.0, suite="osu", bandwidth_unit="MB/s") + sweep(
        6.0, suite="rocshmem", bandwidth_unit="GiB/s"
    )
    drawn = document_of(run_of(rows), Settings()).charts
    assert [chart.y.title for chart in drawn] == ["Bandwidth (GB/s)"] * 2
    assert [chart.series[0].y[-1] for chart in drawn] == pytest.approx([6, 2])


@pytest.mark.parametrize(
    ("twin", "lines"),
    [
        (sweep(103.0), 1),
        (sweep(60.0), 2),
        (sweep(103.0, flag="wrong data"), 2),
        (sweep(100.0, sizes=SIZES[1:]), 2),
    ],
)
def test_twins_are_one_line_if_they_agree(twin, lines):
    found = section(sweep(placement="out-of-place") + [row | {"placement": "in-place"} for row in twin])
    [part] = found.pages[1].blocks[0].parts
    assert len(part.rows) == lines and part.values[-1, -1] == 100
    assert ("In-place results are left out" in found.pages[1].remark) == (lines == 1)


def test_twins_that_part_at_a_few_sizes_are_two_lines():
    sizes = [8 << n for n in range(20)]
    twin = sweep(sizes=sizes)[:-3] + sweep(50.0, sizes=sizes)[-3:]
    rows = sweep(sizes=sizes, placement="out-of-place") + [row | {"placement": "in-place"} for row in twin]
    assert [series.name for series in charts(section(rows))[0].series] == ["in-place", "out-of-place"]


def test_a_long_op_has_a_row_for_each_folders_numbered_logs():
    rows = [
        row
        for cloud in ("alder", "birch", "cedar", "elm")
        for algorithm, rate in (("ring", 100.0), ("tree", 200.0))
        for log in range(9)
        for row in sweep(rate + log, folder=cloud, source=f"{cloud}/{algorithm}{log}.log")
    ]
    shown = bandwidths(section(rows))
    assert len(shown) == 8 and sorted(set(shown.values())) == [104, 204]
    assert all(name.count("*") == 1 and name.endswith("median of 9 results") for name in shown)
    assert len(document_of(run_of(rows), Settings()).explorer.tests) == 8 + 72


def test_tests_that_have_no_size_can_be_explored():
    rows = [sweep(rate, op="barrier", ranks=n, msg_bytes=None)[0] for n, rate in ((2, 512.0), (4, 256.0))]
    explorer = document_of(run_of(rows), Settings()).explorer
    assert explorer.values[:, 0].tolist() == [[2], [4]] and (explorer.a, explorer.b) == (0, 1)


def test_tiles_side_by_side_share_a_unit():
    def peaks(rows):
        return [f.value for f in document_of(run_of(rows), Settings()).summary.figures if "peak" in f.label]

    osu = sweep(1683.814, suite="osu", bandwidth_unit="MB/s")
    assert peaks(osu) == ["1,683,814 MB/s"]
    assert peaks(osu + sweep(6.25, suite="rocshmem", bandwidth_unit="GiB/s")) == ["6.25 GB/s", "1,684 GB/s"]
