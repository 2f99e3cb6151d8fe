"""Reads one file with the parser of each format that claims it. Workers do this."""

import pickle
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace

from reportgen.ingest import classify
from reportgen.ingest.classify import NotRead, Sniffed
from reportgen.ingest.content import FileContent, TextContent, digest_of
from reportgen.ingest.labels import Stream, streams_in, with_shared_lines
from reportgen.ingest.quoted import quoted_consoles
from reportgen.ingest.search import Precedents, Search
from reportgen.ingest.walk import Entry
from reportgen.model.settings import Settings
from reportgen.parsing.contract import Damage, Format, InputFile
from reportgen.parsing.results import Results, check_row_count

_LARGEST_CALL_LOG_SEPARATED = 2**24
"""Separating a console's streams holds all of it in memory."""
_LARGEST_JSON_SEARCHED = 2**20
"""Showing every format each string of a data set would be slow."""


@dataclass(slots=True)
class Parsed:
    """All that one file gave."""

    entry: Entry
    otherwise: NotRead
    """What to say of it if no format has a use for it."""
    results: Results | None = None
    claims: list[tuple[int, InputFile | None, bytes | None]] = field(default_factory=list)
    """Each format that claimed it, by position; and for its join, the file as it was given and the value."""
    pack: Sniffed | None = None
    digest: str | None = None
    is_claimed: bool = False
    """Whether some format may have a use for it."""


class FileParser:
    def __init__(self, formats: Sequence[Format], settings: Settings, digests: bool) -> None:
        self.formats, self._settings, self._digests = formats, settings, digests
        self._magics = tuple(format.magic for format in formats if format.magic)
        self._precedents = Precedents(formats)
        self._rows = 0
        """Counted here too, so that a worker stops at the limit without waiting for the others."""

    def parse(self, entry: Entry, cores: int) -> Parsed:
        try:
            sniffed = classify.sniff(entry.stored)
            entry = entry._replace(stored=sniffed.stored)
            # The oldest kind of tar has no magic number.
            if sniffed.is_pack or (entry.name.endswith(".tar") and sniffed.looks_binary):
                return Parsed(entry, NotRead(classify.BINARY), pack=sniffed)
            if sniffed.start.startswith(self._magics):
                classify.refuse_by_name(entry.name)
            else:
                classify.refuse_by_start(entry.name, sniffed)
            return self._read(entry, FileContent(sniffed.stored, cores), sniffed)
        except NotRead as reason:
            return Parsed(entry, reason.with_traceback(None))
        except (Damage, OSError) as error:
            return Parsed(entry, NotRead(str(error), "failed"))

    def _read(self, entry: Entry, content: FileContent, sniffed: Sniffed) -> Parsed:
        file = InputFile(entry.source, entry.folder, entry.name, content)
        results = Results(self._settings, self.formats)
        search = Search(self.formats, file, results, self._precedents)
        if sniffed.start.startswith(self._magics):
            search.through_binary(sniffed)
        else:
            search.through(content, sniffed.looks_binary)
        parsed = Parsed(entry, search.why_unclaimed(content, sniffed), results)
        for position, part in self._claims(search, content):
            format, value = self.formats[position], None
            has_tables = format.banner and not format.tally_marker
            with results.guard(part), results.reading_console(part) if has_tables else nullcontext():
                if (returned := format.read(part, results)) is not None and format.join:
                    value = pickle.dumps(returned, pickle.HIGHEST_PROTOCOL)
            parsed.claims.append((position, part if value else None, value))
        has_values = any(value for at, _, value in parsed.claims if not self.formats[at].is_fallback)
        if search.may_be_a_script and not has_values and not results.accounts[file.source].rows:
            raise NotRead(classify.SCRIPT)
        if search.has_benchmark or results.accounts[file.source].facts:
            for trouble in sorted(content.troubles):
                results.damage(file, None, trouble)
            if sniffed.is_after_nuls:
                results.remark(file, "starts with NUL bytes, where earlier text may have been lost")
        parsed.is_claimed = search.has_benchmark or any(value for _, _, value in parsed.claims)
        parsed.digest = digest_of(content.stored) if self._digests and parsed.is_claimed else None
        self._rows += results.row_count
        check_row_count(self._rows)
        return parsed

    def _claims(self, whole: Search, content: FileContent) -> list[tuple[int, InputFile]]:
        """Where several hosts or processes wrote to one console, each one's lines are a file of their own."""
        is_json = whole.file.name.endswith((".json", ".jsonl")) and not whole.labels
        if is_json and content.stored.size < _LARGEST_JSON_SEARCHED:
            return self._json_claims(whole)
        if not whole.labels or (whole.marker and content.stored.size > _LARGEST_CALL_LOG_SEPARATED):
            return whole.claims()
        if not (streams := streams_in(content.raw_blocks(), whole.labels, hosts_only=bool(whole.marker))):
            return whole.claims()
        if not any(format.is_benchmark for format in whole.formats_in(streams[0].text)):
            streams = with_shared_lines(streams[1:], streams[0])
        return [claim for stream in streams for claim in self._search_in(stream, whole).claims()]

    def _json_claims(self, whole: Search) -> list[tuple[int, InputFile]]:
        """A string that holds a benchmark's output is read as that benchmark's log."""
        searches = (self._search_in(stream, whole) for stream in quoted_consoles(whole.file.text()))
        quoted = [claim for search in searches if search.has_benchmark for claim in search.claims()]
        whole.has_benchmark |= bool(quoted)
        positions = {position for position, _ in quoted}
        return [*quoted, *(claim for claim in whole.claims() if claim[0] not in positions)]

    def _search_in(self, stream: Stream, whole: Search) -> Search:
        label, host, line_numbers, text = stream
        part = replace(
            whole.file, content=TextContent(text), stream=label, node=host, line_numbers=line_numbers
        )
        search = Search(self.formats, part, whole.results, self._precedents)
        search.look_at(text, text, 0)
        return search
