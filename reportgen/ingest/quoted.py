"""The consoles that a lab's harness has saved as strings in JSON, as in {"stdout": "..."}."""

import json
import re
from collections import Counter
from collections.abc import Iterator

from reportgen.ingest.decode import clean
from reportgen.ingest.labels import Stream
from reportgen.parsing.texts import LineNumbers

_FIELD = re.compile(r'"(\w{1,40})": *("(?:[^"\\\n]|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*+")')


def quoted_consoles(text: str) -> Iterator[Stream]:
    """Each string of several lines. It is labelled by its key, and numbered where that repeats."""
    if "\\n" not in text:
        return
    lines, counts = LineNumbers(text), Counter[str]()
    for field in _FIELD.finditer(text):
        counts[field[1]] += 1
        if "\\n" in field[2]:
            console = json.loads(field[2], strict=False).encode(errors="replace").decode()
            console = clean(re.sub(r"\r\n?", "\n", console).rstrip("\n") + "\n")
            label = field[1] if counts[field[1]] == 1 else f"{field[1]} {counts[field[1]]}"
            yield Stream(label, None, [lines.at(field.start())] * (console.count("\n") + 1), console)
