"""Where parsers get a file's text from."""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from io import StringIO
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

from reportgen.ingest.decode import BLOCK_BYTES, clean, decoded_blocks, raw_blocks, without_codes
from reportgen.ingest.limits import MAX_UNPACKED_BYTES
from reportgen.ingest.storage import StoredBytes
from reportgen.ingest.tally import Counts, count_lines
from reportgen.parsing.inputs import Content, CountedLine, Damage, Tally


@dataclass
class FileContent:
    """Reads from disk each time that it is asked, unless the text is short."""

    stored: StoredBytes
    cores: int = 1
    labels: tuple[str, ...] = ()
    """Patterns for the prefixes that were found in this file."""
    troubles: set[str] = field(default_factory=set)
    """Filled while it is read, if it cannot be read whole."""
    _short_text: tuple[str, str] | None = None
    """Raw, and clean."""
    _tallies: dict[str, Tally] = field(default_factory=dict)

    def __reduce__(self) -> tuple[Any, ...]:
        return FileContent, (self.stored, 1, self.labels)

    @property
    def is_short(self) -> bool:
        """Whether it is surely one block, whatever its encoding."""
        return self.stored.size < BLOCK_BYTES // 8 and not self.stored.compression

    def keep_if_whole(self, raw: str, text: str) -> None:
        if self.is_short:
            self._short_text = raw, text

    def raw_blocks(self) -> Iterator[str]:
        return iter(self._short_text[:1]) if self._short_text else raw_blocks(self.stored, self.troubles.add)

    def blocks(self) -> Iterator[str]:
        if self._short_text:
            return iter(self._short_text[1:])
        return (clean(block, self.labels) for block in self.raw_blocks())

    def tally(self, marker: str) -> Tally:
        if marker not in self._tallies:
            counts = count_lines(self.stored, marker, self.cores)
            self.troubles |= counts.troubles
            self._tallies[marker] = Tally(
                _counted(counts, marker), partial(self._others, marker, counts.others)
            )
        return self._tallies[marker]

    @contextmanager
    def on_disk(self) -> Iterator[Path]:
        if isinstance(self.stored.file, str) and not self.stored.compression:
            yield Path(self.stored.file)
            return
        with NamedTemporaryFile() as copy:
            try:
                with self.stored.open() as stream:
                    while block := stream.read(BLOCK_BYTES):
                        copy.write(block)
                        if copy.tell() > MAX_UNPACKED_BYTES:
                            raise Damage(f"is over the limit of {MAX_UNPACKED_BYTES >> 30} GiB")
                copy.flush()
            except OSError as error:
                raise Damage(f"cannot be unpacked: {error.strerror or error}") from error
            yield Path(copy.name)

    def _others(self, marker: str, kept: bytes | None) -> Iterator[str]:
        if kept is None:
            return _without(marker, self.blocks())
        return iter([clean(kept.decode("utf-8-sig", "backslashreplace"), self.labels)] if kept else [])


@dataclass
class TextContent(Content):
    """One host's or process's part of a console."""

    text: str

    def blocks(self) -> Iterator[str]:
        return iter([self.text])

    raw_blocks = blocks

    def tally(self, marker: str) -> Tally:
        counts = Counts()
        counts.add_block(self.text.encode(), marker.encode())
        return Tally(_counted(counts, marker), lambda: _without(marker, self.blocks()))


def _without(marker: str, blocks: Iterable[str]) -> Iterator[str]:
    return ("".join(line for line in StringIO(block) if marker not in line) for block in blocks)


def _counted(counts: Counts, marker: str) -> list[CountedLine]:
    tails = {line: line[len(marker) :].decode(errors="backslashreplace") for line in counts.times}
    return [
        CountedLine(without_codes(tail)[1:], counts.first_lines[line], counts.times[line])
        for line, tail in tails.items()
        if tail
    ]


def digest_of(stored: StoredBytes) -> str:
    """Identifies a text, however it was encoded or packed. Archives hold these, so they must not change."""
    digest = hashlib.sha256()
    for block in decoded_blocks(stored, lambda _: None, "replace"):
        digest.update(block.encode())
    return digest.hexdigest()
