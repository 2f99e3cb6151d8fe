import shutil
import subprocess

import openpyxl
import pytest

import reportgen
from benchmarks.cluster import node_name, write_cluster
from tests.render.test_workbook import build
from tests.support import rocshmem_log, write_tree
from tests.workbooks import charts_of, references_in

LOGS = {
    "a.log": rocshmem_log([(8, 1, 0), (16, 2, 4), (64, 8, 6)]),
    "a~b*.log": rocshmem_log([(16, 3, 2), (32, 5, 2.5), (64, 4, 3)]),
    "osu.log": "# OSU MPI Latency Test v7.0\n# Size      Latency (us)\n0 0.5\n1000 2.50\n",
}
A, B, OSU = "rocSHMEM wgput, 2 ranks, 1 x 64: a", "rocSHMEM wgput, 2 ranks, 1 x 64: a~b*", "OSU latency, mpi"


def named(book, name):
    [(sheet, cells)] = book.defined_names[name].destinations
    return book[sheet][cells]


def offered(book):
    return [cell.value for (cell,) in named(book, "explore_tests")]


def table_in(path):
    rows = openpyxl.load_workbook(path, data_only=True)["Explore"].iter_rows(8, max_col=4, values_only=True)
    return [row for row in rows if (row[0] or "").strip()]


def cells_in(path):
    sheet = openpyxl.load_workbook(path, data_only=True)["Explore"]
    return {cell.coordinate: cell.value for row in sheet for cell in row if str(cell.value or "").strip()}


def test_libreoffice_works_out_the_stored_values_and_follows_the_drop_downs(tmp_path):
    office = shutil.which("soffice") or pytest.skip("LibreOffice is not on PATH")
    report, book = build(tmp_path, LOGS)
    assert offered(book) == [A, B, OSU]
    choices = {
        "same": (),
        "latency": (A, B, "Latency (µs)"),
        "bandwidth": (B, A, "Bandwidth (GB/s)"),
        "suites": (OSU, A, "Latency (µs)"),
        "lacking": (OSU, B, "Bandwidth (GB/s)"),
        "unknown": ("typed by hand", B, "Latency (µs)"),
    }
    for name, chosen in choices.items():
        for cell, value in zip(("explore_a", "explore_b", "explore_metric"), chosen, strict=False):
            named(book, cell).value = value
        # openpyxl saves no formula's value, so LibreOffice has to work them all out.
        book.save(tmp_path / f"{name}.xlsx")
    command = [office, f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}", "--headless"]
    command += ["--convert-to", "xlsx", "--outdir", "out", *(f"{name}.xlsx" for name in choices)]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    out, gib = tmp_path / "out", 2**30 / 1e9
    assert cells_in(out / "same.xlsx") == pytest.approx(cells_in(report.path))
    assert table_in(out / "latency.xlsx") == [
        ("8 B", 1, "-", "-"),
        ("16 B", 2, 3, 1.5),
        ("32 B", "-", 5, "-"),
        ("64 B", 8, 4, 0.5),
    ]
    assert table_in(out / "bandwidth.xlsx")[-1] == pytest.approx(("64 B", 3 * gib, 6 * gib, 2))
    assert [row[0] for row in table_in(out / "suites.xlsx")] == ["8 B", "16 B", "64 B", "1,000 B"]
    assert [row[1] for row in table_in(out / "lacking.xlsx")] == ["-"] * 3
    assert table_in(out / "unknown.xlsx") == []
    drawn = cells_in(out / "latency.xlsx")
    assert [(drawn[f"U{row}"], drawn[f"V{row}"]) for row in range(8, 12)] == [
        (8, 1),
        (16, 2),
        (64, 8),
        (64, 8),
    ]


def test_the_drop_downs_list_every_test_and_the_charts_save_what_the_cells_hold(tmp_path):
    report, book = build(tmp_path, LOGS)
    lists = {str(rule.sqref): rule.formula1 for rule in book["Explore"].data_validations.dataValidation}
    assert lists == {"B3": "explore_tests", "B4": "explore_tests", "B5": '"Latency (µs),Bandwidth (GB/s)"'}
    stored = openpyxl.load_workbook(report.path, data_only=True)["Explore"]
    ranges = [
        found for chart in charts_of(report.path) for found in references_in(chart) if found[0] == "Explore"
    ]
    assert len(ranges) == 10
    for _, cells, saved in ranges:
        values = [cell.value for (cell,) in stored[cells]]
        assert [v if isinstance(values[0], str) else float(v) for v in saved.values()] == pytest.approx(
            values
        )


@pytest.mark.parametrize(("most", "nodes"), [(100_000, 30), (100, 25)])
def test_it_opens_on_the_slowest_node_beside_its_peers_median(tmp_path, most, nodes):
    logs = write_cluster(tmp_path / "logs", 30, 1, {7: 1.5}, ["all_reduce"])
    settings = reportgen.load_settings(sweeps={"max_data_rows": most})
    report = reportgen.build(sorted(logs.glob("*/all_reduce.log")), tmp_path / "r.xlsx", settings)
    book = openpyxl.load_workbook(report.path)
    a, b = (named(book, f"explore_{name}").value for name in "ab")
    assert a.endswith(": median of 30 nodes") and b == a.replace("median of 30 nodes", node_name(7))
    assert len(offered(book)) == 2 * (1 + nodes)
    assert table_in(report.path)[-1][3] == pytest.approx(1 / 1.5, rel=0.05)


def test_a_comparison_offers_its_sides(tmp_path):
    for side, latency in (("old", 2), ("new", 3)):
        write_tree(tmp_path / side, {"put.log": rocshmem_log([(8, latency, 1), (16, latency, 2)])})
    book = openpyxl.load_workbook(
        reportgen.compare([tmp_path / "old", tmp_path / "new"], tmp_path / "c.xlsx").path
    )
    assert sorted(test.rpartition(": ")[2] for test in offered(book)) == ["new, put", "old, put"]
