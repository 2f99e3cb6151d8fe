import pytest

import reportgen
from benchmarks.cluster import node_name, write_cluster
from tests.render.test_workbook import build
from tests.support import rocshmem_log, write_tree
from tests.workbooks import checked, table_of

OSU = "# OSU MPI Bandwidth Test v7.0\n# Size      Bandwidth (MB/s)\n8 1500.00\n16 3000.00\n"


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    return write_cluster(
        tmp_path_factory.mktemp("cluster") / "logs", 5, 1, {3: 1.5}, ["all_reduce", "gather"]
    )


def test_a_data_sheet_has_every_row_and_prints_only_the_first(tmp_path, cluster):
    report, book = build(tmp_path, cluster)
    rows, sweeps = table_of(book["Data - sweeps"]), report.runs[0].sweeps
    assert [(row["Source"], row["Line"], row["Latency (µs)"]) for row in rows] == list(
        sweeps[["source", "line", "latency_us"]].itertuples(index=False, name=None)
    )
    assert book["Data - sweeps"].print_area.endswith("$27")
    assert "the first 25 of 620 rows" in book["Data - sweeps"].oddFooter.left.text


def test_past_its_limit_it_has_the_rows_behind_findings_and_the_medians(tmp_path, cluster):
    report, book = build(tmp_path, cluster, sweeps={"max_data_rows": 300})
    rows, sweeps = table_of(book["Data - sweeps"]), report.runs[0].sweeps
    behind = [row for row in rows if row["Row"] == "behind a finding"]
    assert {row["Node"] for row in behind} == {node_name(3)}
    assert len(behind) == sweeps["source"].isin([f.source for f in report.summary.findings]).sum()
    medians = {
        (row["Op"], row["Placement"], row["Message size (B)"]): row["Latency (µs)"]
        for row in rows
        if row["Row"] == "median of 5" and not (row["Node"] or row["Source"])
    }
    expected = sweeps.groupby(["op", "placement", "msg_bytes"])["latency_us"].median()
    assert medians == pytest.approx(expected.to_dict())
    assert "620 rows, over the limit of 300" in book["Data - sweeps"]["A2"].value


def test_past_its_limit_it_has_the_rows_that_miss_a_mark(tmp_path, cluster):
    mark = {"table": "sweeps", "where": {"op": "gather", "msg_bytes": 8}, "metric": "latency_us", "max": 1}
    _, book = build(tmp_path, cluster, sweeps={"max_data_rows": 1000}, targets=[mark])
    rows = table_of(book["Data - sweeps"])
    assert len({row["Node"] for row in rows if row["Op"] == "gather" and row["Source"]}) == 5


def test_logs_in_two_units_share_a_column_in_one(tmp_path):
    _, book = build(tmp_path, {"a.log": rocshmem_log([(8, 1, 1.0), (16, 1, 2.0)]), "osu.log": OSU})
    rates = [row["Bandwidth (GB/s)"] for row in table_of(book["Data - sweeps"])]
    assert rates == pytest.approx([2**30 / 1e9, 2**31 / 1e9, 1.5, 3.0])


@pytest.mark.parametrize("most", [100_000, 1])
def test_a_comparison_has_a_side_column(tmp_path, most):
    for name, slower in (("old", 1), ("new", 4)):
        for run in range(3):
            points = [(8 << step, slower * (10 + step + run / 20), 9 / slower) for step in range(8)]
            write_tree(tmp_path / f"{name}-{run}", {"put.log": rocshmem_log(points)})
    settings = reportgen.load_settings(sweeps={"max_data_rows": most})
    sides = [f"{name}={tmp_path}/{name}-*" for name in ("old", "new")]
    rows = table_of(checked(reportgen.compare(sides, tmp_path / "c.xlsx", settings).path)["Data - sweeps"])
    assert [row["Side"] for row in rows if row.get("Source")] == ["old"] * 24 + ["new"] * 24
