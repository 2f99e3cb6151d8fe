import datetime as dt
import json
import os
import random
import re
import subprocess
import sys

import openpyxl
import pytest

import reportgen
from benchmarks.synthetic import SAMPLE_TESTS, Gemm, Night, environment_json, sweep_log, write_samples
from benchmarks.synthetic import Test as Shape
from reportgen.model.frames import rows_of
from reportgen.render.xlsx.book import Book
from reportgen.render.xlsx.embedded_summary import read_summary
from tests.support import PROJECT, rocshmem_log, write_tree
from tests.workbooks import charts_of, checked, heatmap, parts_of, references_in, rows_in, table_of, text_in

SAMPLE_LOGS = PROJECT / "sample_logs"


def build(tmp_path, logs, **settings):
    logs = write_tree(tmp_path / "logs", logs) if isinstance(logs, dict) else logs
    report = reportgen.build(logs, tmp_path / "report.xlsx", reportgen.load_settings(**settings))
    return report, checked(report.path)


def test_the_samples_are_what_their_generator_writes(tmp_path):
    write_samples(tmp_path)
    files = [
        {p.relative_to(root): p.read_bytes() for p in root.rglob("*.*")} for root in (tmp_path, SAMPLE_LOGS)
    ]
    assert files[0] == files[1]


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("samples")
    return build(folder, SAMPLE_LOGS, organisation="Performance lab", meta={"bkc": "25.11"})


def test_the_sample_workbook(samples):
    report, book = samples
    assert [sheet.title for sheet in book if sheet.sheet_state == "visible"] == [
        *("Summary", "rocSHMEM latency", "rocSHMEM bandwidth", "rocSHMEM charts", "GEMM tuning", "Roofline"),
        *(
            "Environment",
            "Explore",
            "Data - sweeps",
            "Data - GEMMs",
            "Data - kernels",
            "Data - roofs",
            "Failed tests",
            "Files",
            "Explore data",
            "Chart data",
        ),
    ]
    assert report.summary.headline == "1 failed test"
    assert all(
        said in text_in(book["Summary"]) for said in ("1 of 15 tests failed", "1.30x", "ROCm 7.0.2", "25.11")
    )
    link = next(cell.hyperlink for row in book["Summary"] for cell in row if cell.value == "Show")
    sheet, cell = link.location.split("!")
    assert "CRASHED" in [value.value for value in book[sheet.strip("'")][int(cell[1:])]]
    assert book.properties.title == "MI300X benchmarks"
    assert "<Company>Performance lab<" in parts_of(report.path)["docProps/app.xml"]
    assert {prop.name: prop.value for prop in book.custom_doc_props}["BKC"] == "25.11"
    for chart in charts_of(report.path):
        assert chart.count("<c:logBase") <= chart.count("<c:crossesAt") + chart.count('<c:crosses val="min"')


def test_each_unit_has_its_own_column(samples):
    rows = table_of(samples[1]["Data - roofs"])
    assert len({row["Peak's unit"] for row in rows}) == 3
    for row in rows:
        filled = [header for header, value in row.items() if header.startswith("Peak (") and value]
        assert filled == ["Peak ({})".format(row["Peak's unit"])]


def test_links_keep_their_text(samples):
    report, book = samples
    links = [cell for sheet in book for row in sheet for cell in row if cell.hyperlink]
    assert len(links) > 10 and all(cell.hyperlink.display == cell.value for cell in links)
    assert not re.search('display=" ?"', "".join(parts_of(report.path).values()))


def test_the_same_input_gives_the_same_bytes(cli, tmp_path):
    for seed in "12":
        command = [sys.executable, "-m", "reportgen", "build", SAMPLE_LOGS, "-o", f"{seed}.xlsx"]
        subprocess.run(command, env={**os.environ, "PYTHONHASHSEED": seed}, check=True, capture_output=True)
    assert (tmp_path / "1.xlsx").read_bytes() == (tmp_path / "2.xlsx").read_bytes()


def test_two_folders_keep_their_own_numbers_as_logged(tmp_path, corpus):
    _, book = build(tmp_path, [corpus / "rocshmem/mi300a_2026-07", corpus / "rocshmem/mi300a_2026-08"])
    rows = [row for row in heatmap(book["rocSHMEM bandwidth"]) if row["Label"].endswith("INTER_SOCKET")]
    assert [(row["Label"], row["1 MiB"]) for row in rows] == [
        ("mi300a_2026-07/put_bw_INTER_SOCKET", 11.90),
        ("mi300a_2026-08/put_bw_INTER_SOCKET", 5.80),
    ]
    assert "GiB/s" in book["rocSHMEM bandwidth"]["A1"].value


def test_the_whole_corpus_gives_one_valid_workbook(tmp_path, corpus):
    report, book = build(tmp_path, corpus, project_to=["mi355x"])
    assert {"OSU latency", "RCCL bus bandwidth", "Projection", "CPU models"} <= set(book.sheetnames)
    assert (
        len(rows_in(book["Files"])) - 2
        == len(report.runs[0].files)
        == sum(p.is_file() for p in corpus.rglob("*"))
    )


def test_failed_tests_are_marked_rows_and_not_zeros(tmp_path, corpus):
    _, book = build(tmp_path, corpus / "rocshmem/mi300a_wgsat")
    rows = heatmap(book["rocSHMEM latency"])
    assert [row["Status"] for row in rows] == [None] + ["CRASHED"] * 6
    assert rows[1]["1 B"] == "error = 700" and rows[1]["1 KiB"] is None


def test_sheets_and_key_figures_show_the_numbers_as_logged(tmp_path):
    logs = {
        "a.log": rocshmem_log([(8, 1.25, 0.01), (16, 2.5, 7.77)]),
        "b.log": rocshmem_log([(8, 3, 0.01), (16, 4, 5.55)]),
    }
    report, book = build(tmp_path, logs)
    assert [row["16 B"] for row in heatmap(book["rocSHMEM bandwidth"])] == [7.77, 5.55]
    assert 7.77 in rows_in(book["Data - sweeps"])[3]
    assert [figure.value for figure in report.summary.figures] == ["7.77 GiB/s", "1.25 µs"]


def test_the_nearest_fact_wins(tmp_path):
    facts = {
        f"{folder}/env.json": environment_json({"rocm": rocm})
        for folder, rocm in ((".", "6.4.0"), ("a", "7.0.2"))
    }
    logs = write_tree(tmp_path / "logs", {"a/b/one.log": rocshmem_log(), **facts})
    assert reportgen.build(logs, tmp_path / "report.md").summary.environment["ROCm"] == "7.0.2"


def test_heatmaps_follow_volume_or_the_setting(tmp_path):
    logs = {"wgput_n2_w16_z64.log": sweep_log(Shape("wgput", 2, 16, 64), random.Random(1))}
    (by_volume,) = heatmap(build(tmp_path, logs)[1]["rocSHMEM latency"])
    (by_message,) = heatmap(
        build(tmp_path, logs, sweeps={"size": "message", "min_bytes": 64})[1]["rocSHMEM latency"]
    )
    assert by_volume["1 GiB"] == by_message["64 MiB"]
    assert "16 B" in by_volume and "32 B" not in by_message and "64 B" in by_message


def test_a_chart_stands_on_labelled_cells_of_its_sheet_and_leaves_gaps(tmp_path):
    sizes = {"a.log": (8, 16, 32, 64), "b.log": (16, 64)}
    logs = {name: rocshmem_log([(size, size + len(own), 1) for size in own]) for name, own in sizes.items()}
    report, book = build(tmp_path, logs)
    chart = next(chart for chart in charts_of(report.path) if "'rocSHMEM charts'" in chart)
    *_, (_, name, _), _, (sheet, cells, saved) = references_in(chart)
    assert sheet == "rocSHMEM charts" and saved == {1: "18.0", 3: "66.0"}
    [[header]], [first] = book[sheet][name], book[sheet][cells][0]
    assert header.value.startswith("b") and (header.row, header.column) == (first.row - 1, first.column)
    assert '<c:dispBlanksAs val="span"' not in chart and chart.count('<c:symbol val="circle"') == 1


def test_a_views_chart_stands_on_its_table(tmp_path):
    view = {"title": "Peaks", "table": "sweeps", "rows": ["op"], "metric": "bandwidth_gbs"}
    logs = sorted(SAMPLE_LOGS.glob("rocshmem/wg*_w1_*"))
    report, _ = build(tmp_path, logs, views=[view | {"combine": "best", "chart": "bar"}])
    assert any({sheet for sheet, *_ in references_in(chart)} == {"Peaks"} for chart in charts_of(report.path))


def test_repeats_show_their_median_and_their_count(tmp_path):
    log = "".join(rocshmem_log([(1000, latency, 1.0)]) for latency in (1.0, 9.0, 2.0))
    (row,) = heatmap(build(tmp_path, {"a.log": log})[1]["rocSHMEM latency"])
    assert (row["1,000 B"], row["Runs"]) == (2.0, 3)


def test_colour_shows_the_ratio_to_the_columns_best(tmp_path):
    logs = {
        f"{name}.log": rocshmem_log([(8, 100 * worse, 100 / worse)])
        for name, worse in zip("abc", (1, 1.05, 8), strict=True)
    }
    _, book = build(tmp_path, logs)
    for sheet in (book["rocSHMEM latency"], book["rocSHMEM bandwidth"]):
        best, close, far = (sheet.cell(row, 5).fill for row in (5, 6, 7))
        assert best.patternType is None
        assert int(close.fgColor.rgb[-2:], 16) > 240 and int(far.fgColor.rgb[-2:], 16) < 140


def test_hundreds_of_sweeps_each_keep_their_row(tmp_path):
    tests = [Shape(op, ranks, w, 64) for op in ("put", "get") for ranks in range(2, 22) for w in range(1, 11)]
    logs = {
        f"{test.name.partition('_v')[0]}.log": rocshmem_log([(8, 1, 1), (16, 2, 1)], banner="")
        for test in tests
    }
    report, book = build(tmp_path, logs, sweeps={"max_data_rows": 100})
    assert len(heatmap(book["rocSHMEM latency"])) == len(heatmap(book["rocSHMEM bandwidth"])) == 400
    assert "reportgen export" in text_in(book["Data - sweeps"]) and book["Data - sweeps"].max_row == 103
    assert all(chart.count("<c:ser>") <= 8 for chart in charts_of(report.path))
    assert "8 of 200" in "".join(charts_of(report.path))


def test_builds_nodes_and_models_keep_their_own_results_and_versions(tmp_path):
    shapes = [Gemm(4096, 64, 4096, 10), Gemm(1024, 64, 4096, 30)]
    for seed, (build_name, rocm) in enumerate((("stable", "7.0.2"), ("next", "7.1.0"))):
        for node in ("n1", "n2"):
            night = Night(
                seed * 2 + (node == "n2"),
                [Shape("wgput", 2, 1, 64)],
                shapes,
                0,
                facts={"rocm": rocm, "host": node},
            )
            folder = night.write(tmp_path / "logs" / build_name / node)
            other = Night(9, [], [shape._replace(calls=7) for shape in shapes], 0).write(tmp_path / "other")
            for path in (other / "hipblaslt/demo-70B").iterdir():
                write_tree(
                    folder / "hipblaslt/demo-70B",
                    {"small_" + path.name.replace("demo-70B_", ""): path.read_text()},
                )
    report, book = build(tmp_path, tmp_path / "logs")
    gemms = report.runs[0].gemms
    assert sorted(gemms.groupby(["folder", "workload"])["calls"].sum()) == [14] * 4 + [40] * 4
    latencies = heatmap(book["rocSHMEM latency"])
    assert len({row["1 GiB"] for row in latencies}) == len({row["Label"] for row in latencies}) == 4
    differences = {row[0]: row[1:5] for row in rows_in(book["Environment"])[4:7]}
    assert [folders.split("/")[0] for folders in differences["Fact"]] == ["next", "next", "stable", "stable"]
    assert differences["ROCm"] == ["7.1.0 (inherited)"] * 2 + ["7.0.2 (inherited)"] * 2
    assert differences["Host"] == ["n1 (inherited)", "n2 (inherited)"] * 2


def test_a_typed_fact_wins_and_the_captured_one_is_still_shown(tmp_path):
    logs = Night(tests=(), gemms=(), sizes_per_kernel=1).write(tmp_path / "logs")
    report, book = build(tmp_path, logs, meta={"ROCm": "6.4.0"}, folders={"roofline": {"bkc": "9"}})
    assert report.summary.environment["ROCm"] == "6.4.0"
    assert "ROCm is typed as 6.4.0, but the logs say 7.0.2" in text_in(book["Summary"])
    typed = [row for row in rows_of(report.runs[0].environment) if row["origin"] == "typed"]
    assert [(row["key"], row["folder"]) for row in typed] == [("rocm", "."), ("bkc", "roofline")]


@pytest.mark.parametrize(
    "text", ["=1+1", "{=A1}", "+cmd", "Sheet1!A1", "<r>x</r>", "http://example.org", "_x0041_", "0012"]
)
def test_log_text_stays_text(tmp_path, text):
    table = f"device_name,kernel_name,operational_intensity,gflops_achieved\n{text},{text},1,2\n"
    report, book = build(tmp_path, {"a.csv": table}, title=text, note=text)
    assert book["Summary"]["A1"].data_type == book["Data - kernels"]["B3"].data_type == "s"
    assert read_summary(report.path.read_bytes(), "").title == text
    assert {sheet for chart in charts_of(report.path) for sheet, *_ in references_in(chart)} == {"Chart data"}


def test_text_past_excels_limit_says_that_it_was_cut(tmp_path):
    _, book = build(
        tmp_path, {"a.csv": f"kernel_name,operational_intensity,gflops_achieved\n{'k' * 40_000},1,2\n"}
    )
    assert book["Data - kernels"]["A3"].value.endswith("[cut]")


def test_rows_past_excels_limit_are_an_error():
    with pytest.raises(reportgen.ReportgenError, match="do not fit"):
        Book().grid("a").write(1_048_576, 0, 1, None)


def test_the_summary_survives_an_edit(tmp_path):
    logs = Night(tests=SAMPLE_TESTS[:2], crashing=SAMPLE_TESTS[:1], gemms=()).write(tmp_path / "logs")
    report, _ = build(tmp_path, logs, note="é😀 " * 20_000, date=dt.date(2026, 12, 30))
    edited = openpyxl.load_workbook(report.path)
    edited["Summary"]["A1"] = "Edited"
    edited.save(tmp_path / "edited.xlsx")
    assert read_summary((tmp_path / "edited.xlsx").read_bytes(), "") == report.summary
    edited["_reportgen"]["A1"] = f"[{json.dumps({'version': 99})}]"
    edited["_reportgen"].delete_rows(2, 99)
    edited.save(tmp_path / "edited.xlsx")
    with pytest.raises(reportgen.ReportgenError, match="newer reportgen"):
        read_summary((tmp_path / "edited.xlsx").read_bytes(), "")
