"""Drafts a `[[csv]]` or `[[json]]` mapping for each family of tables, for `reportgen init logs/`.

A draft is commented out, because it guesses which columns are measurements. It never says which way is
better.
"""

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from math import isfinite
from pathlib import Path
from typing import Literal, NamedTuple

from reportgen.ingest.gather import gather
from reportgen.ingest.walk import walk
from reportgen.model.grouping import grouped_by
from reportgen.model.privacy import is_private, redact
from reportgen.model.settings import Settings
from reportgen.model.units import count_of
from reportgen.parsing.contract import Damage, Format, InputFile
from reportgen.parsing.delimited import DELIMITERS, UNIT, CsvTable
from reportgen.parsing.json_rows import json_records, lists_in
from reportgen.parsing.numbers import number_in
from reportgen.parsing.records import EMPTY, Record, column_key, split_cells
from reportgen.parsing.results import Results

_MOST_DRAFTS = 20
_ROWS_SAMPLED = 200
_LINES_TO_A_HEADER = 10
_MOST_COLUMNS = 200
_LONGEST_NAME = 80
_VALUES_SHOWN = 3
_MOST_SETTINGS = 32
_COLUMNS_BY_HEADER = {name: name for name in ("benchmark", "metric", "value", "unit", "node")}
_COLUMNS_BY_HEADER |= {"host": "node", "hostname": "node"}
_COUNTER = r"(?:run|job|iter|iteration|rep|repeat|repetition|trial|step|epoch|index|seed|timestamp|date|id)"
_DATE = r"20\d\d[-/]?[01]\d[-/]?[0-3]\d(?!\d)|\d\d:\d\d:\d\d"
_ADVICE = """
## Drafts for the tables that no format knows. To use one, remove the "# " from its lines, and check them:
## `parameters` tell one result from another, and `metrics` are the measurements.
## Add better = "higher" or better = "lower" to each metric that is to be judged.
"""


class Sample(NamedTuple):
    """The first rows of one file."""

    section: Literal["csv", "json"]
    columns: dict[str, list[str]]
    """The cells that are not empty, with numbers spelt plainly."""


@dataclass
class _Roles:
    columns: dict[str, str] = field(default_factory=dict)
    parameters: list[str] = field(default_factory=list)
    metrics: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)

    @property
    def headers(self) -> set[str]:
        return {*self.columns.values(), *self.parameters, *self.metrics}


def drafts_for(paths: Sequence[Path], settings: Settings) -> str:
    """What follows the settings in a new config."""
    samples: dict[str, Sample] = {}

    def keep(found: Sequence[tuple[InputFile, Sample]], _: Results) -> None:
        samples.update((file.source, sample) for file, sample in found)

    sampler = Format("sample", lambda _: True, _sample_of, keep, is_fallback=True)
    files = gather(walk(paths), settings, digests=False, alone=False, extra=[sampler]).files
    unknown = {file["source"] for file in files if file["status"] == "skipped" and not file["format"]}
    drafts = _drafts_of({source: sample for source, sample in samples.items() if source in unknown})
    if not drafts:
        return "\n## The logs hold no table of numbers that needs a mapping.\n"
    if len(drafts) > _MOST_DRAFTS:
        drafts[_MOST_DRAFTS:] = [f"## Smaller families with no draft: {len(drafts) - _MOST_DRAFTS}\n"]
    return "\n".join([_ADVICE, *drafts])


def _sample_of(file: InputFile, results: Results) -> Sample | None:
    """None if the file is no table. Its faults are for the mapping to report, once that is used."""
    start, scratch = file.head().text, Results(results.settings)
    with suppress(Damage, RecursionError):
        if re.match(r'\s*\[?\s*\{\s*"', start):
            return _json_sample(file, scratch)
        if header := _header_in(start):
            return _sample("csv", header, list(islice(CsvTable(file, header, scratch), _ROWS_SAMPLED)))
    return None


def _json_sample(file: InputFile, results: Results) -> Sample | None:
    """The rows are in the longest list of objects, if the first object has one."""
    records = list(islice(json_records(file, (), results), _ROWS_SAMPLED))
    if records and (lists := lists_in(fields := records[0].fields)):
        longest = max(lists, key=lambda name: len(fields[name]))
        records = list(islice(json_records(file, [f"{longest}."], results), _ROWS_SAMPLED))
    names = dict.fromkeys(name for record in records for name in record.fields)
    return _sample("json", list(names), records)


def _header_in(text: str) -> list[str]:
    """The names in the first line that has no number, if most of the lines below it have as many cells."""
    lines = list(filter(str.strip, text.split("\n", _ROWS_SAMPLED)[:_ROWS_SAMPLED]))
    for at, line in enumerate(lines[:_LINES_TO_A_HEADER]):
        delimiter = max(DELIMITERS, key=line.count)
        cells = split_cells(line, delimiter)
        if len(cells) < 2 or any(_is_number(cell) or len(cell) > _LONGEST_NAME for cell in cells):
            continue
        alike = sum(len(split_cells(row, delimiter)) == len(cells) for row in lines[at + 1 :])
        if 2 * alike > len(lines) - at - 1:
            counts = Counter(map(column_key, cells))
            return [cell for cell in cells if counts[column_key(cell)] == 1]
    return []


def _sample(section: Literal["csv", "json"], names: list[str], records: Sequence[Record]) -> Sample | None:
    def cell(record: Record, name: str) -> str:
        try:
            return record.plain(name) or ""
        except Damage:
            return (record.text(name) or "")[: _LONGEST_NAME + 1]

    if not records or len(names) > _MOST_COLUMNS:
        return None
    columns = {name: [cell(record, name) for record in records] for name in names}
    return Sample(
        section, {name: [c for c in cells if c.lower() not in EMPTY] for name, cells in columns.items()}
    )


def _drafts_of(samples: Mapping[str, Sample]) -> list[str]:
    """Given each file's sample. Files with the same names are a family, and the largest come first."""
    families = grouped_by(samples, lambda source: (samples[source].section, *sorted(samples[source].columns)))
    drafts: list[str] = []
    names: Counter[str] = Counter()
    for sources in sorted(families.values(), key=len, reverse=True):
        section, first = samples[sources[0]]
        columns = {name: [cell for s in sources for cell in samples[s].columns[name]] for name in first}
        roles = _roles_of(columns)
        if not (roles.metrics or "value" in roles.columns):
            continue
        name = _name_of(sources[0])
        names[name] += 1
        name += f"-{names[name]}" if names[name] > 1 else ""
        notes = [f"{count_of(len(sources), 'file')}, such as {sources[0]}"]
        if roles.left_out:
            notes.append(f"Left out: {', '.join(name or 'the index' for name in roles.left_out)}")
        wider = (own[0] for key, own in families.items() if key[0] == section and roles.headers <= {*key[1:]})
        if other := next((source for source in wider if source != sources[0]), None):
            notes.append(f"This would also read {other}, which has other columns")
        lines = [
            *(f"## {_one_line(n)}" for n in notes),
            *(f"# {t}" for t in _toml(section, name, roles, columns)),
        ]
        drafts.append("\n".join(lines) + "\n")
    return drafts


def _roles_of(columns: Mapping[str, list[str]]) -> _Roles:
    """Numbers with decimals, or with a unit of time, are metrics. So are varied numbers to their right."""
    roles = _Roles()
    for header, cells in columns.items():
        numbers = list(filter(_is_number, cells))
        # pandas writes its index with no header.
        own_column = (
            "benchmark" if cells and not (header or numbers) else _COLUMNS_BY_HEADER.get(header.lower())
        )
        if own_column and own_column not in roles.columns:
            roles.columns[own_column] = header
        elif not (header and cells) or _names_a_run(header, cells):
            roles.left_out.append(header)
        elif 2 * len(numbers) <= len(cells):
            roles.parameters.append(header)
        elif _is_measured(header, numbers) or (roles.metrics and _is_varied(cells)):
            roles.metrics.append(header)
        else:
            roles.parameters.append(header)
    if "value" in roles.columns:
        roles.left_out += roles.metrics
        roles.metrics = []
        return roles
    if "metric" in roles.columns:
        roles.parameters.append(roles.columns.pop("metric"))
    last = columns[roles.parameters[-1]] if roles.parameters else []
    if not roles.metrics and len(set(last)) > 1 and all(map(_is_number, last)):
        roles.metrics.append(roles.parameters.pop())
    return roles


def _names_a_run(header: str, cells: list[str]) -> bool:
    """As parameters, dates, counters and free text would keep one night's results from the next's."""
    is_a_counter = re.fullmatch(rf"(?:.*\.)?{_COUNTER}(?:[_ ]?(?:id|index|no))?", header.lower())
    is_free_text = any(len(cell) > _LONGEST_NAME for cell in cells)
    is_a_date = not _is_number(cells[0]) and re.search(_DATE, cells[0])
    return bool(is_a_counter or is_free_text or is_a_date)


def _is_measured(header: str, numbers: list[str]) -> bool:
    """A setting may be 0.5 or 16.0, but has no more digits than that."""
    has_digits = any(float(f"{value:.2g}") != value and value % 1 for value in map(float, numbers))
    return bool(has_digits or re.search(r"^[mnuμ]?s$|sec|/s", _unit_in(header)))


def _is_varied(cells: list[str]) -> bool:
    return len(set(cells)) > min(len(cells) / 2, _MOST_SETTINGS)


def _is_number(cell: str) -> bool:
    return isfinite(number_in(cell))


def _unit_in(header: str) -> str:
    *_, last = ["", *re.findall(r"[^\s_.()\[\]]+", header)]
    return last if UNIT.fullmatch(last) and (last != header or "/" in last) else ""


def _name_of(source: str) -> str:
    return next(iter(re.findall(r"[^\W\d_]{2,}", source.rpartition("/")[2])), "table").lower()


def _toml(section: str, name: str, roles: _Roles, columns: Mapping[str, list[str]]) -> Iterator[str]:
    yield f"[[{section}]]"
    yield f"name = {_quoted(name)}"
    if roles.columns:
        pairs = ", ".join(f"{own} = {_quoted(header)}" for own, header in roles.columns.items())
        yield f"columns = {{ {pairs} }}"
    if roles.parameters:
        yield "parameters = ["
        yield from (
            f"  {_quoted(header)},{_examples(header, columns[header])}" for header in roles.parameters
        )
        yield "]"
    if "value" in roles.columns:
        yield "constants = { }  # `better` goes here, if it is the same for every row"
    for header in roles.metrics:
        unit = f"unit = {_quoted(_unit_in(header))} " if _unit_in(header) else ""
        yield f"metrics.{_quoted(header)} = {{ {unit}}}{_examples(header, columns[header])}"


def _examples(header: str, cells: list[str]) -> str:
    values = list(dict.fromkeys(cells))
    if len(values) > _VALUES_SHOWN and all(map(_is_number, values)):
        return f"  # {min(values, key=float)} to {max(values, key=float)}"
    if is_private(header) and not all(map(_is_number, values)):
        return ""
    more = ", …" if len(values) > _VALUES_SHOWN else ""
    return f"  # {_one_line(redact(', '.join(values[:_VALUES_SHOWN])))}{more}"


def _quoted(text: str) -> str:
    """JSON's escapes are TOML's too."""
    return json.dumps(text, ensure_ascii=not text.isprintable())


def _one_line(text: str) -> str:
    return "".join(letter if letter.isprintable() else " " for letter in text)
