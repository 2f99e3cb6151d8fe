"""JSON as a table. Each object is a row, whether it stands alone, in an array or on a line of a log.

A dotted name reaches into an object. Where it passes through a list of objects, each of those is a row, and
shares the fields around it.
"""

import json
import re
import unicodedata
from collections.abc import Collection, Iterator
from typing import Any

from reportgen.parsing.inputs import Damage, Head, InputFile
from reportgen.parsing.records import Header, Record
from reportgen.parsing.results import Results
from reportgen.parsing.texts import json_values

Fields = dict[str, Any]
"""An object's values under their dotted names. A number is its text, as it was printed."""

_OBJECT = r'(?=\{\s*")'
_STRING_OR_BRACE = re.compile(r'"(?:[^"\\]|\\.)*+"|\{')


class JsonRecord(Record):
    """Unlike a header, a field's name is matched exactly."""

    def __init__(self, line: int, fields: Fields) -> None:
        super().__init__(Header(), line, [])
        self.fields = fields

    def text(self, column: str) -> str | None:
        value = self.fields.get(_normal(column))
        if isinstance(value, str):
            return value.strip() or None
        return None if value is None else json.dumps(value).replace('"', "")

    def __contains__(self, column: str) -> bool:
        return _normal(column) in self.fields


def has_fields(head: Head, names: Collection[str]) -> bool:
    """Whether each name's last part is some object's key. Python writes a key in ASCII, with escapes."""
    for name in names:
        key = name.rpartition(".")[2]
        if f'{_normal(key)}"' not in head.text and json.dumps(key)[1:] not in head.text:
            return False
    return bool(re.search(_OBJECT, head.text))


def json_records(file: InputFile, names: Collection[str], results: Results) -> Iterator[JsonRecord]:
    """`names` say which list of objects, if any, holds the rows."""
    text, names = file.text(), list(map(_normal, names))
    lines = text.split("\n")
    for line, value in json_values(text, _OBJECT, file, results, parse_float=str, parse_int=str):
        line_of: dict[int, int] = {}
        for innermost, fields in _rows(value, _flat(value), names):
            if innermost is not value and not line_of:
                line_of = dict(zip(map(id, _objects_in(value)), _braces(lines, line), strict=False))
            yield JsonRecord(line_of.get(id(innermost), line), fields)
    if re.match(r"\s*\[\s*\{", text) and "]" not in text[text.rfind("}") :]:
        results.damage(file, len(lines), "is cut off before the end of its array")


def lists_in(fields: Fields) -> list[str]:
    """The names of the lists of objects."""
    lists = (name for name, value in fields.items() if isinstance(value, list) and value)
    return [name for name in lists if all(isinstance(item, dict) for item in fields[name])]


def _normal(name: str) -> str:
    """As a file's text is, in which 'µs' has become 'μs'."""
    return unicodedata.normalize("NFKC", name)


def _flat(record: dict[str, Any], prefix: str = "") -> Fields:
    fields: Fields = {}
    for key, value in record.items():
        name = prefix + _normal(key)
        fields |= _flat(value, f"{name}.") if isinstance(value, dict) else {name: value}
    return fields


def _rows(record: object, fields: Fields, names: Collection[str]) -> Iterator[tuple[object, Fields]]:
    """Each row's own object, and all of its fields."""
    entered = [key for key in lists_in(fields) if any(name.startswith(f"{key}.") for name in names)]
    if len(entered) > 1:
        raise Damage(f"{entered[0]} and {entered[1]} are separate lists; give each a mapping of its own")
    if not entered:
        yield record, fields
        return
    for item in fields.pop(entered[0]):
        yield from _rows(item, fields | _flat(item, f"{entered[0]}."), names)


def _objects_in(value: object) -> Iterator[object]:
    """In the order of their opening braces."""
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from _objects_in(item)


def _braces(lines: list[str], first: int) -> Iterator[int]:
    """The line of each opening brace, from the line `first` on."""
    for number in range(first, len(lines) + 1):
        yield from (number for found in _STRING_OR_BRACE.finditer(lines[number - 1]) if found[0] == "{")
