import random
import struct

import pytest

from reportgen.ingest.content import FileContent
from tests.support import file_rows, parse, rocshmem_log, write_tree

COUNTERS = b"".join(struct.pack("<QQd", 93, n, n / 3) for n in range(2_000))
NOISE = random.Random(1).randbytes(50_000)


@pytest.mark.parametrize(
    "content", [COUNTERS, NOISE, COUNTERS + bytes(5_000)], ids=["numbers", "noise", "padded"]
)
def test_a_file_with_no_text_at_either_end_is_not_decoded(tmp_path, monkeypatch, content):
    monkeypatch.delattr(FileContent, "raw_blocks")
    files = file_rows(parse(write_tree(tmp_path, {"a.dat": content, "a.log": content}), workers=1))
    assert (files["a.dat"]["status"], files["a.dat"]["message"]) == ("skipped", "a binary file")
    assert files["a.log"]["status"] == "unread"


def test_a_log_that_begins_with_junk_is_read(tmp_path):
    log = NOISE[:3_000] + b"\n" + rocshmem_log([(2**n, 1.5, 0.64) for n in range(20)]).encode()
    assert len(parse(write_tree(tmp_path, {"a.dat": log})).sweeps) == 20
