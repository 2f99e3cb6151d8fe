"""The note on a GEMM that a call log counted differently from the tuner, written and read in one place."""

import re

_NOTE = re.compile(r"the tuner counted ([\d,]+)")


def recount_note(tuner_calls: int) -> str:
    return f"the tuner counted {tuner_calls:,}"


def tuner_calls_in(note: str | None) -> int | None:
    match = _NOTE.search(note) if note else None
    return int(match[1].replace(",", "")) if match else None
