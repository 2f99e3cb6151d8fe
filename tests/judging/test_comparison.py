import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reportgen.api.loading import load
from reportgen.judging.comparing import Side, compare_sides
from reportgen.judging.sections.change_map import sweep_scores
from reportgen.judging.sections.verdict import verdict_of
from reportgen.model.errors import ReportgenError
from reportgen.model.settings import Settings
from tests.judging.runs import SIZES, Lab, attempt, compared, fact, gemm, kinds, run, sweep
from tests.support import PROJECT, SAMPLES

LARGE = dict.fromkeys(SIZES[-4:], 2.0)


def test_a_finding_covers_a_range_in_the_logged_unit():
    result = compared(run(sweep(), sweep("get")), run(sweep(slower=LARGE), sweep("get")))
    (finding,) = result.findings
    assert finding.text == "put, 2 ranks: bandwidth down 50% from 128 KiB to 8 MiB"
    assert (finding.metric, finding.state, finding.source) == ("bandwidth_gbs", "", "put.log")
    assert finding.change == pytest.approx(-0.5, abs=0.001)
    assert finding.unit == "GiB/s"
    assert finding.old == pytest.approx(round(finding.old, 2))
    assert result.trips


def test_sizes_can_be_quoted_per_message():
    (finding,) = compared(run(sweep()), run(sweep(slower=LARGE)), size="message").findings
    assert finding.sizes == "from 64 KiB to 4 MiB"


def test_latency_takes_over_where_bandwidth_rounds_to_zero():
    (finding,) = compared(run(sweep()), run(sweep(slower=dict.fromkeys(SIZES[:3], 1.3)))).findings
    assert finding.text == "put, 2 ranks: latency up 30% from 2 B to 32 B"


def test_a_result_with_no_size_is_compared():
    (finding,) = compared(run(sweep(sizes=[None])), run(sweep(slower=0.8, sizes=[None]))).findings
    assert (finding.kind, finding.text) == ("improvement", "put, 2 ranks: latency down 20%")


@pytest.mark.parametrize(
    ("old", "new", "found"), [(0.01, 0.02, 0), (0.02, 0.01, 0), (0.01, 0, 0), (0.5, 0, 1)]
)
def test_a_change_within_the_print_rounding_is_none(old, new, found):
    def only_bandwidth(value):
        (_, row), *rest = sweep(sizes=[8])
        return run(
            [("sweeps", row | {"latency_us": None, "bandwidth_gbs": value, "bandwidth_step_gbs": 0.01})], rest
        )

    assert len(compared(only_bandwidth(old), only_bandwidth(new)).findings) == found


def test_a_lone_opposite_point_is_a_remark():
    (finding,) = compared(run(sweep()), run(sweep(slower=LARGE | {SIZES[2]: 0.5}))).findings
    assert (finding.kind, finding.remark) == ("regression", "but latency down 50% at 32 B")


def test_a_curve_can_move_both_ways():
    result = compared(run(sweep()), run(sweep(slower=LARGE | dict.fromkeys(SIZES[:3], 0.7))))
    assert kinds(result) == [("put", "regression"), ("put", "improvement")]


def test_the_floor_is_settable_per_series():
    sides = run(sweep(), sweep("get")), run(sweep(slower=1.1), sweep("get", 1.1))
    assert kinds(compared(*sides, floors={"put*": 0.2})) == [("get", "regression")]
    assert not compared(*sides, floor=0.2).findings


def test_metrics_whose_meaning_changed_are_not_compared():
    result = compared(run(sweep(basis="message")), run(sweep(slower=64)))
    assert not result.findings
    assert (result.counts["compared"], result.counts["not_comparable"]) == (0, 1)
    assert verdict_of(result).headline == "nothing could be compared"


def test_a_change_must_stand_out_from_the_spread_of_repeats():
    def side(*factors):
        return [run(sweep(slower=factor)) for factor in factors]

    loose = compared(side(0.85, 1, 1.2), side(0.9, 1.1, 1.3))
    assert ([f.state for f in loose.findings], loose.trips) == (["suspect"], False)
    assert verdict_of(loose).headline == "1 slowdown too noisy to judge: put bandwidth down 9.1%"
    assert "repeat each side" in verdict_of(loose).attention[0].text
    tight = compared(side(0.99, 1, 1.01), side(1.09, 1.1, 1.11))
    assert kinds(tight) == [("put", "regression")]
    assert not compared(side(0.8, 1, 1.25), side(1.2)).trips
    assert "one run" not in verdict_of(tight).sentence
    assert "on one run a side" in verdict_of(compared(side(1), side(1.1))).method


def test_one_wild_repeat_is_named_and_neither_makes_nor_hides_a_change():
    def side(*factors):
        return [run(sweep(slower=factor)) for factor in factors]

    base = side(0.99, 1, 1, 1.01, 3)
    same = compared(base, side(1, 1.01, 0.99, 1))
    assert not same.findings
    assert [(odd.side, odd.source, round(odd.slower, 1)) for odd in same.odd_repeats] == [
        ("A", base[4].name, 2)
    ]
    assert compared(base, side(1.09, 1.1, 1.1, 1.11, 1.1)).trips


def test_with_single_runs_a_gain_is_no_noise_but_small_moves_both_ways_are():
    def side(*factors):
        return run(*(sweep(f"op{n}", factor) for n, factor in enumerate(factors)))

    base = side(*[1] * 6)
    assert compared(base, side(1.12, 0.6, 1.005, 1, 0.995, 1)).trips
    noisy = compared(base, side(1.2, 0.9, 1.04, 1.07, 0.96, 0.93))
    assert (noisy.trips, verdict_of(noisy).headline) == (
        False,
        "2 slowdowns too noisy to judge: op0, op3 bandwidth down 6.6% to 17%",
    )


def test_an_archive_tells_which_series_are_noisy():
    lab, random = Lab(), np.random.default_rng(0)
    for _ in range(11):
        lab.quiet(1, sweep(slower=random.uniform(0.99, 1.01)), sweep("get", random.uniform(0.7, 1.3)))
    sides = [Side("A", [run(sweep(), sweep("get"))]), Side("B", [run(sweep(slower=1.2), sweep("get", 1.2))])]
    assert {f.state for f in compare_sides(sides, Settings()).findings} == {""}
    informed = compare_sides(sides, Settings(), lab.judge())
    assert [(f.name[:3], f.state) for f in informed.findings] == [("put", ""), ("get", "suspect")]


def test_files_that_both_sides_share_were_not_rerun():
    result = compared(*(run(sweep(digest="same")) for _ in "AB"))
    assert (result.counts["compared"], result.counts["not_rerun"]) == (0, 1)
    assert verdict_of(result).headline == "not rerun, so nothing was compared"


def test_a_side_is_judged_the_same_whatever_other_sides_there_are():
    base, side = (run(*(sweep(slower=by * (1 + n / 500)) for n in range(28))) for by in (1, 1.3))
    alone, among = compared(base, side), compared(base, side, [run(sweep()) for _ in range(4)])
    assert [(f.id, f.change) for f in alone.findings] == [
        (f.id, f.change) for f in among.findings if f.side == "B"
    ]


def test_repeats_within_one_run_count_as_repeats():
    old, new = (run(*(sweep(slower=by * f) for f in (0.85, 1, 1.2))) for by in (1, 1.1))
    result = compared(old, new)
    assert (result.trips, result.counts["single_run"]) == (False, 0)


def test_gemms_rank_by_their_share_of_time_and_add_up_by_calls():
    old = run(gemm(1, 10), gemm(2, 100, calls=90), gemm(2, 200, calls=10))
    first, second = compared(old, run(gemm(1, 30), gemm(2, 132, calls=100))).findings
    assert (first.old, first.new, first.change) == pytest.approx((110, 132, 0.2))
    assert first.share > 0.99 > 0.01 > second.share


def test_tests_that_failed_vanished_or_arrived():
    old = run(sweep(), sweep("get"), attempt("init", "passed"), attempt("amo"), attempt("bcast"))
    new = run(attempt("put"), sweep("alltoall"), attempt("amo"), sweep("bcast"))
    result = compared(old, new)
    assert kinds(result) == [
        ("put", "failed"),
        ("get", "missing"),
        ("init", "missing"),
        ("bcast", "improvement"),
        ("alltoall", "new"),
    ]
    assert result.counts["failed_on_both"] == 1


def test_a_sweep_that_lost_sizes_is_a_finding():
    result = compared(run(sweep()), run(sweep(sizes=SIZES[:3])))
    assert ([f.text for f in result.findings], result.trips) == (
        ["put, 2 ranks: missing 9 of its 12 sizes from 128 B to 8 MiB"],
        True,
    )
    assert compared(run(sweep()), run(sweep(sizes=SIZES[:11]))).trips


def test_new_sizes_do_not_make_up_for_lost_ones():
    result = compared(run(sweep(sizes=SIZES[3:])), run(sweep(sizes=SIZES[:-2])))
    assert [f.text for f in result.findings] == ["put, 2 ranks: missing 2 of its 9 sizes from 2 MiB to 8 MiB"]
    assert result.trips and not compared(run(sweep(sizes=SIZES[3:])), run(sweep())).findings


def test_a_crash_accounts_for_all_the_curves_of_its_test():
    old = run(sweep(dtype="int"), sweep(dtype="float"))
    assert kinds(compared(old, run(attempt()))) == [("put", "failed")]


def test_a_failure_in_one_build_does_not_excuse_the_other():
    old = run(sweep(folder="ipc"), sweep(folder="gda"))
    result = compared(old, run(attempt(folder="ipc")))
    assert [(f.kind, f.folder) for f in result.findings] == [("failed", "ipc"), ("missing", "gda")]


def test_a_retry_that_passed_is_no_failure():
    assert not compared(run(sweep()), run(attempt(status="superseded"), sweep())).findings


def test_each_finding_names_its_side():
    result = compared(
        run(sweep(), fact("rocm", "6.4")), run(sweep(slower=2)), run(sweep(slower=3), fact("rocm", "7.0"))
    )
    assert [f.text[:6] for f in result.findings] == ["C: put", "B: put"]
    assert len({f.id for f in result.findings}) == 2
    assert [(c.side, c.old, c.new) for c in result.environment_changes] == [
        ("B", "6.4", None),
        ("C", "6.4", "7.0"),
    ]


def test_facts_are_compared_by_folder_only_where_the_folders_are_the_same():
    def changes(old, new):
        sides = (
            run(sweep(), *(fact("rocm", v, folder) for folder, v in facts.items())) for facts in (old, new)
        )
        return [(c.folder, c.old, c.new) for c in compared(*sides).environment_changes]

    assert changes({"a": "6", "b": "7"}, {"a": "7", "b": "7"}) == [("a", "6", "7")]
    assert changes({"node1": "6", "node2": "6"}, {"node2": "6", "node3": "6"}) == []


def test_the_three_scores():
    rows = [
        ("sweeps", row | {"bandwidth_gbs": gbs, "bandwidth_unit": "GB/s"})
        for (_, row), gbs in zip(sweep(sizes=[1, 2, 8]), (0.0, 4.0, 2.0), strict=False)
    ]
    scores = sweep_scores(compared(run(rows), run(rows)).contrasts["B"][0])
    assert (scores["first_old"], scores["peak_old"], scores["area_old"]) == pytest.approx((5, 4, 2 + 6))


def test_one_side_is_not_a_comparison():
    with pytest.raises(ReportgenError, match="two or more sides"):
        compared(run(sweep()))


@settings(max_examples=15)
@given(st.lists(st.floats(0.2, 5), min_size=len(SIZES), max_size=len(SIZES)))
def test_a_curve_has_at_most_one_finding_each_way_and_its_sign_is_right(factors):
    findings = compared(run(sweep()), run(sweep(slower=dict(zip(SIZES, factors, strict=True))))).findings
    assert len({f.kind for f in findings}) == len(findings)
    for f in findings:
        assert np.isfinite(f.change)
        assert ((f.change > 0) == (f.metric == "latency_us")) == (f.kind == "regression")


@pytest.mark.parametrize("folder", [PROJECT / "sample_logs", SAMPLES])
def test_a_folder_against_itself_has_no_findings(folder):
    loaded = load(folder, Settings())
    result = compared(loaded, loaded)
    assert result.findings == ()
    assert result.counts["compared"] + result.counts["not_rerun"] == result.counts["series"]
    assert result.counts["not_rerun"] > 0


def test_the_real_bandwidth_that_halved(corpus):
    sides = [Side(m, [load(corpus / "rocshmem" / f"mi300a_2026-{m}", Settings())]) for m in ("07", "08")]
    result = compare_sides(sides, Settings())
    assert [(f.metric, f.sizes) for f in result.findings] == [("bandwidth_gbs", "from 16 KiB to 1 GiB")] * 3
    assert all(f.change < -0.5 and "at 8 KiB" in f.remark for f in result.findings)
    assert len(verdict_of(result).attention) == 1


def test_named_numbers_at_or_below_zero():
    def side(**values):
        origin = {
            "suite": "lab",
            "metric": "reward",
            "better": "higher",
            "step": 1.0,
            "folder": ".",
            "source": "a",
        }
        return run(
            [("metrics", origin | {"benchmark": name, "value": value}) for name, value in values.items()]
        )

    result = compared(side(a=50, b=-4), side(a=0, b=-8))
    assert result.findings[0].text.endswith("down to 0")
    assert "Not compared: 1 below zero" in verdict_of(result).method
    (line,) = verdict_of(compared(side(a=100, b=200), side(a=70, b=140))).attention
    assert line.text == "lab a, b (2 results): reward down 30%"


def test_a_test_that_now_always_fails_is_not_also_failing_on_both_sides():
    def side(*failed):
        return [run(sweep("get"), attempt() if fails else sweep()) for fails in failed]

    assert compared(side(0, 0, 1), side(1, 1, 1)).counts["failed_on_both"] == 0
    assert compared(side(0, 1, 1), side(1, 1, 1)).counts["failed_on_both"] == 1


def test_a_finding_quotes_a_metric_that_moved():
    no_bandwidth = [(table, row | {"bandwidth_gbs": 0.0}) for table, row in sweep()]
    (finding,) = compared(run(sweep()), run(no_bandwidth)).findings
    assert "bandwidth down to 0" in finding.text


def test_a_hopeless_sensitivity_is_not_quoted_as_a_percentage():
    wild = {size: 10 if n % 2 else 1 for n, size in enumerate(SIZES)}
    method = verdict_of(compared(run(sweep()), run(sweep(slower=wild)))).method
    assert "the noise is too great to judge" in method


@pytest.mark.parametrize(("odd", "stands"), [(3, True), (1.5, False)])
def test_one_repeat_is_excused_only_if_it_is_not_at_the_other_sides_speed(odd, stands):
    def side(*factors):
        return [run(sweep(slower=factor)) for factor in factors]

    assert compared(side(1, 1.01, 0.99, 1, odd), side(1.5, 1.51, 1.49, 1.5, 1.52)).trips == stands


def profile(times, calls=1):
    origin = {"folder": ".", "source": "stats.csv", "origin": "measured", "calls": calls, "device": "MI300X"}
    rows = ({"kernel": k, "time_us": t, "time_fraction": t / sum(times.values())} for k, t in times.items())
    return run([("kernels", origin | row) for row in rows])


def test_a_kernel_counts_only_if_it_moves_its_profiles_total():
    base = {"tiny": 10, "large": 3000, "steady": 9000}
    assert not compared(profile(base), profile(base | {"tiny": 15})).findings
    assert kinds(compared(profile(base), profile(base | {"large": 4500}))) == [
        ("large on MI300X", "regression")
    ]


def test_a_profiles_total_is_a_series_of_its_own():
    def kernels(slower, **more):
        return profile({f"k{n}": (100 + n) * slower for n in range(100)}, **more)

    result = compared(kernels(1), kernels(1.3))
    assert [finding.text for finding in result.findings] == ["all kernels (MI300X): total time up 30%"]
    assert (result.trips, result.counts["series"]) == (True, 100)
    assert not compared(kernels(1), kernels(1.001, calls=2)).findings


def test_a_workloads_total_is_compared_only_over_the_same_problems():
    def workload(slower, count=5):
        return run(*(gemm(64 * n, 10 * n * slower, calls=9) for n in range(1, count + 1)))

    assert "all GEMMs (llama): total time up 30%" in [
        f.text for f in compared(workload(1), workload(1.3)).findings
    ]
    assert {finding.kind for finding in compared(workload(1), workload(1.001, 8)).findings} == {"new"}


def test_one_suites_gain_does_not_excuse_anothers_loss():
    def side(rocshmem, rccl):
        return run(
            *(sweep(f"op{n}", slower) for n, slower in enumerate(rocshmem)),
            *(sweep(f"op{n}", slower, suite="rccl") for n, slower in enumerate(rccl)),
        )

    result = compared(side([1] * 4, [1] * 4), side([2.5, 2.2, 1.09, 0.96], [0.1, 0.1, 0.5, 0.9]))
    assert {f.key["op"] for f in result.findings if f.trips} >= {"op0", "op1"}


def test_data_that_could_not_show_half_the_speed_is_not_green():
    sides = ([run(sweep(slower=slower)) for slower in own] for own in ((1, 1.9), (1.85, 1.02)))
    verdict = verdict_of(compared(*sides))
    assert (verdict.headline, verdict.tone) == ("too noisy to judge", "warning")
