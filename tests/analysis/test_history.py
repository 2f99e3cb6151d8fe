import pytest

from benchmarks.detection import corpus_rates, seeded_rates
from reportgen.report.changes import verdict_of
from tests.analysis.runs import SIZES, Lab, attempt, day, fact, gemm, states, sweep


def headline(result):
    return verdict_of(result).headline


def test_the_first_night_has_nothing_to_compare_but_can_fail():
    assert headline(Lab().night(sweep())) == "first night, nothing to compare yet"
    result = Lab().night(sweep(), attempt("get"))
    assert headline(result) == "1 failed test, first night, nothing to compare yet"
    assert result.trips


def test_a_regression_is_suspect_then_confirmed_and_stays_until_it_recovers():
    lab = Lab().quiet(5, sweep(), fact("rocm", "6.4"))
    slow = sweep(slower=1.2), fact("rocm", "7.0")
    first = lab.night(*slow)
    assert (headline(first), first.trips, verdict_of(first).tone) == (
        "1 suspected regression",
        False,
        "warning",
    )
    assert [(c.key, c.old, c.new) for c in first.environment_changes] == [("rocm", "6.4", "7.0")]
    second = lab.night(*slow)
    assert (headline(second), second.trips) == ("1 regression", True)
    (finding,) = lab.quiet(70, *slow).judge().findings
    assert (finding.id, finding.state, finding.since) == (first.findings[0].id, "confirmed", str(day(5)))
    assert finding.change == pytest.approx(1 / 1.2 - 1, abs=0.005)
    assert finding.environment == "ROCm 6.4 to 7.0"
    back = lab.night(sweep())
    assert (states(back), back.trips) == ([("put", "regression", "recovered")], False)
    assert headline(lab.night(sweep())) == "no regressions"


def test_a_regression_that_was_fixed_is_found_again_as_quickly():
    lab = Lab().quiet(8, sweep())
    for _ in range(3):
        assert states(lab.quiet(2, sweep(slower=1.2)).judge()) == [("put", "regression", "confirmed")]
        lab.quiet(3, sweep(slower=1.2)).quiet(3, sweep())


def test_a_large_suspect_trips_and_a_spike_is_forgotten():
    lab = Lab().quiet(5, sweep())
    assert lab.night(sweep(slower=1.5)).trips
    assert not lab.night(sweep()).findings


def test_accepting_makes_the_new_level_the_baseline():
    lab = Lab().quiet(5, sweep()).quiet(2, sweep(slower=1.3))
    lab.accept("new firmware")
    (accepted,) = lab.judge().findings
    assert (accepted.state, accepted.reason, lab.judge().trips) == ("accepted", "new firmware", False)
    assert not lab.quiet(10, sweep(slower=1.3)).judge().findings
    (again,) = lab.quiet(2, sweep(slower=1.3 * 1.25)).judge().findings
    assert (again.state, again.change) == ("confirmed", pytest.approx(-0.2, abs=0.005))


def test_an_acceptance_outlives_a_pattern_that_changes_the_id():
    lab = Lab().quiet(3, sweep(label="a-x1")).quiet(2, sweep(slower=2, label="a-x1"))
    lab.accept()
    lab.settings = Lab(ignore=(r"x\d",)).settings
    (finding,) = lab.judge().findings
    assert (finding.state, finding.id == lab.acceptances[0].finding) == ("accepted", False)


def test_an_improvement_becomes_the_baseline_by_itself():
    lab = Lab().quiet(5, sweep())
    assert states(lab.quiet(2, sweep(slower=0.7)).judge()) == [("put", "improvement", "confirmed")]
    assert not lab.quiet(6, sweep(slower=0.7)).judge().findings
    assert states(lab.night(sweep())) == [("put", "regression", "suspect")]


def test_an_improvement_at_other_sizes_does_not_take_a_regression_with_it():
    both = dict.fromkeys(SIZES[:4], 0.5) | dict.fromkeys(SIZES[-4:], 1.5)
    result = Lab().quiet(5, sweep()).quiet(12, sweep(slower=both)).judge()
    assert states(result) == [("put", "regression", "confirmed")]


def test_slow_drift_is_caught():
    lab = Lab().quiet(12, gemm(1, 100))
    for night in range(1, 45):
        lab.quiet(1, gemm(1, 100 + 0.15 * night))
    (finding,) = lab.judge().findings
    assert (finding.state, finding.old) == ("confirmed", 100)
    assert finding.text.endswith("time up 6.6%, by slow drift")


def test_stale_files_confirm_nothing_and_are_not_missing():
    lab = Lab().quiet(4, sweep(), sweep("get"))
    lab.quiet(1, sweep(slower=1.2, digest="same"), sweep("get"))
    result = lab.night(sweep(slower=1.2, digest="same"), sweep("get"))
    assert states(result) == [("put", "regression", "suspect")]
    assert (result.counts["stale"], result.counts["compared"]) == (1, 1)
    assert headline(result) == "1 suspected regression, only 1 of 2 series compared"
    assert states(lab.night(sweep(slower=1.2), sweep("get"))) == [("put", "regression", "confirmed")]


def test_a_failure_is_news_until_accepted_and_again_after_it_has_passed():
    lab, crash = Lab().quiet(3, sweep(), sweep("get")), (attempt(digest="same"), sweep("get"))
    result = lab.quiet(3, *crash).judge()
    assert (states(result), result.findings[0].since, result.trips) == (
        [("put", "failed", "confirmed")],
        str(day(3)),
        True,
    )
    lab.accept()
    known = lab.quiet(3, *crash).judge()
    assert (states(known), known.trips) == ([("put", "failed", "accepted")], False)
    assert states(lab.night(sweep(), sweep("get"))) == [("put", "failed", "recovered")]
    assert states(lab.night(*crash)) == [("put", "failed", "confirmed")]


def test_a_tool_that_records_only_failures_recovers_by_saying_nothing():
    lab = Lab().quiet(2, gemm(1, 5), attempt("1 x 2 x 3", suite="hipblaslt", ranks=None))
    assert states(lab.night(gemm(1, 5))) == [("1 x 2 x 3", "failed", "recovered")]
    assert not lab.night(gemm(1, 5)).findings


def test_a_sweep_that_never_passed_and_then_vanished_has_not_recovered():
    assert states(Lab().quiet(2, gemm(1, 5), attempt()).night(gemm(1, 5))) == [
        ("put", "missing", "confirmed")
    ]


def test_a_missing_test_stays_until_it_returns_or_is_accepted():
    lab = Lab().quiet(3, sweep(), sweep("get"))
    result = lab.quiet(9, sweep()).judge()
    assert (states(result), result.findings[0].since, result.trips) == (
        [("get", "missing", "confirmed")],
        str(day(3)),
        True,
    )
    assert states(lab.night(sweep(), sweep("get"))) == [("get", "missing", "recovered")]
    lab.quiet(1, sweep()).accept()
    retired = lab.quiet(2, sweep()).judge()
    assert (retired.findings, retired.counts["series"], headline(retired)) == ((), 1, "no regressions")
    assert states(lab.night(sweep(), sweep("get"))) == [("get", "new", "confirmed")]
    assert states(lab.night(sweep())) == [("get", "missing", "confirmed")]


def test_a_new_test_shows_for_one_night():
    lab = Lab().quiet(3, sweep(), sweep("amo"))
    assert headline(lab.night(sweep(), sweep("amo"), sweep("get"))) == "no regressions, 1 new test"
    assert not lab.night(sweep(), sweep("amo"), sweep("get")).findings


def test_a_night_of_nothing_but_failures_is_judged():
    assert headline(Lab().quiet(2, attempt()).judge()) == "1 failed test, nothing could be compared"


def test_findings_with_one_cause_share_a_line():
    ops = [f"op{n}" for n in range(8)]
    lab = Lab().quiet(4, *map(sweep, ops), fact("rocm", "6.4"))
    night = *(sweep(op, 2) for op in ops[:5]), *map(attempt, ops[5:]), fact("rocm", "7.0")
    verdict = verdict_of(lab.quiet(2, *night).judge())
    assert verdict.headline == "5 regressions, 3 failed tests"
    slower, crashed = (item.text for item in verdict.attention)
    assert slower.startswith("op0, op1, op2 and 2 more (5 series): bandwidth down 50% from 2 B to 8 MiB")
    assert slower.endswith("Since 2026-03-05, when this changed: ROCm 6.4 to 7.0")
    assert crashed.startswith("3 tests crashed: op5")


def test_the_detector_meets_its_targets_on_seeded_histories():
    assert [str(rate) for rate in seeded_rates(trials=1000, seed=0) if not rate.met] == []


def test_the_detector_meets_its_targets_on_real_series(corpus):
    assert [str(rate) for rate in corpus_rates(corpus / "series") if not rate.met] == []
