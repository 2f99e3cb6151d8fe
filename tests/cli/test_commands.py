import csv
import json
import os
import pty
import resource
import subprocess
import sys
import zipfile
from xml.etree import ElementTree

import pytest

import reportgen
from tests.support import PROJECT, rocshmem_log, write_tree

SAMPLE_LOGS = PROJECT / "sample_logs"


def one_line_error(done, saying):
    return done.status == 1 and done.out == "" and done.err.count("\n") == 1 and saying in done.err


def test_build_prints_the_verdict_and_key_figures(cli, tmp_path):
    done = cli("build", SAMPLE_LOGS, "--date", "2026-12-30")
    assert done.status == 0 and (tmp_path / "report.xlsx").exists()
    assert done.out.startswith("MI300X benchmarks 2026-12-30\n1 of 15 tests failed")
    assert "GEMM speed-up from tuning: 1.30x" in done.out
    assert done.err.startswith("warning: rocshmem/waveget_n2_w16")


@pytest.mark.parametrize(
    "command", [["build"], ["inspect"], ["export", "-o", "out"], ["nightly", "--archive", "a"]]
)
def test_json_quiet_and_strict(cli, tmp_path, command):
    write_tree(tmp_path, {"logs/a.log": rocshmem_log()})
    assert cli(*command, "logs", "--quiet", "--strict")[:2] == (0, "")
    write_tree(tmp_path, {"logs/b.log": rocshmem_log().encode("utf-16-le")})
    done = cli(*command, "logs", "--json", "--strict")
    assert done.status == 3 and isinstance(done.json, dict)


def test_json_is_one_object_even_when_nothing_could_be_done(cli):
    done = cli("build", "absent", "--json")
    assert done.status == 1 and "absent does not exist" in done.json["error"]


def test_inspect_says_why_each_file_was_skipped(cli, tmp_path):
    write_tree(tmp_path / "logs", {"run.sh": "#!/bin/sh\n", "notes.txt": "hello\n"})
    done = cli("inspect", "logs")
    assert done.status == 1 and "a script" in done.out and "not a format" in done.out


def test_export_keeps_log_text_as_text(cli, tmp_path):
    write_tree(
        tmp_path / "logs", {"a.csv": "kernel_name,operational_intensity,gflops_achieved\n=cmd(),1,2\n"}
    )
    assert cli("export", "logs", "-o", "out").status == 0
    with (tmp_path / "out/kernels.csv").open() as file:
        (row,) = csv.DictReader(file)
    assert (row["kernel"], row["roof_gflops"], row["line"]) == ("'=cmd()", "", "2")


def test_plot_writes_each_chart_twice(cli, tmp_path):
    table = (SAMPLE_LOGS / "roofline/kernels.csv").read_text().replace("saxpy", "_$x^$ <b>")
    write_tree(
        tmp_path / "logs", {"a.csv": table, "b.csv": table.replace("AMD Instinct MI300X", "NVIDIA H200")}
    )
    files = cli("plot", "logs", "-o", "out", "--json").json["files"]
    assert all((tmp_path / name).read_bytes().startswith(b"\x89PNG") for name in files[::2])
    texts = {name: " ".join(ElementTree.parse(name).getroot().itertext()) for name in files[1::2]}
    together = texts["out/roofline-2-devices-together-fp32.svg"]
    assert all(said in together for said in ("H200", "5,300 GB/s", "4,800 GB/s", "sgemm", "Memory-bound"))
    assert "_$x^$ <b>" in texts["out/roofline-h200-fp32.svg"]


def test_mail_needs_only_the_workbook(cli, tmp_path, smtp_server):
    server = smtp_server("none")
    cli("build", SAMPLE_LOGS, "--date", "2026-12-30")
    write_tree(tmp_path, {"reportgen.toml": '[mail]\nsecurity = "none"\n'})
    assert (
        cli(
            "mail", "report.xlsx", "--to", "a@example.org", "--dry-run", "x.eml", "--smtp", server.address
        ).status
        == 0
    )
    assert "Subject: MI300X benchmarks 2026-12-30: 1 failed test" in (tmp_path / "x.eml").read_text()
    assert not server.mails
    assert cli("mail", "report.xlsx", "--to", "a@example.org", "--smtp", server.address).status == 0
    assert len(server.mails) == 1
    assert one_line_error(cli("mail", "reportgen.toml", "--to", "a@example.org"), "not a reportgen workbook")


def test_env_is_read_back_as_the_environment(cli, tmp_path):
    write_tree(tmp_path / "logs", {"env.json": cli("env").out, "a.log": rocshmem_log()})
    assert os.uname().release in cli("build", "logs", "--json").json["environment"]["Kernel"]


def test_devices_lists_each_with_its_source(cli):
    assert all(device["source"] for device in cli("devices", "--json").json["devices"])
    assert any(line.startswith("mi300x ") and "5300" in line for line in cli("devices").out.splitlines())


def test_init_never_replaces_a_config(cli):
    assert cli("init").status == 0
    assert reportgen.load_settings("reportgen.toml") == reportgen.load_settings(os.devnull)
    assert one_line_error(cli("init"), "exists already")


@pytest.mark.parametrize(
    ("arguments", "saying"),
    [
        (["nowhere"], "nowhere does not exist"),
        (["empty"], "no benchmark results in empty"),
        (["logs", "-o", "logs/notes.md"], "logs/notes.md is one of the inputs"),
        (["nowhere", "-o", "report.xlsx", "-o", "report.pdf"], "not .pdf"),
        (["logs", "-o", "report.xlsx", "-o", "empty"], "not a regular file"),
        (["logs", "-o", "logs/a.log/report.xlsx"], "cannot write"),
        (["logs", "--device", "mi300"], "did you mean 'mi300"),
        (["logs", "--config", "absent.toml"], "cannot read absent.toml"),
    ],
)
def test_what_cannot_be_done_is_one_line_and_loses_nothing(cli, tmp_path, arguments, saying):
    write_tree(
        tmp_path,
        {
            "logs/a.log": rocshmem_log(),
            "logs/notes.md": "x",
            "empty/notes.txt": "x",
            "report.xlsx": "earlier",
        },
    )
    assert one_line_error(cli("build", *arguments), saying)
    assert (tmp_path / "report.xlsx").read_text() == "earlier"
    assert (tmp_path / "logs/a.log").read_text() == rocshmem_log()


@pytest.mark.parametrize(
    "arguments",
    [["build"], ["build", ".", "--meta", "bkc"], ["build", ".", "--date", "30/12"], ["compare", "a"]],
)
def test_wrong_usage_exits_2(cli, arguments):
    assert cli(*arguments).status == 2


def test_a_full_disk_leaves_the_earlier_report(tmp_path):
    write_tree(tmp_path, {"report.xlsx": "earlier"})
    done = subprocess.run(
        [sys.executable, "-B", "-m", "reportgen", "build", SAMPLE_LOGS],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000)),
    )
    assert (done.returncode, done.stderr) == (1, "error: cannot write report.xlsx: File too large\n")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("report.xlsx", "earlier")]


def test_an_earlier_report_inside_the_logs_is_replaced(cli, tmp_path):
    write_tree(tmp_path, {"a.log": rocshmem_log()})
    assert [cli("build", ".").status for _ in range(2)] == [0, 0]


def test_slow_work_shows_progress_on_a_terminal(tmp_path):
    config = tmp_path / "slow.toml"
    os.mkfifo(config)
    screen, terminal = pty.openpty()
    command = [sys.executable, "-m", "reportgen", "inspect", SAMPLE_LOGS, "--config", config, "--json"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=terminal, env={**os.environ, "TERM": "xterm"}
    ) as process:
        shown = b""
        while b"Working" not in shown:
            shown += os.read(screen, 1024)
        config.write_text("")
        assert json.loads(process.stdout.read())["counts"]["tests"] == 15


def test_every_command_that_writes_a_report_takes_several_outputs(cli, tmp_path):
    write_tree(tmp_path, {"logs/a.log": rocshmem_log()})
    archive = ("--archive", "archive")
    commands = [
        ("build", "logs"),
        ("compare", "logs", "logs"),
        ("nightly", "logs", *archive),
        ("archive", "report", *archive),
    ]
    for number, command in enumerate(commands):
        names = [f"{number}.html", f"{number}.md", f"{number}.xlsx"]
        done = cli(*command, *(f"--output={name}" for name in names), "--json").json
        page, markdown, workbook = ((tmp_path / name).read_bytes() for name in names)
        assert (done["output"], done["outputs"]) == (names[0], names)
        assert b"<html" in page[:300] and done["title"].encode() in markdown and workbook.startswith(b"PK")
    assert not (tmp_path / "report.xlsx").exists()


def test_sigterm_leaves_no_unpacked_logs_and_no_half_written_report(tmp_path):
    with zipfile.ZipFile(tmp_path / "logs.zip", "w") as pack:
        pack.writestr("a.log", rocshmem_log())
    (tmp_path / "scratch").mkdir()
    script = """
import os, signal, sys
from reportgen.cli import main

def stop_while_writing(event, arguments):
    if event == "os.rename":
        os.kill(os.getpid(), signal.SIGTERM)

sys.addaudithook(stop_while_writing)
main()
"""
    variables = {**os.environ, "TMPDIR": str(tmp_path / "scratch")}
    done = subprocess.run([sys.executable, "-c", script, "build", "logs.zip"], cwd=tmp_path, env=variables)
    assert done.returncode == 143
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["logs.zip", "scratch"]


def test_the_gates_for_outliers_and_pass_marks(cli, tmp_path):
    for node, slower in enumerate((1, 1.01, 1.3, 0.99)):
        rows = [(size, slower * size, 10 / slower) for size in (8, 16, 32)]
        write_tree(tmp_path, {f"logs/node0{node}/put.log": rocshmem_log(rows)})
    mark = '[[targets]]\ntable = "sweeps"\nmetric = "latency_us"\nwhere = { msg_bytes = 8 }\nmax = %s\n'
    write_tree(tmp_path, {"met.toml": mark % 1000, "missed.toml": mark % 0.1})
    for command in (("build", "logs"), ("compare", "logs", "logs"), ("nightly", "logs", "--archive", "a")):
        command = (*command, "-o", "report.md")
        assert cli(*command, "--config", "met.toml", "--fail-on-target").status == 0
        assert cli(*command, "--config", "met.toml", "--fail-on-outlier").status == 3
        assert cli(*command, "--config", "missed.toml", "--fail-on-target").status == 3
    assert "no pass mark" in cli("build", "logs", "-o", "report.md", "--fail-on-target").err


@pytest.mark.parametrize(
    ("arguments", "spared"),
    [
        (["--help"], {"pandas", "numpy"}),
        (["--version"], {"pandas", "numpy"}),
        (["nightly", SAMPLE_LOGS, "--archive", "archive"], {"matplotlib", "plotly", "openpyxl"}),
    ],
)
def test_slow_libraries_are_imported_only_when_needed(tmp_path, arguments, spared):
    script = "import sys; from reportgen.cli import run; assert run(sys.argv[1:]) == 0; print(*sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", script, *arguments], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    assert not spared & set(done.stdout.split())
