import dataclasses
import itertools

import numpy as np
import pytest
from msgspec.structs import replace

from reportgen.api.judged import comparison_document
from reportgen.judging.fleets.within import within_run
from reportgen.judging.sections.within import sections_within
from reportgen.model.settings import Settings, Target
from tests.judging.fleet_runs import SIZES, attempt, played, result, sections, sweep
from tests.judging.runs import compared, run


def fleet(count, slower=None, path="node{:02}", noise=0.01, seed=0, **cells):
    """`slower` gives some nodes, by number, a factor or one for each size."""
    random, parts = np.random.default_rng(seed), []
    for n in range(count):
        own, level = (slower or {}).get(n, 1), random.normal(1, noise)
        by = {
            s: (own.get(s, 1) if isinstance(own, dict) else own) * random.normal(level, noise) for s in SIZES
        }
        parts.append(sweep(path.format(n), by, **cells))
    return parts


def section(*parts):
    (found,) = sections(*parts)
    return found


def named(*parts):
    return [f.node for found in sections(*parts) for f in found.findings]


def last_night(nights):
    return sections_within(played(*nights).judge().within)[-1]


def warned(*parts):
    """The places that stand apart, where no node does."""
    found = sections(*parts)
    assert not any(one.alarm for one in found)
    return [item.text for one in found for item in one.attention if item.tone == "warning"]


def test_exactly_the_slow_nodes_are_named_each_on_one_line():
    slow = {7: 1.2, 23: 1.3, 41: 1.1}
    found = section(*fleet(64, slow), *fleet(64, slow, op="get", seed=1))
    assert found.alarm == "3 slow nodes"
    assert [item.text.split(":")[0] for item in found.attention] == ["node23", "node07", "node41"]
    (heatmap,) = found.pages[1].blocks
    (part,) = heatmap.parts
    assert (part.headers, part.rows[0]["node"], part.values.shape) == (["put", "get"], "node23", (64, 2))
    assert part.values[0] == pytest.approx(1 / 1.3, abs=0.03)
    assert [series.name for series in found.charts[0].series] == [
        "Median of 64",
        "node23",
        "node07",
        "node41",
    ]


def test_a_finding_gives_the_node_the_test_the_sizes_and_the_gap():
    (finding,) = section(*fleet(4, {2: 1.25}, noise=0)).findings
    assert finding.text == "put, 2 ranks on node02: bus bandwidth 20% below the median from 1 KiB to 16 MiB"
    assert (finding.kind, finding.source, finding.change) == ("outlier", "node02/put.log", -0.2)
    assert finding.new / finding.old == pytest.approx(0.8)


def test_a_healthy_fleet_raises_no_alarm():
    found = section(*(part for n in range(6) for part in fleet(64, noise=0.02, op=f"op{n}", seed=n)))
    assert (found.alarm, found.attention, found.result) == (
        "",
        [],
        "none of the 64 nodes is slower than its peers",
    )


def test_a_node_that_is_slow_only_at_large_sizes_is_found():
    (finding,) = section(*fleet(16, {3: dict.fromkeys(SIZES[-2:], 1.3), 5: {SIZES[2]: 2}})).findings
    assert (finding.node, finding.sizes) == ("node03", "from 4 MiB to 16 MiB")


@pytest.mark.parametrize("count", [3, 4])
def test_a_bad_one_among_few_is_found_only_if_the_others_agree(count):
    assert named(*fleet(count, {1: 1.2}, noise=0.005)) == ["node01"]
    assert named(*fleet(count, {0: 0.85, 1: 1.2}, noise=0.005)) == []


@pytest.mark.parametrize(
    ("path", "said"),
    [
        ("c3-{}", "c3-12/ is 50% slower than the other 5 folders"),
        ("2026-{}", "2026-12/ is 50% slower than the other 5 folders"),
        ("job-1/box{}x", "box12x/ is 50% slower than the other 5 folders"),
        ("c3-{0}/put_c3-{0}.log", "c3-12/ is 50% slower than the other 5 folders"),
        ("{}x_fp4.log@vega", "12x_fp4.log is 50% slower than the other 5 files"),
        ("2026-03-{}", "2026-03-12 is 50% slower than the other 5 dates"),
    ],
)
def test_a_place_that_is_no_node_is_a_warning_under_its_own_name(path, said):
    assert warned(*(sweep(path.format(n), 1 + (n == 12)) for n in range(10, 16))) == [
        f"{said}, in put, 2 ranks"
    ]


def test_a_folder_that_is_slow_in_a_few_of_its_tests_says_in_how_many():
    parts = (
        sweep(f"{folder}/{op}.log", 1 + (folder == "d" and op == "get"), op)
        for folder in "abcd"
        for op in ("put", "get", "add")
    )
    assert warned(*parts) == [
        "d/ is slower in 1 of its 3 tests; at worst 50% slower than the other 3 folders, "
        "in get, 2 ranks (get.log)"
    ]


def test_a_median_of_the_faster_half_says_so():
    found = section(*(sweep(name, by) for name, by in zip("abcd", (1, 1, 2, 2), strict=True)))
    assert found.pages[0].blocks[-1].charts[0].series[0].name == "Median of the fastest 2"
    assert "50% slower than the fastest 2 folders" in found.attention[0].text


def test_a_few_single_nodes_do_not_stand_for_a_fleet_of_sets():
    sets = (sweep(f"job{n}.log@a{n},b{n},c{n}", 1 + (n == 2), ranks=24) for n in range(6))
    (figure,) = section(*(sweep(f"one{n}.log@a{n}") for n in range(4)), *sets).figures
    assert (figure.label, figure.value) == ("Sets up to speed", "9 of 10")


def test_a_heading_that_stands_apart_is_a_warning():
    tables = (
        sweep("", 1 + (name == "far"), logged_settings=f"heading={name}") for name in ("a", "b", "c", "far")
    )
    assert warned(*tables) == ["far is 50% slower than the other 3 headings, in put, 2 ranks"]


def test_folders_that_disagree_anyway_give_no_warning():
    assert warned(*(sweep(f"size{n}", by) for n, by in enumerate((0.8, 0.9, 1, 1, 1.1, 1.2, 9)))) == []


def test_what_a_layout_names_is_not_expected_to_agree():
    clouds = run(*(sweep(name, 1 + (name == "c")) for name in "abcd"))
    tables = {name: frame.assign(cloud=frame["folder"]) for name, frame in clouds.tables.items()}
    assert not within_run(dataclasses.replace(clouds, tables=tables, layout=("cloud",)), Settings()).flagged


@pytest.mark.parametrize("folder", ["node0{}", "c3-{}"])
def test_a_container_s_node_is_shown_with_its_folder(folder):
    found = section(*(sweep(f"{folder.format(n)}@f3a{n}bc", 1 + (n == 3)) for n in range(6)))
    assert found.culprits == [f"f3a3bc ({folder.format(3)})"] and found.findings[0].node == "f3a3bc"


def test_a_variable_that_differs_on_every_node_stops_nothing():
    parts = (sweep(f"node{n}", 1 + (n == 2), logged_settings=f"NCCL_HOSTID={n}") for n in range(6))
    assert named(*parts) == ["node2"]


def test_a_noisy_healthy_fleet_raises_no_alarm():
    parts = (part for n in range(6) for part in fleet(32, noise=0.04, op=f"op{n}", seed=n))
    assert section(*parts).attention == []


def test_a_node_that_alone_has_a_setting_is_judged_with_the_rest():
    found = section(*fleet(5), sweep("node50", 2, logged_settings="NCCL_ALGO=Tree"))
    assert [finding.node for finding in found.findings] == ["node50"]
    assert found.attention[0].text.endswith("ALGO Tree, where its peers have unset")


def test_a_node_with_no_peers_is_not_passed_over_in_silence():
    found = section(*fleet(5), sweep("node51", 2, device="MI250"))
    assert not found.findings and found.result.endswith("but 1 more had no peers")
    assert [(item.tone, item.text.split()[0]) for item in found.attention] == [("warning", "node51")]


@pytest.mark.parametrize(
    ("slow", "by", "expected"), [(4, 1.25, 4), (5, 1.25, 0), (5, 4, 5), (6, 4, 6), (4, 1.12, 4), (4, 1.03, 0)]
)
def test_a_fleet_with_two_speeds(slow, by, expected):
    assert len(named(*fleet(8, dict.fromkeys(range(slow), by)))) == expected


@pytest.mark.parametrize(("across", "expected"), [(10, 9), (1.5, 0)])
def test_pairs_across_switches_may_be_somewhat_slower(across, expected):
    pairs = itertools.combinations(range(6), 2)
    assert (
        len(named(*(sweep(f"put.log@n{a},n{b}", across if a < 3 <= b else 1) for a, b in pairs))) == expected
    )


def test_a_node_that_is_left_out_of_its_pairs():
    pairs = [*itertools.combinations(range(5), 2), (0, 5)]
    (finding,) = section(*(sweep(f"put.log@n{a},n{b}") for a, b in pairs)).findings
    assert (finding.kind, finding.node) == ("missing", "n5") and "4 of its pairs" in finding.text
    assert named(*(sweep(f"put.log@n{n},n{(n + 1) % 8}") for n in range(8))) == []
    assert named(*(sweep(f"put.log@n{a},n{b}") for a, b in pairs), attempt("put.log@n1,n5")) == []
    racks = [*itertools.combinations(range(8), 2), *itertools.combinations(range(8, 11), 2)]
    assert named(*(sweep(f"put.log@n{a},n{b}") for a, b in racks)) == []


def test_a_fleet_whose_majority_is_slower_is_not_called_even():
    found = section(*fleet(6, dict.fromkeys(range(4), 1.5)))
    assert not found.findings and "none" not in found.result
    assert [(item.tone, item.label) for item in found.attention] == [("warning", "Two speeds")]


def test_an_experiment_another_device_or_number_of_hosts_makes_other_peers():
    others = [sweep(f"node5{n}", 2, logged_settings="NCCL_ALGO=Tree") for n in range(3)]
    assert named(*fleet(9), *others) == named(*fleet(5), *others) == ["node50", "node51", "node52"]
    assert named(*fleet(9), sweep("node00", 2, logged_settings="NCCL_ALGO=Tree")) == []
    assert named(*fleet(4), sweep("node51", 2, device="MI250")) == []
    assert named(*fleet(4, path="put.log@n{}"), sweep("put.log@n1,n2", 2)) == []


@pytest.mark.parametrize(
    "path", ["put.log@h{}", "gpu{:02}", "x9c0s{}b0n0", "ip-10-0-{0}-{0}", "put_{0}.log@h{0}"]
)
def test_nodes_are_known_by_their_logs_or_their_paths(path):
    assert len(named(*fleet(6, {3: 1.5}, path))) == 1


def pairs(hosts, slow):
    return [
        sweep(f"{a}_{b}.log@{a},{b}", 2 if slow(a + b) else 1) for a, b in itertools.combinations(hosts, 2)
    ]


def test_a_node_is_blamed_only_if_all_its_pairs_are_slow():
    found = section(*pairs("abcd", lambda pair: pair == "bd"))
    assert (found.alarm, found.findings[0].node) == ("1 slow pair", "b,d")
    (heatmap,) = found.pages[1].blocks
    assert heatmap.parts[0].values[3].round(2).tolist()[:3] == [1, 0.5, 1]
    assert named(*pairs("abcd", lambda pair: "c" in pair)) == ["c"]
    assert named(*pairs("abcdef", lambda pair: pair in ("ab", "ac"))) == ["a,b", "a,c"]


def test_a_slow_link_is_an_outlier_among_its_like():
    def link(src, dst, value, peers="xGMI link"):
        cells = {"metric": "bandwidth", "unit": "GB/s", "better": "higher", "value": value, "peers": peers}
        return result("metrics", "@vega", suite="tb", parameters=f"src={src}, dst={dst}", **cells)

    links = [link(a, b, 24 if a + b == "12" else 48) for a, b in itertools.permutations("0123", 2)]
    found = section(*links, link("cpu", "0", 20, "PCIe link"))
    assert found.alarm == "1 slow xGMI link"
    assert [f.text for f in found.findings] == [
        "tb bandwidth (src=1, dst=2) on vega: 50% below the median xGMI link"
    ]


def test_a_node_that_lacks_a_test_is_a_finding_unless_the_test_failed():
    parts = [*fleet(6), *fleet(5, op="get")]
    (finding,) = section(*parts).findings
    assert finding.text == "get, 2 ranks on node05: missing, though 5 of its peers ran it"
    assert named(*parts, attempt("node05", op="get", ranks=None)) == []
    assert named(*fleet(6), *fleet(3, op="get")) == []


def test_a_node_s_odd_firmware_is_shown_beside_its_slowness():
    facts = [
        result("environment", f"node{n:02}/env.log", key="vbios", value="old" if n in (1, 4) else "new")
        for n in range(8)
    ]
    slow, differs = section(*fleet(8, {1: 1.5}), *facts).attention
    assert slow.text.endswith("; VBIOS old, where its peers have new")
    assert (differs.label, differs.text[:7]) == ("Differs", "node04:")


def test_a_node_that_stays_slow_is_known():
    def tonight(*slow):
        nights = [fleet(6, {2: by}, seed=n) for n, by in enumerate(slow)]
        found = last_night(nights)
        return found.alarm, found.findings[0].since, found.attention[0].label

    assert tonight(1, 1, 1.3) == ("1 slow node", "2026-03-03", "Slow node")
    assert tonight(1, 1.3, 1.3) == ("", "2026-03-02", "Known")


def test_a_slow_node_is_news_or_known_whatever_the_whole_fleet_did():
    def night(node, rest):
        return fleet(6, dict.fromkeys(range(6), rest) | {2: node}, noise=0)

    assert last_night([night(1, 1), night(1, 1), night(1, 0.7)]).alarm == "1 slow node"
    assert last_night([night(1.2, 1), night(1.2, 1), night(2.4, 2)]).alarm == ""


@pytest.mark.parametrize("targets", [(), (Target("sweeps", "latency_us", {"msg_bytes": 1024}, max=6),)])
def test_accepting_a_slow_node_or_a_missed_mark_ends_with_its_repair(targets):
    lab = played(fleet(6, noise=0), fleet(6, {2: 1.3}, noise=0))
    lab.settings = replace(lab.settings, targets=targets)
    lab.accept()

    def tonight(by):
        return lab.night(*fleet(6, {2: by}, noise=0)).within.flagged[-1:]

    assert [one.finding.state for by in (1.3, 1.3, 1) for one in tonight(by)] == ["accepted", "accepted"]
    (again,) = tonight(1.3)
    assert (again.finding.state, again.finding.is_news) == ("confirmed", True)


def test_an_accepted_slow_node_is_news_again_once_it_is_twice_as_far_behind():
    lab = played(fleet(6, noise=0), fleet(6, {2: 1.1}, noise=0))
    lab.accept()
    found = [lab.night(*fleet(6, {2: by}, noise=0)).within.flagged[0].finding for by in (1.15, 1.5)]
    assert [(finding.state, finding.is_news) for finding in found] == [
        ("accepted", False),
        ("confirmed", True),
    ]


def test_the_fleet_s_headers_keep_a_test_s_parameters_whole():
    test = {"suite": "lab", "metric": "rate", "parameters": "a=1, b=2", "value": 5.0, "better": "higher"}
    rows = (result("metrics", f"node{n}@node{n}", benchmark=name, **test) for n in range(4) for name in "xy")
    (part,) = section(*rows).pages[-1].blocks[0].parts
    assert part.headers == ["lab x rate (a=1, b=2)", "lab y rate (a=1, b=2)"]


def test_a_side_s_repeats_are_judged_together():
    repeats = [run(*fleet(4, {1: 1.5, 2: once}, noise=0)) for once in (1, 3, 1)]
    base = run(*fleet(4, noise=0))
    document = comparison_document(base, compared(base, repeats, base), Settings())
    assert [(f.node, f.side) for f in document.summary.findings if f.kind == "outlier"] == [("node01", "B")]
    assert "Fleet (B)" in [page.name for page in document.pages]


@pytest.mark.parametrize("path", ["node{0}/put_gpu{1}.log", "gpu0{0}/put_gpu{1}.log", "{0}/gpu{1}.log@h{0}"])
def test_a_node_with_a_log_for_each_gpu_is_one_node(path):
    found = section(*(sweep(path.format(n, gpu), 1 + (n == 3)) for n in range(1, 6) for gpu in range(4)))
    assert (found.alarm, found.figures[0].value, len(found.attention)) == ("1 slow node", "4 of 5", 1)


def test_a_node_that_was_captured_but_ran_nothing_is_a_finding():
    hosts = {f"node{n:02}/env.log": f"node{n:02}" for n in range(5)} | {"env.log": "login"}
    facts = [result("environment", path, key="host", value=host) for path, host in hosts.items()]
    assert named(*fleet(4), *facts) == ["node04"]


def test_a_range_of_sizes_counts_only_if_it_is_long_and_far_behind():
    def slow_at(sizes, by):
        return named(*fleet(16, {3: dict.fromkeys(sizes, by)}, noise=0.002))

    assert slow_at(SIZES[1:4], 1.3) == ["node03"]
    assert slow_at(SIZES[1:3], 1.3) == slow_at(SIZES[1:4], 1.07) == []


def test_where_single_logs_are_often_slow_for_a_night_one_more_is_only_a_suspect():
    def state_after(*spikes):
        nights = [
            [*fleet(6, {node: 1.3}, seed=n), *fleet(6, op="get", seed=n)]
            for n, node in enumerate([*spikes, None, 5])
        ]
        return [one.finding.state for one in played(*nights).judge().within.flagged]

    assert state_after(None, None, None, None) == ["confirmed"]
    assert state_after(None, 1, None, 2) == ["suspect"]


def test_a_fleet_that_is_judged_a_few_tests_at_a_time_gives_the_same_findings(monkeypatch):
    parts = [*fleet(8, {2: 1.5}), *fleet(8, {5: 1.3}, op="get"), *fleet(7, op="swap")]
    whole = section(*parts).findings
    monkeypatch.setattr("reportgen.judging.fleets.peers._RESULTS_AT_ONCE", 5)
    assert section(*parts).findings == whole and len(whole) == 3
