"""From a view and a table's rows to a grid. Unlike results share a cell only if the view says how."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from reportgen.model.errors import LimitError, ReportgenError, nearest
from reportgen.model.frames import RUN, cells_of, group_by, group_numbers, rows_of, rows_where
from reportgen.model.grids import DATE, DISAGREE, FAILED, SIDE, Cell, Grid, Key, in_order, name_of
from reportgen.model.names import metric_title, sweep_name
from reportgen.model.places import REPEAT, with_places
from reportgen.model.repeats import median_of_repeats, repeats_disagree
from reportgen.model.schema import Column, Table, text, whole
from reportgen.model.selection import (
    LISTS_OF_PARAMETERS,
    NAME_OF_NUMBER,
    Where,
    column_of,
    matching,
    names_in,
    selectable,
    spelt_out,
    unknown_name,
    values_of,
    why_none,
)
from reportgen.model.settings import View
from reportgen.model.tables import TESTS
from reportgen.model.units import count_of
from reportgen.model.words import capital, in_a_row, listed
from reportgen.views.failures import failures_of, with_failures

MOST_CELLS, MOST_COLUMNS = 50_000, 300
_VALUE, _CELL = "_value", "_cell"

Cells = dict[tuple[Key, Key], Cell]


class NoResult(ReportgenError):
    """The view is sound, but these results have nothing for it."""


@dataclass(frozen=True, eq=False)
class Pivot:
    view: View
    table: Table
    layout: Sequence[str]
    ignore: Sequence[str]

    def grid(self, frame: pd.DataFrame, tests: pd.DataFrame) -> Grid:
        view, where = self.view, self._where
        self._check_names(frame)
        chosen = rows_where(frame, matching(frame, where))
        failed = tests[:0] if self.table.name == TESTS.name else failures_of(where, tests, chosen)
        chosen, twins = self._without_twins(chosen)
        is_flagged = chosen["flag"].notna() if "flag" in chosen and "flag" not in self._named else None
        sound = chosen if is_flagged is None else chosen[~is_flagged]
        rows = self._measured(sound)
        if rows.empty and failed.empty:
            raise NoResult(self._why_empty(frame, chosen, sound))
        metric = self._metric(rows)
        cells = with_failures(self._cells(rows, metric), failed, frame, view)
        row_keys, column_keys = self._ordered(cells, metric)
        place = {key: at for at, key in enumerate(row_keys)}
        columns = list(map(self._column, view.columns))
        return Grid(
            view.title,
            metric,
            list(map(self._column, view.rows)),
            columns,
            dict(sorted(cells.items(), key=lambda item: place[item[0][0]])),
            column_keys,
            self._baseline(columns, column_keys),
            view.chart,
            [*twins, *self._remarks(cells, len(chosen) - len(sound), failed)],
        )

    @cached_property
    def _value_column(self) -> str | None:
        return self.view.metric and spelt_out(self.table, self.view.metric, {})[0]

    @cached_property
    def _where(self) -> Where:
        view = self.view
        return spelt_out(self.table, view.metric, view.where)[1] if view.metric else view.where

    @property
    def _keys(self) -> list[str]:
        return [*self.view.rows, *self.view.columns]

    @property
    def _named(self) -> list[str]:
        return [*self._keys, *names_in(self._where)]

    def _check_names(self, frame: pd.DataFrame) -> None:
        numbers = [column.name for column in self.table.columns if column.kind != "text"]
        if self._value_column not in numbers and (self.view.metric or self.view.combine != "count"):
            problem = f"has no numbers called '{self.view.metric}'" if self.view.metric else "needs a metric"
            raise ReportgenError(f"{self.table.name} {problem}; {nearest(self.view.metric or '', numbers)}")
        if len(set(self._keys)) < len(self._keys):
            raise ReportgenError("its rows and columns name one column twice")
        # With no rows, nothing shows which parameters there would be.
        if len(frame) and (problem := unknown_name(self.table, frame, self._named)):
            raise ReportgenError(problem)

    def _without_twins(self, rows: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
        """Unless the view says otherwise, a test that was timed both ways is out of place. With a remark."""
        twins = self.table.judging and self.table.judging.twins
        if not twins or twins[0] in self._named or self.view.combine:
            return rows, []
        column, main, second = twins
        test = [name for name in (RUN, SIDE, "source", *self.table.key) if name in rows and name != column]
        has_main = group_by(rows.assign(_is_main=rows[column] == main), test)["_is_main"].transform("any")
        is_twin = (rows[column] == second) & has_main
        return rows[~is_twin], [f"{capital(main)}."] if is_twin.any() else []

    def _why_empty(self, frame: pd.DataFrame, chosen: pd.DataFrame, sound: pd.DataFrame) -> str:
        if chosen.empty:
            return why_none(self.table, frame, self._where)
        if sound.empty:
            return f"all its results are flagged ({listed(chosen['flag'].unique().tolist())})"
        others = [c.name for c in self.table.columns if c.better and sound[c.name].notna().any()]
        return f"its results have no {self.view.metric}" + (
            f"; they have {in_a_row(others)}" if others else ""
        )

    def _measured(self, rows: pd.DataFrame) -> pd.DataFrame:
        """The rows that have a value, with a column for each key."""
        values = rows[self._value_column].astype(float) if self._value_column else 1.0
        keys = {name: column_of(rows, name) for name in self._keys if name not in rows}
        return rows.assign(**keys, **{_VALUE: values}).dropna(subset=_VALUE)

    def _metric(self, rows: pd.DataFrame) -> Column:
        if self.view.combine == "count" or not self._value_column:
            return whole("count", "Results")
        column, judging = self.table[self._value_column], self.table.judging
        if not judging or column.name not in judging.metrics:
            return column

        def only(name: str | None) -> str | None:
            values = rows[name].dropna().unique().tolist() if name in rows else []
            return values[0] if len(values) == 1 else None

        if judging.unit_column and rows[judging.unit_column].nunique() > 1:
            units = in_a_row(sorted(rows[judging.unit_column].dropna().unique()))
            raise ReportgenError(f"its results are in {units}; name one metric or one unit in `where`")
        unit, name = only(judging.unit_column) or column.unit, only(NAME_OF_NUMBER)
        title = capital(metric_title(name, unit)) if name else column.title
        return column._replace(title=title, unit=unit, better=only(judging.better_column) or column.better)  # type: ignore[arg-type]

    def _cells(self, rows: pd.DataFrame, metric: Column) -> Cells:
        rows = rows.assign(**{_CELL: group_numbers(rows, self._keys) if self._keys else 0})
        firsts = rows[[_CELL, *self._keys]].drop_duplicates(_CELL)
        if len(firsts) > MOST_CELLS:
            raise LimitError(
                f"it has {len(firsts):,} cells, and the limit is {MOST_CELLS:,}; narrow its `where`"
            )
        if self.view.combine:
            values = rows.groupby(_CELL, sort=False)[_VALUE]
            merged = values.agg(self._function(metric)).astype(float)
            cells = list(map(Cell, merged.tolist(), values.size().tolist()))
        else:
            self._refuse_unlike(rows[rows.duplicated(_CELL, keep=False)])
            repeats = rows_of(median_of_repeats(rows[[_CELL, _VALUE]], [_CELL], [_VALUE]))
            # Noise alone scatters single sizes of a curve that far.
            is_curve = bool(self.table.judging and self.table.judging.axis)
            cells = [
                Cell(None, row["repeats"], DISAGREE)
                if repeats_disagree(row["spread"]) and not (is_curve and self._keys)
                else Cell(row[_VALUE], row["repeats"])
                for row in repeats
            ]
        keys = (_keys_of(firsts, names) for names in (self.view.rows, self.view.columns))
        return dict(zip(zip(*keys, strict=True), cells, strict=True))

    def _function(self, metric: Column) -> str:
        combine = self.view.combine
        if combine not in ("best", "worst"):
            return str(combine)
        if not metric.better:
            raise ReportgenError(f"nothing says which {self.view.metric} is {combine}; combine by max or min")
        return "max" if (combine == "best") == (metric.better == "higher") else "min"

    def _refuse_unlike(self, sharing: pd.DataFrame) -> None:
        """`sharing` are the rows that have company in their cell."""
        if sharing.empty:
            return
        judging = self.table.judging
        if judging and judging.adds_up_by and self._value_column == judging.adds_up_by:
            raise ReportgenError(
                f"several rows would share a cell; {self._value_column} add up, so combine by sum"
            )
        test = [name for name in (*self.table.key, judging.axis if judging else None) if name]
        places = with_places(sharing, self.table, self.layout, self.ignore)["place"]
        what = group_numbers(sharing.assign(_place=places), ["_place", *test])
        is_mixed = what.groupby(sharing[_CELL]).transform("nunique") > 1
        if is_mixed.any():
            cell = sharing[sharing[_CELL] == sharing.loc[is_mixed, _CELL].iloc[0]]
            [key] = _keys_of(cell[:1], self._keys)
            name = name_of(list(map(self._column, self._keys)), key)
            shared = f"the cell {name}" if name else "it"
            raise ReportgenError(
                f"{len(cell):,} results that are not repeats would share {shared}: "
                f"they differ in {in_a_row(self._differences(cell, test))}; "
                "name that in `rows`, `columns` or `where`, or set `combine`"
            )

    def _differences(self, cell: pd.DataFrame, test: Sequence[str]) -> list[str]:
        """Each with a few of its values. Paths are named only if nothing else differs."""
        cell = cell.drop(columns=RUN, errors="ignore")
        in_lists = selectable(cell.filter(LISTS_OF_PARAMETERS))
        described = [*test, *self.layout, "device", "node", DATE, *in_lists]
        for names in (described, ["folder"], ["source"]):
            wanted = [name for name in dict.fromkeys(names) if name not in (*LISTS_OF_PARAMETERS, REPEAT)]
            values = {name: list(dict.fromkeys(cells_of(column_of(cell, name)))) for name in wanted}
            found = [
                f"{name} ({listed(['none' if value is None else str(value) for value in own])})"
                for name, own in values.items()
                if len(own) > 1
            ]
            if found:
                return found
        return ["the order of their settings"]

    def _ordered(self, cells: Cells, metric: Column) -> tuple[list[Key], list[Key]]:
        """A single column of named things is ranked. Otherwise they are sorted, or as `where` lists them."""
        rows = self._sorted(self.view.rows, [row for row, _ in cells])
        columns = self._sorted(self.view.columns, [column for _, column in cells])
        if len(columns) > MOST_COLUMNS:
            raise LimitError(
                f"it has {len(columns):,} columns, and the limit is {MOST_COLUMNS}; make them rows"
            )
        are_names = all(
            isinstance(value, str) and not value.isdigit() for row in rows for value in row if value
        )
        is_ordered = any(
            name == SIDE or len(values_of(self._where.get(name, ""))) > 1 for name in self.view.rows
        )
        if metric.better and not self.view.columns and are_names and not is_ordered:
            values = {row: cells[row, ()].value for row in rows}
            rows.sort(key=lambda row: (values[row] is None, metric.sign * (values[row] or 0)))
        return rows, columns

    def _sorted(self, names: Sequence[str], keys: list[Key]) -> list[Key]:
        keys = list(dict.fromkeys(keys))
        given = [
            list(dict.fromkeys(key[at] for key in keys))
            if name == SIDE
            else values_of(self._where.get(name, []))
            for at, name in enumerate(names)
        ]
        return sorted(
            keys,
            key=lambda key: [
                (order.index(value) if value in order else len(order), rank)
                for value, order, rank in zip(key, given, in_order(key), strict=True)
            ],
        )

    def _baseline(self, columns: Sequence[Column], keys: Sequence[Key]) -> Key | None:
        if self.view.baseline is None:
            return None
        if not columns:
            raise ReportgenError("a baseline is one of its columns, and it has none")
        named = {name_of(columns, key): key for key in keys} | {
            str(key[0]): key for key in keys if len(key) == 1
        }
        if (baseline := str(self.view.baseline)) not in named:
            raise NoResult(f"its baseline '{baseline}' is not one of its columns; {nearest(baseline, named)}")
        return named[baseline]

    def _column(self, name: str) -> Column:
        return self.table.by_name.get(name) or text(name, capital(metric_title(name)))

    def _remarks(self, cells: Cells, flagged: int, failed: pd.DataFrame) -> Iterator[str]:
        most, combine = max(cell.results for cell in cells.values()), self.view.combine
        if most > 1 and combine != "count":
            amount = (
                f"{most:,}" if all(cell.results == most for cell in cells.values()) else f"up to {most:,}"
            )
            yield f"{capital(combine or 'median')} of {amount} {'results' if combine else 'repeats'}."
        if flagged:
            yield f"{count_of(flagged, 'flagged result')} left out."
        if len(failed):
            tests = rows_of(failed, (*TESTS.key, "source"))
            names = list(dict.fromkeys(sweep_name(test) if test["op"] else test["source"] for test in tests))
            yield f"{count_of(len(failed), 'test')} {FAILED}: {listed(names)}."


def _keys_of(rows: pd.DataFrame, names: Sequence[str]) -> list[Key]:
    return list(zip(*(cells_of(rows[name]) for name in names), strict=True)) if names else [()] * len(rows)
