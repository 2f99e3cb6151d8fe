import pytest

import reportgen
from reportgen.document import document_of
from reportgen.judging.sections.ranking import ranking_section
from reportgen.model.blocks import Charts, Listing
from reportgen.model.settings import Settings
from tests.judging.fleet_runs import attempt, result, run
from tests.support import rocshmem_log, write_tree

SIZES = [4**power for power in range(2, 12)]


def osu(slower=1.0, op="Allreduce", noise=0.0, seed=0, above=0):
    rows = [
        (size, (20 + size / 100) * (slower if size > above else 1) * (1 + noise * (seed - 1)))
        for size in SIZES
    ]
    return f"# OSU MPI {op} Latency Test v7.5\n# Size       Avg Latency(us)\n" + "".join(
        f"{size}   {time:.2f}\n" for size, time in rows
    )


def ranked(root, files, **settings):
    """The ranking's own section."""
    settings = reportgen.load_settings(**settings)
    return ranking_section(reportgen.load(write_tree(root, files), settings), settings.by, settings)


def report_of(root, files, **settings):
    settings = reportgen.load_settings(**settings)
    return document_of(reportgen.load(write_tree(root, files), settings), settings)


def scores(ranked):
    return {rank.name: pytest.approx(rank.score, abs=0.002) for rank in ranked.ranking}


def winners(ranked):
    listing = [block for block in ranked.pages[0].blocks if isinstance(block, Listing)][-1]
    return [(row["sizes"], row["winner"]) for row in listing.rows]


def chart_titles(ranked):
    return [
        chart.title for block in ranked.pages[0].blocks if isinstance(block, Charts) for chart in block.charts
    ]


def test_tests_are_matched_whatever_their_files_are_called(tmp_path):
    files = {"east/ar.log": osu(2), "east/bc.log": osu(0.5, "Broadcast"), "east/only.log": osu(1, "Gather")}
    files |= {
        "west/x/one.txt": osu(1),
        "west/x/two.txt": osu(2, "Broadcast"),
        "north/a.out": osu(4) + osu(2, "Broadcast"),
    }
    document = report_of(tmp_path, files, layout="{cloud}", by="cloud")
    assert list(scores(document.summary).items()) == [("east", 0.5**0.5), ("west", 0.5), ("north", 0.25)]
    assert "east leads and is 41% faster than west" in document.summary.verdict and "regression" not in repr(
        document.summary
    )


def test_each_range_of_sizes_has_its_winner(tmp_path):
    section = ranked(
        tmp_path, {"a/x.log": osu(1.5, above=2**20), "b/x.log": osu(1.2)}, layout="{build}", by="build"
    )
    assert winners(section) == [("16 B to 4 KiB", "a"), ("16 KiB to 1 MiB", "a"), ("4 MiB", "b")]


@pytest.mark.parametrize(("noise", "winner"), [(0.1, "tie: a and b"), (0.002, "a")])
def test_a_difference_within_the_spread_of_repeats_is_a_tie(tmp_path, noise, winner):
    files = {
        f"{side}/run{seed}.log": osu(slower, noise=noise, seed=seed)
        for side, slower in (("a", 1), ("b", 1.03))
        for seed in range(3)
    }
    document = report_of(tmp_path, files, layout="{build}", by="build")
    assert {found for _, found in winners(document)} == {winner}
    assert (document.summary.figures[0].value == "A tie") == (winner != "a")


def test_unlike_places_of_one_contender_are_separate_tests(tmp_path):
    files = {"a/near.log": osu(1), "a/far.log": osu(10), "b/near.log": osu(2), "b/far.log": osu(80)}
    assert scores(ranked(tmp_path, files, layout="{build}", by="build")) == {"a": 1, "b": 0.25}


def test_other_names_of_the_layout_keep_tests_apart_and_a_number_gives_scaling_charts(tmp_path):
    files = {
        f"{cloud}/size{nodes}/x.log": osu(slower * nodes)
        for cloud, slower in (("a", 1), ("b", 3))
        for nodes in (2, 4, 16)
    }
    files.pop("b/size16/x.log")
    by_cloud = ranked(tmp_path, files, layout="{cloud}/size{nodes}", by="cloud")
    by_nodes = ranked(tmp_path, files, layout="{cloud}/size{nodes}", by="nodes")
    assert scores(by_cloud) == {"a": 1, "b": 1 / 3} and scores(by_nodes) == {"2": 1, "4": 0.5, "16": 0.125}
    [scaling] = [
        c
        for b in by_nodes.pages[0].blocks
        if isinstance(b, Charts)
        for c in b.charts
        if c.title.endswith("cloud=a by nodes")
    ]
    assert scaling.categories == ["2", "4", "16"] and not any(
        " by cloud" in title for title in chart_titles(by_cloud)[1:]
    )


def test_a_fact_can_be_ranked_and_what_lacks_it_is_counted(tmp_path):
    files = {"old/x.log": osu(1.25), "new/y.log": osu(1), "other/z.log": osu(9)}
    document = report_of(tmp_path, files, by="ROCm", folders={"old": {"rocm": "6.4"}, "new": {"rocm": "7.0"}})
    assert scores(document.summary) == {"7.0": 1, "6.4": 0.8}
    assert [item.text for item in document.summary.attention] == ["1 file with results had no ROCm"]


def test_suites_are_ranked_on_like_operations_in_one_unit(tmp_path):
    put = rocshmem_log([(size, 5.0, 10.0) for size in SIZES])
    bandwidth = "# OSU MPI Bandwidth Test v7.5\n# Size      Bandwidth (MB/s)\n" + "".join(
        f"{size}   10000.00\n" for size in SIZES
    )
    document = report_of(tmp_path, {"put.log": put, "bw.log": bandwidth, "ar.log": osu()}, by="suite")
    assert scores(document.summary) == {"rocSHMEM": 1, "OSU": 1e9 / 2**30}
    assert sum("latency is" in getattr(block, "text", "") for block in document.pages[0].blocks) == 2


def test_with_nothing_in_common_there_is_no_ranking(tmp_path):
    summary = report_of(
        tmp_path, {"a/x.log": osu(), "b/x.log": osu(op="Gather")}, layout="{build}", by="build"
    ).summary
    assert (
        summary.ranking == ()
        and summary.tone == "warning"
        and "no test has a result for every value of build" in summary.attention[0].text
    )


def test_a_name_that_nothing_has_is_refused_with_the_nearest(tmp_path):
    with pytest.raises(reportgen.ReportgenError, match="did you mean 'cloud'"):
        ranked(tmp_path, {"a/x.log": osu()}, layout="{cloud}", by="clouds")


@pytest.mark.parametrize(("far", "score", "left_out"), [(10, 0.5, 1), (1.01, 0.5, 0)])
def test_unlike_places_that_disagree_give_no_median(tmp_path, far, score, left_out):
    files = {"a/near.log": osu(1), "a/far.log": osu(far), "b/x.log": osu(2.01)}
    files |= {"a/g.log": osu(1, "Gather"), "b/g.log": osu(2, "Gather")}
    section = ranked(tmp_path, files, layout="{build}", by="build")
    assert scores(section) == {"a": 1, "b": score}
    assert (
        sum(
            "a has unlike logs of allreduce, mpi: a/far.log, a/near.log" in item.text
            for item in section.attention
        )
        == left_out
    )


def test_nodes_that_only_their_folders_name_can_be_ranked(tmp_path):
    files = {f"node0{n}/x.log": osu(n) for n in (1, 2)}
    assert scores(ranked(tmp_path, files, by="node")) == {"node01": 1, "node02": 0.5}


def test_tests_are_listed_in_the_order_of_their_numbers(tmp_path):
    files = {f"{cloud}/size{nodes}/x.log": osu(nodes) for cloud in "ab" for nodes in (128, 32, 8)}
    section = ranked(tmp_path, files, layout="{cloud}/size{nodes}", by="cloud")
    listing = [block for block in section.pages[0].blocks if isinstance(block, Listing)][-1]
    assert [row["test"].split("=")[-1] for row in listing.rows[::3]] == ["8", "32", "128"]


def lab(*rows):
    parts = [
        result("metrics", node, suite="lab", metric=m, value=v, unit=u, better=b) for node, m, v, u, b in rows
    ]
    return run(*parts)


@pytest.mark.parametrize("results", [run(attempt("@a")), lab(("@a", "heat", 40, "C", None))])
def test_a_run_with_nothing_to_rank_still_gets_its_report(results):
    summary = document_of(results, Settings(by="node")).summary
    assert summary.ranking == () and "No ranking" in [item.label for item in summary.attention]


def test_a_test_whose_units_differ_is_named_and_not_scored():
    rates = ("@a", "rate", 900, "MB/s", "higher"), ("@b", "rate", 40, "GB/s", "higher")
    waits = ("@a", "wait", 2, "ms", "lower"), ("@b", "wait", 1, "ms", "lower")
    document = document_of(lab(*rates, *waits), Settings(by="node"))
    assert scores(document.summary) == {"b": 1, "a": 0.5}
    assert any(item.text.startswith("lab rate: their units differ") for item in document.summary.attention)


def test_gemms_are_matched_whatever_their_files_call_their_workloads(tmp_path):
    def log(gflops):
        header = "transA,transB,M,N,K,alpha,lda,beta,ldb,ldc,rocblas-Gflops,us\n"
        return header + f"N,N,1000,1000,1000,1,1000,0,1000,1000,{gflops},{2e6 / gflops:.3f}\n"

    files = {"old/square.csv": log(40_000), "new/second_try.csv": log(50_000)}
    assert scores(ranked(tmp_path, files, layout="{build}", by="build")) == {"new": 1, "old": 0.8}


def test_a_contender_that_stopped_early_is_said_to_be_ranked_in_part(tmp_path):
    short = "".join(osu(0.5).splitlines(keepends=True)[:-3])
    section = ranked(tmp_path, {"a/x.log": short, "b/x.log": osu()}, layout="{cloud}", by="cloud")
    assert any(item.text.endswith("lacking for a in 1 test") for item in section.attention)


def test_a_lead_of_under_a_hundredth_is_a_tie_however_well_the_repeats_agree(tmp_path):
    files = {
        f"{name}/run{n}/allreduce.log": osu(slower, noise=0.0005, seed=n)
        for name, slower in (("a", 1), ("b", 1.006))
        for n in range(3)
    }
    section = ranked(tmp_path, files, layout="{library}/run{repeat}", by="library")
    assert {winner for _, winner in winners(section)} == {"tie: a and b"}


def said(ranked):
    return [item.text for item in ranked.attention]


def bandwidth(rate):
    rows = "".join(f"{size}   {rate + size / 1e3:.2f}\n" for size in SIZES)
    return f"# OSU MPI Bandwidth Test v7.5\n# Size      Bandwidth (MB/s)\n{rows}"


PUT = rocshmem_log([(size, 5.0, 10.0) for size in SIZES])
CRASHED = "# OSU MPI Allreduce Latency Test v7.5\n# Size       Avg Latency(us)\nSegmentation fault\n"


def test_the_verdict_leads_with_the_ranking_and_failures_follow(tmp_path):
    files = {"a/x.log": osu(1), "b/x.log": osu(2), "c/x.log": CRASHED}
    summary = report_of(tmp_path, files, layout="{cloud}", by="cloud").summary
    assert (summary.headline, summary.tone) == ("a is the fastest cloud, 1 failed test", "bad")
    assert summary.verdict.startswith(
        "By cloud, a leads and is 2.0 times faster than b on average. Nothing could be ranked for c. 1 of 3"
    )


def test_the_summary_says_at_which_size_the_lead_changes(tmp_path):
    files = {"a/x.log": osu(1.5, above=2**14), "b/x.log": osu(1.2)}
    files |= {"a/g.log": osu(1, "Gather"), "b/g.log": osu(2, "Gather")}
    summary = report_of(tmp_path, files, layout="{build}", by="build").summary
    leads = "a from 16 B to 16 KiB, b from 64 KiB to 4 MiB"
    assert f"The lead changes in allreduce, mpi: {leads}." in summary.verdict
    assert [(figure.value, figure.detail) for figure in summary.figures[1:3]] == [
        ("a, then b", leads),
        ("a", "a from 16 B to 4 MiB"),
    ]


def test_a_contender_that_lacks_tests_is_in_the_verdict(tmp_path):
    files = {f"east/{op}.log": osu(1, op) for op in ("Allreduce", "Gather", "Broadcast")}
    document = report_of(tmp_path, files | {"west/x.log": osu(0.5)}, layout="{cloud}", by="cloud")
    assert "The score rests on 1 of 3 tests: west lacks 2." in document.summary.verdict
    assert document.summary.tone == "warning"
    assert said(document.summary) == ["west has no result for bcast, mpi and 1 other test"]


@pytest.mark.parametrize("by", ["cloud", "service"])
def test_a_name_that_goes_with_the_contender_keeps_no_tests_apart(tmp_path, by):
    files = {
        f"{where}/size{nodes}/{link}.log": osu(slower * nodes * distance)
        for where, slower in (("aws/eks", 1), ("azure/aks", 2))
        for nodes in (2, 4)
        for link, distance in (("near", 1), ("far", 10))
    }
    section = ranked(tmp_path, files, layout="{cloud}/{service}/size{nodes}", by=by)
    assert list(scores(section).values()) == [1, 0.5]
    assert section.figures[0].detail.endswith("over 4 tests")
    assert said(section)[0].startswith(f"tests are matched although these change with {by}")


def test_of_a_contenders_own_set_ups_the_fastest_counts(tmp_path):
    files = {"aws/eks/x.log": osu(4), "aws/hpc/x.log": osu(1), "azure/aks/x.log": osu(2)}
    section = ranked(tmp_path, files, layout="{cloud}/{service}", by="cloud")
    assert scores(section) == {"aws": 1, "azure": 0.5}
    assert "in each test the fastest counts for aws (service=eks, service=hpc)" in said(section)


def test_tables_whose_headings_differ_only_in_numbers_are_repeats(tmp_path):
    pairs = "".join(f"Pairwise test for nodes q-{n} q-{n + 7}\n{osu(n)}" for n in (1, 2, 3))
    section = ranked(tmp_path, {"a/x.log": pairs, "b/x.log": osu(4)}, layout="{cloud}", by="cloud")
    assert scores(section) == {"a": 1, "b": 0.5}


def test_the_verdict_names_the_winners_at_both_ends_where_all_tests_agree(tmp_path):
    files = {"a/x.log": osu(1.5, above=2**14), "b/x.log": osu(1.2)}
    files |= {"a/g.log": osu(1.5, "Gather", above=2**10), "b/g.log": osu(1.2, "Gather")}
    summary = report_of(tmp_path, files, layout="{build}", by="build").summary
    assert "in 2 tests: a wins the smaller, and b the larger." in summary.verdict


@pytest.mark.parametrize(
    ("first", "second", "rate"),
    [("host", "device", 60_000), ("host", "device", 10_010), ("0-0", "0-1", 60_000)],
)
def test_a_suite_with_unlike_logs_of_one_operation_gives_no_score(tmp_path, first, second, rate):
    files = {"put.log": PUT, f"bw_{first}.log": bandwidth(10_000), f"bw_{second}.log": bandwidth(rate)}
    document = report_of(tmp_path, files, by="suite")
    logs = ", ".join(sorted(files)[:2])
    assert document.summary.ranking == () and document.summary.verdict.startswith("No ranking by suite")
    assert f"OSU has unlike logs of send or put bandwidth: {logs}. --where picks one" in said(
        document.summary
    )


def test_a_suites_repeats_are_scored(tmp_path):
    files = {"put.log": PUT, "bw_1.log": bandwidth(5_000), "bw_2.log": bandwidth(5_020)}
    assert list(scores(ranked(tmp_path, files, by="suite"))) == ["rocSHMEM", "OSU"]


def test_suites_collectives_are_matched_only_at_equal_rank_counts():
    def sweep(suite, ranks):
        return result(
            "sweeps", f"{suite}.log", suite=suite, op="all_reduce", ranks=ranks, msg_bytes=8, latency_us=ranks
        )

    for ranks, count in ((8, 2), (2, 0)):
        summary = document_of(run(sweep("osu", ranks), sweep("rccl", 8)), Settings(by="suite")).summary
        assert len(summary.ranking) == count
