import pytest

from reportgen.analysis.matching import Names
from reportgen.model.errors import ReportgenError
from reportgen.report.changes import verdict_of
from tests.analysis.runs import Lab, compared, gemm, kinds, run, states, sweep


@pytest.mark.parametrize(
    ("name", "steady"),
    [
        ("job-48211/node07", "node07"),
        ("48211/ipc", "ipc"),
        ("2026/03/01/ipc", "ipc"),
        ("put_2026-03-01T02:15:00Z", "put"),
        ("put_20260301_0215.retry", "put"),
        ("slurm-9912", ""),
        ("logs.tar.gz/ipc", "logs/ipc"),
        ("put_1048576", "put_1048576"),
        ("rocm-7.0.2/build1", "rocm-7.0.2/build1"),
    ],
)
def test_what_changes_from_run_to_run_is_ignored(name, steady):
    assert Names(()).steady(name) == steady


def test_new_jobs_and_nodes_form_one_history_with_stable_ids():
    lab, ids = Lab(), set()
    for night, node in enumerate(["node07", "gpu-a", "node12", "vega", "node07", "lyra"]):
        result = lab.night(sweep(slower=1.5 if night > 2 else 1, folder=f"job-{night}/{node}"))
        ids |= {finding.id for finding in result.findings}
    assert states(result) == [("put", "regression", "confirmed")]
    assert len(ids) == 1
    assert result.findings[0].source == "job-5/lyra/put.log"


@pytest.mark.parametrize(
    "layout", ["{build}", "job-{n}/{node}/{build}", "{build}/job-{n}/{node}", "job-{n}/{build}/node{n}"]
)
def test_two_builds_in_one_tree_stay_apart(layout):
    def builds(n, gda):
        folder = {b: layout.format(build=b, n=n, node="abcd"[n]) for b in ("ipc", "gda")}
        return [sweep(folder=folder["ipc"]), *([sweep(slower=gda, folder=folder["gda"])] if gda else [])]

    lab = Lab().quiet(1, *builds(0, 3))
    assert not lab.night(*reversed(builds(1, 3))).findings
    (slower,) = lab.night(*builds(2, 6)).findings
    assert (slower.kind, "gda" in slower.folder, "gda" in slower.name) == ("regression", True, True)
    assert [("gda" in f.folder, f.kind) for f in lab.night(*builds(3, None)).findings] == [
        (True, "regression"),
        (True, "missing"),
    ]


def test_a_new_build_is_not_taken_for_one_that_went():
    old = run(sweep(folder="ipc"), sweep(slower=2, folder="ro"))
    assert kinds(compared(old, run(sweep(folder="ipc"), sweep(slower=3, folder="gda")))) == [
        ("put", "missing"),
        ("put", "new"),
    ]


def test_a_test_does_not_cross_between_builds():
    both = sweep("get", folder="a"), sweep("get", folder="b")
    result = compared(run(*both, sweep(folder="a")), run(*both, sweep(slower=2, folder="b")))
    assert kinds(result) == [("put", "missing"), ("put", "new")]


def test_folders_that_cannot_be_told_apart_are_not_compared_until_a_pattern_says_so():
    old, new = (
        run(sweep(slower=by, folder=f"node{n}"), sweep(slower=by, folder=f"node{n + 1}"))
        for n, by in ((1, 1), (3, 2))
    )
    result = compared(old, new)
    assert (result.findings, result.counts["ambiguous"]) == ((), 2)
    assert "history.ignore" in verdict_of(result).sentence
    assert kinds(compared(old, new, ignore=(r"node\d+",))) == [("put", "regression")]


def test_dates_in_labels_and_workloads_are_ignored():
    old = run(
        sweep(label="near_2026-03-01"),
        sweep(slower=2, label="far_2026-03-01"),
        gemm(1, 5, workload="llama-job7"),
    )
    new = run(
        sweep(label="near_2026-03-02"),
        sweep(slower=2, label="far_2026-03-02"),
        gemm(1, 5, workload="llama-job8"),
    )
    result = compared(old, new)
    assert (result.findings, result.counts["compared"]) == ((), 3)


def test_dated_rows_of_one_run_are_not_merged():
    both = run(sweep(label="put_20260301"), sweep(slower=2, label="put_20260302"))
    assert compared(both, both).counts["compared"] == 2


def test_a_workload_named_after_its_node_is_followed():
    old, new = (
        run(gemm(1, time, workload=node, folder=f"job-1/{node}")) for node, time in (("vega", 5), ("lyra", 9))
    )
    assert [f.kind for f in compared(old, new).findings] == ["regression"]


def test_an_unknown_key_column_matches_only_where_that_is_unique():
    old = run(sweep())
    assert kinds(compared(old, run(sweep(slower=2, backend="ipc")))) == [("put", "regression")]
    two = compared(old, run(sweep(slower=2, backend="ipc"), sweep(backend="gda")))
    assert [f.kind for f in two.findings] == ["missing", "new", "new"]


def test_an_unknown_does_not_bridge_two_known_values():
    lab = Lab().quiet(1, sweep(backend="ipc")).quiet(1, sweep())
    assert [f.kind for f in lab.night(sweep(slower=2, backend="gda")).findings] == ["missing", "new"]


def test_a_bad_pattern_is_named():
    with pytest.raises(ReportgenError, match=r"history.ignore: '\('"):
        Names(["("])
