"""Views, on invented runs."""

import datetime as dt

import msgspec
import pytest

from reportgen.api.judged import comparison_document, night_document
from reportgen.document import document_of
from reportgen.model.blocks import Charts, Heatmap
from reportgen.model.errors import ReportgenError
from reportgen.model.settings import Settings
from reportgen.views import Viewer
from reportgen.views.pivoting import NoResult
from tests.judging.runs import Lab, attempt, compared, run, sweep


def with_views(*views, **more):
    return msgspec.convert({"views": [{"title": "Mine", **view} for view in views], **more}, Settings)


def number(benchmark, value, source="a.log", **more):
    row = {"suite": "lab", "benchmark": benchmark, "metric": "tokens_per_s", "unit": "tokens/s"}
    folder = source.rpartition("/")[0] or "."
    return [
        ("metrics", row | {"better": "higher", "value": value, "source": source, "folder": folder} | more)
    ]


def table_of(logs, **view):
    return Viewer([logs], with_views(view)).grid("Mine").as_rows()


TOKENS = {"table": "metrics", "metric": "tokens_per_s"}
LATENCY = {"table": "sweeps", "metric": "latency_us"}


def test_named_things_are_ranked_and_repeats_give_their_median():
    logs = run(number("small", 10), number("small", 12), number("small", 11), number("large", 50))
    assert table_of(logs, **TOKENS, rows=["benchmark"])[1:] == [["large", 50], ["small", 11]]


@pytest.mark.parametrize(
    ("combine", "value"),
    [("best", 30), ("worst", 10), ("median", 14), ("sum", 54), ("count", 3), ("min", 10)],
)
def test_unlike_results_share_a_cell_as_the_view_says(combine, value):
    logs = run(*(number("x", v, parameters=f"batch={v}") for v in (10, 14, 30)))
    assert table_of(logs, **TOKENS, rows=["benchmark"], combine=combine)[1:] == [["x", value]]


def test_a_test_timed_both_ways_is_out_of_place_unless_the_view_says_otherwise():
    both = sweep(slower=2, placement="out-of-place"), sweep(placement="in-place")
    viewer = Viewer([run(*both, sweep("get", 3, placement="in-place"))], Settings())
    choices = [
        {"op": "put"},
        {"op": "put", "placement": "in-place"},
        {"op": "put", "combine": "best"},
        {"op": "get"},
    ]
    values = [viewer.value("sweeps", "latency_us", msg_bytes=1, **choice) for choice in choices]
    assert values == pytest.approx([10, 5, 5, 15])


def test_the_nearest_sizes_are_given_as_they_can_be_typed():
    with pytest.raises(NoResult, match="the nearest are '1 MiB'"):
        Viewer([run(sweep())], Settings()).value("sweeps", "latency_us", where={"msg_bytes": "1 MB"})


def test_the_best_latency_is_the_lowest():
    assert Viewer([run(sweep())], Settings()).value("sweeps", "latency_us", "best") == pytest.approx(5)


@pytest.mark.parametrize(
    ("other", "named"),
    [
        ({"parameters": "batch=8"}, r"batch \(none, 8\)"),
        ({"source": "tuned/a.log"}, r"folder \(\., tuned\)"),
        ({"node": "node02"}, "node"),
        ({"logged_settings": "NCCL_ALGO=Ring"}, "NCCL_ALGO"),
    ],
)
def test_unlike_results_are_never_merged_unasked(other, named):
    with pytest.raises(ReportgenError, match=f"the cell x: they differ in {named}"):
        table_of(run(number("x", 10), number("x", 11, **other)), **TOKENS, rows=["benchmark"])


def test_the_sizes_of_a_sweep_are_not_repeats():
    with pytest.raises(ReportgenError, match="differ in msg_bytes"):
        table_of(run(sweep()), **LATENCY, rows=["op"])


def test_units_are_never_mixed_even_when_combined():
    logs = run(number("x", 10), number("y", 11, unit="ktokens/s"))
    with pytest.raises(ReportgenError, match="ktokens/s and tokens/s"):
        table_of(logs, **TOKENS, rows=["suite"], combine="best")


def test_repeats_that_disagree_are_not_a_number():
    logs = run(number("x", 10), number("x", 100))
    assert table_of(logs, **TOKENS, rows=["benchmark"])[1:] == [["x", "repeats disagree"]]


def test_flagged_rows_are_left_out():
    logs = run(number("x", 10), number("x", 99, "b.log", flag="wrong data"))
    assert table_of(logs, **TOKENS, rows=["benchmark"], combine="best")[1:] == [["x", 10]]


def test_a_failed_test_is_failed_and_another_suites_is_not_shown():
    logs = run(sweep("put", sizes=[1, 1024]), attempt("get"), attempt("all_reduce", suite="rccl"))
    assert table_of(logs, **LATENCY, rows=["op"], columns=["msg_bytes"]) == [
        ["Op", "1 B", "1 KiB"],
        ["get", "failed", "failed"],
        ["put", pytest.approx(5), pytest.approx(5.05)],
    ]


def test_a_failure_marks_no_column_that_it_does_not_name():
    logs = run(
        number("x", 1, "a/1.log", device="CPU"),
        number("x", 2, "b/1.log", device="GPU"),
        [("tests", {"suite": "lab", "status": "failed", "source": "a/2.log", "folder": "a"})],
    )
    assert table_of(logs, **TOKENS, rows=["folder"], columns=["device"]) == [
        ["Folder", "CPU", "GPU", "Not named"],
        ["a", 1, None, "failed"],
        ["b", None, 2, None],
    ]


def test_a_figure_whose_only_test_failed_says_so():
    settings = with_views(LATENCY | {"where": {"op": "get", "msg_bytes": 1}})
    [figure] = document_of(run(sweep("put"), attempt("get")), settings).summary.figures
    assert (figure.value, figure.number) == ("failed", None)


@pytest.mark.parametrize(
    ("where", "ops"),
    [
        ({"op": "*put"}, ["put", "wgput"]),
        ({"op": ["wgput", "get"]}, ["wgput", "get"]),
        ({"op!": "?et"}, ["put", "wgput"]),
        ({"ranks": "2", "op": "get"}, ["get"]),
    ],
)
def test_where_takes_globs_lists_sizes_and_negations(where, ops):
    logs = run(sweep("put"), sweep("get", 3), sweep("wgput", 2))
    rows = table_of(logs, **LATENCY, rows=["op"], where=where | {"msg_bytes": "1 KiB"})
    assert [row[0] for row in rows[1:]] == ops


def test_versions_are_text():
    logs = run(number("x", 1, parameters="rocm=7.1"), number("x", 2, parameters="rocm=7.10"))
    assert Viewer([logs], Settings()).value("metrics", "tokens_per_s", rocm="7.10") == 2


def test_a_node_may_be_named_only_by_its_folder():
    logs = run(*(number("x", n, f"node0{n}/a.log") for n in (1, 2)))
    assert table_of(logs, **TOKENS, rows=["node"])[1:] == [["node02", 2], ["node01", 1]]


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ({"table": "sweep"}, "did you mean 'sweeps'"),
        ({"metric": "latency"}, "did you mean 'latency_us'"),
        ({"rows": ["rank"]}, "did you mean 'ranks'"),
        ({"where": {"op": "PUT"}}, "the nearest is 'put'"),
        ({"metric": "bus_bandwidth_gbs"}, "they have latency_us and bandwidth_gbs"),
        ({"columns": ["op"], "baseline": "pot"}, "did you mean 'put'"),
    ],
)
def test_a_mistake_names_the_view_and_the_nearest(mistake, message):
    with pytest.raises(ReportgenError, match=f"view 'Mine': .*{message}"):
        document_of(run(sweep()), with_views(LATENCY | {"rows": ["msg_bytes"]} | mistake))


def test_an_absent_value_is_none_and_a_wrong_column_is_an_error():
    viewer = Viewer([run(sweep())], Settings())
    with pytest.raises(NoResult, match="no result has op = 'get'"):
        viewer.value("sweeps", "latency_us", op="get")
    with pytest.raises(ReportgenError, match="did you mean 'op'"):
        viewer.value("sweeps", "latency_us", opp="put")


def test_views_come_first_with_a_chart_and_ratios_and_sections_keep_their_order():
    view = LATENCY | {"rows": ["msg_bytes"], "columns": ["op"], "baseline": "put"}
    settings = with_views(view, look={"sections": ["files", "sweeps"]})
    document = document_of(run(sweep("put"), sweep("get", 2)), settings)
    assert [page.name for page in document.pages[:2]] == ["Mine", "Files"]
    blocks = {type(block): block for block in document.pages[0].blocks}
    assert [series.name for series in blocks[Charts].charts[0].series] == ["get", "put"]
    [ratios] = blocks[Heatmap].parts
    assert ratios.values[0].tolist() == pytest.approx([2, 1])
    assert ratios.speeds[0].tolist() == pytest.approx([0.5, 1])
    assert document.summary.views[0].cells[1] == {
        "msg_bytes": 1,
        "op": "get",
        "value": pytest.approx(10),
        "count": 1,
    }


def test_sides_never_share_a_cell_and_a_figure_shows_its_change():
    base, other = run(number("x", 100)), run(number("x", 80))
    settings = with_views(TOKENS | {"combine": "best"}, TOKENS | {"title": "By name", "rows": ["benchmark"]})
    summary = comparison_document(other, compared(base, other), settings).summary
    [figure] = summary.figures
    assert (figure.number, figure.change, figure.change_tone) == (80, "20% below 100.00 tokens/s in A", "bad")
    assert [(cell["side"], cell["value"]) for cell in summary.views[1].cells] == [("A", 100), ("B", 80)]


def tonight(lab, settings):
    return night_document(lab.runs[-1], lab.judge(), lab, settings)


def test_date_reaches_over_the_nights_and_a_new_figure_has_its_change_at_once():
    lab = Lab().quiet(3, number("x", 100)).quiet(1, number("x", 89))
    summary = tonight(lab, with_views(TOKENS, TOKENS | {"title": "Trend", "columns": ["date"]})).summary
    assert [figure.change for figure in summary.figures] == ["11% below the baseline"]
    assert summary.leads_with_figures and not tonight(lab, Settings()).summary.leads_with_figures
    assert [cell["value"] for cell in summary.views[1].cells] == [100, 100, 100, 89]
    assert summary.views[1].cells[0]["date"] == str(dt.date(2026, 3, 1))


@pytest.mark.parametrize("keys", [("date", "ranks"), ("ranks", "date")])
def test_a_trend_runs_along_its_nights_though_its_other_key_is_a_number(keys):
    lab = Lab().quiet(10, sweep(ranks=2), sweep(ranks=4))
    view = LATENCY | {"where": {"msg_bytes": 1}, "rows": [keys[0]], "columns": [keys[1]]}
    [chart] = [chart for page, chart in tonight(lab, with_views(view)).all_charts() if page.is_view]
    assert (len(chart.categories), [line.name for line in chart.series]) == (10, ["ranks 2", "ranks 4"])


def test_a_view_that_goes_wrong_at_night_is_told_and_costs_nothing_else():
    lab = Lab().quiet(9, sweep("put"))
    summary = tonight(lab, with_views(LATENCY | {"rows": ["op"]})).summary
    assert summary.tone == "warning"
    assert "1 view not shown" in summary.headline
    assert "differ in msg_bytes" in summary.attention[0].text
