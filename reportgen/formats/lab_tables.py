"""A lab's own CSV or JSON, mapped onto a table by a `[[csv]]` or `[[json]]` section of the config."""

import re
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from typing import Literal

from reportgen.kinds import RESULT_TABLES
from reportgen.kinds.metrics.table import METRICS
from reportgen.model.errors import ReportgenError, nearest
from reportgen.model.parameters import joined
from reportgen.model.schema import Column, Row, Table
from reportgen.model.settings import CsvMapping
from reportgen.model.tables import TESTS
from reportgen.model.units import precision_name
from reportgen.parsing.contract import Damage, Format, Head, InputFile
from reportgen.parsing.delimited import CsvTable, has_columns
from reportgen.parsing.json_rows import has_fields, json_records
from reportgen.parsing.numbers import step_of
from reportgen.parsing.records import Record
from reportgen.parsing.results import Results, TestStatus

_TABLES = {table.name: table for table in (*RESULT_TABLES, TESTS)}
_NEEDED = {
    "sweeps": ("msg_bytes",),
    "gemms": ("m", "n", "k"),
    "kernels": ("kernel",),
    "ceilings": ("name", "kind", "value"),
    "cpu_models": ("kernel", "machine", "model"),
    "metrics": ("value",),
    "tests": ("op", "status"),
}
_CHOICES = {"better": ("higher", "lower"), "kind": ("bandwidth", "compute")}
_STATUSES: dict[str, TestStatus] = {
    **dict.fromkeys(("passed", "pass", "ok", "success", "true", "yes"), "passed"),
    **dict.fromkeys(("failed", "fail", "failure", "error", "timeout", "false", "no"), "failed"),
    **dict.fromkeys(("skipped", "skip"), "skipped"),
}


def formats_of(mapping: CsvMapping, section: Literal["csv", "json"]) -> list[Format]:
    """The mapping's format, and one that says why a file with all but one of its headers is not read."""
    if fault := _fault_in(mapping):
        raise ReportgenError(f"[[{section}]] '{mapping.name}': {fault}")
    headers = _headers(mapping)
    has, read = (has_columns, _read_csv) if section == "csv" else (has_fields, _read_json)

    def lacking(head: Head) -> str | None:
        if len(headers) <= 2:
            return None
        return next((h for h in headers if has(head, [o for o in headers if o != h])), None)

    def explain(file: InputFile, results: Results) -> None:
        results.remark(file, f"would be read as '{mapping.name}' if it had the column {lacking(file.head())}")

    return [
        Format(mapping.name, lambda head: has(head, headers), partial(read, mapping)),
        Format(mapping.name, lambda head: bool(lacking(head)), explain, is_fallback=True),
    ]


def _headers(mapping: CsvMapping) -> tuple[str, ...]:
    return tuple(dict.fromkeys((*mapping.columns.values(), *mapping.parameters, *mapping.metrics)))


def _fault_in(mapping: CsvMapping) -> str | None:
    if not (table := _TABLES.get(mapping.table)):
        return f"there is no table '{mapping.table}' to fill; {nearest(mapping.table, _TABLES)}"
    if table is not METRICS and (mapping.metrics or mapping.parameters):
        return '`metrics` and `parameters` need table = "metrics"'
    allowed = set(table.by_name) - {"source", "line", "folder"}
    filled = {*mapping.columns, *mapping.constants}
    for name in (*mapping.columns, *mapping.constants, *mapping.scale):
        if name not in allowed:
            return f"{table.name} has no column '{name}'; {nearest(name, allowed)}"
    if fault := _fault_in_constants(mapping, table):
        return fault
    if unscalable := [n for n in mapping.scale if n not in mapping.columns or table[n].kind == "text"]:
        return f"'{unscalable[0]}' is in `scale`, but is not a number in `columns`"
    if mapping.metrics and filled & {"metric", "value"}:
        return "give either `metrics`, or 'metric' and 'value' among its columns, but not both"
    if not mapping.metrics and (missing := [n for n in _NEEDED.get(table.name, ()) if n not in filled]):
        return f"add '{missing[0]}' to its columns or constants"
    return None if _headers(mapping) else "name at least one of the file's headers in `columns`"


def _fault_in_constants(mapping: CsvMapping, table: Table) -> str | None:
    for name, value in mapping.constants.items():
        kinds = {"text": str, "int": int, "float": (int, float)}[table[name].kind]
        if not isinstance(value, kinds):  # type: ignore[arg-type]
            return f"the constant '{name}' must be of type {table[name].kind}"
        if value not in _CHOICES.get(name, [value]):
            return f"the constant '{name}' cannot be '{value}'; {nearest(str(value), _CHOICES[name])}"
    return None


def _read_csv(mapping: CsvMapping, file: InputFile, results: Results) -> None:
    _add_records(mapping, CsvTable(file, _headers(mapping), results), file, results)


def _read_json(mapping: CsvMapping, file: InputFile, results: Results) -> None:
    """An object with none of the mapping's names is some other record, such as a log's first line."""
    headers = _headers(mapping)
    records = [r for r in json_records(file, headers, results) if any(name in r for name in headers)]
    if absent := [name for name in headers if not any(name in record for record in records)]:
        results.remark(file, f"would be read as '{mapping.name}' if it had the column {absent[0]}")
    else:
        _add_records(mapping, records, file, results)


def _add_records(mapping: CsvMapping, records: Iterable[Record], file: InputFile, results: Results) -> None:
    table = _TABLES[mapping.table]
    defaults: dict[str, Row] = {
        "sweeps": {"suite": mapping.name, "op": file.stem, "bandwidth_unit": "GB/s"},
        "gemms": {"workload": file.stem},
        "kernels": {"level": "DRAM", "origin": "measured"},
        "ceilings": {"origin": "measured"},
        "metrics": {"suite": mapping.name, "benchmark": mapping.name, "metric": mapping.columns.get("value")},
        "tests": {"suite": mapping.name},
    }
    tests: set[tuple[object, ...]] = set()
    for record in records:
        with results.guard(file, record.line):
            cells = {name: _cell(record, table[name], mapping) for name in mapping.columns}
            row = {**defaults.get(table.name, {}), **mapping.constants, **cells}
            if empty := [name for name in _NEEDED.get(table.name, ()) if row.get(name, "") is None]:
                raise Damage(f"{mapping.columns[empty[0]]} is empty")
            if table is METRICS:
                _add_metrics(mapping, record, row, file, results)
            elif table is TESTS:
                _add_test(record.line, row, file, results)
            else:
                _check_measured(table, cells, mapping)
                if table.name == "ceilings":
                    row.setdefault("value_unit", "GB/s" if row["kind"] == "bandwidth" else "GFLOP/s")
                results.add(table, file, record.line, **row)
            key = {name: row.get(name) for name in (*table.key, "node", "logged_settings")}
            if table.name == "sweeps" and tuple(key.values()) not in tests:
                tests.add(tuple(key.values()))
                results.test(file, record.line, key, "passed")


def _add_metrics(mapping: CsvMapping, record: Record, row: Row, file: InputFile, results: Results) -> None:
    """A long table has one number on each row, and a wide one a column for each metric."""
    own_parameters = joined({name: _parameter(record, name) for name in mapping.parameters})
    row["parameters"] = ", ".join(filter(None, (row.get("parameters"), own_parameters)))
    if not mapping.metrics:
        step = _step(record, mapping.columns.get("value", ""), mapping.scale.get("value", 1.0))
        results.add(METRICS, file, record.line, **{"step": step, **row})
    elif not any(map(record.text, mapping.metrics)):
        raise Damage(f"{next(iter(mapping.metrics))} is empty")
    for header, metric in mapping.metrics.items():
        with results.guard(file, record.line):
            if (value := record.number(header)) is not None:
                own = {"metric": header, "value": value, "step": _step(record, header, 1.0)}
                own |= {"unit": metric.unit or row.get("unit"), "better": metric.better or row.get("better")}
                results.add(METRICS, file, record.line, **row | own)
            elif (record.text(header) or "").lower().lstrip("+-") in ("nan", "inf", "infinity"):
                raise Damage(f"{header} is {record.text(header)}, so it is no measurement")


def _parameter(record: Record, header: str) -> str | None:
    """A number is spelt the same however the file was saved. A list such as `0,1` stays as it is."""
    with suppress(Damage):
        plain = re.sub(r"\.0*$", "", record.plain(header) or "")
        if plain and ("." not in plain or record.table.decimal_mark == ","):
            return plain
    return record.text(header)


def _step(record: Record, header: str, scale: float) -> float | None:
    plain = record.plain(header)
    step = step_of(plain) if plain else None
    return step and step * scale


def _add_test(line: int, row: Row, file: InputFile, results: Results) -> None:
    if not (status := _STATUSES.get(row["status"].lower())):
        raise Damage("its status is not a word such as pass, fail or skip")
    failure = (row.get("failure") or "failed") if status == "failed" else None
    results.test(file, line, row, status, failure, row.get("message") or "")  # type: ignore[arg-type]
    results.used(file)


def _check_measured(table: Table, cells: Row, mapping: CsvMapping) -> None:
    """Scripts write -1, 0 or nothing for a run that failed."""
    for name, value in cells.items():
        is_a_number = table[name].kind != "text" and name != "root" and value is not None
        if is_a_number and (value < 0 or (name.endswith("_us") and not value)):
            raise Damage(f"{mapping.columns[name]} is not above 0, so it is no measurement")
    metrics = [name for name in cells if table[name].better]
    if metrics and all(cells[name] is None for name in metrics):
        raise Damage(f"{mapping.columns[metrics[0]]} is empty")


def _cell(record: Record, column: Column, mapping: CsvMapping) -> str | float | None:
    header = mapping.columns[column.name]
    if column.kind == "text":
        text = record.text(header)
        if text and (choices := _CHOICES.get(column.name)) and (text := text.lower()) not in choices:
            raise Damage(f"{header} is neither {' nor '.join(choices)}")
        return precision_name(text) if text and column.name == "precision" else text
    if column.kind == "int" and column.name not in mapping.scale:
        return record.integer(header)
    if (value := record.number(header)) is None:
        return None
    scaled = value * mapping.scale.get(column.name, 1.0)
    return round(scaled) if column.kind == "int" else scaled
