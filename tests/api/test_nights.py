"""A lab's nights, through the command line."""

import datetime as dt
import email.policy
import os
import shutil
from dataclasses import replace

import pytest

import reportgen
from benchmarks.synthetic import SAMPLE_TESTS, Night
from benchmarks.synthetic import Test as Shape
from tests.archive.nights import backfill
from tests.support import PROJECT, rocshmem_log, write_tree
from tests.workbooks import assert_passes_the_strict_validator, checked, text_in

SMALL = Night(tests=SAMPLE_TESTS[:6], gemms=(), sizes_per_kernel=0)
ARCHIVE = ("--archive", "archive")


def write_night(root, day, **changes):
    return (
        replace(SMALL, seed=day, **changes)
        .write(root / f"2026-11-{day:02}" / f"job-{4800 + day}/node{day:02}")
        .parents[1]
    )


def add_nights(root, days, **changes):
    for day in days:
        backfill(root / "archive", write_night(root, day, **changes))


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def mail_config(server, **more):
    lines = [
        f'smtp = "{server.address}"',
        'security = "none"',
        'to = ["perf-team@example.org"]',
        "retry_wait_s = 0.01",
    ]
    return "\n".join(["[mail]", *lines, *(f'{key} = "{value}"' for key, value in more.items()), ""])


def subjects(server):
    return [mail.message["Subject"] for mail in server.mails]


def test_one_nightly_archives_mails_and_pushes_and_a_second_adds_nothing(cli, tmp_path, smtp_server, influx):
    server = smtp_server("none")
    config = mail_config(server) + f'[influx]\nurl = "{influx.url}"\ndatabase = "{influx.database}"\n'
    write_tree(tmp_path, {"reportgen.toml": config})
    command = ("nightly", PROJECT / "sample_logs", "--date", "2026-12-30", *ARCHIVE)
    assert cli(*command).status == 0
    assert subjects(server) == [
        "MI300X nightly 2026-12-30: 1 failed test: waveget (crashed); first night, nothing to compare yet"
    ]
    (attachment,) = server.mails[0].message.iter_attachments()
    assert attachment.get_content() == (tmp_path / "report.xlsx").read_bytes()
    points = influx.query("SELECT * FROM sweeps")
    assert len(points) == 399 and len(cli("archive", "list", *ARCHIVE, "--json").json["runs"]) == 1
    archived = files_in(tmp_path / "archive")
    again = cli(*command, "--json").json
    assert (again["stored"], again["mailed"], again["pushed"]) == (False, [], None)
    assert (files_in(tmp_path / "archive"), len(server.mails)) == (archived, 1)
    assert influx.query("SELECT * FROM sweeps") == points


def test_a_month_of_headlines(cli, tmp_path):
    upgraded, crash = {"slower": {"wgget": 1.15}, "facts": {"rocm": "7.1.0"}}, {"crashing": SMALL.tests[:1]}
    grown = {"tests": [*SMALL.tests, Shape("alltoall", 2, 1, 256)]}
    nights = {
        9: {},
        10: upgraded,
        11: upgraded,
        12: upgraded | crash,
        13: None,
        14: upgraded,
        15: upgraded | grown,
        16: {"facts": {"rocm": "7.1.1"}} | grown,
        17: {"facts": {"rocm": "7.1.1"}} | grown,
        18: {"facts": {"rocm": "7.1.1"}},
    }
    add_nights(tmp_path, (3, 1, 2, 8, 4, 5, 7, 6))
    statuses, headlines = [], []
    for day, changes in nights.items():
        logs = f"2026-11-{day}" if changes is None else write_night(tmp_path, day, **changes)
        done = cli("nightly", logs, *ARCHIVE, "--fail-on-regression", "-o", f"{day}.xlsx", "--json")
        headlines.append(f"{done.json['date'][-2:]}: {done.json['headline']}")
        statuses.append(done.status)
    assert headlines == [
        "09: no regressions",
        "10: 1 suspected regression: wgget bandwidth down 12% to 13% since ROCm 7.1.0",
        "11: 1 new regression: wgget bandwidth down 12% to 13% since ROCm 7.1.0",
        "12: 1 failed test: wgput (crashed); 1 known regression",
        "13: no results",
        "14: no new regressions, 1 known (wgget bandwidth down 13% since ROCm 7.1.0), 1 test recovered",
        "15: no new regressions, 1 known (wgget bandwidth down 13% since ROCm 7.1.0)",
        "16: no regressions, 1 recovered",
        "17: no regressions",
        "18: 1 missing test: alltoall",
    ]
    assert statuses == [0, 0, 3, 3, 1, 3, 3, 0, 0, 3]
    summary = text_in(checked(tmp_path / "14.xlsx")["Summary"])
    assert "2026-11-10" in summary and "7.1.0" in summary

    assert (
        "no open finding matches 'toall'" in cli("archive", "accept", "toall", "--reason", "x", *ARCHIVE).err
    )
    assert cli("archive", "accept", "alltoall*", "--reason", "moved to the weekly run", *ARCHIVE).status == 0
    assert (
        cli(
            "nightly", write_night(tmp_path, 19, facts={"rocm": "7.1.1"}), *ARCHIVE, "--fail-on-regression"
        ).status
        == 0
    )

    then = cli("archive", "report", "2026-11-11", *ARCHIVE, "-o", "then.xlsx", "--json").json
    assert {(f["kind"], f["state"], f["since"]) for f in then["findings"]} == {
        ("regression", "confirmed", "2026-11-10")
    }
    assert "Trends" in checked(tmp_path / "then.xlsx").sheetnames
    assert cli("archive", "restore", "2026-11-12", "-o", "back", *ARCHIVE).status == 0
    assert sorted(files_in(tmp_path / "back").values()) == sorted(files_in(tmp_path / "2026-11-12").values())
    assert "no results" in cli("archive", "list", *ARCHIVE).out
    assert cli("compare", "2026-11-09", "latest", *ARCHIVE, "-o", "c.md", "--json").json["findings"] == []

    assert "Would remove 8 runs" in cli("archive", "prune", "--before", "2026-11-09", *ARCHIVE).out
    assert cli("archive", "prune", "--keep", "2", "--raw-only", "--yes", *ARCHIVE).status == 0
    assert cli("archive", "list", *ARCHIVE).out.count("logs pruned") == 16
    assert cli("archive", "verify", *ARCHIVE).status == 0
    damaged = next((tmp_path / "archive").rglob("sweeps.parquet"))
    damaged.chmod(0o644)
    damaged.write_bytes(b"")
    done = cli("archive", "verify", *ARCHIVE)
    assert done.status == 1 and "sweeps.parquet" in done.err


def test_mail_can_be_limited_to_nights_with_findings(cli, tmp_path, smtp_server):
    server = smtp_server("none")
    write_tree(tmp_path, {"reportgen.toml": mail_config(server, when="findings")})
    for logs in (write_night(tmp_path, 1), write_night(tmp_path, 2), "2026-11-03", "2026-11-03"):
        cli("nightly", logs, *ARCHIVE)
    assert subjects(server) == ["MI300X nightly 2026-11-03: no results"]


def test_stale_logs_are_no_new_results(cli, tmp_path):
    add_nights(tmp_path, range(1, 6))
    add_nights(tmp_path, [6], slower={"wgput": 1.2})
    shutil.copytree(tmp_path / "2026-11-06", tmp_path / "2026-11-07")
    done = cli("nightly", "2026-11-07", *ARCHIVE, "--json")
    assert (done.status, done.json["headline"]) == (1, "no new results since 2026-11-06")
    findings = cli("archive", "report", *ARCHIVE, "-o", "then.md", "--json").json["findings"]
    assert {finding["state"] for finding in findings} == {"suspect"}


def test_backfill_says_where_each_date_came_from_and_goes_on_past_a_bad_path(cli, tmp_path):
    undated = SMALL.write(tmp_path / "old")
    for path in undated.rglob("*"):
        os.utime(path, (0, dt.datetime(2026, 10, 5, 12).timestamp()))
    done = cli("archive", "add", write_night(tmp_path, 2), "absent", "old", *ARCHIVE)
    assert done.status == 1 and "absent does not exist" in done.err
    assert "2026-11-02 (from folder name)" in done.out and "2026-10-05 (from newest result file)" in done.out


def test_an_archived_run_cannot_be_written_over(cli, tmp_path):
    add_nights(tmp_path, [1])
    stored = next((tmp_path / "archive").rglob("report.xlsx"))
    for command in (("archive", "report", *ARCHIVE), ("build", "2026-11-01")):
        assert "inside an archive" in cli(*command, "-o", stored).err
    assert cli("archive", "verify", *ARCHIVE).status == 0


def test_compare_takes_names_globs_and_a_gate(cli, tmp_path):
    night = replace(SMALL, tests=SMALL.tests[:4])
    for repeat in range(3):
        replace(night, seed=repeat).write(tmp_path / f"old-{repeat}")
        upgraded = replace(night, seed=9 + repeat, slower={"wgput": 1.2}, facts={"rocm": "7.1.0"})
        upgraded.write(tmp_path / f"new-{repeat}")
    done = cli("compare", "stable=old-*", "next=new-*", "--fail-on-regression", "--json")
    assert done.status == 3 and "in next against stable" in done.json["verdict"]
    assert [round(finding["change"], 2) for finding in done.json["findings"]] == pytest.approx(
        [-0.17] * 3, abs=0.011
    )
    book = checked(tmp_path / "comparison.xlsx")
    assert "next/new-2/env.json" in text_in(book["Files"]) and "Changes" in book.sheetnames
    assert "The environment changed. ROCm: 7.0.2 → 7.1.0." in text_in(book["Summary"])
    assert (
        cli("compare", "old-0", "old-0", "-o", "c.md", "--fail-on-regression", "--json").json["findings"]
        == []
    )
    assert "matches no folder" in cli("compare", "old-0", "newer-*").err


def test_among_three_sides_only_the_one_that_changed_is_blamed(cli, tmp_path):
    night = replace(SMALL, tests=SMALL.tests[:2])
    night.write(tmp_path / "old")
    night.write(tmp_path / "same")
    replace(night, slower={"wgput": 1.2}, facts={"rocm": "7.1.0"}).write(tmp_path / "new")
    assert "regressions in new against old" in cli("compare", "old", "same", "new", "--json").json["verdict"]
    assert "new: ROCm: 7.0.2 → 7.1.0" in text_in(checked(tmp_path / "comparison.xlsx")["Summary"])
    cli("mail", "comparison.xlsx", "--dry-run", "mail.eml")
    message = email.message_from_bytes((tmp_path / "mail.eml").read_bytes(), policy=email.policy.default)
    assert "new: ROCm: 7.0.2" in message.get_body(["plain"]).get_content()
    assert "new: <b>ROCm" in message.get_body(["html"]).get_content()


@pytest.mark.skipif(not shutil.which("ooxml-validate"), reason="ooxml-validate is not on PATH")
def test_all_kinds_of_workbook_pass_the_strict_validator(cli, tmp_path):
    add_nights(tmp_path, range(1, 5))
    add_nights(tmp_path, [5], slower={"wgput": 1.3})
    logs = write_night(tmp_path, 6, slower={"wgput": 1.3}, crashing=SMALL.tests[:1])
    cli("nightly", logs, *ARCHIVE, "-o", "nightly.xlsx")
    cli("compare", "2026-11-01", logs, "-o", "comparison.xlsx")
    cli(
        "build",
        PROJECT / "sample_logs",
        PROJECT / "tests/samples",
        "--project-to",
        "mi355x",
        "-o",
        "plain.xlsx",
    )
    cli("digest", *ARCHIVE)
    books = [tmp_path / f"{kind}.xlsx" for kind in ("plain", "comparison", "nightly", "digest")]
    assert_passes_the_strict_validator(*books)


def test_a_mail_that_nobody_got_is_sent_however_late_the_rerun(cli, tmp_path, smtp_server):
    server, logs = smtp_server("none"), SMALL.write(tmp_path / "logs")
    write_tree(tmp_path, {"reportgen.toml": mail_config(server).replace('"none"', '"starttls"')})
    failed = reportgen.nightly(logs, "archive")
    assert failed.problems and failed.stored and failed.path.exists()
    write_tree(tmp_path, {"reportgen.toml": mail_config(server)})
    for _ in range(2):
        reportgen.nightly(logs, "archive", now=dt.datetime.now().astimezone() + dt.timedelta(days=1))
    assert ["first night" in subject for subject in subjects(server)] == [True, False]


def test_fewer_of_the_same_logs_are_no_new_results(cli, tmp_path):
    backfill(tmp_path / "archive", SMALL.write(tmp_path / "logs"), date=dt.date(2026, 11, 1))
    min((tmp_path / "logs/rocshmem").iterdir()).unlink()
    done = cli("nightly", "logs", *ARCHIVE, "--date", "2026-11-02", "--json")
    assert (done.status, done.json["headline"]) == (1, "no new results since 2026-11-01")


def test_trouble_with_the_archive_is_mailed(cli, tmp_path, smtp_server):
    server = smtp_server("none")
    write_tree(
        tmp_path,
        {"reportgen.toml": mail_config(server), "file": "", "new/reportgen-archive.json": '{"format": 99}'},
    )
    assert cli("nightly", write_night(tmp_path, 1), "--archive", "file/archive").status == 1
    body = server.mails[0].message.get_body(("plain",)).get_content()
    assert "Not archived" in body and "archived at" not in body
    done = cli("nightly", "2026-11-01", "--archive", "new")
    assert done.status == 1 and "format version 99" in done.err
    assert subjects(server)[1].endswith("the report failed")


def test_pruning_keeps_the_nights_that_an_open_regression_rests_on(cli, tmp_path):
    add_nights(tmp_path, range(1, 24))
    add_nights(tmp_path, range(24, 27), slower={"wgput": 1.3})
    done = cli("archive", "prune", "--keep", "2", "--yes", *ARCHIVE)
    assert "Removed 3 runs" in done.out and "keeping the nights from 2026-11-04" in done.err
    findings = cli("archive", "report", *ARCHIVE, "-o", "then.md", "--json").json["findings"]
    assert [(finding["state"], finding["since"]) for finding in findings] == [("confirmed", "2026-11-24")] * 3


def test_an_incident_is_compared_digested_mailed_and_accepted_as_one(cli, tmp_path, smtp_server):
    add_nights(tmp_path, range(1, 9))
    add_nights(tmp_path, (10, 11, 12), slower={"wgput": 1.3})
    compared = cli("compare", "2026-11-01..2026-11-08", "2026-11-09..latest", *ARCHIVE, "-o", "c.md", "--fail-on-regression", "--json")  # fmt: skip
    assert compared.status == 3 and len(compared.json["findings"]) == 3
    assert len(reportgen.compare(["2026-11-01..2026-11-02", "2026-11-09..latest"], "c.md", reportgen.load_settings(history={"archive": "archive"})).runs) == 5  # fmt: skip
    assert "no night in" in cli("compare", "2025-01-01..2025-01-07", "latest", *ARCHIVE).err

    server = smtp_server("none")
    write_tree(tmp_path, {"reportgen.toml": mail_config(server)})
    week = cli("digest", *ARCHIVE, "--json").json
    assert week["date"] == "2026-11-06 to 2026-11-12" and "2026-11-09" in str(week["attention"])
    assert cli("mail", "digest.xlsx").status == 0 and week["headline"] in subjects(server)[0]

    (incident,) = {finding["incident"] for finding in week["findings"]}
    assert len(reportgen.archive_accept(incident, "a slower, safer default", "archive")) == 3
    assert not reportgen.archive_report(output="then.md", archive="archive").regressed


def test_news_that_reached_nobody_is_mailed_on_the_next_night(cli, tmp_path, smtp_server):
    server, crash = smtp_server("none"), {"crashing": SMALL.tests[:1]}
    write_tree(tmp_path, {"reportgen.toml": mail_config(server, when="findings")})
    add_nights(tmp_path, (1, 2))
    server.data_script = ["554 not today"] * 2
    done = [cli("nightly", write_night(tmp_path, day, **crash), *ARCHIVE, "--json") for day in range(3, 7)]
    assert [len(night.json["mailed"]) for night in done] == [0, 0, 1, 0]
    assert [night.json["headline"].startswith("1 failed test") for night in done] == [True] * 3 + [False]


def test_an_accepted_failure_stays_accepted_when_its_night_is_pruned(tmp_path):
    crash, archive = {"crashing": SMALL.tests[:1]}, tmp_path / "archive"
    add_nights(tmp_path, (1, 2), **crash)
    reportgen.archive_accept("crashed", "a known fault", archive)
    add_nights(tmp_path, (3, 4, 5), **crash)
    assert len(reportgen.archive_prune(archive, keep=2, confirmed=True)) == 3
    night = reportgen.nightly(write_night(tmp_path, 6, **crash), archive, tmp_path / "r.md")
    assert [(f.state, f.reason) for f in night.summary.findings] == [("accepted", "a known fault")]


def test_latest_passes_over_a_damaged_run(cli, tmp_path):
    add_nights(tmp_path, (1, 2))
    next((tmp_path / "archive").glob("runs/*/date=2026-11-02/sweeps.parquet")).write_bytes(b"")
    done = cli("archive", "report", *ARCHIVE, "-o", "then.md", "--json")
    assert done.json["date"] == "2026-11-01" and "Passing over" in done.err


def test_predictions_go_through_history_and_influxdb_commit_by_commit(cli, tmp_path, influx):
    write_tree(
        tmp_path, {"reportgen.toml": f'[influx]\nurl = "{influx.url}"\ndatabase = "{influx.database}"\n'}
    )
    for day in (1, 2):
        shutil.copytree(PROJECT / "tests/samples/kerncraft", tmp_path / f"2026-11-0{day}/job-{day}")
        done = cli(
            "nightly",
            f"2026-11-0{day}",
            *ARCHIVE,
            "--meta",
            f"commit=c{day}",
            "--meta",
            "project=solver",
            "--json",
        )
        assert (done.status, done.json["stored"]) == (0, True)
    points = influx.query("SELECT * FROM cpu_models")
    assert {(point["folder"], point["project"], point["commit"]) for point in points} == {
        (".", "solver", "c1"),
        (".", "solver", "c2"),
    }


def test_a_log_left_from_last_night_is_not_pushed_as_tonights(cli, tmp_path, influx):
    write_tree(
        tmp_path, {"reportgen.toml": f'[influx]\nurl = "{influx.url}"\ndatabase = "{influx.database}"\n'}
    )
    first, second = write_night(tmp_path, 1), write_night(tmp_path, 2)
    left = min(first.rglob("rocshmem/*.log"))
    shutil.copy(left, next(second.rglob(left.name)))
    for logs in (first, second):
        assert cli("nightly", logs, *ARCHIVE).status == 0
    sources = [point["source"] for point in influx.query("SELECT * FROM sweeps WHERE msg_bytes = '1024'")]
    assert sum(source.endswith(left.name) for source in sources) == 1
    assert len(sources) == len(influx.query("SELECT * FROM tests")) == 2 * len(SMALL.tests) - 1


def test_measured_roofs_may_be_kept_from_night_to_night(cli, tmp_path):
    roofs = {"roofline.csv": "device,HBMBw,L2Bw\n0,4000,9000\n"}
    *earlier, tonight = (write_tree(write_night(tmp_path, day), roofs) for day in range(1, 4))
    for logs in earlier:
        backfill(tmp_path / "archive", logs)
    done = cli("nightly", tonight, *ARCHIVE, "--json")
    assert (done.json["headline"], done.json["findings"]) == ("no regressions", [])


def test_a_sides_findings_and_files_do_not_depend_on_the_other_sides(cli, tmp_path):
    for seed, (side, slower) in enumerate(
        [("old", 1)] * 3 + [("a/new", 1.3)] * 4 + [("b/other", 1), ("c/other", 2)]
    ):
        replace(SMALL, seed=seed, tests=SMALL.tests[:2], slower={"wgput": slower}).write(
            tmp_path / f"{side}-{seed}"
        )

    def of_new(*others):
        found = reportgen.compare(["old-*", "a/new-*", *others], "c.md").summary.findings
        return [
            (f.name, f.state, f.change, f.old, f.new, f.source, f.remark) for f in found if f.side == "new-*"
        ]

    assert of_new() == of_new("b/other-*", "c/other-*") != []


def test_a_layouts_repeats_are_found_among_other_numbers_and_named(tmp_path):
    def log(side, repeat):
        latency = (1.5 if (side, repeat) == ("b", 2) else 1) + repeat / 100 + (side == "b") / 200
        return rocshmem_log([(2**power, latency * power, power / latency) for power in range(1, 9)])

    logs = {f"{s}/run{n}/put_n2_w13_z64.log": log(s, n) for s in "ab" for n in range(1, 5)}
    write_tree(tmp_path, logs)
    settings = reportgen.load_settings(layout="run{repeat}")
    report = reportgen.compare([tmp_path / "a", tmp_path / "b"], tmp_path / "out.md", settings)
    assert not report.regressed
    assert [item.text.split(":")[0] for item in report.summary.attention] == ["b, run2/put_n2_w13_z64.log"]
