"""Reading workbooks back, and checking what Excel would refuse."""

import json
import shutil
import subprocess
import zipfile
from itertools import combinations
from xml.etree import ElementTree

import openpyxl
import pytest
from openxml_audit import OpenXmlValidator


def checked(path):
    """The workbook, once it has passed openxml-audit and the checks that no validator makes."""
    result = OpenXmlValidator().validate(path)
    assert result.is_valid, [str(error) for error in result.errors[:5]]
    book = openpyxl.load_workbook(path)
    for sheet in book:
        merged = list(sheet.merged_cells.ranges)
        rows = {}
        for cells in merged:
            rows.setdefault(cells.min_row, []).append(cells)
        assert all(one.isdisjoint(other) for same in rows.values() for one, other in combinations(same, 2))
        for table in sheet.tables.values():
            assert [cell.value for cell in sheet[table.ref][0]] == table.column_names
        filled = [cell for row in sheet for cell in row if cell.value is not None or cell.hyperlink]
        formulas = [cell for cell in filled if cell.data_type == "f"]
        assert not formulas or sheet.title == "Explore"
        for cell in (cell for cell in filled if cell.hyperlink):
            assert cell.hyperlink.location.rpartition("!")[0].strip("'") in book.sheetnames
        for chart in sheet._charts if not formulas else ():
            covered = range(chart.anchor._from.row + 1, chart.anchor.to.row + 2)
            assert not [cell for cell in filled if cell.row in covered]
    for chart in charts_of(path):
        for sheet, cells, saved in references_in(chart):
            if sheet == "Explore":
                continue  # test_explore.py checks its formulas, and the values that they give.
            assert book[sheet].sheet_state == "visible"
            values = [cell.value for row in book[sheet][cells] for cell in row]
            assert saved.keys() == {at for at, value in enumerate(values) if value is not None}
            numbers = {at: values[at] for at in saved if not isinstance(values[at], str)}
            assert {at: float(saved[at]) for at in numbers} == pytest.approx(numbers)
    return book


def references_in(chart):
    """Each range that a chart stands on: its sheet, its cells, and the points saved with it, by position."""
    for reference in ElementTree.fromstring(chart).iterfind(".//{*}f/.."):
        sheet, _, cells = reference.findtext("{*}f").rpartition("!")
        saved = {int(point.get("idx")): point.findtext("{*}v") for point in reference.iterfind(".//{*}pt")}
        saved = {at: value for at, value in saved.items() if value}
        yield sheet.strip("'"), cells if ":" in cells else f"{cells}:{cells}", saved


def assert_passes_the_strict_validator(*paths):
    validator = shutil.which("ooxml-validate") or pytest.skip("ooxml-validate is not on PATH")
    for path in paths:
        done = subprocess.run(
            [validator, path, "--output-format", "json"], capture_output=True, text=True, check=True
        )
        assert json.loads(done.stdout) == []


def parts_of(path):
    with zipfile.ZipFile(path) as pack:
        return {name: pack.read(name).decode() for name in pack.namelist() if "/media/" not in name}


def charts_of(path):
    return [text for name, text in parts_of(path).items() if name.startswith("xl/charts/chart")]


def rows_in(sheet):
    return [list(row) for row in sheet.iter_rows(values_only=True)]


def table_of(sheet):
    [table] = sheet.tables.values()
    header, *rows = ([cell.value for cell in row] for row in sheet[table.ref])
    return [dict(zip(header, row, strict=True)) for row in rows]


def text_in(sheet):
    return "\n".join(str(value) for row in rows_in(sheet) for value in row if value is not None)


def heatmap(sheet):
    """Each row of results by its headers, with the op of its block."""
    header, *rows = rows_in(sheet)[2:]
    found, op = [], None
    for row in rows:
        if any(value is not None for value in row[1:]):
            found.append({"op": op, **dict(zip(header, row, strict=True))})
        else:
            op = row[0]
    return found
