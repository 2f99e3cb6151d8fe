"""Logs as launchers, CI systems and compressors leave them."""

import bz2
import gzip
import json
import lzma
import shutil
from importlib import import_module
from itertools import chain

import pytest

from reportgen.ingest import storage
from reportgen.ingest.decode import clean
from reportgen.model.frames import rows_of
from tests.support import PROJECT, file_rows, parse, rocshmem_log, write_tree

zstd = import_module(storage._MODULES["zstd"])
LOG = rocshmem_log([(8, 1.5, 0.5), (16, 2.5, 0.75)])
SLOW = rocshmem_log([(8, 7.5, 0.1), (16, 9.5, 0.15)])
OSU = "# OSU MPI Bandwidth Test v7.4\n# Size      Bandwidth (MB/s)\n64    310.25\n128    611.50\n"
COMPRESSORS = {"gz": gzip.compress, "bz2": bz2.compress, "xz": lzma.compress, "zst": zstd.compress}


def prefixed(prefix, text=LOG):
    return [prefix + line for line in text.splitlines(keepends=True)]


def interleaved(*streams):
    return "".join(chain.from_iterable(zip(*streams, strict=True)))


def read(tmp_path, content, *columns, name="a.log"):
    run = parse(write_tree(tmp_path, {name: content}))
    return [tuple(row.values()) for row in rows_of(run.sweeps, columns)], run


@pytest.mark.parametrize(
    "prefix",
    [
        *("[rank3]: ", "[0] ", " 0: ", "(Worker pid=7) ", "node07: ", "[pod/worker-0/main] ", "worker-1  | "),
        *("[12:00:01] ", "12:00:01  ", "[Wed Dec 30 01:02:03 2026] ", "2026-03-01 10:00:00,123 INFO "),
        *(
            "2026-03-01 10:00:00\t",
            "1772359200.123 ",
            "[  12.345678] ",
            "#7 12.05 ",
            "[gpu tests] ",
            "[tests] 0: ",
            "n1: 0: ",
        ),
        *("[prterun-n1-12@1,0]<stdout>: ", "Sun Mar  1 10:00:00 2026[1,0]<stdout>:", "12:00:01 0: [rank0]: "),
        *("test (mi300)\tRun it\t2026-03-01T10:00:00.7654321Z ", "2026-03-01T10:00:00.654321Z 00E "),
        *("\x1b_bk;t=1772359200123\x07", "[10:00:00] :\t [Step 2/3] ", "build\t01-Mar-2026 10:00:00\t"),
    ],
)
def test_prefixes_are_taken_off_though_other_lines_lack_them(tmp_path, prefix):
    rows, run = read(tmp_path, "".join(["Started\n", *prefixed(prefix), "Finished\n"]), "latency_us", "line")
    assert rows == [(1.5, 4), (2.5, 5)] and list(run.files["status"]) == ["ok"]


@pytest.mark.parametrize(
    "line",
    ["2026-12-30 01:02:03,saxpy,1\n", "2026-12-30 01:02:03 ; saxpy\n", "1024: 3.2 us\n", "[8] 3.2 us\n"],
)
def test_what_only_looks_like_a_prefix_stays(line):
    assert clean(line * 4) == line * 4


@pytest.mark.parametrize("stamp", ["10:00:01  ", "2026-03-01T10:00:00Z ", "2026-03-01 10:00:00 | "])
def test_a_row_of_a_box_keeps_its_edge(stamp):
    assert clean(stamp + "| GPU 0 | PASS |\n") == "| GPU 0 | PASS |\n"


def test_a_line_end_split_between_blocks_is_one_line_end(tmp_path):
    rows, _ = read(tmp_path, "x" * (2**20 + 7) + "\r\n" * 2**19 + LOG, "line")
    assert rows == [(2**19 + 3,), (2**19 + 4,)]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (
            "c-json.log",
            "".join(json.dumps({"log": line, "stream": "stdout"}) + "\n" for line in prefixed("")),
        ),
        ("rotated", b"\0" * 3_000_000 + LOG.encode()),
        ("job.o81", "#!/bin/bash\ncat > hosts <<END\nEND\n" + LOG),
        ("stdout.txt", "#!/bin/bash\n#SBATCH -N 2\n" + LOG),
        ("chat.txt", "The model said:\n```\nhello\n```\n" + LOG),
        ("run.c", LOG),
        ("license_node.txt", LOG),
        ("beep.log", "\x01\x02\n" + LOG),
        *((f"a.log.{suffix}", compress(LOG.encode())) for suffix, compress in COMPRESSORS.items()),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 20 else "",
)
def test_a_log_is_read_whatever_surrounds_it(tmp_path, name, content):
    rows, run = read(tmp_path, content, "latency_us", name=name)
    assert rows == [(1.5,), (2.5,)] and list(run.files["status"]) == ["ok"]


@pytest.mark.parametrize("suffix", COMPRESSORS)
def test_a_compressed_tar_is_a_folder_and_a_broken_one_says_so(tmp_path, suffix):
    shutil.make_archive(tmp_path / "n", "tar", write_tree(tmp_path / "n", {"a.log": LOG}))
    packed = COMPRESSORS[suffix]((tmp_path / "n.tar").read_bytes())
    run = parse(
        write_tree(tmp_path / "logs", {f"n.tar.{suffix}": packed, "broken": packed[:12] + b"\xff" * 99})
    )
    assert dict(zip(run.files["source"], run.files["status"], strict=True)) == {
        "broken": "failed",
        f"n.tar.{suffix}/a.log": "ok",
    }


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (LOG.encode("utf-16-le"), "UTF-16"),
        (LOG.encode("utf-16-be"), "UTF-16"),
        (bytes(5000), "NUL"),
        (b"7z\xbc\xaf\x27\x1c\0\4", "unpack it"),
        (gzip.compress(gzip.compress(LOG.encode())), "unpack it"),
        (gzip.compress(b"Loading, please wait\n" * 9000)[:-20], "to its end"),
    ],
    ids=range(6),
)
def test_what_might_be_a_log_is_unread_with_its_cause_and_is_archived(tmp_path, content, cause):
    run = parse(
        write_tree(
            tmp_path,
            {
                "a.log": content,
                "core": b"\x7fELF\2\1\1\0",
                "make.log": "cc -c a.c\n",
                "x.fits": b"SIMPLE = T " * 20 + bytes(99),
            },
        )
    )
    assert list(run.files["status"]) == ["unread", "skipped", "skipped", "skipped"]
    assert cause in file_rows(run)["a.log"]["message"]
    assert [original.source for original in run.originals if not original.left_out] == [
        "a.log",
        "make.log",
        "x.fits",
    ]


def test_the_ends_of_a_hole_are_not_one_row(tmp_path):
    rows, run = read(tmp_path, OSU + "256    12" + "\0" * 4096 + "44.75\n", "msg_bytes")
    assert rows == [(64,), (128,)] and "NUL" in file_rows(run)["a.log"]["message"]


def test_formats_are_found_however_far_apart(tmp_path):
    calls = (PROJECT / "sample_logs/hipblaslt/demo-70B/demo-70B_hipblaslt.log").read_text()
    rows, run = read(tmp_path, calls + LOG + ("waiting " * 100 + "\n") * 12_000 + OSU, "msg_bytes")
    assert sorted(rows) == [(8,), (16,), (64,), (128,)] and len(run.gemms)


def test_hosts_that_share_a_console_are_separated(tmp_path):
    console = "$ pdsh -a run\n" + interleaved(prefixed("gpu-a: "), prefixed("gpu-b: ", SLOW))
    rows, run = read(tmp_path, console, "node", "latency_us", "line")
    assert rows == [("gpu-a", 1.5, 6), ("gpu-a", 2.5, 8), ("gpu-b", 7.5, 7), ("gpu-b", 9.5, 9)]
    assert list(run.tests["status"]) == ["passed"] * 2 and len(run.files) == 1


def test_a_host_that_dies_fails_alone(tmp_path):
    console = interleaved(prefixed("n1: "), prefixed("n2: ", SLOW))
    _, run = read(tmp_path, console + "n2: Segmentation fault\nn3: Segmentation fault\n", "node")
    assert dict(zip(run.tests["node"], run.tests["status"], strict=True)) == {
        "n1": "passed",
        "n2": "failed",
        "n3": "failed",
    }


@pytest.mark.parametrize("label", ["{}: ", "[1,{}]<stdout>:"])
def test_ranks_that_each_print_a_table_are_kept_apart(tmp_path, label):
    console = interleaved(prefixed(label.format(0)), prefixed(label.format(1), SLOW))
    rows, run = read(tmp_path, console, "latency_us")
    assert rows == [(1.5,), (2.5,), (7.5,), (9.5,)] and run.sweeps["logged_settings"].nunique() == 2


def test_another_ranks_crash_is_the_runs(tmp_path):
    _, run = read(tmp_path, "".join(prefixed("0: ")) + "1: Segmentation fault\n", "node")
    assert list(run.tests["failure"]) == ["crashed"]


@pytest.mark.parametrize(
    "prefix",
    [
        "2026-03-01 04:05:06,7 - INFO - ",
        "INFO:root:",
        "I0301 04:05:06.7 81 run.py:9] ",
        "[ci/job]   | ",
        "(w, pid=7) ",
    ],
)
def test_a_prefix_of_any_other_logger_is_found_from_the_lines(tmp_path, prefix):
    run = parse(write_tree(tmp_path, {"a.log": "".join(prefixed(prefix, OSU))}))
    assert list(run.sweeps["msg_bytes"]) == [64, 128] and list(run.files["status"]) == ["ok"]


def test_a_console_saved_as_a_string_in_json_is_read(tmp_path):
    records = [{"stdout": LOG, "note": "two\nlines"}, {"stdout": SLOW + "Segmentation fault\n"}]
    text = "".join(json.dumps(record) + "\n" for record in records)
    rows, run = read(tmp_path, text, "line", "logged_settings", "latency_us", name="runs.jsonl")
    assert rows[::2] == [(1, "stream=stdout", 1.5), (2, "stream=stdout 2", 7.5)]
    assert list(run.tests["status"]) == ["passed", "failed"]


def test_text_that_is_named_like_an_old_spreadsheet_is_read_as_text(tmp_path):
    run = parse(
        write_tree(tmp_path, {"text.xls": LOG, "real.xls": b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(99)})
    )
    assert list(run.files["status"]) == ["unread", "ok"]
