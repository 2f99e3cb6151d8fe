"""Finding one's way in a long text: its lines' numbers, its sections and the JSON in it."""

import json
import re
from collections.abc import Iterator
from typing import Any

from reportgen.parsing.inputs import Damage, InputFile
from reportgen.parsing.results import Results


class LineNumbers:
    """Counts on from the offset that it was last asked about, so that a pass takes linear time."""

    def __init__(self, text: str, first: int = 1) -> None:
        self._text, self._line, self._offset = text, first, 0

    def at(self, offset: int) -> int:
        if offset >= self._offset:
            self._line += self._text.count("\n", self._offset, offset)
        else:
            self._line -= self._text.count("\n", offset, self._offset)
        self._offset = offset
        return self._line


def sections_of(text: str, title: str) -> list[tuple[re.Match[str], str]]:
    """Each match of `title`, with what follows it as far as the next."""
    titles = list(re.finditer(title, text))
    ends = [*(match.start() for match in titles[1:]), len(text)]
    return [(match, text[match.end() : end]) for match, end in zip(titles, ends, strict=False)]


def json_document(file: InputFile, **options: Any) -> Any:
    try:
        return json.loads(file.text(), **options)
    except (ValueError, RecursionError) as error:
        raise Damage(f"is not valid JSON: {error}") from error


def json_values(
    text: str, lead: str, file: InputFile, results: Results, **options: Any
) -> Iterator[tuple[int, Any]]:
    """The value that begins after each match of `lead`, with its line. A broken one costs only itself."""
    lines, position, decoder = LineNumbers(text), 0, json.JSONDecoder(**options)
    while found := re.compile(lead).search(text, position):
        line = lines.at(found.end())
        try:
            value, position = decoder.raw_decode(text, found.end())
        except json.JSONDecodeError as error:
            results.damage(file, line, f"is cut off, or is not valid JSON: {error.msg}")
            position = max(error.pos, found.end() + 1)
        else:
            yield line, value
