"""Which results of different contenders are the same test."""

import re
from typing import NamedTuple

import pandas as pd

from reportgen.judging.ranking.contenders import CONTENDER
from reportgen.kinds import TABLES
from reportgen.model import parameters
from reportgen.model.frames import group_by, group_numbers, map_rows
from reportgen.model.paths import NODE_MARK, outline_of
from reportgen.model.schema import Table
from reportgen.model.selection import LISTS_OF_PARAMETERS

_COUNTER = re.compile(r"(?i)(?<![a-z])((?:run|rep|repeat|trial|iter|iteration|seed|attempt)[-_=]?)\d+|\d{5,}")


class Matched(NamedTuple):
    results: pd.DataFrame
    """By result: its `contender`, its `test` and that test's `name`. `entry` has the layout's names that go
    with the contender, as in 'service=eks'. Results of one entry are plainly repeats if they share a
    `variant`; they may be if they share an `outline`, which has no numbers from paths or headings."""
    ignored: list[str]
    """The columns and the layout's names that were matched across."""


def matched(results: pd.DataFrame, name: str) -> Matched:
    """`results` have their contender among their layout's names. `name` is what is ranked."""
    layout = pd.DataFrame(map(dict, results["layout"]), results.index, dtype=object)
    contender = layout.pop(CONTENDER)
    layout = layout.drop(columns=name, errors="ignore")
    # What all results share tells no test from another.
    layout = layout.loc[:, layout.nunique(dropna=False) > 1]
    own_names = [column for column in layout if _goes_with(contender, layout[column])]
    results = results.assign(contender=contender, **_whereabouts(results, name, contender, layout[own_names]))
    parts = [
        _in_table(own, layout.loc[own.index].drop(columns=own_names), TABLES[table], also, name)
        for (table, also), own in group_by(results, ["table", "also"])
    ]
    ignored = dict.fromkeys([*map(str, own_names), *(title for part in parts for title in part.ignored)])
    return Matched(pd.concat([part.results for part in parts]).sort_index(), list(ignored))


def _goes_with(contender: "pd.Series[str]", cells: "pd.Series[str]") -> bool:
    """Whether each contender has just one value, or each value has just one contender."""
    values = cells.fillna("")
    if contender.nunique() < 2 or values.nunique() < 2:
        return False
    return bool(
        values.groupby(contender).nunique().max() == 1 or contender.groupby(values).nunique().max() == 1
    )


def _whereabouts(
    results: pd.DataFrame, name: str, contender: "pd.Series[str]", own_names: pd.DataFrame
) -> "dict[str, pd.Series[str]]":
    """Each result's `path` and `settings`, less what names its contender; and its `entry`."""
    names = own_names.assign(**{CONTENDER: contender})

    def joined(*values: str | None) -> str:
        return parameters.joined(dict(zip(own_names.columns, values, strict=False))) or ""

    return {
        "path": map_rows(results[["shared_path"]].join(names.add_prefix("_")), _without_names),
        "settings": map_rows(results[["logged_settings"]], lambda cell: _without(name, cell) or ""),
        "entry": map_rows(names, joined),
    }


def _in_table(results: pd.DataFrame, layout: pd.DataFrame, table: Table, also: str, name: str) -> Matched:
    assert table.judging, "only judged results are ranked"
    key = pd.DataFrame(map(dict, results["test_key"]), results.index, dtype=object)
    contender = results["contender"]
    for column in key.columns.intersection(list(LISTS_OF_PARAMETERS)):
        key[column] = map_rows(key[[column]], lambda cell: _without(name, cell))
    if name in key:
        key[name] = None

    setup = [column for column in table.judging.setup if column != name]
    in_any_setup = _numbered(key.drop(columns=setup), layout)
    ignored = []
    for column in setup:
        if (follows := _changes_only_with(contender, key[column], in_any_setup)).any():
            key[column] = key[column].mask(follows, None)
            ignored.append(table[column].title.lower())

    path, settings = results["path"], results["settings"]
    in_full, in_words = (path + ", " + settings).str.strip(", "), path.map(outline_of)
    layout["_path"] = _telling(_numbered(key, layout), contender, results["entry"], (in_full, in_words))
    test = _numbered(key, layout)

    def described(*values: object) -> str:
        *named, path = values[len(key.columns) :]
        own = table.judging.describe(dict(zip(key.columns, values, strict=False)))  # type: ignore[union-attr]
        more = parameters.joined(dict(zip(layout.columns, named, strict=False)))
        return ", ".join(map(str, filter(None, (own, also and table[also].title.lower(), more, path))))

    found = results[["contender", "source", "settings", "entry"]].assign(
        test=test + results.index[0],
        name=map_rows(key.join(layout), described),
        variant=path + settings,
        outline=in_words + settings.map(_with_heading_in_outline),
    )
    return Matched(found, ignored)


def _numbered(key: pd.DataFrame, layout: pd.DataFrame) -> "pd.Series[int]":
    both = key.join(layout)
    return group_numbers(both, both.columns)


def _without(name: str, cell: str | None) -> str | None:
    values = parameters.split(cell)
    return parameters.joined(values | {name: None}) if name in values else cell


def _with_heading_in_outline(settings: str) -> str:
    heading = parameters.split(settings).get(parameters.HEADING)
    return settings.replace(heading, outline_of(heading)) if heading else settings


def _changes_only_with(
    contender: "pd.Series[str]", cells: "pd.Series[str]", within: "pd.Series[int]"
) -> "pd.Series[bool]":
    """Where each contender has just one value, and they differ."""
    values = cells.fillna("")
    most_of_one = values.groupby([within, contender]).transform("nunique").groupby(within).transform("max")
    return (most_of_one == 1) & (values.groupby(within).transform("nunique") > 1)


def _without_names(path: str, *names: str | None) -> str:
    """Also without its nodes, and with a mark for the numbers that count runs or jobs."""
    for name in filter(None, names):
        parts = path.split("/")
        path = (
            "/".join(part for part in parts if part != name) if name in parts else path.replace(name, "", 1)
        )
    return _COUNTER.sub(lambda match: f"{match[1] or ''}#", path).replace(NODE_MARK, "").strip("/")


def _telling(
    test: "pd.Series[int]",
    contender: "pd.Series[str]",
    entry: "pd.Series[str]",
    spellings: "tuple[pd.Series[str], ...]",
) -> "pd.Series[str]":
    """File names count only if a contender keeps a test in unlike places that the others have too.

    Those places are then separate tests, as `near/put.log` and `far/put.log` are. Each test takes the first
    spelling of its paths that most of its results share with another contender, if there is one.
    """
    found = pd.Series("", test.index, object)
    for path in reversed(spellings):
        is_shared = contender.groupby([test, path]).transform("nunique") > 1
        shared_paths = path.where(is_shared).groupby([test, contender, entry]).transform("nunique")
        has_several = shared_paths.groupby(test).transform("max") > 1
        found = found.mask(has_several & (is_shared.groupby(test).transform("mean") > 0.5), path)
    return found
