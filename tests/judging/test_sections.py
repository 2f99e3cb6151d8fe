import datetime as dt

import pytest

from reportgen.api.judged import digest_document, findings_named, night_document
from reportgen.document import document_of
from reportgen.judging.nights.history import judge
from reportgen.judging.sections.changes import changes_section
from reportgen.judging.sections.trends import trends_section
from reportgen.judging.sections.verdict import verdict_of
from reportgen.model.blocks import ANCHOR, Charts, Heatmap, Listing, Prose
from reportgen.model.errors import ReportgenError
from tests.judging.runs import SIZES, Lab, attempt, compared, day, fact, gemm, run, sweep


def page(section, name):
    return next(page for page in section.pages if page.name == name)


def blocks(page, kind):
    return [block for block in page.blocks if isinstance(block, kind)]


def rows(page):
    return blocks(page, Listing)[0].rows


def prose(page):
    return [block.text for block in blocks(page, Prose)]


def test_a_comparison_shows_its_findings_then_the_environment_then_the_curves():
    old = run(sweep(), sweep("get"), gemm(1, 10), fact("rocm", "6.4"), fact("host", "vega"))
    result = compared(old, run(sweep(slower=2), attempt("get"), gemm(1, 8), fact("rocm", "7.0")))
    section = changes_section(result)
    changes = page(section, "Changes")
    assert [row["status"] for row in rows(changes)] == ["Regression", "Failed", "Improved"]
    assert [type(block) for block in changes.blocks if type(block) in (Listing, Charts)] == [Listing, Charts]
    assert prose(changes) == ["ROCm: 6.4 → 7.0", "Captured on only one side: Host."]
    assert {item.anchor for item in verdict_of(result).attention} <= {row[ANCHOR] for row in rows(changes)}
    (scores,) = rows(page(section, "Sweep scores"))
    changed = [scores[f"{score}_change"] for score in ("first", "peak", "area")]
    assert changed == pytest.approx([1, -0.5, -0.5], abs=0.002)
    (other,) = rows(page(section, "Other scores"))
    assert (other["value_old"], other["value_new"], other["status"]) == (10, 8, "Improved")


def test_the_worst_change_is_the_largest_and_not_the_first_in_rank():
    result = compared(run(gemm(1, 10), gemm(2, 100, calls=900)), run(gemm(1, 40), gemm(2, 108, calls=900)))
    assert result.findings[0].change == pytest.approx(0.08)
    assert {figure.label: figure.value for figure in changes_section(result).figures}[
        "Worst change, in time"
    ] == "+300%"


def test_the_change_map_is_in_speed_whichever_metric_shows_it():
    result = compared(run(sweep(), sweep("get")), run(sweep(slower=0.5), sweep("get", 2)))
    (part,) = blocks(page(changes_section(result), "Change map"), Heatmap)[0].parts
    assert part.values.tolist() == [pytest.approx([gain] * len(SIZES), abs=0.02) for gain in (-0.5, 1)]


def test_the_spread_of_repeats_is_shown():
    section = changes_section(
        compared(*([run(sweep(slower=by * f)) for f in (1, 1.02, 1.04)] for by in (1, 1.5)))
    )
    (scores,) = rows(page(section, "Sweep scores"))
    assert (scores["repeats_old"], scores["spread_new"]) == (3, pytest.approx(0.04, abs=0.003))
    assert all(series.low[-1] < series.y[-1] < series.high[-1] for series in section.charts[0].series)


def test_a_findings_charts_show_its_small_sizes_and_its_size():
    result = compared(run(sweep()), run(sweep(slower=dict.fromkeys(SIZES[3:7], 2))))
    curves, ratio = changes_section(result).charts
    assert curves.y.log and not ratio.y.log
    large = compared(run(sweep(sizes=SIZES[-5:])), run(sweep(slower=2, sizes=SIZES[-5:])))
    assert changes_section(large).charts[0].y.log
    assert min(filter(None, ratio.series[1].y)) == pytest.approx(0.5, abs=0.02)


def test_twins_are_one_finding_until_they_part_and_are_accepted_together():
    def twins(out_of_place, in_place):
        return [
            *sweep("sum", out_of_place, placement="out-of-place"),
            *sweep("sum", in_place, placement="in-place"),
        ]

    lab = Lab().quiet(8, twins(1, 1)).quiet(2, twins(2, 2))
    [finding] = lab.judge().findings
    assert finding.text.endswith("; in-place too")
    lab.accept()
    assert not lab.night(twins(2, 2)).trips
    assert len(compared(run(twins(1, 1)), run(twins(1.3, 4))).findings) == 2


def test_gemms_that_are_missing_from_one_file_are_one_row():
    before = [gemm(m, 10 + m) for m in range(1, 41)]
    section = changes_section(compared(run(*before), run(*(gemm(m, 10.01 + m) for m in range(1, 11)))))
    [row] = rows(page(section, "Changes"))
    assert (len(section.findings), row["text"]) == (30, "llama GEMMs (30 tests): no results")


def test_a_flaky_test_is_in_the_subject_only_when_it_failed():
    lab = Lab()
    for night in range(9):
        lab.quiet(1, sweep("put"), attempt("get") if night % 3 == 2 else sweep("get"))
    assert verdict_of(lab.judge()).headline.startswith("1 flaky test failed again")
    assert "flaky" not in verdict_of(lab.night(sweep("put"), sweep("get"))).headline


def figures_tonight(lab):
    lab.summary = lambda night: document_of(lab.runs[night], lab.settings).summary
    return night_document(lab.runs[-1], lab.judge(), lab, lab.settings).summary.figures


def test_a_level_figure_mentions_its_suites_regression():
    lab = Lab().quiet(8, sweep("put"), sweep("get", 2)).quiet(2, sweep("put"), sweep("get", 4))
    assert figures_tonight(lab)[0].change == "level with the baseline, but see 1 regression"


def test_a_figure_that_was_not_rerun_is_not_level():
    lab = Lab().quiet(3, sweep("put", digest="kept"), sweep("get", 2))
    assert figures_tonight(lab)[0].change == "not rerun"


def kept_gemms():
    return [gemm(m, 10 + m) for m in range(1, 6)]


def test_a_figure_that_comes_out_the_same_beside_another_suites_old_file_is_level():
    lab = Lab().quiet(3, sweep("put"), *kept_gemms())
    changes = {figure.label: figure.change for figure in figures_tonight(lab)}
    assert changes["rocSHMEM peak bandwidth"] == "level with the baseline"
    assert "not rerun" in changes.values()


def test_results_that_were_not_rerun_are_told_once():
    lab = Lab().quiet(2, sweep(), *kept_gemms())
    assert [verdict_of(lab.night(sweep(), *kept_gemms())).sentence for _ in range(3)] == [
        "5 tests not rerun.",
        "5 tests not rerun: llama GEMMs.",
        "No new regressions, 5 tests still not rerun.",
    ]


def test_the_pages_stay_bounded_and_say_what_they_leave_out():
    sides = (
        run(last, *(sweep(f"op{n}", by, sizes=SIZES[-2:]) for n in range(520)))
        for by, last in ((1, sweep("get")), (2, attempt("get")))
    )
    section = changes_section(compared(*sides))
    assert "501 of 521 findings, the first 500 of each kind" in prose(page(section, "Changes"))[0]
    assert rows(page(section, "Changes"))[-1]["status"] == "Failed"
    assert "300 of 520 series, those that moved most" in page(section, "Change map").remark


def test_a_first_night_has_no_pages_of_changes():
    first = Lab().night(sweep())
    assert not changes_section(first).pages and not trends_section(first).pages


@pytest.fixture(scope="module")
def lab():
    """get is slow from night 3 to 8. put and amo are from night 10, with a new ROCm. init fails on and off."""
    lab = Lab()
    for night in range(12):
        slower = 2 if night >= 10 else 1
        init = attempt("init", "failed" if night in (5, 8) else "passed")
        facts = fact("rocm", "7.0" if night >= 10 else "6.4"), fact("commit", f"c{night}")
        lab.quiet(
            1,
            sweep(slower=slower),
            sweep("amo", slower),
            sweep("get", 1.5 if 3 <= night < 8 else 1),
            init,
            *facts,
        )
    return lab


def test_trends_have_a_sparkline_for_each_series_and_a_chart_for_each_finding(lab):
    history = lab.judge()
    trends = page(trends_section(history), "Trends")
    assert [row["status"] for row in rows(trends)] == ["Regression", "Regression", None]
    assert (rows(trends)[0]["latest"], len(rows(trends)[0]["line"].values)) == (
        pytest.approx(-0.5, abs=0.005),
        12,
    )
    assert prose(trends)[:2] == [
        "2026-03-11    ROCm: 6.4 → 7.0",
        "Commit changed on most nights, going from c0 to c11.",
    ]
    by_night, by_size = changes_section(history).charts
    assert [series.name for series in by_night.series] == ["Measured", "Baseline", "Since ROCm 7.0"]
    assert [series.name for series in by_size.series] == ["Baseline", "Latest"]


def test_a_nights_key_figures_show_their_change_and_its_counts_the_news(lab):
    summary = night_document(lab.runs[-1], lab.judge(), lab, lab.settings).summary
    assert (summary.counts["news"], summary.environment_changes) == (2, ())
    slow = Lab().quiet(4, sweep())
    slow.summaries[3] = night_document(slow.runs[-1], slow.judge(), slow, slow.settings).summary
    level, *_ = night_document(slow.runs[-1], slow.night(sweep()), slow, slow.settings).summary.figures
    assert level.change == "level with the baseline"
    slow.quiet(2, sweep(slower=2))
    peak, *_ = night_document(slow.runs[-1], slow.judge(), slow, slow.settings).summary.figures
    assert (peak.change, peak.change_tone) == ("50% below the baseline", "bad")


def test_an_incident_is_named_by_its_id_and_a_finding_by_whole_words(lab):
    history = lab.judge()

    def named(wanted):
        return sorted(f.name[:3] for f in findings_named(wanted, history))

    assert (named(history.findings[0].incident), named("put")) == (["amo", "put"], ["put"])
    with pytest.raises(ReportgenError, match="no open finding matches"):
        named("pu")


def test_the_digest_tells_what_began_recovered_and_is_flaky(lab):
    document = digest_document(
        lab, [day(12)], lambda night: lab.runs[(night.date - day(0)).days], 7, lab.settings, day(13)
    )
    summary = document.summary
    assert (
        summary.headline
        == "1 new regression: amo, put bandwidth down 50% since ROCm 7.0; 1 flaky test, 1 recovered, 1 night with no results"
    )
    assert summary.date == f"{day(6)} to {day(5) + dt.timedelta(7)}"
    told = [(row["status"], row["since"], row["ended"], row["days"]) for row in rows(document.pages[0])]
    assert told == [
        ("Began", str(day(10)), None, 2),
        ("Flaky", str(day(5)), None, 7),
        ("Recovered", str(day(3)), str(day(8)), 5),
    ]
    assert all(f"on {day(6)}" in figure.change for figure in summary.figures)
    assert [page.name for page in document.pages] == ["Digest", "Trends"]


def test_what_began_on_nights_that_were_never_reported_is_news_once():
    lab, headlines = Lab().quiet(4, sweep()).quiet(3, sweep(slower=2)), []
    for night, told_until in ((7, day(3)), (8, day(7))):
        history = judge(lab.quiet(1, sweep(slower=2)), lab.settings, told_until=told_until)
        lab.summaries[night] = night_document(lab.runs[-1], history, lab, lab.settings).summary
        headlines.append((lab.summaries[night].headline, lab.summaries[night].counts["news"]))
    assert headlines == [
        ("1 new regression: put bandwidth down 50%", 1),
        ("no new regressions, 1 known (put bandwidth down 50%)", 0),
    ]


def test_where_single_logs_often_spike_a_node_must_be_slow_again_or_throughout():
    def night(number, slow):
        lab.quiet(1, *(
            sweep(op, 1.3 if (n, op) in slow else 1, f"job-{number}/node{n}", node=f"node{n}")
            for n in range(5) for op in ("put", "get", "amo")
        ))  # fmt: skip
        if number >= 8:
            summary = night_document(lab.runs[-1], lab.judge(), lab, lab.settings).summary
            lab.summaries[number] = summary
            return "slow node" in summary.headline, {f.state for f in summary.findings if f.kind == "outlier"}
        return None

    lab = Lab()
    for number in range(8):
        night(number, {2: {(0, "put")}, 5: {(1, "get")}}.get(number, ()))
    assert night(8, {(1, "get")}) == (False, {"suspect"})
    assert night(9, {(1, "get")}) == (True, {"confirmed"})
    assert night(10, {(3, "put"), (3, "get"), (3, "amo")}) == (True, {"confirmed"})


def test_a_digest_of_days_without_results_says_so_and_keeps_what_is_open(lab):
    summary = digest_document(lab, [day(20)], lambda _: lab.runs[-1], 3, lab.settings, day(21)).summary
    assert (
        summary.headline
        == "1 open regression: amo, put bandwidth down 50% since ROCm 7.0; 1 flaky test, 3 nights with no results"
    )
    assert summary.counts["nights"] == 0


@pytest.mark.parametrize(
    ("nights", "caveat"),
    [
        ([sweep()], "first night, nothing to compare yet"),
        ([sweep(), sweep(basis="other")], "nothing could be compared on the last night"),
    ],
)
def test_a_digest_is_not_green_where_nothing_was_compared(nights, caveat):
    lab = Lab()
    lab.runs = [run(night) for night in nights]
    summary = digest_document(lab, [], lambda _: lab.runs[-1], 7, lab.settings, day(2)).summary
    assert (summary.tone, summary.headline) == ("warning", f"no open regressions, {caveat}")


def test_a_digest_is_not_green_once_the_nights_have_stopped():
    lab = Lab().quiet(5, sweep())
    tones = [
        digest_document(lab, [], lambda _: lab.runs[-1], 7, lab.settings, day(n)).summary for n in (6, 35)
    ]
    assert [summary.tone for summary in tones] == ["good", "warning"]
    assert tones[1].headline.startswith(f"no results since {day(4)}")


def test_repeats_that_disagree_give_no_green_and_no_claim_of_sensitivity():
    def side():
        return run(*(sweep(folder=f"job-{n}", slower=by) for n, by in enumerate((1, 2, 6))))

    verdict = verdict_of(compared(side(), side()))
    assert (verdict.tone, verdict.headline) == ("warning", "1 series whose repeats disagree")
    assert "would show" not in verdict.sentence
