"""What the forms of a report share, and the Markdown."""

import dataclasses
import io
from functools import cache
from pathlib import Path
from xml.etree import ElementTree

import openpyxl
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from msgspec.structs import replace
from PIL import Image

import reportgen
from reportgen.document import document_of
from reportgen.model.findings import Finding
from reportgen.model.markers import OWN_OUTPUT
from reportgen.model.summary import Item
from reportgen.render import look
from reportgen.render.markdown import markdown_of
from reportgen.render.numbers import formatter
from reportgen.render.outputs import check_output, rendered
from reportgen.render.pictures import png_and_svg
from reportgen.render.xlsx.book import QuickWorksheet
from tests.render.documents import FLEET_CHART, SUMMARY, charts_of_every_kind, fleet, saying
from tests.support import rocshmem_log, write_tree
from tests.workbooks import assert_passes_the_strict_validator, charts_of, checked, parts_of


def written(document, path):
    path.write_bytes(rendered(document, path))
    return path


def test_the_suffix_chooses_the_form():
    names = ("a.HTML", "a.md", "a.xlsx", "report", "rocm-7.1", "report.2026-03-01")
    assert [check_output(Path(name)) for name in names] == ["html", "md", "xlsx", "xlsx", "xlsx", "xlsx"]
    for suffix in (".pdf", ".csv", ".xls", ".txt"):
        with pytest.raises(reportgen.ReportgenError, match=f"not {suffix}"):
            check_output(Path("report" + suffix))


def test_reports_among_the_logs_are_known_as_our_own(tmp_path):
    (tmp_path / "a.log").write_text(rocshmem_log())
    for name in ("report.html", "report.md"):
        written(saying(rocshmem_log()), tmp_path / name)
    assert list(reportgen.load(tmp_path).files["message"].fillna("")) == ["", OWN_OUTPUT, OWN_OUTPUT]


@pytest.mark.parametrize(
    ("number_format", "value", "shown"),
    [
        ("#,##0", 1234.5678, "1,235"),
        ("0.00", -0.001, "0.00"),
        ('0.00"x"', 1.3, "1.30x"),
        ('"±"0%', 0.25, "±25%"),
        ("+0.0%;-0.0%;0.0%", -0.123, "-12.3%"),
        ("+0%;-0%;0%", 0.5, "+50%"),
        ("+0%;-0%;0%", 0, "0%"),
        ("0.00E+00", 1.5e15, "1.50E+15"),
        ("General", 0.25, "0.25"),
    ],
)
def test_numbers_read_as_they_do_in_excel(number_format, value, shown):
    assert formatter(number_format)(value) == shown


def test_markdown_gives_the_verdict_findings_and_figures_and_fits_a_comment():
    text = markdown_of(
        replace(SUMMARY, attention=SUMMARY.attention + (Item("bad", "Failed", "<" * 999),) * 999)
    ).decode()
    said = (
        "1 of 500 nodes is slow.",
        "node417 is 30% slower",
        "985 more",
        "| **300 GB/s** | 2% above the baseline | all_reduce |",
    )
    assert sorted(said, key=text.index) == list(said)
    assert len(text) < 65_536


@cache
def parsed(words):
    markdown = markdown_of(saying(words).summary).decode()
    tokens = MarkdownIt().enable(["table", "strikethrough"]).parse(markdown)
    return [inner for token in tokens for inner in token.children or [token]]


@given(st.text(" \n\\`*_[]()<>&#!|~-+=.:/1a", min_size=1, max_size=30).filter(str.strip))
@example("1. [x](y) <b>__init__</b> &amp;")
def test_log_text_is_no_markup_in_markdown(words):
    def markup(tokens):
        return [token.type for token in tokens if token.type != "text"]

    tokens = parsed(words)
    assert markup(tokens) == markup(parsed("plain"))
    assert " ".join(words.split()) in [token.content.replace("\u200b", "") for token in tokens]


def test_markdown_mentions_no_one_and_links_nowhere():
    text = markdown_of(replace(SUMMARY, note="@team #12 https://www.example.org")).decode()
    assert not any(live in text for live in ("@team", "#12", "https://", "www."))


@given(st.binary(min_size=3, max_size=3))
@example(b"\xff\xff\xff")
@example(b"\x77\x77\x77")
def test_text_can_be_read_whatever_the_accent(channels):
    own = look.Look("#" + channels.hex())
    pairs = ((own.ink, look.WHITE), (own.ink, own.tint), (look.MUTED, own.tint), (own.on_accent, own.accent))
    assert min(look.contrast(*pair) for pair in pairs) >= 4.5


def test_contrast_is_wcags():
    assert look.contrast("#767676", look.WHITE) == pytest.approx(4.54, abs=0.005)
    assert min(look.contrast(ink, fill or look.WHITE) for ink, fill in look.SHADES) >= 4.5


def test_a_labs_look_replaces_ours(tmp_path):
    Image.new("RGB", (900, 300), "teal").save(tmp_path / "logo.jpg")
    document = fleet(accent="#FFC400", logo=str(tmp_path / "logo.jpg"))
    book = checked(written(document, tmp_path / "report.xlsx"))
    header = book["Nodes"]["A2"]
    assert (header.fill.fgColor.rgb, header.font.color.rgb) == ("FFFFC400", "FF000000")
    assert [(logo.width, logo.height) for logo in book["Summary"]._images] == [(264, 88)]
    page = rendered(document, Path("report.html")).decode()
    assert "--accent: #FFC400" in page and '<img src="data:image/png' in page and look.ACCENT not in page


@pytest.mark.parametrize(("size", "drawn"), [((2000, 2), (440, 1)), ((1, 5000), (1, 88)), ((1, 1), (88, 88))])
def test_a_logo_of_any_shape_is_drawn(tmp_path, size, drawn):
    Image.new("L", size).save(tmp_path / "logo.png")
    document = dataclasses.replace(fleet(logo=str(tmp_path / "logo.png")), pages=[])
    book = checked(written(document, tmp_path / "report.xlsx"))
    assert [(logo.width, logo.height) for logo in book["Summary"]._images] == [drawn]


@pytest.mark.parametrize(
    ("name", "reason"), [("absent.png", "No such file"), ("logo.svg", "not a PNG"), ("exif.png", "damaged")]
)
def test_a_logo_that_cannot_be_used_is_named_and_costs_no_report(tmp_path, caplog, name, reason):
    (tmp_path / "logo.svg").write_text("<svg/>")
    Image.new("L", (9, 9)).save(tmp_path / "exif.png", exif=b"not EXIF data")
    assert SUMMARY.verdict.encode() in rendered(fleet(logo=str(tmp_path / name)), Path("report.html"))
    assert name in caplog.text and reason in caplog.text


def test_a_wide_heatmap_prints_in_bands_that_repeat_its_labels(tmp_path):
    document = dataclasses.replace(fleet(), pages=fleet().pages[:1])
    sheet = checked(written(document, tmp_path / "report.xlsx"))["Heatmap"]
    assert len(sheet.col_breaks.brk) == 1 and sheet.page_setup.scale >= 70
    assert (sheet.print_title_cols, sheet.print_title_rows) == ("$A:$A", "$2:$2")


def test_every_block_and_range_gives_a_valid_workbook(tmp_path):
    document = saying("=a!b <r>")
    document.pages[0].blocks[-1].charts.append(FLEET_CHART)
    checked(path := written(document, tmp_path / "report.xlsx"))
    drawn = charts_of(path)
    assert ["<c:errBars>" in chart for chart in drawn] == [True] * 5 + [False]
    assert "<c:areaChart>" in drawn[5] and "<c:v>20</c:v>" in drawn[5].replace(".0<", "<")
    assert "nan" not in "".join(drawn)
    assert_passes_the_strict_validator(path)


@pytest.mark.parametrize("document", [fleet(), saying(" <&é> ")], ids=["fleet", "odd text"])
def test_the_quick_cell_writer_writes_what_xlsxwriter_would(tmp_path, monkeypatch, document):
    def one_by_one(sheet, row, first, values, formats, blanks):
        for column, (value, format) in enumerate(zip(values, formats, strict=True), start=first):
            if value == value and value not in (None, ""):
                sheet.write(row, column, value, format)
            elif blanks:
                sheet.write_blank(row, column, None, format)

    def cells(book):
        found = [cell for sheet in book for row in sheet.iter_rows() for cell in row]
        one_of_each_style = {cell.style_id: cell for cell in found}
        looks = {
            style: repr((cell.number_format, cell.fill, cell.font, cell.border, cell.alignment))
            for style, cell in one_of_each_style.items()
        }
        return [sheet.dimensions for sheet in book], [
            (c.coordinate, c.value, looks[c.style_id]) for c in found
        ]

    quick = cells(checked(written(document, tmp_path / "quick.xlsx")))
    monkeypatch.setattr(QuickWorksheet, "write_cells", one_by_one)
    assert quick == cells(openpyxl.load_workbook(written(document, tmp_path / "plain.xlsx")))


@pytest.mark.parametrize(
    "chart", [FLEET_CHART, *charts_of_every_kind("_$x^$ <b>")], ids=lambda chart: chart.kind
)
def test_every_chart_becomes_a_picture(chart):
    png, svg = png_and_svg(chart)
    words = " ".join(ElementTree.fromstring(svg).itertext())
    assert all(
        said in words for said in (chart.title, chart.y.title, *(series.name for series in chart.series))
    )
    assert Image.open(io.BytesIO(png)).width == 1760


def test_a_customers_copy_carries_nothing_that_was_left_out(tmp_path):
    logs = {
        "rack-secret/a.log": rocshmem_log(),
        "notes-secret.txt": "hello",
        "kernels.csv": "kernel_name,operational_intensity,gflops_achieved\nsaxpy,1,2\n",
    }
    settings = reportgen.load_settings(meta={"bkc": "secret"}, look={"sections": ["roofline"]})
    document = document_of(reportgen.load(write_tree(tmp_path / "logs", logs), settings), settings)
    finding = Finding(id="1", kind="improvement", text="secret")
    document = dataclasses.replace(document, summary=replace(document.summary, findings=(finding,)))
    page = rendered(document, Path("a.html")).decode().partition('id="plotly"')[0]
    workbook = "".join(parts_of(written(document, tmp_path / "a.xlsx")).values())
    assert all("saxpy" in output and "secret" not in output for output in (page, workbook))
