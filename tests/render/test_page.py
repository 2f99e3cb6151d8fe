"""The HTML page, in Chromium with the network off."""

import csv
import os
import shutil
import subprocess
from dataclasses import replace
from functools import cache

import pytest
from msgspec import structs

import reportgen
from reportgen.document import document_of
from reportgen.model.blocks import Charts, Listing
from reportgen.model.document import Page
from reportgen.model.schema import real, text, whole
from reportgen.model.summary import Item
from reportgen.render.outputs import rendered
from tests.render.documents import FLEET_CHART, fleet, saying
from tests.support import PROJECT

DESKTOP = {"width": 1280, "height": 800}
PHONE = {"width": 360, "height": 700}
MARKUP = '</script><!--<img src=x onerror="window.ran=1"><a href="x.html">&amp; %{y} {{7*7}}</a>'


@pytest.fixture(scope="module")
def open_page(tmp_path_factory):
    programs = filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome")))
    program = next(programs, None) or pytest.skip("Chromium is not on PATH")
    from playwright.sync_api import sync_playwright

    problems = []

    def opened(document):
        path = tmp_path_factory.mktemp("page") / "report.html"
        path.write_bytes(rendered(document, path))
        page = browser.new_page(offline=True, viewport=DESKTOP, permissions=["clipboard-read"])
        page.set_default_timeout(90_000)
        page.on("pageerror", problems.append)
        page.on("console", lambda message: message.type == "error" and problems.append(message.text))
        page.on(
            "request",
            lambda request: request.url.startswith((path.as_uri(), "blob:")) or problems.append(request.url),
        )
        page.goto(path.as_uri())
        return page

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, chromium_sandbox=os.geteuid() != 0)
        yield opened
    assert problems == []


@cache
def report():
    """The fleet's, with a long list of what needs attention, a wide table, a pair of charts and a roofline."""
    document = fleet()
    lines = [Item("warning", "Slower", f"folder {number} is slower") for number in range(12)]
    summary = structs.replace(document.summary, attention=(*document.summary.attention, *lines))
    keys = [text("suite", "Suite"), text("op", "Op"), whole("ranks", "Ranks"), whole("bytes", "Size", "B")]
    rates = [real(f"rate{number}", f"Measurement{number}") for number in range(24)]
    origin = {"source": "v8589934592B.log", "line": 8}
    rows = [
        origin
        | {"suite": "rccl", "op": op, "ranks": ranks, "bytes": size}
        | {rate.name: 1812.8 for rate in rates}
        for op in ("alltoall", "=1+1")
        for ranks in (2, 8, 128)
        for size in (128, 8192, 8 * 2**30)
    ]
    settings = reportgen.load_settings()
    kernels = document_of(reportgen.load(PROJECT / "sample_logs/roofline", settings), settings)
    heatmap, nodes, _ = document.pages
    pages = [
        heatmap,
        nodes,
        Page(
            "Data",
            "Every result",
            [Listing([*keys, *rates, text("source", "Source"), whole("line", "Line")], rows)],
        ),
        Page("Roofline", "Every kernel", [Charts(kernels.charts[:1])]),
        Page("Charts", "Every chart", [Charts([FLEET_CHART, FLEET_CHART])]),
    ]
    return replace(document, summary=summary, pages=pages)


@pytest.fixture(scope="module")
def shared_page(open_page):
    return open_page(report())


@pytest.fixture
def page(shared_page):
    """Loading it again is slow, so each test finds it wide, unfiltered and at the top."""
    shared_page.set_viewport_size(DESKTOP)
    for box in shared_page.get_by_role("searchbox").all():
        if box.input_value():
            box.fill("")
    shared_page.evaluate("scrollTo(0, 0)")
    return shared_page


def nodes_table(page):
    return page.locator("#nodes-table")


def column(table, number):
    return [text.strip() for text in table.locator(f"tbody td:nth-child({number})").all_text_contents()]


def test_it_opens_on_the_verdict_and_draws_only_what_is_near(page):
    assert page.get_by_text("1 of 500 nodes is slow.").bounding_box()["y"] < 200
    assert page.locator("nav a").all_inner_texts() == ["Summary", *(one.name for one in report().pages)]
    assert page.locator(".attention").first.bounding_box()["y"] < page.locator(".figures").bounding_box()["y"]
    page.keyboard.press("Tab")
    assert page.locator(":focus").text_content() == "Skip the contents"
    page.wait_for_selector("#summary .legend")
    assert page.locator(".js-plotly-plot").count() == 1
    assert len(column(nodes_table(page), 1)) == 25
    page.locator("nav").get_by_text("Charts").click()
    page.wait_for_selector("section:last-of-type .legend")


def test_a_chart_shows_values_on_hover_and_its_legend_toggles(page):
    chart = page.locator("#summary .plot")
    chart.locator(".nsewdrag").hover(force=True)
    assert "Median: 123.4 (110 to 130)" in chart.locator(".hoverlayer .legend").text_content()
    assert chart.locator(".scatterlayer .trace").count() == 4
    chart.locator(".infolayer .legendtoggle").first.click()
    chart.locator(".scatterlayer .trace").nth(1).wait_for(state="detached")
    assert chart.locator(".scatterlayer .trace").count() == 1


def test_a_roofline_keeps_its_roofs_and_its_numbers(page):
    page.locator("nav").get_by_text("Roofline").click()
    chart = page.locator("section:has(#roofline) .plot")
    chart.locator(".legendtoggle").first.wait_for()
    traces = chart.locator(".scatterlayer .trace")
    everything, kernels = traces.count(), chart.locator(".legendtoggle").count()
    for expected in (everything - kernels + 1, everything):
        chart.locator(".legendtoggle").first.dblclick()
        page.wait_for_timeout(400)  # Plotly takes a later click for a new one.
        assert traces.count() == expected

    point = traces.last.locator(".point").first.bounding_box()
    page.mouse.move(x := point["x"] + 4, y := point["y"] + 4)
    assert "% of its roof" in chart.locator(".hovertext").text_content()
    before = chart.locator(".ytick").all_text_contents()
    page.mouse.down()
    page.mouse.move(x + 40, y - 25, steps=2)
    page.mouse.up()
    assert chart.locator(".ytick").all_text_contents() != before
    assert chart.locator(".xtick").count() > 1 and chart.locator(".ytick").count() > 1


@pytest.mark.parametrize("size", [DESKTOP, PHONE])
@pytest.mark.parametrize("name", ["Chart", "Details"])
def test_back_returns_to_where_the_link_was(page, size, name):
    page.set_viewport_size(size)
    page.evaluate("scrollTo(0, 60)")
    page.get_by_role("link", name=name, exact=True).click()
    page.wait_for_function("() => scrollY > 300")
    page.go_back()
    page.wait_for_function("() => scrollY == 60")


def test_a_link_leads_to_a_row_that_was_not_yet_shown(page):
    nodes_table(page).get_by_role("searchbox").fill("node1")
    page.get_by_role("link", name="Details").click()
    row = page.locator("tr.found")
    assert row.locator("td").first.text_content() == "node417"
    assert 0 < row.bounding_box()["y"] < 800


def test_tables_sort_and_filter_all_their_rows(page):
    table = nodes_table(page)
    table.get_by_role("button", name="Rate").click()
    assert column(table, 3)[:3] == ["210", "1,000", "1,001"]
    table.get_by_role("button", name="Rate").click()
    assert column(table, 1)[0] == "node500"
    table.get_by_role("searchbox").fill("NODE49 ib")
    table.get_by_role("button", name="Size").click()
    assert column(table, 2) == ["16 KiB"] * 5 + ["1 GiB"] * 3


@pytest.mark.parametrize(
    ("words", "found"),
    [("8 GiB", 6), ("alltoall 8", 3), ("8KiB 128", 2), ("8192", 6), ("8,192", 6), ("128 B", 6), ("812", 0)],
)
def test_a_filter_finds_numbers_and_sizes_whole(page, words, found):
    table = page.locator("#data-table")
    table.get_by_role("searchbox").fill(words)
    assert len(column(table, 1)) == found


def test_a_heatmaps_filter_covers_every_band_and_picks_a_size(page):
    table = page.locator(".heatmap")
    table.get_by_role("searchbox").fill("node7")
    assert column(table, 1) == ["node7"] * 3
    table.get_by_role("searchbox").fill("node7 30 KiB")
    assert [text.strip() for text in table.locator("th, td").all_text_contents()] == [
        "Node",
        "30 KiB",
        "node7",
        "30.00",
    ]


def test_a_filter_has_an_address_and_back_keeps_it(open_page):
    """A page with no charts is quick to load again."""
    page = open_page(replace(report(), charts=[], pages=report().pages[:3]))
    nodes_table(page).get_by_role("searchbox").fill("node49 16 KiB")
    page.locator("#data-table").get_by_role("searchbox").fill("alltoall 8")
    address = page.evaluate("location.href")
    assert address.endswith("#data-table=alltoall+8")
    page.goto("about:blank")
    page.go_back()
    page.get_by_text("5 of 5 matching rows").wait_for()
    assert len(column(page.locator("#data-table"), 1)) == 3

    page.goto("about:blank")
    page.goto(address)
    page.get_by_text("3 of 3 matching rows").wait_for()
    assert 0 < page.locator("#data-table").bounding_box()["y"] < 700


def test_a_chart_has_an_address(page):
    page.locator("figcaption a").last.click()
    assert page.evaluate("location.hash") == "#chart-all_reduce-across-the-fleet.3"


def test_the_matching_rows_can_be_copied_and_downloaded(page):
    nodes_table(page).get_by_role("searchbox").fill("GiB")
    nodes_table(page).get_by_role("button", name="Copy").click()
    lines = page.evaluate("navigator.clipboard.readText()").splitlines()
    assert len(lines) == 1 + 166 and '"node3"\t"1 GiB"\t1002' in lines
    with page.expect_download() as download:
        page.locator("#data-table").get_by_role("button", name="Download CSV").click()
    header, *rows = csv.reader(download.value.path().read_text("utf-8-sig").splitlines())
    assert header[:4] == ["Suite", "Op", "Ranks", "Size (B)"]
    assert len(rows) == 18 and rows[-1][:4] == ["rccl", "'=1+1", "128", "8589934592"]


def test_a_phone_scrolls_only_downwards_and_a_row_keeps_its_name(page):
    page.set_viewport_size(PHONE)
    page.locator("nav summary").click()
    page.locator("nav").get_by_text("Data").click()
    assert 30 < page.get_by_role("heading", name="Data").bounding_box()["y"] < 100
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.locator("#data-table .scroll").evaluate("scroller => scroller.scrollTo(900, 0)")
    assert page.locator("td.pinned", has_text="alltoall").first.bounding_box()["x"] == 16


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="pdftotext is not on PATH")
def test_it_prints_the_same_from_any_window(page):
    """pdftotext gives each word with its box, in points."""
    printed = []
    for width in (1440, 1093, 1024, 800, 360):
        page.set_viewport_size({"width": width, "height": 800})
        pdf = page.pdf(prefer_css_page_size=True)
        table = subprocess.run(["pdftotext", "-tsv", "-", "-"], input=pdf, capture_output=True, check=True)
        words = csv.DictReader(table.stdout.decode().splitlines(), delimiter="\t", quoting=csv.QUOTE_NONE)
        printed.append(
            [(w["text"], float(w["left"]), float(w["height"])) for w in words if w["level"] == "5"]
        )
    assert all(words == printed[0] for words in printed)
    said = " ".join(word for word, _, _ in printed[0])
    assert "folder 11 is slower" in said and "all_reduce, continued" in said and "Measurement23" in said
    assert min(height for word, _, height in printed[0] if word.startswith("Measurement")) > 7
    last_page = printed[0][[word for word, _, _ in printed[0]].index("Charts") :]
    assert max(left for word, left, _ in last_page if word == "GiB") > 700
    assert page.locator("#data-table table").count() == 1


def test_log_text_stays_text(open_page):
    page = open_page(saying(MARKUP))
    page.get_by_role("button", name="Show more").click()
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    page.locator(".legend").nth(4).wait_for()
    assert page.locator("img, a[href]:not([href^='#'])").count() == 0 and page.evaluate("window.ran") is None
    assert column(page.locator(".listing table").first, 1) == [MARKUP] * 50
    for place in ("h1", "h2", ".verdict", "td.note", "figcaption", ".legendtext", ".xtitle"):
        assert page.locator(place).first.text_content().strip() == MARKUP
