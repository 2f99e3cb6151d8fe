"""CSV as spreadsheets and people save it."""

import openpyxl
import pytest

import reportgen
from reportgen.model.frames import rows_of
from tests.support import file_rows, parse, write_tree

HEADER = ["kernel_name", "problem_size", "operational_intensity", "gflops_achieved"]
ROWS = [["saxpy, fused", 1048576, 0.25, 1234.5], ["gemm", 4096, 341.125, 99000.75]]
CLEAN = 'kernel_name,problem_size,operational_intensity,gflops_achieved\n"saxpy, fused",1048576,0.25,1234.5\ngemm,4096,341.125,99000.75\n'
SAVED = {
    "clean": CLEAN,
    "semicolons": "kernel_name;problem_size;operational_intensity;gflops_achieved\nsaxpy, fused;1048576;0,25;1234,5\ngemm;4096;341,125;99000,75\n",
    "grouped, German": "kernel_name;problem_size;operational_intensity;gflops_achieved\nsaxpy, fused;1.048.576;0,25;1.234,5\ngemm;4.096;341,125;99.000,75\n",
    "grouped, English": CLEAN.replace("1048576", '"1,048,576"')
    .replace("4096", '"4,096"')
    .replace("99000.75", '"99,000.75"'),
    "grouped by spaces": CLEAN.replace("1048576", "1\u202f048\u202f576"),
    "tabs": "\n".join("\t".join(map(str, row)) for row in [HEADER, *ROWS]),
    "headings": CLEAN.replace("kernel_name", "Kernel Name").replace("gflops_achieved", " GFLOPS ACHIEVED "),
    "title and gaps": "sep=,\nRoofline of Tuesday,,,\n\n" + CLEAN.replace("\ngemm", "\n,,,\n\n# rerun\ngemm"),
    "reordered and padded": 'gflops_achieved , kernel_name , operational_intensity , problem_size,,\n1234.5 , "saxpy, fused" , 0.25 , 1048576.0,,\n9.900075E+04 , gemm , 341.125 , 4096,,\n',
    "units and totals": CLEAN.replace('\n"', '\n,elements,FLOP/B,GFLOP/s\n"')
    + "Total:,,,100235.25\nmean,,170.7,50117\n",
    "subtotals": CLEAN + "gemm Total,,,99000.75\nTOTAL (2 rows),,,100235.25\ngemm,Total,1,99000.75\n",
    "late header": "starting\nsaxpy, fused;1048576;0.25;1234.5\n"
    + ";".join(HEADER)
    + "\ngemm;4096;341.125;99000.75\n",
    "another table first": "name,size,watts,volts\nidle,1,140.5,0.8\n" + CLEAN,
    "concatenated": CLEAN.replace("\ngemm", "\n" + ",".join(HEADER) + "\ngemm"),
}


def values(run):
    return [
        list(row.values()) for row in rows_of(run.kernels, ("kernel", "problem_size", "intensity", "gflops"))
    ]


def read(tmp_path, text):
    run = parse(write_tree(tmp_path, {"a.csv": text}))
    return values(run), file_rows(run)["a.csv"]


@pytest.mark.parametrize("form", SAVED)
def test_every_form_gives_the_same_rows(tmp_path, form):
    rows, file = read(tmp_path, SAVED[form])
    assert (rows, file["status"]) == (ROWS, "ok")


def test_a_spreadsheet_gives_the_same_rows(tmp_path):
    book = openpyxl.Workbook()
    for row in (["Roofline"], [], [*HEADER, "remark"], *ROWS):
        book.active.append(row)
    book.create_sheet("empty")
    book.save(tmp_path / "a.xlsx")
    run = parse(tmp_path)
    assert values(run) == ROWS
    assert rows_of(run.kernels, ("source", "line"))[0] == {"source": "a.xlsx", "line": 4}


@pytest.mark.parametrize("delimiter", ";\t")
def test_a_number_that_could_be_read_two_ways_is_named(tmp_path, delimiter):
    rows, file = read(
        tmp_path, delimiter.join(HEADER) + "\n" + delimiter.join(["gemm", "4096", "2", "1,234\n"])
    )
    assert not rows and "line 2: gflops_achieved '1,234' could have a decimal mark" in file["message"]


def test_rows_under_another_header_are_not_read_by_the_first(tmp_path):
    rows, file = read(
        tmp_path, CLEAN + "kernel_name,problem_size,gflops_achieved,operational_intensity\nk,1,900,3\n"
    )
    assert rows == ROWS and "line 4: another table starts here" in file["message"]


def test_a_labs_marks_for_failure_are_not_measurements(tmp_path):
    mapping = {"name": "ours", "table": "sweeps", "columns": {"msg_bytes": "bytes", "latency_us": "us"}}
    write_tree(tmp_path, {"a.csv": "bytes,us\n8,2\n16,-1\n32,0\n64,N/A\n"})
    run = reportgen.load(tmp_path, reportgen.load_settings(csv=[mapping]))
    assert list(run.sweeps["msg_bytes"]) == [8] and list(run.files["status"]) == ["partial"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("bad,1,0,5,2.5", "line 2: has 5 cells, but the header has 4"),
        ("bad,1,fast,2.5", "line 2: operational_intensity is 'fast', not a number"),
        ("bad,1,1_0,2.5", "not a number"),
        ("bad,1.5,1,2.5", "not a whole number"),
        ("bad,1,1e308,2.5", "cannot be real"),
        ("bad,1,,2.5", "needs a value"),
        ('"bad,1,1,2.5', "line 2"),
    ],
)
def test_a_bad_row_costs_only_itself(tmp_path, line, message):
    rows, file = read(tmp_path, CLEAN.replace("\n", f"\n{line}\n", 1))
    assert rows == ROWS and file["status"] == "partial" and message in file["message"]


def test_a_last_row_cut_in_a_number_is_not_a_measurement(tmp_path):
    rows, file = read(tmp_path, ",".join(HEADER) + "\na,1,1,10.25\nb,1,1,20.50\nc,1,1,3")
    assert len(rows) == 2 and "cut off" in file["message"]


def test_a_unit_that_contradicts_its_header_is_refused(tmp_path):
    rows, file = read(tmp_path, ",".join(HEADER) + "\n,,FLOP/B,TFLOP/s\na,1,1,1.5\n")
    assert rows == [] and "gflops_achieved is given as TFLOP/s" in file["message"]


def test_names_stay_distinct_though_not_utf_8_and_a_kernel_may_be_called_sum(tmp_path):
    rows, _ = read(tmp_path, (",".join(HEADER) + "\nné,1,1,1\nnè,1,1,2\nsum,1,1,3\n").encode("latin-1"))
    assert [row[0] for row in rows] == ["n\\xe9", "n\\xe8", "sum"]


def test_a_labs_own_csv_is_mapped_by_config(tmp_path):
    mapping = {
        "name": "pingpong",
        "table": "sweeps",
        "columns": {"op": "Test", "msg_bytes": "Bytes", "latency_us": "Time (ms)"},
        "constants": {"ranks": 2},
        "scale": {"latency_us": 1000},
    }
    write_tree(tmp_path, {"ours.csv": "test;bytes;time (ms)\nping;8;0,0025\nping;16;0,004\n"})
    report = reportgen.build(tmp_path, tmp_path / "out.xlsx", reportgen.load_settings(csv=[mapping]))
    rows = rows_of(report.runs[0].sweeps, ("suite", "op", "ranks", "msg_bytes", "latency_us"))
    assert [tuple(row.values()) for row in rows] == [
        ("pingpong", "ping", 2, 8, 2.5),
        ("pingpong", "ping", 2, 16, 4.0),
    ]
    with pytest.raises(reportgen.ReportgenError, match="did you mean 'latency_us'"):
        reportgen.load(tmp_path, reportgen.load_settings(csv=[{**mapping, "scale": {"latency": 1}}]))


@pytest.mark.parametrize(
    ("table", "columns"),
    [
        ("gemms", {"m": "a", "n": "b", "k": "c", "time_us": "d"}),
        ("kernels", {"kernel": "a", "intensity": "b", "gflops": "d"}),
        ("kernels", {"kernel": "a", "time_us": "d"}),
        ("cpu_models", {"kernel": "a", "machine": "b", "model": "c", "gflops": "d"}),
        ("sweeps", {"msg_bytes": "a", "bandwidth_gbs": "d"}),
    ],
)
def test_any_table_can_be_filled_reported_and_compared(tmp_path, table, columns):
    settings = reportgen.load_settings(csv=[{"name": "ours", "table": table, "columns": columns}])
    for side, factor in (("old", 1), ("new", 2)):
        write_tree(tmp_path / side, {"x.csv": f"a,b,c,d\n8,8,8,{10 * factor}\n16,16,16,{30 * factor}\n"})
    assert len(reportgen.build(tmp_path / "old", tmp_path / "old.xlsx", settings).runs[0].tables[table]) == 2
    assert reportgen.compare(
        [tmp_path / "old", tmp_path / "new"], tmp_path / "c.xlsx", settings
    ).summary.findings
