"""A lab's own CSV files and text logs, read by config alone."""

import json

import pytest

import reportgen
from reportgen.formats import patterns
from reportgen.model.frames import rows_of
from tests.support import file_rows, rocshmem_log, write_tree

TRAINER = {
    "name": "trainer",
    "line": r"model=(?P<benchmark>\S+) batch=(?P<batch>\d+) .*tokens/s: (?P<rate>\S+)",
    "metrics": {"rate": {"unit": "tokens/s", "better": "higher"}},
}
COLUMNS = ("suite", "benchmark", "parameters", "metric", "value", "unit", "better", "step", "line")


def load(tmp_path, files, **settings):
    return reportgen.inspect(write_tree(tmp_path, files), reportgen.load_settings(**settings))


def metrics(run, columns=COLUMNS):
    return [tuple(row.values()) for row in rows_of(run.metrics, columns)]


def test_a_wide_csv_gives_a_metric_for_each_column(tmp_path):
    mapping = {
        "name": "serve",
        "columns": {"benchmark": "Model"},
        "parameters": ["Batch"],
        "metrics": {"Tokens/s": {"unit": "tokens/s", "better": "higher"}, "Loss": {}},
    }
    text = "Model;Batch;Tokens/s;Loss\n;;tokens/s;\nsmall;8;1.200,5;-2\nbig;1.024;;0,25\nbig;32;nan;\nTotal;;1200,5;\n"
    run = load(tmp_path, {"a.csv": text}, csv=[mapping])
    assert metrics(run) == [
        ("serve", "small", "Batch=8", "Tokens/s", 1200.5, "tokens/s", "higher", 0.1, 3),
        ("serve", "small", "Batch=8", "Loss", -2.0, None, None, 1.0, 3),
        ("serve", "big", "Batch=1024", "Loss", 0.25, None, None, 0.01, 4),
    ]
    assert "line 5: Tokens/s is nan" in file_rows(run)["a.csv"]["message"]


def test_a_long_csv_names_its_metric_on_each_row(tmp_path):
    columns = {"metric": "what", "value": "value", "unit": "unit", "better": "good"}
    text = "what,value,unit,good\nboot,4.5,s,Lower\nread,9,GB/s,more\n"
    run = load(tmp_path, {"a.csv": text}, csv=[{"name": "disk", "table": "metrics", "columns": columns}])
    assert metrics(run) == [("disk", "disk", None, "boot", 4.5, "s", "lower", 0.1, 2)]
    assert "neither higher nor lower" in file_rows(run)["a.csv"]["message"]


def test_a_csv_that_lacks_one_header_is_told_which(tmp_path):
    mapping = {"name": "serve", "parameters": ["Model", "Batch"], "metrics": {"Rate": {}}}
    file = file_rows(load(tmp_path, {"a.csv": "Model,Rate\nsmall,3\n"}, csv=[mapping]))["a.csv"]
    assert file["status"] == "skipped" and "column Batch" in file["message"]


def test_a_csv_of_verdicts_fills_tests(tmp_path):
    mapping = {"name": "smoke", "table": "tests", "columns": {"op": "test", "status": "result"}}
    run = load(tmp_path, {"a.csv": "test,result\nput/get,PASS\nfence,FAIL\nquiet,skip\n"}, csv=[mapping])
    assert list(run.tests["status"]) == ["passed", "failed", "skipped"]


@pytest.mark.parametrize(
    ("mapping", "saying"),
    [
        ({"table": "metric", "columns": {"value": "a"}}, "did you mean 'metrics'"),
        ({"table": "sweeps", "metrics": {"a": {}}}, 'need table = "metrics"'),
        ({"columns": {"metric": "a"}}, "add 'value'"),
        ({"columns": {"value": "a"}, "constants": {"better": "high"}}, "did you mean 'higher'"),
        ({"metrics": {"a": {}}, "scale": {"value": 2}}, "not a number in `columns`"),
    ],
)
def test_a_bad_mapping_is_named_with_its_reason(tmp_path, mapping, saying):
    with pytest.raises(reportgen.ReportgenError, match=f"'ours'.*{saying}"):
        load(tmp_path, {}, csv=[{"name": "ours", **mapping}])


def test_a_pattern_gives_metrics_with_parameters(tmp_path):
    log = "loading\n[10:00:01] model=s batch=8 step 1 tokens/s: 12,345.5\nmodel=s batch=16 tokens/s: 90.\nmodel=s batch=32 tokens/s: nan\n"
    run = load(tmp_path, {"a.out": log, "notes.txt": "tokens/s: many\n"}, patterns=[TRAINER])
    assert metrics(run) == [
        ("trainer", "s", "batch=8", "rate", 12345.5, "tokens/s", "higher", 0.1, 2),
        ("trainer", "s", "batch=16", "rate", 90.0, "tokens/s", "higher", 1.0, 3),
    ]
    assert list(run.files["status"]) == ["partial", "skipped"]


@pytest.mark.parametrize(
    "line", [r"^(?P<size>\d+): (?P<time>\S+) us", r"^\[10:00:01\] (?P<size>\d+): (?P<time>\S+)"]
)
def test_a_pattern_sees_its_line_with_or_without_a_prefix(tmp_path, line):
    pattern = {"name": "echo", "line": line, "metrics": {"time": {}}}
    run = load(tmp_path, {"a.log": "[10:00:01] 1024: 3.2 us\n" * 4}, patterns=[pattern])
    assert metrics(run, ("parameters", "value")) == [("size=1024", 3.2)] * 4


@pytest.mark.parametrize(("after", "failures"), [("", ["crashed"]), ("model=s batch=8 tokens/s: 2\n", [])])
def test_a_crash_after_the_last_result_is_a_failed_test(tmp_path, after, failures):
    log = "model=s batch=8 tokens/s: 1\nSegmentation fault (core dumped)\n" + after
    assert list(load(tmp_path, {"a.log": log}, patterns=[TRAINER]).tests["failure"]) == failures


@pytest.mark.parametrize(
    ("last_words", "failure"),
    [
        ("[Rank 0] Watchdog caught collective operation timeout: WorkNCCL(SeqNum=1)", "hung"),
        ("torch.OutOfMemoryError: HIP out of memory.", "crashed"),
        ("E0101 api.py:869] failed (exitcode: -9) local_rank: 0 (pid: 5)", "crashed"),
    ],
)
def test_pytorchs_deaths_are_known(tmp_path, last_words, failure):
    log = f"model=s batch=8 tokens/s: 1\n{last_words}\n"
    assert list(load(tmp_path, {"a.log": log}, patterns=[TRAINER]).tests["failure"]) == [failure]


@pytest.mark.parametrize(
    ("change", "saying"),
    [
        ({"line": "(?P<rate>"}, "not a regular expression: missing"),
        ({"line": "(?P<rates>.)"}, "no group 'rate'; did you mean 'rates'"),
        ({"metrics": {}}, "at least one"),
    ],
)
def test_a_bad_pattern_is_named_with_its_reason(tmp_path, change, saying):
    with pytest.raises(reportgen.ReportgenError, match=f"'trainer'.*{saying}"):
        load(tmp_path, {}, patterns=[TRAINER | change])


def test_a_pattern_that_backtracks_costs_one_file_and_is_refused_if_it_goes_on(tmp_path, monkeypatch):
    monkeypatch.setattr(patterns, "_SECONDS_PER_LINE", 0.02)
    slow, trap = [TRAINER | {"line": r"^(?P<rate>(\d|\d\d)+)$"}], "1" * 90 + "x\n"
    run = load(tmp_path, {"a.log": rocshmem_log(), "b.log": trap}, patterns=slow)
    assert len(run.sweeps) == 1 and "'trainer' backtracks" in file_rows(run)["b.log"]["message"]
    with pytest.raises(reportgen.ReportgenError, match="'trainer' backtracks"):
        load(tmp_path, {f"{at}.log": trap for at in range(9)}, patterns=slow)


LOADER = {
    "name": "loader",
    "columns": {"benchmark": "model"},
    "parameters": ["config.workers"],
    "metrics": {"stats.µs": {"unit": "µs", "better": "lower"}},
}
RECORDS = [
    {"model": "small", "config": {"workers": 2}, "stats": {"µs": 1.25}},
    {"model": "big", "config": {"workers": 8}, "stats": {"µs": 1.234}},
]


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        (json.dumps(RECORDS), [1, 1]),
        (json.dumps(RECORDS, indent=1, ensure_ascii=False), [2, 11]),
        ('{"event": "start"}\n' + "".join(json.dumps(record) + "\n" for record in RECORDS), [2, 3]),
        ("".join(f"loading\nresult: {json.dumps(record)}\n" for record in RECORDS), [2, 4]),
    ],
    ids=["array", "indented", "lines", "in a log"],
)
def test_json_gives_a_row_for_each_object(tmp_path, text, lines):
    run = load(tmp_path, {"a.json": text}, json=[LOADER])
    assert metrics(run) == [
        ("loader", "small", "config.workers=2", "stats.µs", 1.25, "µs", "lower", 0.01, lines[0]),
        ("loader", "big", "config.workers=8", "stats.µs", 1.234, "µs", "lower", 0.001, lines[1]),
    ]
    assert list(run.files["status"]) == ["ok"]


def test_a_dotted_name_passes_through_a_list(tmp_path):
    text = '{"host": "a{", "runs": [\n{"n": 1, "N": 5, "us": 2.5},\n{"n": 2, "N": 6, "us": 3.5}]}'
    columns = {"node": "host", "msg_bytes": "runs.N", "ranks": "runs.n", "latency_us": "runs.us"}
    run = load(tmp_path, {"a.json": text}, json=[{"name": "ours", "table": "sweeps", "columns": columns}])
    rows = rows_of(run.sweeps, (*columns, "line"))
    assert [tuple(row.values()) for row in rows] == [("a{", 5, 1, 2.5, 2), ("a{", 6, 2, 3.5, 3)]


@pytest.mark.parametrize(
    ("second", "saying"),
    [
        (json.dumps(RECORDS[1])[:-3], "is cut off"),
        ("", "before the end of its array"),
        ('{"model": "big", "error": "out of memory"}]', "stats.µs is empty"),
        ('{"model": "big", "stats": {"µs": NaN}}]', "no measurement"),
        ('{"model": "big", "stats": {"µs": [1, 2]}}]', "not a number"),
    ],
)
def test_a_bad_json_record_costs_only_itself(tmp_path, second, saying):
    run = load(tmp_path, {"a.json": f"[{json.dumps(RECORDS[0])},\n{second}"}, json=[LOADER])
    file = file_rows(run)["a.json"]
    assert (list(run.metrics["value"]), file["status"]) == ([1.25], "partial")
    assert saying in file["message"]


def test_json_with_the_names_elsewhere_is_not_a_failure(tmp_path):
    file = file_rows(load(tmp_path, {"a.json": json.dumps({"best": RECORDS[0]})}, json=[LOADER]))["a.json"]
    assert file["status"] == "skipped" and "column model" in file["message"]


STEPS = {
    "name": "steps",
    "line": r"rate: (?P<rate>\S+)",
    "heading": r"^Model (?P<benchmark>\S+)|^Batch (?P<batch>\d+)",
    "metrics": {"rate": {}},
}


def test_a_heading_names_the_lines_below_it(tmp_path):
    log = "rate: 1\nModel a\nBatch 8\nrate: 2\nBatch 16\nrate: 3\nModel b\nrate: 4\n"
    assert metrics(
        load(tmp_path, {"a.log": log}, patterns=[STEPS]), ("benchmark", "parameters", "value")
    ) == [
        ("steps", None, 1),
        ("a", "batch=8", 2),
        ("a", "batch=16", 3),
        ("b", None, 4),
    ]


def test_a_crash_under_a_heading_is_not_cleared_by_the_next_ones_results(tmp_path):
    log = "Model a\nBatch 8\nSegmentation fault (core dumped)\nModel b\nrate: 4\n"
    tests = load(tmp_path, {"a.log": log}, patterns=[STEPS]).tests
    assert rows_of(tests, ("op", "label", "failure", "line")) == [
        {"op": "a", "label": "batch=8", "failure": "crashed", "line": 3}
    ]


def test_warm_ups_are_left_out_under_each_heading(tmp_path):
    log = "Model a\nrate: nan\nrate: 2\nrate: 3\nModel a\nrate: 1\nrate: 4\nModel b\nrate: 1\n"
    run = load(tmp_path, {"a.log": log}, patterns=[STEPS | {"warmup": 1}])
    assert list(run.metrics["value"]) == [2, 3, 4]
    assert file_rows(run)["a.log"]["message"] == "b ends within its warm-up"
