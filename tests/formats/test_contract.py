"""What every format must do. A folder of its name in tests/samples is all that it takes to join."""

import gzip
import json
import random
import re

import pytest

import reportgen
from reportgen.document import document_of
from reportgen.formats import built_in_formats
from reportgen.kinds import RESULT_TABLES
from reportgen.model.frames import rows_of
from reportgen.parsing.results import INTERNAL_ERROR
from reportgen.render.xlsx.layout import workbook_of
from tests.support import SAMPLES, file_rows, parse, write_tree

OF_TEXT = [format.name for format in built_in_formats() if not format.magic]
pytestmark = pytest.mark.parametrize("name", OF_TEXT, scope="module")

SAVED_AS = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "gzip": lambda text: gzip.compress(text.encode()),
    "mpirun tags": lambda text: prefixed(text, "[1,0]<stdout>:"),
    "srun labels": lambda text: prefixed(text, "0: "),
    "timestamps": lambda text: prefixed(text, "2026-12-30T01:02:03.456+01:00 "),
    "colours": lambda text: prefixed(text, "\x1b[0m"),
}
AS_PRINTED = {
    "sweeps": ("latency_us", "bandwidth_gbs", "msgs_per_s"),
    "gemms": ("time_us", "baseline_us", "tuned_us"),
    "metrics": ("value",),
    "cpu_models": ("cycles_per_cacheline",),
}
COUNTERS_ADD_UP = ("rocprof-compute", "nsight-compute")


def prefixed(text, prefix):
    return "".join(prefix + line for line in text.splitlines(keepends=True)).encode()


def sample(name):
    files = (path for path in sorted((SAMPLES / name).rglob("*")) if path.is_file())
    return {str(p.relative_to(SAMPLES / name)): p.read_text() for p in files if p.name != "expected.json"}


def results(run):
    return {name: rows_of(table) for name, table in run.tables.items() if name != "files"}


def numbers(run, name):
    columns = AS_PRINTED if name in COUNTERS_ADD_UP else {**AS_PRINTED, "kernels": ("gflops", "intensity")}
    return {
        value
        for table in columns
        for row in rows_of(run.tables[table], columns[table])
        for value in row.values()
    }


def matches(found, wanted):
    close = {
        key: pytest.approx(value, rel=1e-4)
        for key, value in wanted.items()
        if isinstance(value, int | float) and isinstance(found[key], float)
    }
    return {key: found[key] for key in wanted} == wanted | close


@pytest.fixture(scope="module")
def clean(name, tmp_path_factory):
    return parse(write_tree(tmp_path_factory.mktemp("clean"), sample(name)))


def test_sample_gives_its_expected_rows(name, clean):
    expected, run = json.loads((SAMPLES / name / "expected.json").read_text()), clean
    assert "ynthetic" in expected.pop("note")
    assert any(name in format for format in run.files["format"].dropna())
    for table, wanted in expected.items():
        rows = rows_of(run.tables[table])
        assert len(rows) == wanted["count"]
        for row in wanted["rows"]:
            assert any(matches(found, row) for found in rows), row


@pytest.mark.parametrize("form", SAVED_AS)
def test_saving_it_another_way_changes_nothing(name, clean, form, tmp_path):
    saved = parse(
        write_tree(tmp_path / "saved", {path: SAVED_AS[form](text) for path, text in sample(name).items()})
    )
    assert results(saved) == results(clean)
    assert list(saved.files["status"]) == list(clean.files["status"])


def test_a_megabyte_of_other_output_before_it_loses_nothing(name, clean, tmp_path):
    noise = ("Loading, please wait " * 50 + "\n") * 1_100
    late = {path: text if path.endswith(".json") else noise + text for path, text in sample(name).items()}
    run = parse(write_tree(tmp_path, late), workers=1)
    assert list(map(len, run.tables.values())) == list(map(len, clean.tables.values()))


def test_a_readme_that_quotes_it_is_not_a_result(name, tmp_path):
    quoting = {
        f"{at}/README.md": f"Example:\n\n```\n{text}```\n" for at, text in enumerate(sample(name).values())
    }
    run = parse(write_tree(tmp_path, quoting))
    assert not run.has_results and run.environment.empty


def lines_of_results(run, files):
    """Each file and line that gave a measurement, and shows its digits. A roof may be a header's claim."""
    tables = (run.tables[table.name] for table in RESULT_TABLES if table.name != "ceilings")
    places = {(row["source"], row["line"]) for table in tables for row in rows_of(table) if row["line"]}
    return sorted((path, n) for path, n in places if re.search(r"\d\.\d", files[path].splitlines()[n - 1]))


def row_count(run):
    return sum(len(run.tables[table.name]) for table in RESULT_TABLES)


@pytest.mark.parametrize("garbled", ["<rank>{}", "{}oops"])
def test_a_row_that_other_output_ran_into_is_read_or_reported(name, clean, garbled, tmp_path):
    files = sample(name)
    places = lines_of_results(clean, files)
    for at, (path, number) in enumerate(random.Random(name).sample(places, min(len(places), 8))):
        lines = files[path].splitlines()
        lines[number - 1] = garbled.format(lines[number - 1].strip())
        run = parse(write_tree(tmp_path / str(at), files | {path: "\n".join(lines) + "\n"}), workers=1)
        is_reported = file_rows(run)[path]["status"] != "ok"
        assert is_reported or row_count(run) == row_count(clean), lines[number - 1]


def test_without_its_numbers_it_has_not_passed(name, clean, tmp_path):
    files = sample(name)
    places = set(lines_of_results(clean, files))
    emptied = {
        path: "".join(line for n, line in enumerate(text.splitlines(True), 1) if (path, n) not in places)
        for path, text in files.items()
    }
    run = parse(write_tree(tmp_path, emptied))
    passed = set(run.tests.loc[run.tests["status"] == "passed", "source"])
    assert not passed & {path for path, _ in places}


def cut(text, dice):
    return text[: dice.randint(0, len(text))]


def spliced(text, dice):
    lines = text.splitlines(keepends=True)
    return "".join(lines[: dice.randint(0, len(lines))] + lines[dice.randint(0, len(lines)) :])


def shuffled(text, dice):
    lines = text.splitlines(keepends=True)
    return "".join(dice.sample(lines, len(lines)))


def harmed_copies(name, harms):
    """Copies of the sample in folders of their own, each with one file harmed."""
    files, dice = sample(name), random.Random(name)
    copies = {}
    for at, harm in enumerate(harms):
        victim = dice.choice(sorted(files))
        for path, text in files.items():
            copies[f"{harm.__name__}/{at}/logs/{path}"] = harm(text, dice) if path == victim else text
    return copies


def test_a_cut_gives_no_number_that_was_not_there(name, clean, tmp_path):
    apart = {f"{at}/logs/{path}": text for at, (path, text) in enumerate(sample(name).items())}
    printed = numbers(clean, name) | numbers(parse(write_tree(tmp_path / "apart", apart)), name)
    run = parse(write_tree(tmp_path / "cut", harmed_copies(name, [cut] * 25)), workers=1)
    assert numbers(run, name) <= printed | {None}
    assert all(run.tables[table.name]["source"].notna().all() for table in RESULT_TABLES)
    assert not run.files["message"].str.contains(INTERNAL_ERROR, regex=False).any()


def test_damage_gives_no_crash_and_still_a_report(name, tmp_path):
    files, settings = harmed_copies(name, [cut, spliced, shuffled] * 4), reportgen.load_settings(workers=1)
    run = reportgen.inspect(write_tree(tmp_path, files), settings)
    assert not run.files["message"].str.contains(INTERNAL_ERROR, regex=False).any()
    assert len(run.files) == len(files)
    assert workbook_of(document_of(run, settings)).startswith(b"PK")
