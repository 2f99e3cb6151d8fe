from itertools import pairwise

import pytest

from reportgen.judging.sections.verdict import verdict_of
from tests.judging.runs import SIZES, Lab, attempt, cpu_model, day, fact, gemm, kinds, states, sweep


def headline(result):
    return verdict_of(result).headline


def test_the_first_night_has_nothing_to_compare_but_can_fail():
    assert headline(Lab().night(sweep())) == "first night, nothing to compare yet"
    result = Lab().night(sweep(), attempt("get"))
    assert headline(result) == "1 failed test: get (crashed); first night, nothing to compare yet"
    assert result.trips


def test_a_regression_is_suspect_then_confirmed_and_stays_until_it_recovers():
    lab = Lab().quiet(5, sweep(), fact("rocm", "6.4"))
    slow = sweep(slower=1.2), fact("rocm", "7.0")
    first = lab.night(*slow)
    assert (headline(first), first.trips, verdict_of(first).tone) == (
        "1 suspected regression: put bandwidth down 17% since ROCm 7.0",
        False,
        "warning",
    )
    assert [(c.key, c.old, c.new) for c in first.environment_changes] == [("rocm", "6.4", "7.0")]
    second = lab.night(*slow)
    assert (headline(second), second.trips) == (
        "1 new regression: put bandwidth down 17% since ROCm 7.0",
        True,
    )
    assert headline(lab.night(*slow)) == "no new regressions, 1 known (put bandwidth down 17% since ROCm 7.0)"
    (finding,) = lab.quiet(14, *slow).judge().findings
    assert (finding.id, finding.state, finding.since) == (first.findings[0].id, "confirmed", str(day(5)))
    assert finding.change == pytest.approx(1 / 1.2 - 1, abs=0.005)
    assert finding.environment == "ROCm 6.4 to 7.0"
    back = lab.night(sweep())
    assert (states(back), back.trips) == ([("put", "regression", "recovered")], False)
    assert headline(lab.night(sweep())) == "no regressions"


def test_a_regression_that_was_fixed_is_found_again_as_quickly():
    lab = Lab().quiet(8, sweep())
    seen = lab.each_night(([[sweep(slower=1.2)]] * 5 + [[sweep()]] * 3) * 3)
    assert [states(second) for second in seen[1::8]] == [[("put", "regression", "confirmed")]] * 3


def test_a_suspect_never_trips_and_a_spike_is_forgotten():
    lab = Lab().quiet(5, sweep())
    spike = lab.night(sweep(slower=3))
    assert not spike.trips
    assert verdict_of(spike).attention[0].text.endswith("1 more night like this would confirm it")
    assert not lab.night(sweep()).findings


def test_accepting_makes_the_new_level_the_baseline():
    lab = Lab().quiet(5, sweep()).quiet(2, sweep(slower=1.3))
    lab.accept("new firmware")
    (accepted,) = lab.judge().findings
    assert (accepted.state, accepted.reason, lab.judge().trips) == ("accepted", "new firmware", False)
    seen = lab.each_night([[sweep(slower=1.3)]] * 10 + [[sweep(slower=1.3 * 1.25)]] * 2)
    assert not seen[9].findings
    (again,) = seen[-1].findings
    assert (again.state, again.change) == ("confirmed", pytest.approx(-0.2, abs=0.005))


def test_an_acceptance_outlives_a_pattern_that_changes_the_id():
    lab = Lab().quiet(3, gemm(1, 5, workload="a-x1")).quiet(2, gemm(1, 9, workload="a-x1"))
    lab.accept()
    lab.settings = Lab(ignore=(r"x\d",)).settings
    (finding,) = lab.judge().findings
    assert (finding.state, finding.id == lab.acceptances[0].finding) == ("accepted", False)


@pytest.mark.parametrize(
    ("slower", "is_open"),
    [(1.11, False), (3, True), (dict.fromkeys(SIZES, 1.1) | dict.fromkeys(SIZES[-4:], 1.3), True)],
)
def test_an_acceptance_covers_a_later_run_of_its_date_only_at_the_level_seen(slower, is_open):
    lab = Lab().quiet(5, sweep()).quiet(2, sweep(slower=1.1))
    lab.accept()
    assert [f.is_open for f in lab.rerun(sweep(slower=slower)).findings] == [is_open]
    assert lab.quiet(3, sweep(slower=slower)).judge().trips == is_open


@pytest.mark.parametrize(("odd", "step", "quiet"), [(2, 1.6, 5), (1.15, 1.12, 9)])
def test_two_odd_nights_do_not_hide_a_lasting_step(odd, step, quiet):
    lab = Lab().quiet(8, sweep()).quiet(1, sweep(slower=odd)).quiet(7, sweep()).quiet(1, sweep(slower=odd))
    lab.quiet(quiet, sweep())
    early = lab.quiet(2, sweep(slower=step)).judge()
    assert not early.trips and headline(early) != "no regressions"
    seen = lab.each_night([[sweep(slower=step)]] * 15 + [[sweep()]] * 3)
    for night in (seen[2], seen[14]):
        (finding,) = night.findings
        assert (finding.state, finding.since, "drift" in finding.text) == (
            "confirmed",
            str(day(17 + quiet)),
            False,
        )
        assert finding.change == pytest.approx(1 / step - 1, abs=0.005)
    assert "recovered" in {f.state for night in seen[15:] for f in night.findings}


def test_the_environment_is_compared_with_its_last_known_value():
    lab = Lab().quiet(3, sweep(), fact("rocm", "6.4"), fact("os", "a")).quiet(2, sweep(), fact("os", "b"))
    result = lab.night(sweep(slower=2), fact("rocm", "7.0"), fact("os", "b"))
    assert result.findings[0].environment == "ROCm 6.4 to 7.0"


def test_an_improvement_becomes_the_baseline_by_itself():
    lab = Lab().quiet(5, sweep())
    _, second, *_, eighth, back = lab.each_night([[sweep(slower=0.7)]] * 8 + [[sweep()]])
    assert states(second) == [("put", "improvement", "confirmed")]
    assert not eighth.findings
    assert states(back) == [("put", "regression", "suspect")]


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
    assert finding.text.endswith(", by slow drift") and finding.change == pytest.approx(0.065, abs=0.003)


def test_stale_files_confirm_nothing_and_are_not_missing():
    lab = Lab().quiet(4, sweep(), sweep("get"))
    lab.quiet(1, sweep(slower=1.2, digest="same"), sweep("get"))
    result = lab.night(sweep(slower=1.2, digest="same"), sweep("get"))
    assert states(result) == [("put", "regression", "suspect")]
    assert (result.counts["stale"], result.counts["compared"]) == (1, 1)
    assert headline(result) == "1 suspected regression: put bandwidth down 17%; 1 test not rerun"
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
    *_, known, passed, again = lab.each_night([crash, crash, crash, (sweep(), sweep("get")), crash])
    assert (states(known), known.trips) == ([("put", "failed", "accepted")], False)
    assert states(passed) == [("put", "failed", "recovered")]
    assert states(again) == [("put", "failed", "confirmed")]


def test_another_kind_of_failure_is_news():
    lab = Lab().quiet(2, sweep()).quiet(2, attempt(failure="cut short"))
    lab.accept()
    known, new = attempt(failure="cut short"), attempt(failure="wrong data")
    both, as_before = lab.each_night([(new, known), (known,)])
    (finding,) = both.findings
    assert (finding.failure, finding.state, finding.since) == ("wrong data", "confirmed", str(day(4)))
    assert states(as_before) == [("put", "failed", "accepted")]


@pytest.mark.parametrize("nodes", [1, 2])
def test_a_test_that_crashes_on_new_nodes_is_not_also_missing(nodes):
    def night(n, test):
        folders = [f"job-{n}/node{2 * n + i}" for i in range(nodes)]
        return lab.quiet(1, sweep("get"), *(test(folder=folder, label=f"bw_{n}") for folder in folders))

    lab = Lab()
    for n in range(6):
        night(n, attempt if n > 2 else sweep)
    assert states(lab.judge()) == [("put", "failed", "confirmed")]
    lab.accept()
    assert states(night(6, attempt).judge()) == [("put", "failed", "accepted")]
    assert states(night(7, sweep).judge()) == [("put", "failed", "recovered")]


def test_a_log_that_is_no_longer_rewritten_is_missing_on_its_third_night():
    others = sweep("get"), sweep("amo"), attempt("init", "passed", digest="no numbers")
    lab, old = Lab().quiet(2, sweep(), *others), sweep(digest="same")
    *_, before, result = lab.each_night([(old, *others)] * 4)
    assert not before.findings
    assert ([f.text for f in result.findings], headline(result), result.trips) == (
        [f"put, 2 ranks: no new results since {day(2)}"],
        "1 test not rerun: put",
        True,
    )
    assert states(lab.night(sweep(), *others)) == [("put", "missing", "recovered")]
    lab.quiet(3, old, *others).accept()
    retired = lab.quiet(2, old, *others).judge()
    assert (retired.findings, retired.counts["series"]) == ((), 2)


def test_predictions_recur_exactly_and_are_not_stale():
    lab = Lab().quiet(5, cpu_model(40))
    assert headline(lab.judge()) == "no regressions"
    _, slow, back = lab.each_night([cpu_model(cycles)] for cycles in (60, 60, 40))
    assert states(slow) == [("triad (ECM", "regression", "confirmed")]
    assert states(back) == [("triad (ECM", "regression", "recovered")]


def test_a_sweep_that_loses_most_of_its_sizes_is_missing_them():
    lab, short = Lab().quiet(3, sweep()), sweep(sizes=SIZES[:2])
    *_, fourth, whole, _ = lab.each_night([[short]] * 4 + [[sweep()], [short]])
    (finding,) = fourth.findings
    assert (finding.text, finding.since, finding.is_open) == (
        "put, 2 ranks: missing 10 of its 12 sizes from 32 B to 8 MiB",
        str(day(3)),
        True,
    )
    assert states(whole) == [("put", "missing", "recovered")]
    lab.accept()
    assert [*map(states, lab.each_night([[short]] * 2))] == [[("put", "missing", "accepted")], []]


def test_a_sweep_that_moves_its_range_is_missing_sizes_until_that_is_accepted():
    moved = sweep(sizes=SIZES[:-2])
    lab = Lab().quiet(3, sweep(sizes=SIZES[3:])).quiet(8, moved)
    assert states(lab.judge()) == [("put", "missing", "confirmed")]
    lab.accept()
    _, second, narrower = lab.each_night([[moved], [moved], [sweep(sizes=SIZES[2:-2])]])
    assert not second.findings
    assert states(narrower) == [("put", "missing", "confirmed")]


def test_lost_sizes_are_no_news_after_one_wide_sweep_or_beside_a_failure():
    short = sweep(sizes=SIZES[:4])
    assert not Lab().quiet(3, short).quiet(1, sweep()).night(short).findings
    assert states(Lab().quiet(3, sweep()).night(short, attempt())) == [("put", "failed", "confirmed")]


def test_a_tool_that_records_only_failures_recovers_by_saying_nothing():
    lab = Lab().quiet(2, gemm(1, 5), attempt("1 x 2 x 3", suite="hipblaslt", ranks=None))
    assert [*map(states, lab.each_night([[gemm(1, 5)]] * 2))] == [[("1 x 2 x 3", "failed", "recovered")], []]


def test_a_sweep_that_never_passed_and_then_vanished_has_not_recovered():
    assert states(Lab().quiet(2, gemm(1, 5), attempt()).night(gemm(1, 5))) == [
        ("put", "missing", "confirmed")
    ]


def test_a_missing_test_stays_until_it_returns_or_is_accepted():
    lab = Lab().quiet(3, sweep(), sweep("get"))
    *_, result, back, _ = lab.each_night([[sweep()]] * 9 + [[sweep(), sweep("get")], [sweep()]])
    assert (states(result), result.findings[0].since, result.trips) == (
        [("get", "missing", "confirmed")],
        str(day(3)),
        True,
    )
    assert states(back) == [("get", "missing", "recovered")]
    lab.accept()
    retired = lab.quiet(2, sweep()).judge()
    assert (retired.findings, retired.counts["series"], headline(retired)) == ((), 1, "no regressions")
    back, gone = lab.each_night([(sweep(), sweep("get")), (sweep(),)])
    assert (states(back), states(gone)) == ([("get", "new", "confirmed")], [("get", "missing", "confirmed")])


def test_a_new_test_shows_for_one_night():
    lab = Lab().quiet(3, sweep(), sweep("amo"))
    assert headline(lab.night(sweep(), sweep("amo"), sweep("get"))) == "no regressions, 1 new test"
    assert not lab.night(sweep(), sweep("amo"), sweep("get")).findings


def test_a_night_of_nothing_but_failures_is_judged():
    assert headline(Lab().quiet(2, attempt()).judge()) == "1 test still failing, nothing could be compared"


def test_findings_with_one_cause_are_one_incident_even_if_their_sizes_differ():
    ops = [f"op{n}" for n in range(8)]
    lab = Lab().quiet(4, *map(sweep, ops), fact("rocm", "6.4"))
    slower = [sweep(op, dict.fromkeys(SIZES[5 + n % 2 :], 2)) for n, op in enumerate(ops[:5])]
    night = *slower, *map(attempt, ops[5:]), fact("rocm", "7.0")
    assert (
        headline(lab.night(*night))
        == "3 failed tests: op5, op6 and 1 more (crashed) since ROCm 7.0; 1 suspected regression"
    )
    result = lab.night(*night)
    assert (
        headline(result)
        == "1 new regression: bandwidth down 50% in op0, op2 and 3 more since ROCm 7.0; 3 tests still failing"
    )
    regression, crashed = verdict_of(result).attention
    assert regression.text == (
        "rocSHMEM op0, op2, op4 and 2 more (5 curves): bandwidth down 50% from 2 KiB to 8 MiB. "
        f"Since 2026-03-05, when this changed: ROCm 6.4 to 7.0. Incident {result.findings[0].incident}"
    )
    assert (crashed.label, crashed.text[:41]) == (
        "Still failing",
        "rocSHMEM op5, op6, op7 (3 tests): crashed",
    )
    assert len({finding.incident for finding in result.findings}) == 2


def test_a_known_regression_that_takes_another_step_is_news_again():
    lab = Lab().quiet(6, sweep()).quiet(6, sweep(slower=1.2))
    assert not lab.judge().findings[0].is_news
    result = lab.quiet(2, sweep(slower=2)).judge()
    (finding,) = result.findings
    assert (headline(result), finding.since) == (
        "1 regression got worse: put bandwidth down 50%",
        str(day(6)),
    )
    assert finding.change == pytest.approx(-0.5, abs=0.005)


def test_a_partial_fix_leaves_the_regression_open_and_is_no_improvement():
    result = Lab().quiet(6, sweep()).quiet(6, sweep(slower=2)).quiet(6, sweep(slower=1.2)).judge()
    assert states(result) == [("put", "regression", "confirmed")]
    assert result.findings[0].change == pytest.approx(1 / 1.2 - 1, abs=0.005)


def test_a_fact_that_changes_most_nights_is_a_range_and_never_the_cause():
    lab = Lab()
    for night in range(8):
        lab.quiet(1, sweep(slower=1.3 if night > 5 else 1), fact("commit", f"c{night}"))
    (finding,) = (result := lab.judge()).findings
    assert (headline(result), finding.environment, finding.between) == (
        "1 new regression: put bandwidth down 23%",
        "",
        "Commit c5..c6",
    )


def test_a_test_that_fails_on_and_off_is_flaky_and_news_once():
    lab = Lab().quiet(3, sweep(), sweep("get"))
    nights = lab.each_night((attempt() if outcome == "F" else sweep(), sweep("get")) for outcome in "FPFPPFP")
    seen = [(f.kind, f.state, f.is_news, night.trips) for night in nights for f in night.findings]
    assert seen[:3] == [
        ("failed", "confirmed", True, True),
        ("failed", "recovered", True, False),
        ("flaky", "confirmed", True, True),
    ]
    assert seen[3:] == [("flaky", "confirmed", False, outcome == "F") for outcome in "PPFP"]
    assert nights[-1].findings[0].text == "put, 2 ranks: failed in 3 of its last 10 runs"
    lab.accept()
    once_more, *_, broken = lab.each_night([(attempt(), sweep("get"))] * 7)
    assert not once_more.trips
    assert (states(broken), broken.trips) == ([("put", "failed", "confirmed")], True)


def nodes(night, slower, names=range(4)):
    return [sweep(folder=f"job-{night}/node{n}", node=f"node{n}", slower=slower.get(n, 1)) for n in names]


@pytest.mark.parametrize(
    ("slower", "named"),
    [
        ({2: 1.5}, ["node2"]),
        (dict.fromkeys(range(4), 1.2), [None]),
        ({0: 1.2, 1: 1.2, 2: 3, 3: 1.2}, ["node2", None]),
    ],
)
def test_a_group_and_its_nodes_say_each_thing_once(slower, named):
    lab = Lab()
    for night in range(8):
        lab.quiet(1, *nodes(night, slower if night > 5 else {}))
    assert [finding.node for finding in lab.judge().findings] == named
    lab.accept()
    assert not lab.quiet(1, *nodes(8, slower)).night(*nodes(9, slower)).findings


def test_a_slow_node_with_no_history_is_judged_against_its_group():
    lab = Lab()
    for night in range(8):
        lab.quiet(1, *nodes(night, {4 * night: 3} if night > 5 else {}, range(4 * night, 4 * night + 4)))
    result = lab.judge()
    assert [(f.node, f.state) for f in result.findings] == [("node28", "confirmed")]
    assert headline(result) == "1 new regression: put bandwidth down 67% on node28"


def test_a_group_whose_fast_nodes_have_left_has_not_regressed():
    lab = Lab()
    for night in range(15):
        lab.quiet(1, *nodes(night, dict.fromkeys((3, 4), 1.5), range(5) if night < 8 else (3, 4)))
    assert {finding.kind for finding in lab.judge().findings} <= {"missing"}


def test_a_pools_nodes_do_not_repeat_their_groups_regression_or_its_acceptance():
    def pool(night):
        names = [(3 * night + n) % 11 for n in range(3)]
        slower = {
            n: (1.18 if night >= 20 else 1) * (1.4 if (night, n) == (21, names[0]) else 1) for n in names
        }
        return nodes(night, slower, names)

    def reported(*nights):
        return {f.node for night in nights for f in night.findings if f.is_open or f.state == "accepted"}

    lab = Lab()
    for night in range(22):
        lab.quiet(1, *pool(night))
    assert reported(*lab.each_night(map(pool, range(22, 25)))) == {None}
    lab.accept()
    assert not reported(*lab.each_night(map(pool, range(25, 36)))[1:])


def test_a_node_that_is_back_at_its_level_has_recovered_however_long_confirming_took():
    slow_nights = (4, 9, *range(14, 22))
    *_, slow, back = Lab().each_night(nodes(n, {2: 1.25} if n in slow_nights else {}) for n in range(23))
    assert states(slow) == [("put", "regression", "confirmed")]
    (finding,) = back.findings
    assert (finding.state, finding.change) == ("recovered", pytest.approx(-0.2, abs=0.005))


def test_a_weekly_test_is_missing_only_when_it_is_overdue():
    nights = [(sweep(), sweep("soak") if night in (0, 7, 14, 15) else []) for night in range(24)]
    lab, seen = Lab(), []
    for start, stop in pairwise((0, 7, 9, 14, 21, 24)):
        seen += lab.each_night(nights[start:stop])
    assert [night for night, result in enumerate(seen) if result.trips] == [1, 2, 3, 4, 5, 6, 22, 23]
    assert not any(result.findings for result in seen[8:21])
    for result in (seen[8], seen[13], seen[20]):
        assert (headline(result), result.counts["no_result"]) == ("no regressions", 0)


def test_a_nightly_test_that_was_once_away_is_missed_at_once():
    lab = Lab().quiet(2, sweep(), sweep("get")).quiet(3, sweep()).quiet(1, sweep(), sweep("get"))
    assert kinds(lab.night(sweep())) == [("get", "missing")]


def test_tests_that_only_pass_or_fail_are_compared_too():
    lab = Lab().quiet(2, attempt("put", "passed"), attempt("get", "passed"))
    assert headline(lab.judge()) == "no regressions"
    assert headline(lab.night(attempt("put", "passed"), attempt("get"))) == "1 failed test: get (crashed)"


def test_a_known_regression_that_seems_to_get_worse_says_so_at_once():
    lab = Lab().quiet(12, sweep()).quiet(6, sweep(slower=1.15))
    result = lab.night(sweep(slower=3))
    (finding,) = result.findings
    assert headline(result).startswith("1 regression may have got worse")
    assert finding.trips and finding.change == pytest.approx(-2 / 3, abs=0.01)
    assert headline(lab.night(sweep(slower=3))) == "1 regression got worse: put bandwidth down 67%"


def test_a_regression_that_returns_is_a_step_on_its_own_date():
    lab = Lab().quiet(13, sweep()).quiet(3, sweep(slower=1.5)).quiet(3, sweep())
    (finding,) = lab.quiet(6, sweep(slower=1.5)).judge().findings
    assert (finding.trips, finding.since, "drift" in finding.text) == (True, str(day(19)), False)


def test_a_change_in_a_list_of_facts_quotes_only_what_differs():
    lab = Lab().quiet(6, sweep(), fact("gpu", "A"), fact("gpu", "B"))
    (finding,) = lab.quiet(2, sweep(slower=2), fact("gpu", "A")).judge().findings
    assert finding.environment == "GPU B gone"


def test_accepting_a_crash_on_one_node_does_not_accept_it_on_more():
    def night(number, crashed):
        places = [{"folder": f"job-{number}/node{6 * number + n}"} for n in range(6)]
        return lab.quiet(1, *((attempt if n < crashed else sweep)(**place) for n, place in enumerate(places)))

    lab = Lab()
    night(0, 0), night(1, 1), lab.accept()
    assert states(night(2, 1).judge()) == [("put", "failed", "accepted")]
    (finding,) = night(3, 6).judge().findings
    assert (finding.trips, finding.is_news, finding.since) == (True, True, str(day(3)))


@pytest.mark.parametrize("pattern", [(2, 1), (2, 2, 1), (2, 1, 1)])
def test_a_test_that_keeps_jumping_is_one_open_finding(pattern):
    lab = Lab().quiet(12, sweep(), sweep("get"))
    for slower in pattern * 3:
        lab.quiet(1, sweep(slower=slower), sweep("get"))
    seen = set()
    jumps = lab.each_night((sweep(slower=slower), sweep("get")) for slower in pattern * 2)
    for slower, result in zip(pattern * 2, jumps, strict=True):
        (finding,) = result.findings
        assert (finding.is_open, finding.is_news, result.trips) == (True, False, slower > 1)
        assert "down 50%" in finding.text and "of its last" in finding.text
        seen.add((finding.id, finding.since))
    assert [since for _, since in seen] == [str(day(12))]
    lab.quiet(7 - pattern.count(1), sweep(), sweep("get"))
    steady = lab.each_night([(sweep(), sweep("get"))] * 2)
    assert [*map(states, steady)] == [[("put", "regression", "recovered")], []]


def test_jumps_that_were_accepted_stay_quiet():
    lab = Lab().quiet(12, sweep())
    for slower in (2, 1, 2, 1, 2):
        lab.quiet(1, sweep(slower=slower))
    lab.accept()
    assert not any(night.trips for night in lab.each_night([sweep(slower=by)] for by in (1, 2, 1, 2, 1, 2)))
