"""Finds the formats that claim a file, and the prefixes on its lines."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from math import inf
from posixpath import splitext

from reportgen.formats import built_in_formats
from reportgen.ingest import classify
from reportgen.ingest.classify import NotRead, Sniffed
from reportgen.ingest.content import FileContent
from reportgen.ingest.decode import BLOCK_BYTES, clean
from reportgen.ingest.labels import common_prefix, labels_in, patterns_of
from reportgen.model.errors import LimitError
from reportgen.model.markers import UNKNOWN_FORMAT
from reportgen.parsing.contract import Format, Head, InputFile
from reportgen.parsing.results import Results

_UNKNOWN = NotRead(UNKNOWN_FORMAT)
_WORDINGS_KEPT = 100_000
_DATA_SUFFIXES = (".csv", ".tsv", ".json", ".jsonl", ".xml")
_DATA_BLOCKS_SEARCHED = 8
"""A console is searched to its end, but a data file says what it is near its start."""


class Precedents:
    """A fleet's logs differ only in their numbers, so a built-in format that passed over one is not shown the
    rest. A lab's own formats see every file, since they may ask for any number."""

    def __init__(self, formats: Sequence[Format]) -> None:
        names = {format.name for format in built_in_formats()}
        self.built_in = {position for position, format in enumerate(formats) if format.name in names}
        self.claimants: dict[int, tuple[int, ...]] = {}
        """By the hash of a benchmark log's name and words: the positions of the formats that claimed it."""


class Search:
    def __init__(
        self, formats: Sequence[Format], file: InputFile, results: Results, precedents: Precedents
    ) -> None:
        self.formats, self.file, self.results, self._precedents = formats, file, results, precedents
        self.labels: dict[str, str] = {}
        self.marker: str | None = None
        self.has_benchmark = self.may_be_a_script = self._quotes_results = False
        self._first_blocks: dict[int, int] = {}
        """For each format that claims it, by position, the block that it recognised."""
        self._faults: dict[str, str] = {}
        self._wordings: set[int] = set()

    def through(self, content: FileContent, looks_binary: bool) -> None:
        """Shows the formats each block of a file. Raises `NotRead` if the first shows it to be clutter."""
        blocks = content.raw_blocks()
        if first := next(blocks, ""):
            self._look_at_start(content, first)
        else:
            self.look_at("", "", 0)
        searched = _DATA_BLOCKS_SEARCHED if self.file.name.endswith(_DATA_SUFFIXES) else inf
        if looks_binary:
            searched = 1
        if self._rest_is_calls(content):
            return
        for position, raw in enumerate(blocks, start=1):
            if position >= searched and not self.has_benchmark:
                return
            if self._has_new_wording(raw):
                had_marker = self.marker
                self.look_at(self._cleaned(content, raw), raw, position)
                if not had_marker and self._rest_is_calls(content):
                    return

    def through_binary(self, sniffed: Sniffed) -> None:
        """Shows a file's first block to the formats whose magic it starts with."""
        with sniffed.stored.open() as stream:
            head = Head(self.file.name, stream.read(BLOCK_BYTES).decode("latin-1"))
        for position, format in enumerate(self.formats):
            if format.magic and sniffed.start.startswith(format.magic) and self._recognises(format, head):
                self._first_blocks[position] = 0
                self.has_benchmark = True

    def _cleaned(self, content: FileContent, raw: str) -> str:
        """The block without its prefixes. The file's content learns of any that are new."""
        if labels := labels_in(raw, lambda text: bool(self.formats_in(text))):
            self.labels |= labels
            content.labels = patterns_of(self.labels)
        return clean(raw, content.labels)

    def _look_at_start(self, content: FileContent, raw: str) -> None:
        name, text = self.file.name, self._cleaned(content, raw)
        classify.refuse_by_text(name, text)
        content.keep_if_whole(raw, text)
        self.may_be_a_script = classify.may_be_a_script(name, text)
        if (unquoted := classify.without_quotations(name, text)) != text:
            self._quotes_results, text, raw = True, unquoted, unquoted
        self._look_by_precedent(text, raw)
        if not (self.has_benchmark or self.labels or self._quotes_results):
            self._look_behind_prefix(content, text, raw)

    def _look_by_precedent(self, text: str, raw: str) -> None:
        words = hash(f"{self.file.name}/{raw}".encode(errors="replace").translate(None, b"0123456789 "))
        if claimants := self._precedents.claimants.get(words):
            self.look_at(text, raw, 0, passed_over=self._precedents.built_in.difference(claimants))
        if not self.has_benchmark:
            self.look_at(text, raw, 0)
            if self.has_benchmark:
                self._precedents.claimants[words] = tuple(self._first_blocks)

    def _rest_is_calls(self, content: FileContent) -> bool:
        """A call log may be gigabytes long. It needs decoding only if another format is among its calls."""
        if not self.marker or content.is_short:
            return False
        found = {self.formats[position].name for position in self._first_blocks}
        others = content.tally(self.marker).others()
        return all(format.name in found for text in others for format in self.formats_in(text))

    def _look_behind_prefix(self, content: FileContent, text: str, raw: str) -> None:
        def has_results(bare: str) -> bool:
            return any(format.is_benchmark for format in self.formats_in(bare))

        if prefix := common_prefix(text, has_results):
            content.labels = (prefix,)
            text = clean(raw, content.labels)
            content.keep_if_whole(raw, text)
            self.look_at(text, raw, 0)

    def _has_new_wording(self, raw: str) -> bool:
        """Long consoles repeat a few messages with other numbers in them. Formats need see each only once."""
        if len(self._wordings) > _WORDINGS_KEPT:
            self._wordings.clear()
        known = len(self._wordings)
        self._wordings.update(map(hash, raw.encode().translate(None, b"0123456789abcdef").split(b"\n")))
        return len(self._wordings) > known

    def look_at(self, text: str, raw: str, block: int, passed_over: Collection[int] = ()) -> None:
        head = Head(self.file.name, text, raw)
        for position, format in enumerate(self.formats):
            is_settled = position in self._first_blocks or (format.is_fallback and self.has_benchmark)
            if not (is_settled or format.magic or position in passed_over) and self._recognises(format, head):
                self._first_blocks[position] = block
                self.has_benchmark |= format.is_benchmark and not format.is_fallback
                self.marker = self.marker or format.tally_marker

    def formats_in(self, text: str) -> list[Format]:
        """Those that know a text by itself, without the file's name."""
        head = Head("", text)
        textual = (format for format in self.formats if not (format.is_fallback or format.magic))
        return [format for format in textual if self._recognises(format, head)]

    def _recognises(self, format: Format, head: Head) -> bool:
        try:
            return format.recognises(head)
        except LimitError:
            raise
        except Exception as error:
            self._faults.setdefault(format.name, self.results.reason_for(error))
            return False

    def claims(self) -> list[tuple[int, InputFile]]:
        """Each format that claims the file, by position, with the file as that format is to get it."""
        if self._quotes_results and not self.has_benchmark:
            raise NotRead(classify.DOCUMENT)
        return [
            (position, replace(self.file, head_block=block) if block else self.file)
            for position, block in sorted(self._first_blocks.items())
            if not (self.has_benchmark and self.formats[position].is_fallback)
        ]

    def why_unclaimed(self, content: FileContent, sniffed: Sniffed) -> NotRead:
        name = self.file.name
        if self._faults:
            return NotRead("; ".join(f"{name}: {fault}" for name, fault in self._faults.items()), "unread")
        if sniffed.looks_binary:
            return classify.why_not_text(name)
        # Traces have overlong lines, and many binary files start with text.
        if content.troubles and (classify.is_named_like_a_log(name) or splitext(name)[1] in ("", ".txt")):
            return NotRead("; ".join(sorted(content.troubles)), "unread")
        return _UNKNOWN if sniffed.start else NotRead("empty")
