"""Formats from other packages."""

import subprocess
import sys

import pytest

from tests.support import PROJECT, file_rows, parse, rocshmem_log, write_tree

EXAMPLE = PROJECT / "examples/reportgen-echo-bench"
IMPORTS = "import os\nfrom reportgen.parsing.contract import Format\nfrom reportgen.kinds.sweeps.table import SWEEPS\n"
LOGS = {"good.log": rocshmem_log(), "odd.log": "odd\n"}


@pytest.fixture
def install(tmp_path, monkeypatch):
    def install(code):
        files = {
            "odd_plug_in.py": IMPORTS + code,
            "odd-1.dist-info/METADATA": "Name: odd\nVersion: 1\n",
            "odd-1.dist-info/entry_points.txt": "[reportgen.formats]\nodd = odd_plug_in:FORMAT\n",
        }
        monkeypatch.syspath_prepend(write_tree(tmp_path / "site", files))

    yield install
    sys.modules.pop("odd_plug_in", None)


def odd_format(recognises="head.text == 'odd\\n'", read="1", join="None"):
    return f"FORMAT = Format('odd', lambda head: {recognises}, lambda file, results: {read}, lambda pairs, results: {join})"


def test_the_manuals_example_installs_and_is_reported(tmp_path, monkeypatch, cli):
    offline = ["--no-index", "--no-deps", "--no-build-isolation", "--disable-pip-version-check"]
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "-q", *offline, "--target", tmp_path / "site", EXAMPLE],
        check=True,
    )
    monkeypatch.syspath_prepend(tmp_path / "site")
    assert list(parse(EXAMPLE / "sample").sweeps["msg_bytes"]) == [8, 64, 1024]
    done = cli("build", str(EXAMPLE / "sample"))
    assert done.status == 0 and "1.25" in done.out
    log = (EXAMPLE / "sample/echo.log").read_text()
    logs = {
        "a.log": "./echo-bench: error while loading shared libraries: libm.so\n",
        "b.log": log.replace("64:", "<rank>64:"),
        "c.log": "echo-bench v1\ndone\n",
        "echo-bench/d.log": "",
    }
    run = parse(write_tree(tmp_path / "trouble", logs))
    assert list(run.files["status"]) == ["failed", "partial", "failed", "failed"]
    assert set(run.tests["suite"]) == {"echo-bench"}
    assert list(run.tests.sort_values("source")["status"]) == ["failed", "passed", "unknown", "failed"]
    manual = (PROJECT / "docs/contributing.md").read_text()
    assert all(
        (EXAMPLE / name).read_text() in manual for name in ("reportgen_echo_bench.py", "sample/echo.log")
    )


@pytest.mark.parametrize(
    ("code", "status", "saying"),
    [
        ("import not_installed", "unread", "plug-in odd"),
        ("raise SystemExit(2)", "unread", "plug-in odd"),
        ("FORMAT = Format('odd', bool, print, banner='(')", "unread", "plug-in odd"),
        ("FORMAT = 3", "unread", "plug-in odd"),
        (odd_format().replace("'odd',", "'osu',"), "unread", "plug-in odd"),
        (odd_format(recognises="1 / 0"), "unread", "ZeroDivisionError"),
        (odd_format(read="1 / 0"), "failed", "ZeroDivisionError"),
        (odd_format(join="1 / 0"), "failed", "ZeroDivisionError"),
        (odd_format(read="(line for line in 'not picklable')"), "failed", "TypeError"),
        (odd_format(read="results.add(SWEEPS, file, 1, latency_us='3')"), "failed", "TypeError"),
        (odd_format(read="results.add(SWEEPS, file, 1, op=3)"), "failed", "TypeError"),
        (
            odd_format(read="results.add_rows(SWEEPS, file, [1], {}, {'root': [1, 2]})"),
            "failed",
            "ValueError",
        ),
    ],
)
def test_a_broken_plug_in_costs_only_its_own_files(tmp_path, install, code, status, saying):
    install(code)
    files = file_rows(parse(write_tree(tmp_path / "logs", LOGS)))
    assert (files["good.log"]["status"], files["odd.log"]["status"]) == ("ok", status)
    assert saying in files["odd.log"]["message"]


def test_a_plug_in_need_declare_no_programs_or_banner(tmp_path, install):
    install(odd_format(read="results.test(file, 1, {'suite': 'odd'}, 'passed')"))
    assert list(parse(write_tree(tmp_path / "logs", LOGS)).tests["status"]) == ["passed"] * 2


def test_a_traceback_is_shown_only_when_asked_for(tmp_path, install, caplog):
    install(odd_format(read="{}['private']"))
    logs = write_tree(tmp_path / "logs", LOGS)
    assert "private" not in file_rows(parse(logs))["odd.log"]["message"] + caplog.text
    parse(logs, traceback=True)
    assert "odd_plug_in.py" in caplog.text and "KeyError: 'private'" in caplog.text


@pytest.mark.parametrize("death", ["os.kill(os.getpid(), 9)", "os._exit(0)"])
def test_a_worker_that_dies_costs_only_its_file(tmp_path, install, monkeypatch, death):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: {0, 1})
    install(odd_format(read=death))
    logs = {f"{at}/good.log": rocshmem_log() for at in range(100)} | {
        f"{at}/odd.log": "odd\n" for at in range(3)
    }
    run = parse(write_tree(tmp_path / "logs", logs))
    failed = run.files[run.files["status"] != "ok"]
    assert list(failed["source"]) == ["0/odd.log", "1/odd.log", "2/odd.log"] and len(run.sweeps) == 100
    assert failed["message"].str.contains("died").all()
