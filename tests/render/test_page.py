"""The HTML page, in Chromium with the network off."""

import os
import shutil

import pytest

from reportgen.render.outputs import rendered
from tests.render.documents import fleet, saying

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
        page = browser.new_page(offline=True, viewport={"width": 1280, "height": 800})
        page.set_default_timeout(90_000)
        page.on("pageerror", problems.append)
        page.on("console", lambda message: message.type == "error" and problems.append(message.text))
        page.on(
            "request", lambda request: request.url.startswith(path.as_uri()) or problems.append(request.url)
        )
        page.goto(path.as_uri())
        return page

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, chromium_sandbox=os.geteuid() != 0)
        yield opened
    assert problems == []


@pytest.fixture(scope="module")
def page(open_page):
    return open_page(fleet())


def nodes_table(page):
    return page.locator("section", has=page.get_by_role("heading", name="Nodes")).locator(".table")


def column(table, number):
    return [text.strip() for text in table.locator(f"tbody td:nth-child({number})").all_text_contents()]


def test_it_opens_on_the_verdict_and_draws_only_what_is_near(page):
    assert page.get_by_text("1 of 500 nodes is slow.").bounding_box()["y"] < 200
    assert page.locator("nav a").all_inner_texts() == ["Summary", "Heatmap", "Nodes", "Charts"]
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


def test_a_link_leads_to_a_row_that_was_not_yet_shown(page):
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


def test_a_phone_scrolls_only_downwards(page):
    page.set_viewport_size({"width": 360, "height": 700})
    page.locator("nav summary").click()
    page.locator("nav").get_by_text("Heatmap").click()
    assert 30 < page.get_by_role("heading", name="Heatmap").bounding_box()["y"] < 100
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_log_text_stays_text(open_page):
    page = open_page(saying(MARKUP))
    page.get_by_role("button", name="Show more").click()
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    page.locator(".legend").nth(4).wait_for()
    assert page.locator("img, a[href]:not([href^='#'])").count() == 0 and page.evaluate("window.ran") is None
    assert column(page.locator(".listing"), 1) == [MARKUP] * 50
    for place in ("h1", "h2", ".verdict", "td.note", "figcaption", ".legendtext", ".xtitle"):
        assert page.locator(place).first.text_content().strip() == MARKUP
