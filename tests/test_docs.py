"""The manual's commands run, and it covers everything that there is."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import textwrap
from collections import Counter
from pathlib import Path

import msgspec
import openpyxl
import pytest
import typer

import reportgen
from benchmarks.synthetic import SAMPLE_TESTS, Night
from reportgen.cli import app
from reportgen.formats import built_in_formats
from reportgen.kinds import TABLES
from reportgen.model.settings import Settings
from tests.support import PROJECT, write_tree

PAGES = {
    path.name: path.read_text() for path in (PROJECT / "README.md", *sorted((PROJECT / "docs").glob("*.md")))
}
BIN = Path(sys.executable).parent


def blocks(page, language):
    found = re.findall(rf"^ *```{language}\n(.*?)^ *```", PAGES[page], re.DOTALL | re.MULTILINE)
    return list(map(textwrap.dedent, found))


def shell(command, folder, **variables):
    environment = {**os.environ, "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}", **variables}
    return subprocess.run(["sh", "-c", command], cwd=folder, env=environment, capture_output=True, text=True)


@pytest.fixture
def lab(tmp_path):
    """The folders that the manual speaks of."""
    shutil.copytree(PROJECT / "sample_logs", tmp_path / "logs")
    others = (
        "candidate",
        "nights/2026-01-01",
        "nights/2026-01-02",
        "repeats/stable-1",
        "repeats/stable-2",
        "repeats/next-1",
    )
    for seed, folder in enumerate(others, start=2):
        Night(seed, SAMPLE_TESTS).write(tmp_path / folder)
    return tmp_path


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "sh")])
def test_documented_commands_run(page, lab, cli):
    """Only a line that needs a shell gets one, since starting Python takes longer than most commands."""
    for command in (line for block in blocks(page, "sh") for line in block.splitlines()):
        unquoted = re.sub(r"'.*?'|\".*?\"|#.*", "", command)
        if re.fullmatch(r"reportgen [\w ./@-]*", unquoted):
            status, _, errors = cli(*shlex.split(command, comments=True)[1:])
        else:
            done = shell(command, lab)
            status, errors = done.returncode, done.stderr
        assert status in ((0, 3) if "--fail-on-regression" in command else (0,)), (command, errors)


def test_documented_python_runs(lab, monkeypatch, capsys):
    monkeypatch.chdir(lab)
    exec(blocks("api.md", "python")[0])
    assert "1 of 15 tests failed" in capsys.readouterr().out


def test_documented_configs_load(tmp_path):
    examples = [block for page in PAGES for block in blocks(page, "toml")] + [
        (PROJECT / "configs/nightly.toml").read_text()
    ]
    for example in examples:
        settings = reportgen.load_settings(write_tree(tmp_path, {"a.toml": example}) / "a.toml")
        assert settings != Settings() and reportgen.load(PROJECT / "sample_logs", settings).has_results


@pytest.mark.parametrize(
    ("example", "pattern"),
    [
        ("reportgen.cron", r"\* \* \* (.*)"),
        ("reportgen-nightly.service", r"ExecStart=(.*)"),
        ("gitlab-ci.yml", r"- (reportgen .*)"),
    ],
)
def test_scheduling_examples_run(example, pattern, tmp_path):
    command = re.search(pattern, (PROJECT / "configs" / example).read_text())[1]
    for written, meant in (
        ("\\%", "%"),
        ("%%", "%"),
        ("$$", "$"),
        ("/opt/reportgen/bin/", ""),
        ("/srv/benchmarks", "."),
    ):
        command = command.replace(written, meant)
    Night().write(tmp_path / "logs" / shell("date +%F", tmp_path).stdout.strip())
    write_tree(tmp_path, {"reportgen.toml": '[history]\narchive = "archive"\n'})
    assert shell(command, tmp_path, CI_COMMIT_SHORT_SHA="abc1234").returncode == 0
    assert len(reportgen.archive_list(tmp_path / "archive")) == 1


def test_the_documented_kind_needs_only_its_folder(tmp_path):
    for folder in ("reportgen", "configs", "templates"):
        shutil.copytree(PROJECT / folder, tmp_path / folder)
    added = dict(
        re.findall(r"^`(\S+)`.*:\n\n```\w+\n((?:.*\n)*?)```", PAGES["contributing.md"], re.MULTILINE)
    )
    assert {path.rpartition("/")[0] for path in added} == {"reportgen/kinds/power"}
    config = '[[csv]]\nname = "meter"\ntable = "power"\ncolumns = { load = "Load", watts = "Watts" }\n'
    nights = {f"logs/2026-01-{day:02}/meter.csv": f"Load,Watts\nidle,{140 + day / 10}\nburn,{(700 if day < 13 else 950) + day / 10}\n" for day in range(1, 15)}  # fmt: skip
    write_tree(tmp_path, {**added, **nights, "reportgen.toml": config})
    script = """
import glob, reportgen
*before, last = sorted(glob.glob("logs/*"))
reportgen.build(last, ["a.xlsx", "a.html", "a.md"])
reportgen.export(last, "tables")
reportgen.archive_add(before, "archive")
for report in (reportgen.compare([before[0], last]), reportgen.nightly(last, "archive")):
    print(report.regressed, *(f"{f.kind} {f.name} {f.change:.0%}" for f in report.summary.findings))
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout.splitlines() == ["True regression power under burn 36%"] * 2, done.stderr
    cells = [cell for row in openpyxl.load_workbook(tmp_path / "a.xlsx")["Power"].values for cell in row]
    assert 951.4 in cells and '"burn",951.4' in (tmp_path / "tables/power.csv").read_text()
    assert all("951 W" in (tmp_path / name).read_text() for name in ("a.html", "a.md"))


def contributors_example(word):
    return next(block for block in blocks("contributing.md", "python") if word in block)


def test_the_documented_points_are_printed(monkeypatch, capsys):
    monkeypatch.chdir(PROJECT)
    example = {}
    exec(contributors_example("points_of"), example)
    assert {"size", "metric", "value"} <= set(example["points"].columns)
    assert "rocshmem/" in capsys.readouterr().out


def test_the_documented_judge_suspects_a_result_that_stands_still(tmp_path):
    for folder in ("reportgen", "configs", "templates"):
        shutil.copytree(PROJECT / folder, tmp_path / folder)
    entry = re.search(r"Add `(.*?)` to `_judges`", PAGES["contributing.md"])[1]
    replay = tmp_path / "reportgen/judging/nights/replay.py"
    opening = "_judges: dict[str, Judge] = {"
    replay.write_text(
        replay.read_text().replace(opening, f"{opening}{entry},") + contributors_example("FrozenResults")
    )
    config = '[[csv]]\nname = "lab"\ncolumns = { benchmark = "Test" }\nmetrics.Rate = { unit = "1/s", better = "higher" }\n'
    nights = {
        f"logs/2026-01-0{day}/a.csv": f"Test,Rate\nstuck,{stuck}\nlive,{100 + day / 10}\n"
        for day, stuck in enumerate((50.1, 50.1, 50.1, 50.2), start=1)
    }
    write_tree(tmp_path, {**nights, "reportgen.toml": config})
    script = """
import glob, reportgen
for night in sorted(glob.glob("logs/*")):
    print([(f.state, f.text) for f in reportgen.nightly(night, "archive").summary.findings])
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    suspect = [("suspect", "lab stuck Rate: the same on three nights")]
    assert done.stdout.splitlines() == ["[]", "[]", str(suspect), "[]"], done.stderr


def commands(group, path=""):
    for name, command in group.commands.items():
        yield from commands(command, f"{name} ") if hasattr(command, "commands") else [(path + name, command)]


def test_every_command_and_option_is_documented():
    manual = "\n".join(PAGES.values())
    for name, command in commands(typer.main.get_command(app)):
        assert command.help and re.search(rf"`(?:reportgen )?{name}\b", manual), name
        for option in (
            option for parameter in command.params for option in parameter.opts if option.startswith("--")
        ):
            assert re.search(rf"{option}\b", manual), (name, option)


def test_every_setting_is_documented():
    def names(kind, path=""):
        for field in kind.fields:
            is_section = isinstance(field.type, msgspec.inspect.StructType)
            yield from names(field.type, f"{field.name}.") if is_section else [path + field.name]

    assert [
        n for n in names(msgspec.inspect.type_info(Settings)) if f"`{n}`" not in PAGES["settings.md"]
    ] == []


def test_every_format_function_and_table_is_documented():
    assert [f.name for f in built_in_formats() if f"| `{f.name}` |" not in "".join(PAGES.values())] == []
    functions = [name for name in reportgen.__all__ if name.islower() and not name.startswith("_")]
    assert [
        name
        for name in functions
        if f"`{name}(" not in PAGES["api.md"] or not callable(getattr(reportgen, name))
    ] == []
    for table in TABLES.values():
        row = re.search(rf"^\| `{table.name}` \| [^|]* \|(.*)", PAGES["columns.md"], re.MULTILINE)[1]
        named = set(re.findall(r"`(\w+)`", re.sub(r"\(.*?\)", "", row))) - {"sweeps"}
        assert named <= table.by_name.keys() and (set(table.key) <= named or table.name == "tests")


def test_links_lead_somewhere():
    for page, text in PAGES.items():
        folder = PROJECT if page == "README.md" else PROJECT / "docs"
        for target, _, section in (link.partition("#") for link in re.findall(r"\]\((?!http)(.*?)\)", text)):
            assert (folder / target).exists(), (page, target)
            headings = re.findall(r"^#+ (.*)", PAGES.get(Path(target or page).name, "").lower(), re.MULTILINE)
            assert not section or section in [
                re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings
            ], section
    for page in PAGES.keys() - {"README.md", "index.md"}:
        assert f"(docs/{page})" in PAGES["README.md"] and f"({page})" in PAGES["index.md"], page


def test_no_two_public_classes_share_a_name():
    sources = (path.read_text() for path in (PROJECT / "reportgen").rglob("*.py"))
    names = Counter(name for source in sources for name in re.findall(r"(?m)^class ([A-Z]\w*)", source))
    assert [name for name, count in names.items() if count > 1] == []
