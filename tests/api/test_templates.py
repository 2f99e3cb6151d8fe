"""A lab's own workbook, through the command line."""

import datetime as dt
import email.policy
import io
import subprocess
import sys

import openpyxl
import pytest
import xlsxwriter

from tests.support import PROJECT, rocshmem_log, write_tree
from tests.workbooks import assert_passes_the_strict_validator, rows_in

LATENCY = '{{ value("sweeps", "latency_us", msg_bytes="1 KiB") }}'
VIEW = '[[views]]\ntitle = "By size"\ntable = "sweeps"\nmetric = "latency_us"\nrows = ["msg_bytes"]\n'
TEMPLATE = ("--template", "house.xlsx")


def write_template(path, *cells):
    with xlsxwriter.Workbook(path) as book:
        book.add_worksheet("Week").write_column("A1", cells)


def filled(path):
    return rows_in(openpyxl.load_workbook(path, data_only=True).worksheets[0])


@pytest.fixture
def lab(tmp_path):
    logs = {f"2026-11-0{day}/put.log": rocshmem_log([(1024, day + 0.5, 0.64)]) for day in (1, 2)}
    return write_tree(tmp_path, {**logs, "reportgen.toml": VIEW})


def test_the_starter_works_on_the_samples_and_is_mailed(cli, tmp_path):
    assert cli("init", *TEMPLATE).status == 0
    assert [path.name for path in tmp_path.iterdir()] == ["house.xlsx"]
    assert "exists already" in cli("init", *TEMPLATE).err
    done = cli(
        "build", PROJECT / "sample_logs", *TEMPLATE, "--date", "2026-12-30", "-o", "weekly.xlsx", "--json"
    )
    assert "no result" not in done.json["verdict"] and "calculated" not in done.err
    sheet = openpyxl.load_workbook(tmp_path / "weekly.xlsx", data_only=True)["Report"]
    assert (sheet["B4"].value, sheet["F1"].value) == (done.json["verdict"], dt.datetime(2026, 12, 30))
    assert sheet["D7"].value == pytest.approx(sheet["B7"].value / 100)
    assert [cell.value for cell in sheet[24][1:4]] == ["alltoall", pytest.approx(95.35, abs=0.01), 1]
    assert sheet.tables["Bandwidth"].ref == "B23:D28"
    assert cli("mail", "weekly.xlsx", "--dry-run", "weekly.eml").status == 0
    mail = email.message_from_bytes((tmp_path / "weekly.eml").read_bytes(), policy=email.policy.default)
    assert done.json["headline"] in mail["Subject"]
    assert next(mail.iter_attachments()).get_content() == (tmp_path / "weekly.xlsx").read_bytes()


def test_the_filled_starter_passes_the_strict_validator(cli, lab):
    cli("init", *TEMPLATE)
    assert cli("build", "2026-11-01", *TEMPLATE).status == 0
    assert_passes_the_strict_validator(lab / "report.xlsx")


def test_a_comparison_a_night_and_a_digest_fill_it(cli, lab):
    write_template(lab / "house.xlsx", LATENCY, "{{ date }}", '{{ view("By size") }}')
    assert cli("compare", "a=2026-11-01", "b=2026-11-02", *TEMPLATE).status == 0
    latency, _, *view = filled(lab / "comparison.xlsx")
    assert (latency[0], view[0][1:], view[1]) == (2.5, ["a", "b"], ["1 KiB", 1.5, 2.5])
    assert cli("nightly", "2026-11-02", "--archive", "archive", *TEMPLATE).status == 0
    assert cli("digest", "--archive", "archive", *TEMPLATE).status == 0
    for name in ("report.xlsx", "digest.xlsx"):
        assert [row[0] for row in filled(lab / name)[:2]] == [2.5, dt.datetime(2026, 11, 2)]


def test_a_digest_gives_a_template_only_its_own_days(cli, lab):
    write_template(lab / "house.xlsx", '{{ view(table="sweeps", metric="latency_us", rows=["date"]) }}')
    cli("archive", "add", "2026-11-01", "2026-11-02", "--archive", "archive")
    assert cli("digest", "--archive", "archive", "--days", "1", *TEMPLATE).status == 0
    assert [list(row) for row in filled(lab / "digest.xlsx")[1:]] == [[dt.datetime(2026, 11, 2), 2.5]]


def test_a_template_among_the_logs_is_no_unknown_file(cli, lab):
    write_template(lab / "2026-11-01/house.xlsx", "Weekly", LATENCY)
    assert cli("build", "2026-11-01", "-o", "report.md", "--json").json["counts"]["unknown_files"] == 0


def test_the_setting_is_relative_to_its_config_and_the_bytes_repeat(cli, lab):
    write_tree(lab, {"configs/lab.toml": 'template = "house.xlsx"\n[meta]\nrack = "r7"'})
    write_template(lab / "configs/house.xlsx", "{{ facts.rack }}", LATENCY, "=A2*2")
    for name in ("one.xlsx", "two.xlsx"):
        assert cli("build", "2026-11-01", "--config", "configs/lab.toml", "-o", name).status == 0
    assert filled(lab / "one.xlsx") == [["r7"], [1.5], [3]]
    assert (lab / "one.xlsx").read_bytes() == (lab / "two.xlsx").read_bytes()


def test_an_absent_result_is_in_the_verdict_of_every_output(cli, lab):
    absent = ['{{ value("sweeps", "latency_us", op="wgptu") }}', "{{ facts.rocm }}"]
    absent.append('{{ view(table="gemms", metric="tflops", rows=["m"]) }}')
    write_template(lab / "house.xlsx", "{{ verdict }}", *absent)
    done = cli("build", "2026-11-01", *TEMPLATE, "-o", "report.xlsx", "-o", "report.md", "--json")
    assert (done.status, done.json["tone"]) == (0, "warning")
    assert done.json["verdict"].endswith("No result for 3 cells.")
    assert filled(lab / "report.xlsx") == [[done.json["verdict"]], *[["no result"]] * 3]
    assert "Week!A2: no result has op = 'wgptu'; the nearest is 'wgput'" in done.json["attention"][0]["text"]
    assert "No result for 3 cells" in (lab / "report.md").read_text()


@pytest.mark.parametrize(
    ("expression", "meant"),
    [
        ('value("sweep", "latency_us")', "sweeps"),
        ('value("sweeps", "latency")', "latency_us"),
        ('value("sweeps", "latency_us", rank=2)', "ranks"),
        ('value("sweeps", "latency_us", combine="bets")', "best"),
        ('view("By sise")', "By size"),
        ('view(table="sweeps", row=["op"])', "rows"),
        ("facts.rcom", "rocm"),
    ],
)
def test_a_wrong_name_gets_the_nearest(cli, lab, expression, meant):
    write_template(lab / "house.xlsx", "Ours", f"{{{{ {expression} }}}}")
    done = cli("build", "2026-11-01", *TEMPLATE)
    assert done.status == 1 and not (lab / "report.xlsx").exists()
    assert "house.xlsx, Week!A2: " in done.err and f"did you mean '{meant}'?" in done.err


def test_the_template_is_never_written_to(cli, lab):
    write_template(lab / "house.xlsx", "{{ title }}")
    (lab / "link.xlsx").symlink_to("house.xlsx")
    before = (lab / "house.xlsx").read_bytes()
    archive = ("--archive", "archive")
    commands = [("build", "2026-11-01"), ("compare", "2026-11-01", "2026-11-02")]
    for command in [*commands, ("nightly", "2026-11-01", *archive), ("digest", *archive)]:
        done = cli(*command, *TEMPLATE, "-o", "link.xlsx")
        assert done.status == 1 and "link.xlsx is the template" in done.err
    assert (lab / "house.xlsx").read_bytes() == before


def test_a_night_is_mailed_whether_or_not_its_template_can_be_filled(cli, lab, smtp_server):
    server = smtp_server("none")
    write_tree(
        lab, {"reportgen.toml": f'[mail]\nsmtp = "{server.address}"\nsecurity = "none"\nto = "a@example.org"'}
    )
    for night, cell, status, sheet in (("01", "{{ title }}", 0, "Week"), ("02", "{{ titel }}", 1, "Summary")):
        write_template(lab / "house.xlsx", cell)
        done = cli("nightly", f"2026-11-{night}", "--archive", "archive", *TEMPLATE, "--json")
        assert (done.status, done.json["stored"]) == (status, True)
        attached = next(server.mails[-1].message.iter_attachments()).get_content()
        assert openpyxl.load_workbook(io.BytesIO(attached)).sheetnames[0] == sheet
    assert "Template not filled" in done.json["verdict"] and "Week!A1" in done.err


def test_its_libraries_are_not_imported_without_a_template():
    script = "import sys, reportgen; reportgen.nightly; assert not {'formualizer', 'lxml'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)
