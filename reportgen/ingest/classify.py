"""Tells packs and clutter from what may be a log, by a file's name and its first bytes."""

import re
from typing import NamedTuple

from reportgen.ingest.decode import past_nuls
from reportgen.ingest.storage import StoredBytes, compression_of
from reportgen.kinds import TABLES
from reportgen.model.markers import OUTPUT_MARKER, OWN_OUTPUT

BINARY, DOCUMENT, SCRIPT = "a binary file", "a document", "a script or source file"
_START_BYTES = 1024
_MOST_NOT_TEXT = 0.25

_LOG_NAME = re.compile(
    r"(?!a\.out$)(?:.*\.)?(?:log|out|err|output|std(?:out|err)|csv|dat|[oe]\d+)(?:[.-]\d+)*", re.IGNORECASE
)
_CLUTTER_NAMES = {
    "a backup copy": r"\._.*|.*~|.*\.(?:swp|bak|orig)",
    DOCUMENT: r"readme(?:[._-].*)?|(?:changelog|license)(?:\.\w+)?"
    r"|.*\.(?:md|markdown|rst|adoc|tex|html?|svg|eml|ipynb)",
    SCRIPT: r"makefile|dockerfile|.*\.(?:py|sh|bash|pl|awk|cpp|hpp|cmake|toml|patch|diff)",
}
# These suffixes also label runs, as in `all_reduce.b` and `all_reduce.c`.
_C_NAME = re.compile(r".*\.(?:c|cc|cu|h)")
_C_CODE = re.compile(r"^(?:# *(?:include|define|pragma) |/[/*])|[;{]$", re.MULTILINE)
_FENCED = re.compile(r"^```.*\n(?:.*\n)*?```", re.MULTILINE)
_CONTROL = re.compile(rb"[\x00-\x06\x0e-\x19]")
_NOT_TEXT = re.compile("[\x00-\x06\x0e-\x19\ufffd]")
_HOLE = re.compile(rb"\0{64,}")
_UTF_16 = re.compile(rb"\0?(?:[\t-\r -~]\0){8}")
_OTHER_PACK = re.compile(rb"7z\xbc\xaf|Rar!\x1a|\x04\"M\x18|\x1f\x9d|LZIP|\x89LZO|\]\0\0(?!\0\0)[\0\x80]")
_EXPORT_STARTS = (
    *(",".join(list(table.by_name)[:4]) + "," for table in TABLES.values()),
    *(f'[\n{{"{table.columns[0].name}":' for table in TABLES.values()),
    "[\n]\n",
)


class NotRead(Exception):
    """Why a file gives no results, and its status in `files`. One that might be a log is `unread`."""

    def __init__(self, reason: str, status: str = "skipped") -> None:
        super().__init__(reason, status)
        self.reason, self.status = reason, status


class Sniffed(NamedTuple):
    stored: StoredBytes
    """With its compression known."""
    start: bytes
    """Decompressed, and past any NULs."""
    is_after_nuls: bool

    @property
    def is_zip(self) -> bool:
        return self.start.startswith(b"PK\x03\x04")

    @property
    def is_pack(self) -> bool:
        return self.is_zip or self.start[257:262] == b"ustar"

    @property
    def looks_binary(self) -> bool:
        return not self.start.startswith((b"\xff\xfe", b"\xfe\xff")) and bool(
            _CONTROL.search(self.start[:128])
        )

    def has_no_text_at_either_end(self) -> bool:
        """A log may have a stray byte, or begin with junk. A compressed file's end is too far to look at."""
        if not self.looks_binary or self.stored.compression or self.stored.size < 4 * _START_BYTES:
            return False
        with self.stored.open() as stream:
            stream.seek(max(0, self.stored.size - _START_BYTES))
            ends = (self.start, stream.read())
        texts = (_HOLE.sub(b"", end).decode(errors="replace") for end in ends)
        return all(len(_NOT_TEXT.findall(text)) >= _MOST_NOT_TEXT * len(text) for text in texts)


def sniff(stored: StoredBytes) -> Sniffed:
    try:
        with stored.open() as stream:
            start = past_nuls(stream, _START_BYTES)
            is_after_nuls = stream.tell() > len(start)
    except OSError as error:
        if stored.compression:
            raise NotRead(f"cannot be unpacked: {error}", "failed") from error
        raise NotRead(f"cannot be opened: {error.strerror}", "unread") from error
    if not stored.compression and (compression := compression_of(start)):
        return sniff(stored._replace(compression=compression))
    return Sniffed(stored, start, is_after_nuls)


def is_named_like_a_log(name: str) -> bool:
    return bool(_LOG_NAME.fullmatch(name))


def refuse_by_start(name: str, file: Sniffed) -> None:
    """Raises `NotRead` for a file that is not worth decoding."""
    start, is_log = file.start, is_named_like_a_log(name)
    if OUTPUT_MARKER.encode() in start:
        raise NotRead(OWN_OUTPUT)
    if not is_log or name.startswith("._"):
        refuse_by_name(name)
    if _OTHER_PACK.match(start) or compression_of(start):
        raise NotRead("is packed in a way that reportgen cannot open; unpack it first", "unread")
    if _UTF_16.match(start):
        raise NotRead("looks like UTF-16 with no byte-order mark; save it as UTF-8", "unread")
    # Some tools give this suffix to text with tabs.
    if name.lower().endswith((".xls", ".xlsb")) and (file.looks_binary or start.startswith(b"<")):
        raise NotRead("is a kind of spreadsheet that reportgen cannot open; save it as .xlsx", "unread")
    if file.is_after_nuls and not start:
        raise NotRead("holds only NUL bytes", "unread") if is_log else NotRead(BINARY)
    if file.looks_binary and (not is_log or start.startswith(b"\x7fELF")):
        raise NotRead(BINARY)
    if file.has_no_text_at_either_end():
        raise why_not_text(name)


def why_not_text(name: str) -> NotRead:
    return NotRead("has bytes that are not text", "unread") if ".log" in name else NotRead(BINARY)


def refuse_by_name(name: str) -> None:
    for reason, names in _CLUTTER_NAMES.items():
        if re.fullmatch(names, name, re.IGNORECASE):
            raise NotRead(reason)


def refuse_by_text(name: str, text: str) -> None:
    """As `refuse_by_start`, given the first block of its text."""
    if text.startswith(_EXPORT_STARTS):
        raise NotRead(OWN_OUTPUT)
    writes_a_file = may_be_a_script(name, text) and "<<" in text
    if writes_a_file or (_C_NAME.fullmatch(name) and _C_CODE.search(text)):
        raise NotRead(SCRIPT)


def may_be_a_script(name: str, text: str) -> bool:
    """A job may echo its script before its results, so this alone does not settle it."""
    return text.startswith("#!") and not is_named_like_a_log(name)


def without_quotations(name: str, text: str) -> str:
    """Notes may quote results in code fences. A log, or a file that starts with a fence, is taken whole."""
    if "\n```" not in text or is_named_like_a_log(name) or text.lstrip().startswith("```"):
        return text
    return _FENCED.sub("", text)
