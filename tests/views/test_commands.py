"""`--where`, `[names]`, `inspect --columns` and the example configs, from files."""

import json

import pytest

import reportgen
from tests.support import PROJECT, rocshmem_log, write_tree
from tests.workbooks import checked

SAMPLE_LOGS = PROJECT / "sample_logs"


@pytest.mark.parametrize("name", ["director", "machines", "trend"])
def test_the_example_configs_work_on_the_sample_logs(name, tmp_path):
    settings = reportgen.load_settings(PROJECT / "configs" / f"{name}.toml")
    outputs = [tmp_path / f"report.{suffix}" for suffix in ("xlsx", "html", "md")]
    if name == "trend":
        report = reportgen.nightly(SAMPLE_LOGS, tmp_path / "archive", outputs, settings)
    else:
        report = reportgen.build(SAMPLE_LOGS, outputs, settings)
    assert [view.title for view in report.summary.views] == [view.title for view in settings.views]
    assert all(cell["value"] for view in report.summary.views for cell in view.cells)
    title = settings.views[-1].title
    assert checked(outputs[0]).sheetnames[1] == title
    assert title in outputs[1].read_text()
    assert f"### {title}" in outputs[2].read_text()


@pytest.mark.parametrize("where", [{"source!": "bad/*"}, {"op!": "allreduce"}])
def test_a_failure_that_where_leaves_out_is_no_damaged_file(tmp_path, where):
    crashed = (
        "# OSU MPI Allreduce Latency Test v7.5\n# Size       Avg Latency(us)\n4  1.50\nSegmentation fault\n"
    )
    logs = write_tree(tmp_path / "logs", {"put.log": rocshmem_log(), "bad/x.log": crashed})
    summary = reportgen.build(logs, tmp_path / "r.md", reportgen.load_settings(where=where)).summary
    assert (summary.tone, summary.counts["damaged_files"]) == ("good", 0)


def test_where_filters_the_tables_that_have_the_column_and_the_report_says_so(tmp_path):
    settings = reportgen.load_settings(where={"op": ["wg*"], "workgroups!": ["16"]})
    report = reportgen.build(SAMPLE_LOGS, tmp_path / "report.md", settings)
    [logs] = report.runs
    assert set(logs.sweeps["op"]) == set(logs.tests["op"]) == {"wgput", "wgget"}
    assert set(logs.sweeps["workgroups"]) == {1, 4}
    assert len(logs.gemms) == 12
    assert "op starting with wg, workgroups != 16" in report.summary.verdict


@pytest.mark.parametrize(
    ("condition", "message"), [("opp=put", "did you mean 'op'"), ("op=wgpot", "the nearest are 'wgput'")]
)
def test_a_wrong_filter_suggests_the_nearest(cli, condition, message):
    result = cli("build", SAMPLE_LOGS, "--where", condition)
    assert result.status == 1
    assert message in result.err


def fleet(root):
    logs = {f"node0{n}/put.log": rocshmem_log([(1024, 1.5 + n / 100, 0.64)]) for n in range(1, 6)}
    captures = {
        f"node0{n}/env.json": json.dumps({"reportgen_environment": 1, "facts": {"host": [f"node0{n}"]}})
        for n in range(1, 6)
    }
    return write_tree(root / "logs", logs | captures)


def test_a_node_that_is_filtered_out_does_not_lack_its_tests(tmp_path):
    settings = reportgen.load_settings(where={"node!": "node03"})
    report = reportgen.build(fleet(tmp_path), tmp_path / "report.md", settings)
    assert sorted(report.runs[0].sweeps["node"]) == ["node01", "node02", "node04", "node05"]
    assert not report.summary.findings


def test_names_apply_to_reports_and_marks_but_the_archive_keeps_the_logs_own(tmp_path):
    mark = {"table": "sweeps", "metric": "latency_us", "where": {"op": "Put"}, "max": 9}
    settings = reportgen.load_settings(names={"op": {"wg*": "Put"}}, targets=[mark], where={"node": "node01"})
    logs = fleet(tmp_path)
    assert set(reportgen.load(logs, settings).sweeps["op"]) == {"Put"}
    night = reportgen.nightly(logs, tmp_path / "archive", tmp_path / "report.md", settings)
    assert not night.missed_target
    assert reportgen.archive_load("latest", tmp_path / "archive").sweeps["op"].tolist() == ["wgput"] * 5


def test_inspect_lists_what_can_be_selected(cli):
    tables = json.loads(cli("inspect", SAMPLE_LOGS, "--columns", "--json").out)["tables"]
    values = {one["column"]: one["values"] for one in tables["sweeps"]}
    assert values["ranks"] == [2, 4, 8]
    assert values["ROCSHMEM_MAX_NUM_CONTEXTS"] == ["1", "2", "4", "16"]
    assert "alltoall, waveget" in cli("inspect", SAMPLE_LOGS, "--columns").out


@pytest.mark.parametrize(
    ("where", "words"),
    [
        ({"node!": "*03", "op": "wg*"}, "node not ending in 03, op starting with wg"),
        ({"source": ["*e01*", "*e02*"]}, "source containing e01 or containing e02"),
        ({"node!": ["*01", "*02"]}, "node not ending in 01 and not ending in 02"),
        ({"node": ["node01", "*2"]}, "node = node01 or *2"),
    ],
)
def test_the_verdict_says_what_was_filtered(tmp_path, where, words):
    report = reportgen.build(fleet(tmp_path), tmp_path / "report.md", reportgen.load_settings(where=where))
    assert report.summary.verdict.endswith(f"Only results with {words} are covered.")
