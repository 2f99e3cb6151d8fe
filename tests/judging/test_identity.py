import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from reportgen.model.settings import Target
from tests.judging.fleet_runs import SIZES, attempt, news, news_in, played, result, sweep
from tests.judging.runs import compared, day, run


def night(paths, **cells):
    """A path that ends in `*3` is three times as slow."""
    return [sweep(path, float(by or 1), **cells) for path, _, by in (p.partition("*") for p in paths.split())]


def nights(text):
    return [night(paths) for paths in text.split(",")]


def in_jobs(text):
    return [
        night(" ".join(f"job-{n}/{node}" for node in nodes.split()))
        for n, nodes in enumerate(text.split(","))
    ]


def slowness(*runs, **options):
    return slowness_in(played(*runs, **options).judge())


def slowness_in(history):
    """By curve and run: how many times as slow as in its first run it is; 0 where it has no result."""
    curves, found = history.curves, {}
    costs = curves.costs
    for curve in curves.curves:
        own = costs[curve.points.stop - 1]
        name = curve.series.name.replace(", 2 ranks", "") + " (slowest)" * (curve.series.role == "slowest")
        found[name] = np.nan_to_num(np.exp(own - own[~np.isnan(own)][0])).round(2).tolist()
    return found


@pytest.mark.parametrize(
    "runs",
    [
        "job-1/node07, job-2/gpu-a*2, job-3/vega*2",
        "x.log, y.log*2, z/x.log*2",
        "a@node1, a@node2*2, a@node1*2",
        "rccl-48001.log, rccl-48002.log*2, rccl-48003.log*2",
    ],
)
def test_a_test_in_one_place_a_run_is_one_series(runs):
    history = played(*nights(runs)).judge()
    assert slowness_in(history) == {"put": [1, 2, 2]}
    assert news_in(history) == []


@pytest.mark.parametrize(
    "path", ["{build}", "job-{n}/{node}/{build}", "{build}/job-{n}/{node}", "{build}@{node}"]
)
def test_two_builds_stay_apart(path):
    def builds(n, **slower):
        return [sweep(path.format(build=build, n=n, node="abcd"[n]), by) for build, by in slower.items()]

    runs = [builds(0, ipc=1, gda=3), builds(1, gda=3, ipc=1), builds(2, ipc=1, gda=6)]
    history = played(*runs, builds(3, ipc=1)).judge()
    found = {"gda" in name: by for name, by in slowness_in(history).items()}
    assert found == {False: [1, 1, 1, 1], True: [1, 1, 2, 0]}
    assert [("gda" in text, text.endswith("missing")) for text in news_in(history)] == [(True, True)]


def test_a_slow_node_does_not_vanish_in_a_pool():
    assert slowness(*in_jobs("cn1 cn2 cn3, cn4 cn5*3 cn6, cn7 cn8 cn9*3")) == {
        "put": [1, 1, 1],
        "put (slowest)": [1, 3, 3],
    }


def test_the_folders_under_a_job_s_are_followed_as_one_whatever_they_are_called():
    assert slowness(*in_jobs("vega lyra, deneb*2 altair*2"))["put"] == [1, 2]


def test_a_fixed_node_is_followed_by_itself_past_a_spare():
    found = slowness(*in_jobs("cn1 cn2*2, cn1 cn9, cn1 cn2*2, cn1*1.5 cn2*2"))
    assert (found["put on cn1"], found["put on cn2"]) == ([1, 1, 1, 1.5], [1, 0, 1, 1])


def test_a_group_keeps_its_id_as_nodes_and_nights_change():
    runs = in_jobs("cn1, cn2 cn3, cn4 cn5, cn5 cn6, cn7")
    slower = [[sweep(f"job-9/n{n}", 2) for n in (8, 9)]] * 2
    ids = {played(*runs[n:], *runs[n:], *slower).judge().findings[0].id for n in range(4)}
    assert len(ids) == 1


def test_runs_with_no_node_logged_settings_or_device_carry_on():
    old = night("vega/ipc vega/gda*2")
    new = night("vega/ipc@vega vega/gda@vega*4", logged_settings="iters=20", device="MI300X")
    history = played(old, new).judge()
    assert sorted(slowness_in(history).values()) == [[1, 1], [1, 2]]
    assert history.environment_changes == ()


def test_a_changed_setting_is_one_series_and_is_shown():
    runs = night("a", logged_settings="iters=20, x=1"), night("a*2", logged_settings="iters=50, x=1")
    history = played(*runs).judge()
    assert slowness_in(history) == {"put": [1, 2]}
    (change,) = history.environment_changes
    assert (change.key, change.old, change.new) == ("iters", "20", "50")


def test_settings_side_by_side_are_series_of_their_own():
    def both(iters, tree):
        return [
            sweep("", by, logged_settings=f"iters={iters}, ALGO={algo}")
            for algo, by in (("Ring", 1), ("Tree", tree))
        ]

    assert slowness(both(20, 2), both(50, 4)) == {"put in ALGO=Ring": [1, 1], "put in ALGO=Tree": [1, 2]}
    found = slowness(*nights("r6/size8 r6/size16*2, r7/size8 r7/size16*4, r7/size8"))
    assert list(found.values()) == [[1, 1, 1], [1, 2, 0]]


def test_a_pattern_makes_fixed_nodes_repeats():
    assert slowness(*nights("node1 node2, node1 node2"), ignore=(r"node\d+",)) == {"put": [1, 1]}


def test_an_unknown_key_column_matches_only_where_that_is_unique():
    assert slowness([sweep()], [sweep(slower=2, backend="ipc")]) == {"put": [1, 2]}
    assert len(news([sweep()], [sweep(backend="ipc"), sweep(backend="gda")])) == 3
    assert news([sweep(backend="ipc")], [sweep()], [sweep(backend="gda")]) == [
        "put: missing",
        "put, gda: new",
    ]


def test_what_a_label_says_besides_the_file_s_name_must_agree():
    assert news([sweep("a.log", label="a, H H")], [sweep("b.log", label="b, H H")]) == []
    assert len(news([sweep("a.log", label="a, H H")], [sweep("a.log", label="a, D D")])) == 2


def gemm(path, time_us, **cells):
    return result("gemms", path, **{"workload": "llama", "m": 1, "n": 2, "k": 3, "time_us": time_us, **cells})


def test_a_workload_named_after_its_node_is_followed():
    old, new = ([gemm(f"job-1/{node}", time, workload=node)] for node, time in (("vega", 5), ("lyra", 10)))
    assert list(slowness(old, new).values()) == [[1, 2]]


def test_a_share_of_time_is_not_added_up_over_nodes():
    both = [gemm("node1", 5), gemm("node2", 5)]
    assert {f.share for f in compared(run(*both), run(gemm("node1", 9), gemm("node2", 9))).findings} == {1}


def test_units_and_directions_may_differ_by_row():
    def metrics(by):
        rows = (("rate", "tok/s", "higher", 8 / by), ("wait", "ms", "lower", 3 * by), ("seed", "", None, by))
        return [result("metrics", suite="s", metric=m, unit=u, better=b, value=v) for m, u, b, v in rows]

    assert slowness(metrics(1), metrics(2)) == {"s rate": [1, 2], "s wait": [1, 2]}
    assert {f.unit for f in compared(run(*metrics(1)), run(*metrics(2))).findings} == {"tok/s", "ms"}


@pytest.mark.parametrize(
    ("runs", "expected"),
    [
        ("cn1 cn2, cn3 cn4, cn5 cn6", []),
        ("cn1 cn2, cn1 cn2, cn1 cn9", []),
        ("cn1 cn2, cn1 cn2, cn1 cn2 cn3, cn1 cn2", []),
        ("cn1 cn2, cn1 cn2, cn1", ["put on cn2: missing"]),
        ("cn1 cn2, cn1 cn2" + ", cn1" * 12, ["put on cn2: missing"]),
        ("cn1 cn2 cn3, cn1 cn2 cn3, cn1 cn2 cn4, cn1 cn2 cn4, cn1 cn2 cn4, cn2 cn4", ["put on cn1: missing"]),
        ("cn1 cn2 cn3, cn4 cn5 cn6, cn7", ["put: ran in 1 place, against 3 as a rule"]),
        ("cn1 cn2, cn1 cn2, ", ["put: missing"]),
    ],
)
def test_a_place_is_missing_only_if_its_group_is_left_smaller(runs, expected):
    assert news(*([*parts, sweep(op="get")] for parts in in_jobs(runs))) == expected


def test_a_rerun_s_folder_does_not_go_missing():
    assert news(*nights("a, a, a rerun, a")) == []


def test_a_new_build_is_not_taken_for_one_that_went():
    assert news(*nights("ipc ro, ipc gda")) == ["put in ro: missing", "put in gda: new"]


@pytest.mark.parametrize(
    ("before", "now", "expected"),
    [
        ("a", [attempt("a", ranks=None)], []),
        ("a", [attempt("a/launch.log")], []),
        ("a", [attempt("a", op="get")], ["put: missing"]),
        ("a", [attempt("a", "skipped")], ["put: missing"]),
        ("ipc gda", [attempt("ipc")], ["put in gda: missing"]),
        ("node1 node2 node3", [sweep("node1"), attempt("node2")], ["put on node3: missing"]),
    ],
)
def test_a_test_that_failed_is_not_also_missing(before, now, expected):
    assert news(night(before), now) == expected


def test_a_failure_is_a_node_s_unless_most_of_its_group_failed():
    def failures(*now):
        findings = played(*nights("node1 node2 node3, node1 node2 node3"), now).judge().findings
        return [finding.text for finding in findings if finding.kind == "failed"]

    assert failures(sweep("node1"), attempt("node2"), sweep("node3")) == ["put, 2 ranks on node2: crashed"]
    assert failures(attempt("node1"), attempt("node2")) == ["put, 2 ranks: crashed on node1, node2"]


def test_a_test_that_died_before_its_table_is_back_when_its_results_are():
    whole = [sweep("job-1/node1", placement=placement) for placement in ("in-place", "out-of-place")]
    runs = whole, [attempt("job-2/node2")], whole
    assert [(f.kind, f.state) for f in played(*runs).judge().findings] == [("failed", "recovered")]


def test_lost_sizes_are_named_however_few():
    short = sweep(sizes=SIZES[:-2])
    assert news([sweep()], [short]) == ["put: missing 2 of its 8 sizes from 4 MiB to 16 MiB"]
    assert news([sweep()], [short, attempt()]) == []
    assert played([sweep()], *[[short]] * 9).judge().findings[0].since == str(day(1))
    fleet = night("node1 node2"), [sweep("node1"), sweep("node2", sizes=SIZES[:-1])]
    assert news(*fleet) == ["put: missing 1 of its 8 sizes at 16 MiB on node2"]


def test_a_longer_sweep_on_one_night_is_not_the_usual_one():
    assert news([sweep()], [sweep(sizes=[*SIZES, 2**30])], [sweep()]) == []


def test_a_table_that_an_earlier_night_had_is_stale_unless_chance_explains_it():
    def stale(*digests, sizes):
        return played(*([sweep("", sizes=sizes, digest=d)] for d in digests)).judge().counts["stale"]

    assert (stale(*"aba", sizes=SIZES), stale(*"abc", sizes=SIZES), stale(*"a" * 9, sizes=SIZES[:3])) == (
        1,
        0,
        0,
    )


def test_results_that_name_different_nodes_are_no_copies():
    assert slowness([sweep("@vega", digest="a")], [sweep("@lyra", digest="a")]) == {"put": [1, 1]}


@pytest.mark.parametrize("sizes", [SIZES, SIZES[:1]])
def test_a_log_that_each_night_adds_to_is_judged_by_what_was_added(sizes):
    added = [sweep("", 1 + n / 100 + (n > 6), sizes=sizes, digest=f"night {n}") for n in range(9)]
    (finding,) = played(*(added[: n + 1] for n in range(9))).judge().findings
    assert (finding.state, finding.since) == ("confirmed", str(day(7)))


@pytest.mark.parametrize("at_first", [1, 3])
def test_numbered_folders_that_pile_up_form_one_history(at_first):
    jobs = [sweep(f"{121 + n}@vega", digest=f"log {n}") for n in range(7)]
    history = played(*(jobs[:n] for n in range(at_first, 8))).judge()
    assert (history.findings, history.counts["series"], history.counts["compared"]) == ((), 1, 1)


def test_an_old_job_s_crash_is_not_tonight_s():
    jobs = [
        sweep("job-1", digest="a"),
        attempt("job-2", line=3),
        sweep("job-3", digest="b"),
        sweep("job-4", digest="c"),
    ]
    assert played(*(jobs[:n] for n in range(1, 5))).judge().findings == ()


def test_jobs_that_pile_up_in_one_folder_form_one_history():
    jobs = [sweep(f"job-{n}/node{n}", 1 + n, digest=f"log {n}") for n in range(3)]
    assert slowness(jobs[:1], jobs[:2], jobs) == {"put": [1, 2, 3]}


def test_runs_with_no_results_have_no_series():
    assert news([], []) == []


def test_a_floor_can_be_set_by_name_or_by_folder():
    def side(by):
        return run(sweep("noisy", by), sweep("a", by, op="get"), sweep("a", by, op="amo"))

    def found(by):
        return {f.key["op"] for f in compared(side(1), side(by), floors={"get*": 0.2, "nois?": 0.1}).findings}

    assert (found(1.08), found(1.15), found(1.3)) == ({"amo"}, {"amo", "put"}, {"amo", "put", "get"})


_PATHS = st.builds(
    "{}/{}/{}{}".format,
    st.sampled_from(["a", "job-1", "job-2", "2026-03-01", "size8", "size16", "run1", "run2"]),
    st.sampled_from(["node1", "node2", "node3", "node4", "vega", "gpu1", "48211"]),
    st.sampled_from(["x.log", "y_gpu2.log", "x_node1_node2.log"]),
    st.sampled_from(["", "@node1", "@vega", "@node2,node3"]),
)
_PARTS = st.one_of(
    st.builds(
        sweep,
        _PATHS,
        st.sampled_from([1, 1, 5]),
        sizes=st.sampled_from([SIZES, SIZES[:3], SIZES[5:]]),
        digest=st.sampled_from([None, "same"]),
        ranks=st.sampled_from([2, 2, None]),
        logged_settings=st.sampled_from([None, None, "a=1"]),
    ),
    st.builds(attempt, _PATHS, st.sampled_from(["failed", "skipped", "passed"])),
    st.builds(gemm, _PATHS, st.sampled_from([None, 1, 9]), baseline_us=st.sampled_from([None, 3])),
)


@settings(max_examples=20)
@given(st.lists(st.lists(_PARTS, max_size=12), min_size=1, max_size=4))
def test_whatever_the_paths_every_series_has_an_identity_of_its_own(runs):
    lab, mark = played(*runs), Target("sweeps", "latency_us", {"op": "put", "msg_bytes": SIZES[-1]}, max=900)
    lab.settings = replace(lab.settings, targets=(mark,))
    history = lab.judge()
    identities = [series.identity for series in history.curves.followed.series]
    assert len(set(identities)) == len(identities)
    ids = [finding.id for finding in (*history.findings, *(one.finding for one in history.within.flagged))]
    assert len(set(ids)) == len(ids)
