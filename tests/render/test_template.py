"""Filling a workbook, with plain values in place of a report's."""

import datetime as dt
import re
import zipfile

import openpyxl
import pytest
import xlsxwriter
from openxml_audit import OpenXmlValidator

from reportgen.model.errors import ReportgenError
from reportgen.render.template.expressions import Absent, Spill
from reportgen.render.template.filling import Template
from reportgen.render.template.package import MAX_BYTES
from tests.workbooks import charts_of, parts_of, rows_in

VIEW = Spill(["machine", "CUDA", "HIP"], [["a", 1.0, 2.0], ["b", 3.0, None], ["c", 5.0, "failed"]], keys=1)
NAMES = {
    "title": "Weekly",
    "date": dt.date(2026, 3, 1),
    "peak": 312.5,
    "absent": Absent("it did not run"),
    "view": VIEW,
    "empty": Spill([], [], keys=0, why_empty="nothing ran"),
}


class House:
    """A template that is being made, with one sheet."""

    def __init__(self, folder, **options):
        self.path, self.output = folder / "house.xlsx", folder / "filled.xlsx"
        self.book = xlsxwriter.Workbook(self.path, options)
        self.sheet = self.book.add_worksheet("Our week")

    def table(self, cells, *headers, **options):
        columns = [header if isinstance(header, dict) else {"header": header} for header in headers]
        self.sheet.add_table(cells, {"name": "Triad", "columns": columns, **options})

    def chart(self, categories, values):
        chart = self.book.add_chart({"type": "column"})
        chart.add_series({"categories": f"='Our week'!{categories}", "values": f"='Our week'!{values}"})
        self.sheet.insert_chart("K1", chart)

    def filled(self, **names):
        """The sheet, with its formulas' stored values."""
        self.book.close()
        self.absent = fill(self.path, self.output, **names)
        return openpyxl.load_workbook(self.output, data_only=True)["Our week"]

    def formula(self, cell):
        return openpyxl.load_workbook(self.output)["Our week"][cell].value


def fill(path, output, **names):
    template = Template(path)
    absent = template.fill(NAMES | names)
    output.write_bytes(template.finished([["[carried]"]]))
    result = OpenXmlValidator().validate(output)
    assert result.is_valid, [str(error) for error in result.errors[:5]]
    for sheet in openpyxl.load_workbook(output).worksheets:
        for table in sheet.tables.values():
            assert [cell.value for cell in sheet[table.ref][0]] == table.column_names
    return absent


def edited(path, part, old, new):
    """Changes a part of a workbook in place."""
    with zipfile.ZipFile(path) as pack:
        parts = {name: pack.read(name) for name in pack.namelist()}
    assert old.encode() in parts[part]
    parts[part] = parts[part].replace(old.encode(), new.encode())
    with zipfile.ZipFile(path, "w") as pack:
        for name, content in parts.items():
            pack.writestr(name, content)


@pytest.fixture
def house(tmp_path):
    return House(tmp_path)


@pytest.fixture
def saved_by_excel(corpus):
    folder = corpus.with_name("workbooks")
    return folder if folder.is_dir() else pytest.skip("no workbooks saved by Excel are beside this checkout")


def test_one_expression_keeps_its_type_and_words_make_text(house):
    expected = {
        "{{ peak }}": 312.5,
        " {{ (peak / 3) | round(1) }} ": 104.2,
        "{{ date }}": dt.datetime(2026, 3, 1),
        "{{ peak > 300 }}": True,
        "{{ title }}, {{ date }}: {{ peak * 2 }} GB/s": "Weekly, 2026-03-01: 625 GB/s",
        "{{ '007' }}": "007",
        "{{ \u201cas typed\u201d }}": "as typed",
        "{% if peak > 300 %}{{ title }} is fine{% endif %}": "Weekly is fine",
    }
    house.sheet.write_column("A1", expected)
    assert [row[0] for row in rows_in(house.filled())] == list(expected.values())


@pytest.mark.parametrize("from_1904", [False, True])
def test_a_cell_keeps_its_format_and_its_fonts(tmp_path, from_1904):
    house = House(tmp_path, date_1904=from_1904)
    house.sheet.write("A1", "{{ peak }}", house.book.add_format({"num_format": "0.0"}))
    house.sheet.write("A2", "{{ date }}", house.book.add_format({"num_format": "d mmm yyyy"}))
    house.sheet.write_rich_string("A3", "Peak: ", house.book.add_format({"bold": True}), "{{ peak }}")
    sheet = house.filled()
    assert (sheet["A1"].number_format, sheet["A2"].number_format) == ("0.0", "d mmm yyyy")
    assert sheet["A2"].value == dt.datetime(2026, 3, 1)
    plain, bold = openpyxl.load_workbook(house.output, rich_text=True).active["A3"].value
    assert (str(plain), bold.text, bold.font.b) == ("Peak: ", "312.5", True)


def test_text_from_logs_stays_text(house):
    texts = ["=1+1", "{{ peak }}", "12", "<b>&", "\x1b[0m"]
    house.sheet.write_column("A1", ["{{ title }}", "{{ view }}"])
    sheet = house.filled(title=texts[0], view=Spill(["name"], [[text] for text in texts], keys=1))
    assert [row[0] for row in rows_in(sheet)] == ["=1+1", "name", *texts[:-1], "_x001B_[0m"]
    assert "<f>" not in parts_of(house.output)["xl/worksheets/sheet1.xml"]


def test_whatever_is_worked_out_from_an_absent_result_is_absent(house):
    cells = ["{{ absent }}", "{{ absent / 2 }}", "{{ absent | round(1) }}", "{{ '%.1f' | format(absent) }}"]
    cells += ["{{ 'fine' if absent > 1 else 'slow' }}", "{{ absent | int }}", "{{ empty }}"]
    house.sheet.write_column("A1", [*cells, "{{ title }}: {{ absent }}.", "{{ absent | default('-') }}"])
    values = [row[0] for row in rows_in(house.filled())]
    assert values == ["no result"] * 7 + ["Weekly: no result.", "-"]
    assert sorted(house.absent) == [f"Our week!A{row}" for row in range(1, 9)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{{ titel }}", "there is no name 'titel'; did you mean 'title'?"),
        ("{{ peak | rond }}", "there is no filter 'rond'; did you mean 'round'?"),
        ("{{ title }", "the expression cannot be read"),
        ("{{ peak / 0 }}", "division by zero"),
        ("{{ title.__class__ }}", "is unsafe"),
        ("{{ title.upper }}", "gives no text, number, date or view"),
        ("See {{ view }}", "a view must be alone in its cell"),
    ],
)
def test_a_mistake_names_its_sheet_and_cell(house, text, message):
    house.sheet.write("C7", text)
    with pytest.raises(ReportgenError, match=f"house.xlsx, Our week!C7: .*{re.escape(message)}"):
        house.filled()


def test_a_view_spills_in_the_formats_of_its_row(house):
    house.sheet.write("B2", "{{ view }}", house.book.add_format({"italic": True}))
    house.sheet.write("C2", None, house.book.add_format({"num_format": "0.0"}))
    house.sheet.write_row("A3", ["left", None, None, None, "right"])
    house.sheet.write("B6", "below")
    sheet = house.filled()
    assert [row[1:4] for row in rows_in(sheet)[1:5]] == [VIEW.header, *VIEW.rows]
    assert [sheet[cell].value for cell in ("A3", "E3", "B6")] == ["left", "right", "below"]
    assert sheet["B5"].font.i and sheet["C5"].number_format == sheet["D3"].number_format == "0.0"


def test_a_views_header_and_rows_can_have_their_own_formats(house):
    house.sheet.write("A1", "{{ view }}", house.book.add_format({"bold": True}))
    house.sheet.write("A2", None, house.book.add_format({"num_format": "0.0"}))
    sheet = house.filled()
    assert [(sheet[cell].font.b, sheet[cell].number_format) for cell in ("C1", "C4")] == [
        (True, "General"),
        (False, "0.0"),
    ]


@pytest.mark.parametrize("in_table", [False, True])
@pytest.mark.parametrize(
    ("obstacle", "named"),
    [
        (lambda sheet: sheet.write("C4", 0), "Our week!C4"),
        (lambda sheet: sheet.write_formula("A3", '=""', None, ""), "Our week!A3"),
        (lambda sheet: sheet.merge_range("C4:D4", None), "C4:D4"),
        (lambda sheet: sheet.write("B4", "{{ view }}"), "Our week!B4"),
    ],
)
def test_a_view_overwrites_nothing(house, in_table, obstacle, named):
    if in_table:
        house.table("A1:B2", "{{ view }}")
    else:
        house.sheet.write("A1", "{{ view }}")
    obstacle(house.sheet)
    with pytest.raises(
        ReportgenError, match=f"Our week!A1: the view needs A1:C4, and would overwrite {named}"
    ):
        house.filled()


@pytest.mark.filterwarnings("ignore:.*extension is not supported")
@pytest.mark.parametrize("last", [2, 4, 9])
def test_a_table_is_resized_and_what_refers_to_it_follows(house, last):
    house.table(f"A1:B{last}", "{{ view }}", data=[["old", 99]] * (last - 1))
    house.sheet.write("B2", 99, house.book.add_format({"num_format": "0.0"}))
    house.sheet.write_column("F1", ["=SUM(Triad[Column2])", f"=MAX(B2:B{last})", "=B2"])
    house.sheet.conditional_format(f"B2:B{last}", {"type": "data_bar", "data_bar_2010": True})
    house.chart(f"$A$2:$A${last}", f"$B$2:$B${last}")
    sheet = house.filled()
    assert (sheet.tables["Triad"].ref, sheet.tables["Triad"].autoFilter.ref) == ("A1:C4", "A1:C4")
    assert [row[:3] for row in rows_in(sheet) if row[0]] == [VIEW.header, *VIEW.rows]
    assert sheet["B4"].number_format == sheet["C2"].number_format == "0.0"
    assert [sheet[cell].value for cell in ("F1", "F2", "F3")] == [9, 5, 1]
    assert house.formula("F1") == "=SUM(Triad[CUDA])"
    assert (
        re.findall(r'sqref[=">]+([\w:]+)', parts_of(house.output)["xl/worksheets/sheet1.xml"])
        == ["B2:B4"] * 2
    )
    (chart,) = charts_of(house.output)
    assert re.findall("<c:f>'Our week'!(.*?)<", chart) == ["$A$2:$A$4", "$B$2:$B$4"]
    assert re.findall("<c:v>(.*?)<", chart) == ["a", "b", "c", "1", "3", "5"]


def test_a_table_keeps_its_calculated_columns_and_its_totals(house):
    house.table(
        "A1:C3",
        {"header": "{{ view }}", "total_string": "Total"},
        {"header": "Column2", "total_function": "sum"},
        {"header": "Twice", "formula": "=Triad[[#This Row],[Column2]]*2"},
        total_row=True,
    )
    house.sheet.write("G1", "=B3")
    house.sheet.write("C2", "=Triad[[#This Row],[Column2]]*2", house.book.add_format({"num_format": "0%"}))
    sheet = house.filled()
    assert [row[:4] for row in rows_in(sheet)] == [
        ["machine", "CUDA", "Twice", "HIP"],
        ["a", 1, 2, 2],
        ["b", 3, 6, None],
        ["c", 5, 10, "failed"],
        ["Total", 9, None, None],
    ]
    assert sheet["G1"].value == 9
    assert (sheet["C4"].number_format, sheet["D2"].number_format) == ("0%", "General")


def test_a_header_that_names_a_column_keeps_its_meaning(house):
    house.table("A1:C2", "{{ view }}", "SYCL", "HIP")
    assert rows_in(house.filled())[:2] == [["machine", "SYCL", "HIP", "CUDA"], ["a", "no result", 2, 1]]
    assert house.absent == {"Our week!A1": "the view has no column SYCL"}


def test_a_table_drops_the_columns_that_nothing_needs(house):
    house.table("A1:F2", "{{ view }}", data=[range(6)])
    sheet = house.filled()
    assert (sheet.tables["Triad"].ref, sheet["F1"].value, sheet["F2"].value) == ("A1:C4", None, None)


def test_the_table_of_an_empty_view_says_so(house):
    house.table("A1:B3", "{{ empty }}", "CUDA", data=[["old", 99]] * 2)
    assert rows_in(house.filled()) == [["Name", "CUDA"], ["no result", "no result"], [None, None]]
    assert house.absent == {"Our week!A1": "nothing ran"}


def test_headers_are_distinct_texts(house):
    house.table("A1:C2", "{{ date }}", "{{ title }}", "weekly")
    assert rows_in(house.filled())[0] == ["2026-03-01", "Weekly", "weekly 2"]


def test_formulas_and_what_shows_them_get_new_values(house):
    house.sheet.write_row("A1", ["{{ title }}", "{{ peak }}"])
    house.sheet.write_formula("A2", "=A1", None, "{{ title }}")
    house.sheet.write_formula("B2", "=B1*2", None, 99)
    house.sheet.insert_textbox("D5", "last week", {"textlink": "=$A$2"})
    house.chart("$A$2", "$B$2")
    assert rows_in(house.filled())[1] == ["Weekly", 625]
    parts = parts_of(house.output)
    assert re.findall("<c:v>(.*?)<", parts["xl/charts/chart1.xml"]) == ["Weekly", "625"]
    assert "<a:t>Weekly</a:t>" in parts["xl/drawings/drawing1.xml"]
    assert 'fullCalcOnLoad="1"' in parts["xl/workbook.xml"]


@pytest.mark.parametrize("formula", ["=_xll.OURS(A1)", "=IFERROR(_xll.OURS(A1),0)", "=A2+A1"])
def test_what_cannot_be_calculated_is_cleared(house, caplog, formula):
    house.sheet.write("A1", "{{ peak }}")
    house.sheet.write_formula("A2", formula, None, 99)
    house.chart("$A$2", "$A$2")
    assert house.filled()["A2"].value is None
    assert house.formula("A2") == formula
    assert "<c:v>" not in charts_of(house.output)[0]
    assert "cannot be calculated here" in caplog.text


def test_what_only_a_spreadsheet_can_draw_is_cleared(house, caplog):
    house.sheet.write("A1", "{{ peak }}")
    house.sheet.insert_textbox("D5", "99", {"textlink": "=$A$1"})
    house.book.define_name("Peaks", "=OFFSET('Our week'!$A$2,-1,0)")
    chart = house.book.add_chart({"type": "column"})
    chart.add_series({"values": "=Peaks", "values_data": [99]})
    house.sheet.insert_chart("K1", chart)
    house.filled()
    for part in ("xl/charts/chart1.xml", "xl/drawings/drawing1.xml"):
        assert ">99<" in parts_of(house.path)[part] and ">99<" not in parts_of(house.output)[part]
    assert "charts draw from Peaks" in caplog.text and "text box on Our week" in caplog.text


def test_a_table_that_libreoffice_saved_is_calculated(house):
    house.table("A1:B2", "{{ view }}")
    house.sheet.write("F1", "=SUM(Triad[Column2])")
    house.book.close()
    edited(house.path, "xl/worksheets/sheet1.xml", '<tableParts count="1">', "<tableParts>")
    fill(house.path, house.output)
    assert openpyxl.load_workbook(house.output, data_only=True).active["F1"].value == 9


def test_only_the_filled_sheet_and_the_lists_of_parts_change(house):
    house.sheet.write_column("A1", [1, 2, "{{ title }}"])
    house.sheet.write_comment("A1", "Ours")
    house.sheet.insert_textbox("D5", "Ours too")
    house.sheet.add_sparkline("B1", {"range": "A1:A2"})
    house.book.add_worksheet("Other").write("A1", "Kept")
    house.chart("$A$1:$A$2", "$A$1:$A$2")
    house.filled()
    before, after = parts_of(house.path), parts_of(house.output)
    lists = {"[Content_Types].xml", "xl/workbook.xml", "xl/_rels/workbook.xml.rels"}
    assert {name for name in before if before[name] != after[name]} == {*lists, "xl/worksheets/sheet1.xml"}
    ends = [parts["xl/worksheets/sheet1.xml"].partition("</sheetData>")[2] for parts in (before, after)]
    assert ends[0] == ends[1]


def test_a_pivot_table_follows_its_table_and_shows_no_old_number(saved_by_excel, tmp_path, caplog):
    path, output = tmp_path / "house.xlsx", tmp_path / "filled.xlsx"
    path.write_bytes((saved_by_excel / "table_and_pivot.xlsx").read_bytes())
    edited(path, "xl/sharedStrings.xml", ">Name<", ">{{ view }}<")
    for part in ("xl/tables/table1.xml", "xl/pivotCache/pivotCacheDefinition1.xml"):
        edited(path, part, 'name="Name"', 'name="{{ view }}"')
    fill(path, output)
    (pivot,) = (sheet := openpyxl.load_workbook(output)["pvt"])._pivots
    assert pivot.cache.refreshOnLoad
    assert [field.name for field in pivot.cache.cacheFields][:3] == VIEW.header
    assert not any(cell.value for row in sheet[pivot.location.ref] for cell in row)
    assert "the pivot table at pvt!" in caplog.text


def test_a_report_can_be_a_template_again(house, tmp_path):
    house.sheet.write("A1", "{{ title }}")
    house.filled()
    fill(house.output, tmp_path / "again.xlsx")
    assert openpyxl.load_workbook(tmp_path / "again.xlsx").sheetnames == ["Our week", "_reportgen"]


def test_a_file_that_cannot_be_a_template_is_refused(house):
    def refusal():
        with pytest.raises(ReportgenError, match=r"the template .*house\.xlsx") as error:
            Template(house.path)
        return str(error.value)

    assert "No such file" in refusal()
    house.book.close()
    whole = house.path.read_bytes()
    for part, end in (("xl/worksheets/sheet1.xml", "</worksheet>"), ("xl/styles.xml", "</styleSheet>")):
        house.path.write_bytes(whole)
        edited(house.path, part, end, "")
        assert "is not a workbook, or is damaged" in refusal()
    for content in (b"", b"a,b\n1,2\n", whole[:2000]):
        house.path.write_bytes(content)
        assert "is not a workbook, or is damaged" in refusal()
    house.path.write_bytes(b"\xd0\xcf\x11\xe0" + bytes(500) + "EncryptedPackage".encode("utf-16-le"))
    assert "is encrypted" in refusal()
    house.path.write_bytes(whole)
    with zipfile.ZipFile(house.path, "a", zipfile.ZIP_DEFLATED, compresslevel=1) as pack:
        pack.writestr("xl/media/image1.bmp", bytes(MAX_BYTES))
    assert "over the limit of 32 MiB" in refusal()
