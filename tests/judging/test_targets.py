import pytest

from reportgen.judging.fleets.within import within_run
from reportgen.model.settings import Settings, Target
from tests.judging.fleet_runs import SIZES, attempt, result, sections, sweep
from tests.judging.runs import run

LARGEST = {"op": "p?t", "msg_bytes": SIZES[-1]}


def checked(*parts, table="sweeps", metric="bandwidth_gbs", where=LARGEST, **limits):
    (outcome,) = within_run(run(*parts), Settings(targets=(Target(table, metric, where, **limits),))).marks
    return outcome


def texts(outcome):
    return [flagged.finding.text.removeprefix(outcome.name) for flagged in outcome.missed]


def test_a_mark_gives_how_many_met_it_the_worst_margin_and_who_missed():
    outcome = checked(sweep("node1"), sweep("node2", 2), sweep("node3"), min=15)
    assert texts(outcome) == [" on node2: 9.94 GB/s, 33.7% below the mark of 15"]
    assert (len(outcome.checked), outcome.mark, round(outcome.margin, 3)) == (3, "at least 15 GB/s", -0.337)


@pytest.mark.parametrize(
    ("slower", "met_by"),
    [
        ((1, 1, 1), {"all", "median", "best"}),
        ((1, 9, 1), {"median", "best"}),
        ((9, 9, 1), {"best"}),
        ((9, 9), set()),
    ],
)
def test_every_repeat_must_meet_it_unless_the_mark_says_otherwise(slower, met_by):
    runs = [sweep(f"job-{n}", by) for n, by in enumerate(slower)]
    assert {
        how for how in ("all", "median", "best") if not checked(*runs, min=15, repeats=how).missed
    } == met_by


def test_every_matching_size_must_meet_it():
    (text,) = texts(checked(sweep(), metric="latency_us", where={}, max=800))
    assert text == ": 843.86 µs at 16 MiB, 5.5% above the mark of 800"


def test_a_pair_whose_test_failed_misses_it_though_its_nodes_have_other_results():
    good = [sweep(f"{pair}.log@{','.join(pair)}") for pair in ("ab", "ac", "ad", "bc", "bd")]
    outcome = checked(*good, attempt("cd.log@c,d", ranks=None), attempt("get.log@a,b", op="get"), min=1)
    assert (texts(outcome), len(outcome.checked)) == ([" on c,d: its test failed (crashed)"], 6)


def test_a_failed_log_that_names_no_node_misses_it():
    assert texts(checked(sweep("a"), attempt("b"), min=1)) == [" in b/put.log: its test failed (crashed)"]


def test_a_node_with_no_valid_result_misses_it():
    good = [sweep(f"@n{n}") for n in range(4)]
    bad = (
        sweep("@short", sizes=SIZES[:-1]),
        attempt("@dead"),
        sweep("@idle", op="get"),
        sweep("@wrong", flag="wrong data"),
    )
    assert texts(checked(*good, *bad, min=1)) == [
        " on wrong: its result is not valid",
        " on dead: its test failed (crashed)",
        *(f" on {node}: no result" for node in ("idle", "short")),
    ]


def test_a_mark_for_one_device_leaves_the_others_alone():
    nodes = [sweep(f"@n{n}", 1 + 9 * (n == 3), device="MI250" if n == 3 else "AMD MI300X") for n in range(4)]
    outcome = checked(*nodes, where=LARGEST | {"device": "*MI300X"}, min=15)
    assert (len(outcome.checked), outcome.missed) == (3, [])


@pytest.mark.parametrize(
    ("target", "hint"),
    [
        ({"where": {"op": "putt"}}, "no result has op = 'putt'; the nearest is 'put'"),
        ({"where": {"msg_bytes": 2**40}}, "the nearest are '16 MiB', "),
        ({"where": {"opp": "put"}}, "did you mean 'op'?"),
        ({"metric": "bandwith_gbs"}, "did you mean 'bandwidth_gbs'?"),
        ({"metric": "msgs_per_s"}, "its results have no msgs_per_s"),
        ({"table": "sweep"}, "did you mean 'sweeps'?"),
        ({"table": "gemms", "metric": "tflops", "where": {}}, "there are no results in gemms"),
        ({"min": None}, "it needs a min or a max"),
    ],
)
def test_a_mark_that_matches_nothing_is_missed_with_a_hint(target, hint):
    (text,) = texts(checked(sweep(), **{"min": 1, **target}))
    assert hint in text


def test_any_table_has_marks_and_the_verdict_hears_of_them():
    rate = result("metrics", suite="llm", metric="rate", value=90, unit="tok/s")
    for least, alarm, clause in ((80, "", "the pass mark was met"), (100, "1 missed pass mark", "")):
        (found,) = sections(rate, targets=(Target("metrics", "value", min=least),))
        assert (found.alarm, found.result) == (alarm, clause)
    assert found.attention[0].text == "Value of metrics: 90.00 tok/s, 10.0% below the mark of 100"


def served(metric, value, unit, users):
    return result("metrics", suite="llm", metric=metric, value=value, unit=unit, parameters=f"users={users}")


def test_a_named_number_is_chosen_by_its_name_and_its_parameters():
    rows = served("rate", 90, "tok/s", 1), served("rate", 700, "tok/s", 8), served("wait", 5, "ms", 8)
    outcome = checked(*rows, table="metrics", metric="rate", where={"users": 8}, min=500)
    assert (outcome.name, outcome.worst, outcome.missed) == ("rate of users 8", 700, [])
    assert "the nearest are 'rate'" in checked(*rows, table="metrics", metric="rat", where={}, min=1).hint
    assert "mean 'users'" in checked(*rows, table="metrics", metric="rate", where={"user": 8}, min=1).hint


def test_one_mark_is_not_applied_to_two_units():
    rows = served("rate", 900, "MB/s", 1), served("rate", 40, "GB/s", 8)
    assert "GB/s and MB/s" in checked(*rows, table="metrics", metric="rate", where={}, min=30).hint


def test_the_hint_blames_the_one_condition_that_is_in_the_way():
    parts = sweep(op="put", ranks=4), sweep(op="get", ranks=8, dtype="half")
    hint = checked(*parts, where={"op": "put", "ranks": 8, "dtype": "half"}, min=1).hint
    assert hint == "no result that fits the rest has op = 'put'; the nearest is 'get'"
