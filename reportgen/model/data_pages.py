"""A table's rows as a page, to filter, pivot and check."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from reportgen.model.blocks import ANCHOR, TONE, DataTable, Listing
from reportgen.model.cutting import MOST_DATA_ROWS, cut
from reportgen.model.document import Page
from reportgen.model.findings import Finding
from reportgen.model.frames import group_numbers, rows_at, rows_of
from reportgen.model.places import REPEAT, with_places
from reportgen.model.run import Run
from reportgen.model.schema import Column, Judging, Table, text

EXPORT_HINT = "`reportgen export` writes every row and column."
_MOST_LISTED = 10_000
_ROW = text("_row", "Row")


def data_page(
    name: str,
    answers: str,
    run: Run,
    table: Table,
    frame: pd.DataFrame,
    left_out: Collection[str] = (),
    remark: str = "",
    most: int = MOST_DATA_ROWS,
    first: Sequence[Column] = (),
) -> list[Page]:
    """One page, or none if there are no rows. The frame may have the columns `TONE` and `ANCHOR` too."""
    if frame.empty:
        return []
    # The folder goes without saying beside the source.
    columns = [c for c in run.with_layout(table).columns if c.name not in (*left_out, "folder")]
    columns.sort(key=lambda column: column.name not in run.layout)
    columns = list(dict.fromkeys([*first, *columns]))
    if table.judging and table.judging.unit_column:
        columns, frame = _a_column_for_each_unit(columns, frame, table.judging)
    block = DataTable(columns, frame, table, run.layout, most)
    return [Page(name, answers, [block], title=answers, remark=remark.strip())]


def _a_column_for_each_unit(
    columns: Sequence[Column], frame: pd.DataFrame, judging: Judging
) -> tuple[list[Column], pd.DataFrame]:
    units, shown, added = frame[judging.unit_column].fillna(""), [], {}
    for column in columns:
        if column.name in judging.metrics:
            for unit in units.unique():
                shown.append(column._replace(name=f"{column.name} ({unit})", unit=unit))
                added[shown[-1].name] = frame[column.name].where(units == unit)
        else:
            shown.append(column)
    return shown, pd.concat([frame, pd.DataFrame(added)], axis=1)


def within_limit(page: Page, findings: Sequence[Finding]) -> Page:
    """A table of too many rows keeps those behind the findings, and gives the median of each group."""
    data = page.blocks[0] if page.blocks else None
    if not isinstance(data, DataTable) or len(data.frame) <= data.most:
        return page
    if not data.table.judging:
        first = cut(data.frame, data.most, "rows")
        remark = first.after(page.remark, EXPORT_HINT)
        return replace(page, blocks=[replace(data, frame=first.shown)], remark=remark)
    frame = data.frame if "group" in data.frame else with_places(data.frame, data.table, data.layout)
    is_behind = _is_behind(frame, [f for f in findings if f.table == data.table.name])
    behind = rows_at(frame, np.flatnonzero(is_behind)).assign(**{_ROW.name: "behind a finding"})
    medians, is_merged = _medians(frame, data, data.table.judging)
    room = max(data.most - len(behind) - len(medians), 1)
    others = rows_at(frame, np.flatnonzero(~is_behind & ~is_merged)[:room]).assign(**{_ROW.name: "as logged"})
    medians = medians.head(max(MOST_DATA_ROWS - len(behind), MOST_DATA_ROWS // 2))
    parts = {
        "rows behind the findings": behind.head(MOST_DATA_ROWS - len(medians)),
        "medians of groups": medians,
        "rows that are in no group": others,
    }
    held = " and ".join(f"{len(part):,} {what}" for what, part in parts.items() if len(part))
    remark = f"There are {len(frame):,} rows, over the limit of {data.most:,}. This has {held}. {EXPORT_HINT}"
    kept = pd.concat(parts.values(), ignore_index=True)
    block = replace(data, columns=[_ROW, *data.columns], frame=kept)
    return replace(page, blocks=[block], remark=f"{page.remark} {remark}".strip())


def _is_behind(frame: pd.DataFrame, findings: Sequence[Finding]) -> "pd.Series[bool]":
    """The rows of the files that the findings name. A comparison puts the side before each file's path."""
    named = {finding.source for finding in findings}

    def is_named(source: str) -> bool:
        return any(source.split("/", depth)[-1] in named for depth in range(source.count("/") + 1))

    return frame["source"].isin(list(filter(is_named, frame["source"].dropna().unique())))


def _medians(
    frame: pd.DataFrame, data: DataTable, judging: Judging
) -> tuple[pd.DataFrame, "pd.Series[bool]"]:
    """A row for each size of each group of like results; and which of the frame's rows went into those."""
    bases = (data.table[metric].basis for metric in judging.metrics)
    apart = list(dict.fromkeys(filter(None, (judging.axis, judging.axis_shown, judging.unit_column, *bases))))
    frame, index = frame.reset_index(drop=True), frame.index
    point = group_numbers(frame, ["group", *apart])
    if "flag" in frame:
        point = point[frame["flag"].isna()]
    point = point[point.duplicated(keep=False)]
    numbers = [column.name for column in data.columns if column.kind == "float"]
    alike = frame.loc[frame.index.isin(point.index), numbers].groupby(point, sort=False)
    firsts = rows_at(frame, point.drop_duplicates().index).reset_index(drop=True)
    shared = {*data.table.key, *data.layout, *apart} - {"node", REPEAT}
    medians = firsts[[name for name in firsts if name in shared]].assign(
        **alike.median().reset_index(drop=True)
    )
    if judging.named_after_file:
        medians[judging.named_after_file] = firsts["test_label"]
    names = [
        f"median of {count:,}: {group}" if group else f"median of {count:,}"
        for count, group in zip(alike.size(), firsts["group_name"].fillna(""), strict=True)
    ]
    medians[_ROW.name] = pd.Series(names, dtype="str")
    return medians, pd.Series(frame.index.isin(point.index), index)


def as_listing(page: Page) -> Page:
    """For a renderer that draws row by row, and so takes fewer."""
    data = page.blocks[0] if page.blocks else None
    if not isinstance(data, DataTable):
        return page
    first, columns = cut(data.frame, _MOST_LISTED, "rows"), data.filled
    names = [*(column.name for column in columns), *(mark for mark in (TONE, ANCHOR) if mark in data.frame)]
    listing = Listing(columns, rows_of(first.shown, names), filters=True)
    return replace(page, blocks=[listing], remark=first.after(page.remark, "The workbook has them all."))
