"""What a format is given: a file, and the block of its text by which it is recognised."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import cached_property
from io import StringIO
from itertools import islice
from pathlib import Path
from typing import NamedTuple, Protocol

MAX_DOCUMENT_CHARS = 64 * 2**20


class Damage(Exception):
    """A file or a line cannot be read. The message says why, for the person who saved it."""


@dataclass(frozen=True)
class Head:
    """A file's name and one block of its text, as `InputFile.lines` would give it."""

    name: str
    text: str
    raw: str = ""
    """With colour codes and prefixes left in."""

    @cached_property
    def lower(self) -> str:
        return self.text.lower()

    def shows(self, signs: Mapping[str, str]) -> bool:
        """Whether any pattern is found. Each stands under a clue, without which it is not tried."""
        return any(clue in self.text and re.search(sign, self.text, re.M) for clue, sign in signs.items())


class CountedLine(NamedTuple):
    text: str
    """What follows the marker, with the line's ending if it has one."""
    line: int
    """Where it first occurs."""
    times: int


class Tally(NamedTuple):
    counted: list[CountedLine]
    """In first-seen order."""
    others: Callable[[], Iterator[str]]
    """Streams the lines that lack the marker, in blocks."""


class Content(Protocol):
    """Where a file's text comes from."""

    def raw_blocks(self) -> Iterator[str]: ...
    def blocks(self) -> Iterator[str]: ...
    def tally(self, marker: str) -> Tally: ...

    def on_disk(self) -> AbstractContextManager[Path]:
        raise Damage("is only a part of a console")


@dataclass(frozen=True)
class InputFile:
    """A file that is already unpacked and decoded, and whose lines end in '\\n'.

    It can be pickled, and a copy equals the original, so the values that parsers return may refer to it.
    """

    source: str
    folder: str
    name: str
    """Without any compression suffix."""
    content: Content = field(compare=False)
    head_block: int = field(default=0, compare=False)
    stream: str = ""
    """If this is only the lines that one host or process wrote to a shared console, their prefix."""
    node: str | None = None
    """The host that the prefix names. `Results` fills `node` from it."""
    line_numbers: Sequence[int] = field(default=(), compare=False)
    """Where those lines are in the console. Parsers count from 1 as usual, and `Results` translates."""

    @property
    def stem(self) -> str:
        return re.sub(r"(?<=.)\.[A-Za-z]\w{0,4}$", "", self.name)

    def blocks(self) -> Iterator[str]:
        """Streams the text in blocks of whole lines, without colour codes or launchers' prefixes."""
        return self.content.blocks()

    def raw_blocks(self) -> Iterator[str]:
        """The same with them left in."""
        return self.content.raw_blocks()

    def head(self) -> Head:
        """The block by which the file was recognised."""
        return Head(self.name, next(islice(self.blocks(), self.head_block, None), ""))

    def lines(self) -> Iterator[tuple[int, str]]:
        """Numbered lines. Only a last line that may have been cut off lacks its '\\n'."""
        return enumerate((line for block in self.blocks() for line in StringIO(block)), start=1)

    def text(self) -> str:
        """The whole file, for formats that cannot be streamed."""
        document = StringIO()
        for block in self.blocks():
            document.write(block)
            if document.tell() > MAX_DOCUMENT_CHARS:
                raise Damage(f"is over the limit of {MAX_DOCUMENT_CHARS >> 20} MiB for this format")
        return document.getvalue()

    def on_disk(self) -> AbstractContextManager[Path]:
        """For a binary format: the file itself or, if it is packed, a copy for the `with` block."""
        return self.content.on_disk()

    def tally(self, marker: str) -> Tally:
        """Counts the lines that hold `marker` by what follows it. A large file is counted on every core."""
        return self.content.tally(marker)
