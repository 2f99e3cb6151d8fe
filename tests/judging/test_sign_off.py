"""Accepting a cluster node by node, before and after a re-test."""

import itertools
import random

import openpyxl
import pytest

import reportgen
from benchmarks.cluster import rccl_log, write_cluster
from reportgen.judging.fleets.checks import as_table
from reportgen.judging.fleets.pairs import to_blame
from reportgen.judging.retests import with_retest
from reportgen.judging.sections.within import sections_of_run, sign_off_beside_changes
from reportgen.model.settings import Settings, Target
from tests.judging.fleet_runs import attempt, played, result, sweep
from tests.judging.runs import gemm, run

GATE = Settings(sign_off=True)
MARK = Target("sweeps", "latency_us", {"op": "put", "msg_bytes": 1024}, max=6, name="quick")


def pair(hosts, slower=1.0, op="put"):
    a, b = hosts
    if slower is None:
        # The host that prints the error is the one that lost its partner.
        return attempt(f"{op}_n{a}_n{b}.log@n{a}", op=op, ran_on=f"n{a},n{b}")
    return sweep(f"{op}_n{a}_n{b}.log@n{a},n{b}", slower, op)


def all_pairs(count, slower=lambda hosts: 1, op="put"):
    return [pair(hosts, slower(hosts), op) for hosts in itertools.combinations(range(count), 2)]


def singles(count, slower=None, op="put"):
    return [sweep(f"n{n}/{op}.log@n{n}", (slower or {}).get(n, 1), op) for n in range(count)]


def not_accepted(*parts, settings=GATE):
    return not_accepted_in(sections_of_run(run(*parts), settings)[0])


def not_accepted_in(section):
    nodes = section.nodes
    assert all(bool(node.reasons) == (node.status != "accepted") for node in nodes)
    return {node.node: node.status for node in nodes if node.status != "accepted"}


def blamed(count, is_bad):
    pairs = itertools.combinations(range(count), 2)
    return to_blame(as_table((f"{a},{b}", "peers", "put", "slow" * is_bad((a, b)), "", "") for a, b in pairs))


def retested(first, *later, settings=GATE):
    """The Re-test page's outcomes, and the nodes that are not accepted."""
    merged = run(*first)
    for parts in later:
        merged = with_retest(merged, run(*parts), settings)
    sections = sections_of_run(merged, settings)
    (page,) = (page for section in sections for page in section.pages if page.name == "Re-test")
    nodes = {n.node: n.status for section in sections for n in section.nodes if n.status != "accepted"}
    return {row["who"]: row["outcome"] for row in page.blocks[2].rows}, nodes


def test_a_node_is_named_for_many_bad_pairs_among_scattered_ones():
    scattered = set(random.Random(1).sample(list(itertools.combinations(range(1, 17), 2)), 25))
    assert blamed(17, lambda pair: pair in scattered or (pair[0] == 0 and pair[1] <= 13)) == {"0"}
    assert blamed(48, lambda pair: (7 in pair and sum(pair) % 3 == 0) or 9 in pair) == {"7", "9"}


@pytest.mark.parametrize("share", [0.02, 0.25, 0.6])
def test_bad_pairs_that_fall_at_random_seldom_name_a_node(share):
    chance = random.Random(2)
    assert sum(bool(blamed(16, lambda _: chance.random() < share)) for _ in range(40)) <= 3


def test_slow_and_failed_pairs_are_counted_together():
    parts = all_pairs(8, lambda hosts: 1 if 7 not in hosts else 2 if hosts[0] < 4 else None)
    signed, fleet = sections_of_run(run(*parts), GATE)
    assert not_accepted_in(signed) == {"n7": "rejected"}
    assert signed.nodes[0].reasons == (
        "slow in 4 and failed in 3 of its 7 pairs",
        "with n0: 50% slower than its peers in put, 2 ranks",
    )
    assert [finding.node for finding in fleet.findings] == ["n7"]
    assert fleet.attention[0].text.startswith("n7: slow in 4 and failed in 3 of its 7 pairs")


def test_a_dead_node_is_named_and_not_the_partners_that_print_the_error():
    parts = all_pairs(6, lambda hosts: None if 5 in hosts else 1)
    marked = Settings(targets=(MARK,))
    signed, fleet = sections_of_run(run(*parts), GATE)
    assert not_accepted_in(signed) == not_accepted(*parts, settings=marked) == {"n5": "rejected"}
    assert fleet.attention[0].text == "n5: failed in 5 of its 5 pairs"


def test_a_failing_node_is_not_called_slow_for_its_slow_partner():
    parts = all_pairs(10, lambda hosts: 2 if 0 in hosts else None if 9 in hosts else 1)
    signed, fleet = sections_of_run(run(*parts), GATE)
    assert not_accepted_in(signed) == {"n0": "rejected", "n9": "rejected"}
    assert [finding.node for finding in fleet.findings] == ["n0"]


def test_a_bad_pair_that_could_be_either_node_s_fault_rejects_neither():
    both = {"n1": "incomplete", "n3": "incomplete"}
    assert not_accepted(*all_pairs(6, lambda hosts: 2 if hosts == (1, 3) else 1)) == both
    all_miss = not_accepted(*all_pairs(4, lambda _: 2), settings=Settings(targets=(MARK,)))
    assert list(all_miss.values()) == ["incomplete"] * 4


def test_a_node_whose_only_partners_were_bad_is_neither_accepted_nor_rejected():
    ring = [pair(hosts, 2 if {2, 4} & set(hosts) else 1) for hosts in itertools.pairwise(range(14))]
    assert not_accepted(*ring) == {"n2": "rejected", "n4": "rejected", "n3": "incomplete"}
    couples = [pair((n, n + 1), 2 if n == 0 else 1, "get") for n in range(0, 10, 2)]
    assert not_accepted(*singles(10, {0: 2}), *couples) == {"n0": "rejected", "n1": "incomplete"}


def test_a_node_is_accepted_only_on_evidence():
    fleet = singles(6)
    assert not_accepted(*fleet) == {}
    assert not_accepted(*fleet, *singles(5, op="get")) == {"n5": "incomplete"}
    assert not_accepted(*fleet, *all_pairs(5, op="get")) == {"n5": "incomplete"}
    assert not_accepted(*fleet, sweep("n6/get.log@n6", op="get"))["n6"] == "incomplete"
    assert not_accepted(*fleet, attempt("n2/get.log@n2", "unknown", "get")) == {"n2": "incomplete"}
    assert not_accepted(*fleet, attempt("n2/get.log@n2", op="get")) == {"n2": "rejected"}
    assert not_accepted(*fleet, result("files", "n4/x.log", status="unread")) == {"n4": "incomplete"}
    typo = Settings(targets=(Target("sweeps", "latency_us", {"op": "putt"}, max=6),))
    assert list(not_accepted(*fleet, settings=typo).values()) == ["incomplete"] * 6


def test_of_two_speeds_only_a_pass_mark_accepts_the_lower():
    fleet = singles(10, dict.fromkeys(range(7), 1.15))
    assert not_accepted(*fleet) == {f"n{n}": "incomplete" for n in range(7)}
    assert not_accepted(*fleet, settings=Settings(targets=(MARK,))) == {}


def test_a_fault_of_no_known_node_keeps_the_whole_from_being_signed():
    section = sections_of_run(run(*singles(4), attempt("all.log", op="get")), GATE)[0]
    assert section.pages[0].blocks[0].text.startswith("Not signed off: all 4 nodes are accepted, but")


def test_a_night_has_nodes_too():
    night = singles(6, {1: 2})
    (section,) = sign_off_beside_changes(played(night, night).judge().within, run(*night), GATE)
    assert (section.nodes[0].node, section.nodes[0].status, section.attention) == ("n1", "rejected", ())


def test_a_retest_says_what_was_repaired_and_what_was_not():
    first = [*singles(12, {1: 2, 2: 2, 3: 2}), *singles(11, op="get")]
    later = [sweep("a.log@n1"), sweep("b.log@n2", 2), attempt("c.log@n4"), sweep("d.log@n11", op="get")]
    outcomes, nodes = retested(first, later)
    assert outcomes == {
        "n1": "Repaired",
        "n2": "Not repaired",
        "n3": "Not re-tested",
        "n4": "Newly found",
        "n11": "Repaired",
    }
    assert nodes == dict.fromkeys(["n2", "n3", "n4"], "rejected")
    assert retested(first, later, [sweep(f"n{n}/put.log@n{n}") for n in (2, 3, 4)])[1] == {}


def test_a_retest_of_the_bad_pairs_alone_lacks_nothing():
    first = all_pairs(8, lambda hosts: 1 if 7 not in hosts else 2 if hosts[0] < 4 else None)
    assert retested(first, [pair((n, 7)) for n in range(7)]) == ({"n7": "Repaired"}, {})
    outcomes, nodes = retested(first, [pair((n, 7)) for n in range(6)])
    assert (outcomes, nodes) == ({"n7": "Not re-tested"}, {"n6": "incomplete", "n7": "incomplete"})


@pytest.mark.parametrize(
    ("other", "again"),
    [
        (sweep("n1/b.log@n1", 2), sweep("n1/put.log@n1")),
        (sweep("n1/put.log@n1", 2, ranks=4), sweep("x.log@n1")),
        (attempt("n1/wide.log@n1", ranks=None), sweep("x.log@n1")),
        (attempt("n1/get.log@n1", op="get"), attempt("n1/get.log@n1", "skipped", "get")),
    ],
)
def test_a_retest_does_not_clear_what_it_did_not_repeat(other, again):
    merged = with_retest(run(*singles(4), other), run(again), GATE)
    table, row = other[0]
    assert (merged.tables[table]["source"] == row["source"]).any()


def test_a_retest_of_one_direction_does_not_clear_the_other():
    merged = with_retest(
        run(sweep("all.log@a,b", 2), sweep("all.log@b,a", 2)), run(sweep("all.log@a,b")), GATE
    )
    assert set(merged.sweeps.loc[merged.sweeps["source"] == "all.log", "node"]) == {"b,a"}


def test_a_retest_replaces_only_the_gemms_that_it_timed():
    merged = with_retest(run(gemm(1, 10.0), gemm(2, 20.0)), run(gemm(2, 15.0)), GATE)
    assert merged.gemms[["m", "time_us"]].values.tolist() == [[1, 10], [2, 15]]


def test_a_retest_that_holds_the_first_logs_is_refused(tmp_path):
    with pytest.raises(reportgen.ReportgenError, match="folder of their own"):
        reportgen.build(tmp_path / "logs", tmp_path / "report.md", retest=tmp_path)


def test_folders_with_no_node_are_replaced_only_where_it_is_plain_which():
    first = [sweep(f"c3-{n}", 2 if n == 1 else 1) for n in range(6)]
    assert retested(first, [sweep("c3-1")])[0] == {"c3-1/put.log": "Repaired"}
    assert retested(first, [sweep("put.log")])[0] == {"c3-1/put.log": "Not re-tested"}


def test_the_command_signs_off_a_cluster_after_a_retest_inside_its_logs(cli, tmp_path):
    logs = write_cluster(tmp_path / "logs", 8, slow={5: 1.25}, collectives=["all_reduce"])
    assert reportgen.build(logs, tmp_path / "plain.md").summary.nodes == ()
    done = cli("build", "logs", "--fail-on-outlier", "--json", "-o", "before.md")
    assert (done.status, done.json["nodes"][0]["node"]) == (3, "node005")
    assert [node["status"] for node in done.json["nodes"]] == ["rejected"] + ["accepted"] * 7

    (logs / "again").mkdir()
    (logs / "again" / "slurm-17.out").write_text(rccl_log("all_reduce", "node005", random.Random(3)))
    done = cli(
        "build",
        "logs",
        "--retest",
        "logs/again",
        "--layout",
        "{node}/{test}.log",
        "--fail-on-outlier",
        "--json",
    )
    assert (done.status, done.json["tone"], done.json["counts"]["tests"]) == (0, "good", 16)
    assert {node["status"] for node in done.json["nodes"]} == {"accepted"}
    assert done.json["verdict"].startswith("Signed off after the re-test. ")
    book = openpyxl.load_workbook(tmp_path / "report.xlsx", read_only=True)
    cells = {name: {cell for row in book[name].values for cell in row} for name in book.sheetnames}
    assert {"All 8 nodes are accepted.", "node005", "Supplier"} <= cells["Sign-off"]
    assert {"node005", "Repaired"} <= cells["Re-test"]
    assert {"again/slurm-17.out", "replaced by again/slurm-17.out"} <= cells["Files"]


def test_a_pair_s_log_keeps_both_hosts_when_its_error_names_one(tmp_path):
    head = rccl_log("all_reduce", "node001", random.Random(1)).partition("#\n#     ")[0]
    error = "node001: Test NCCL failure common.cu:1279 'remote process exited or there was a network error'\n"
    (tmp_path / "pair.log").write_text(head.replace("node001", "node002", 4) + error)
    assert reportgen.load(tmp_path).tests[["node", "ran_on"]].values.tolist() == [
        ["node001", "node001,node002"]
    ]


def test_a_node_whose_retest_crashes_trips_the_gate(cli, tmp_path):
    write_cluster(tmp_path / "logs", 4, slow={3: 1.25}, collectives=["all_reduce"])
    rows = rccl_log("all_reduce", "node003", random.Random(3)).partition("# Out of bounds")[0]
    (tmp_path / "again").mkdir()
    (tmp_path / "again" / "all_reduce.log").write_text(f"{rows}Segmentation fault (core dumped)\n")
    command = ("build", "logs", "--retest", "again", "--fail-on-outlier", "--json", "-o", "out.md")
    done = cli(*command)
    assert (done.status, done.json["nodes"][0]["node"], done.json["nodes"][0]["status"]) == (
        3,
        "node003",
        "rejected",
    )
    assert cli(*command, "--where", "status!=failed").status == 0
