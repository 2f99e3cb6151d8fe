"""What a format must provide. docs/contributing.md shows a whole one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from reportgen.parsing.inputs import Damage, Head, InputFile
from reportgen.parsing.results import Results
from reportgen.parsing.signs import Signs

__all__ = ["Damage", "Format", "Head", "InputFile", "Join"]

Join = Callable[[Sequence[tuple[InputFile, Any]], Results], None]


@dataclass(frozen=True)
class Format(Signs):
    """Several formats may claim one file, as in a job's console; each reads only its own lines."""

    recognises: Callable[[Head], bool]
    """Called for every block of every text file, so it starts with a cheap substring test."""
    read: Callable[[InputFile, Results], Any]
    """Reads one file, perhaps in another process. What it returns is pickled and kept for `join`."""
    join: Join | None = None
    """For files that belong together. Gets each file and its value, unless None, in order of source."""
    magic: bytes = b""
    """How a binary format's files start. It is shown only those, with their first block read as Latin-1."""
    is_benchmark: bool = True
    """False for a format that only describes the machine."""
    is_fallback: bool = False
    """Is offered only the files that no benchmark's format claims, empty ones too, and joins last."""
