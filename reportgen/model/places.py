"""Which results belong together. docs/method.md gives the rules.

A test is what was measured, and a place is where a run keeps a result. The results of one test in one place
are repeats. A group is a test's places that differ only in their node.

Text that is unknown is '' in the frames of this module, so that it groups and compares like any other.
"""

from collections import Counter
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from reportgen.model import parameters
from reportgen.model.arrays import Ints
from reportgen.model.frames import (
    RUN,
    cells_of,
    columns_like,
    group_by,
    group_numbers,
    map_rows,
    rows_at,
    rows_where,
    stretches,
)
from reportgen.model.nodes import node_in_full, nodes_of
from reportgen.model.paths import Names, outline_of, with_part, without_marks
from reportgen.model.schema import Table

Pairs = tuple[tuple[str, Any], ...]
"""Names and their values, in a form that can be a cell and be grouped by."""

REPEAT = "repeat"
"""The name in a layout whose values are repeats."""
STANDS_AT = "_stands_at"
"""In a re-tested run: the path that a new result has in place of its own, so that it keeps its peers."""
TOO_MANY_TO_LIST = 32
"""More folders than this that differ only in their numbers are one group, whatever those numbers mean."""

_WHERE = ("folder", "source", "node", "logged_settings", "device", STANDS_AT)


def with_places(
    frame: pd.DataFrame, table: Table, layout: Sequence[str] = (), ignore: Sequence[str] = ()
) -> pd.DataFrame:
    """One run's rows of a table, with these columns added. Numbers count from 0 in order of appearance.

    - `test`: a number for the key, less what a label takes from the file's or the folder's name.
    - `place`: a number for the test in one place. Rows that share it, and any size, are repeats.
    - `group`: a number for the places of a test that should agree.
    - `place_name`: what tells the test's places apart, such as 'node07' or 'ipc, NCCL_ALGO=Ring'; or ''.
    - `group_name`: the same for the test's groups.
    - `test_label`: the label or workload, less the part that differs between the test's places.
    """
    results, result_of_row = cut_into_results(frame, table, layout)
    places = placed(results, Names(ignore))
    labels_differ = group_by(places, ["test"])["label"].transform("nunique") > 1
    places["test_label"] = places["label"].mask(labels_differ, places["own_label"]).replace("", None)
    added = (
        places[["test", "place", "group"]]
        .astype("int32")
        .join(places[["place_name", "group_name", "test_label"]].astype("str"))
    )
    return frame.assign(**{str(name): column.array.take(result_of_row) for name, column in added.items()})


def with_nodes(
    frame: pd.DataFrame, table: Table, layout: Sequence[str], ignore: Sequence[str]
) -> pd.DataFrame:
    """Where a log names no node its path may, as it does for peers."""
    if frame.empty or "node" not in frame:
        return frame
    results, result_of_row = cut_into_results(frame, table, layout)
    nodes = _on_nodes(results, Names(ignore))["node"].astype("str").replace("", None)
    return frame.assign(node=nodes.array.take(result_of_row))


def cut_into_results(
    frame: pd.DataFrame, table: Table, layout: Sequence[str], more: Sequence[str] = ()
) -> tuple[pd.DataFrame, Ints]:
    """A row for each stretch of rows of one test in one log, such as a sweep; and each row's result.

    Results have the same columns whatever their table. `key` and `layout` are `Pairs`, and so is `more`,
    which has the other columns that were asked for. `also` is for a second metric that is judged by itself.
    A table's results that differ only in their `run` share a number in `same`, and are described once.
    """
    named = [name for name in layout if name not in (*table.key, *_WHERE, REPEAT) and name in frame]
    wanted = dict.fromkeys((RUN, *table.key, *_WHERE, *layout, *more))
    columns = [name for name in wanted if name in frame]
    result_of_row, starts = stretches(frame, columns)
    firsts = rows_at(frame[columns], starts)
    run, same = np.zeros(len(firsts), np.int64), np.arange(len(firsts))
    if RUN in firsts:
        run = firsts[RUN].to_numpy(np.int64)
        same = np.asarray(group_numbers(firsts, (name for name in columns if name != RUN)))
        firsts = firsts[~pd.Index(same).duplicated()]
    cells = {name: cells_of(firsts[name]) for name in columns}

    def texts(name: str | None) -> list[str]:
        return [cell or "" for cell in cells[name]] if name in cells else [""] * len(firsts)

    def pairs(names: Sequence[str]) -> list[Pairs]:
        shared = cache(lambda *values: tuple(zip(names, values, strict=True)))
        return list(map(shared, *(cells[name] for name in names))) if names else [()] * len(firsts)

    label = table.judging.named_after_file if table.judging else "label"
    results = {
        "table": [table.name] * len(firsts),
        "also": [""] * len(firsts),
        "key": pairs(table.key),
        "label_column": [label or ""] * len(firsts),
        "label": texts(label),
        **{name: texts(name) for name in _WHERE},
        "layout": pairs(named),
        "repeat": texts(REPEAT if REPEAT in layout else None),
        "more": pairs(more),
    }
    return _for_each_result(pd.DataFrame(results, dtype=object), same).assign(
        run=run, same=same
    ), result_of_row


def _for_each_result(distinct: pd.DataFrame, same: Any) -> pd.DataFrame:
    """From a row for each number in `same`, one for each result."""
    return (distinct if len(distinct) == len(same) else distinct.take(same)).reset_index(drop=True)


def placed(results: pd.DataFrame, names: Names) -> pd.DataFrame:
    """Results of any tables and runs, with the columns of `with_places` and these:

    - `test_key`, `own_label`, `file_label`: the key and the label without what the label takes from the
      file's name; and that part.
    - `path`: folder and file, less dates, job ids and whatever else marks a repeat. `date` has its dates.
    - `age`: 0 for the newest date on which its run has the test at that path, 1 for the one before, etc.
    - `node`: the `logged_node`, or else the path's. `node_folder` is the path's name for it, if another.
    - `shared_path`: the path with a mark for whatever is its node's own; `outline`: without numbers too.
    """
    places = _on_nodes(results, names)
    places["outline"] = places["shared_path"].map(cache(outline_of))
    places["age"] = _age(places)
    where = ["run", "test", "path", "age", "node", "device", "layout", "logged_settings"]
    places["place"] = group_numbers(places, where)
    if places["place"].nunique() == group_numbers(places, ["run", "test"]).nunique():
        # No test has two places to tell apart.
        blank = [""] * len(places)
        return places.assign(
            group=places["place"], **columns_like(places, place_name=blank, group_name=blank)
        )
    setup = setup_of(places)
    places["group"] = _groups(places, setup)
    return places.assign(**_names(places, setup))


def _on_nodes(results: pd.DataFrame, names: Names) -> pd.DataFrame:
    same = group_numbers(results, ["table", "also", "same"])
    distinct = rows_where(results, ~same.duplicated().to_numpy())
    added = pd.DataFrame({**_tests(distinct, names), **_paths(distinct, names)})
    added["test"] = group_numbers(distinct.assign(test_key=added["test_key"]), ["table", "also", "test_key"])
    places = pd.concat([results, _for_each_result(added, same).set_axis(results.index)], axis=1)
    return places.assign(logged_node=places["node"], **nodes_of(places, names))


def setup_of(places: pd.DataFrame) -> pd.DataFrame:
    """A column for each thing besides the path and the node in which these places differ.

    A setting's column has a name that ends in '=', and cells such as 'NCCL_ALGO=Ring'.
    """
    own = places[["device", "layout", "logged_settings"]]
    number = group_numbers(own, own.columns)
    rows = [
        {"device": device, **{f"{{{name}}}": value for name, value in layout}, **_settings(settings)}
        for device, layout, settings in own[~number.duplicated()].itertuples(index=False)
    ]
    setup = pd.DataFrame(rows, dtype=object).fillna("")
    setup = setup.loc[:, setup.nunique() > 1]
    in_order = sorted(setup.columns, key=lambda name: name if name.endswith("=") else "")
    return pd.DataFrame(setup[in_order].iloc[number]).set_axis(places.index)


def dividing(places: pd.DataFrame, setup: pd.DataFrame, within: "pd.Series[int]") -> pd.DataFrame:
    """The setup where it divides the places that share a number in `within`, and '' where it does not.

    A setting that has one value on each node divides nothing. The number of hosts and the age always do.
    """
    is_setting = setup.columns.astype("str").str.endswith("=")
    counts = pd.DataFrame({"hosts": [node.count(",") for node in places["node"]], "age": places["age"]})
    return pd.concat(
        [
            where_varying(setup.loc[:, ~is_setting], within, places["run"]),
            where_varying(setup.loc[:, is_setting], within, places["run"], places["node"]),
            where_varying(counts.astype(object).mask(counts == 0, ""), within, places["run"]),
        ],
        axis=1,
    )


def where_varying(values: pd.DataFrame, within: "pd.Series[int]", *at_once: "pd.Series[Any]") -> pd.DataFrame:
    """Each column where it varies among some rows that share `within` and all of `at_once`; elsewhere ''."""
    values = values[[name for name, column in values.items() if column.nunique() > 1]]
    if values.empty:
        return values
    varies = values.groupby([within, *at_once], sort=False).transform("nunique") > 1
    return values.where(varies.groupby(within).transform("any"), "")


def _settings(logged: str) -> dict[str, str]:
    return {
        f"{name}=": f"{name}={value}" if value else name for name, value in parameters.split(logged).items()
    }


def _tests(results: pd.DataFrame, names: Names) -> dict[str, Any]:
    @cache
    def label_parts(label: str, folder: str, source: str) -> tuple[str, str]:
        """What it takes from the file's name, and the rest. One that is its folder's name has neither."""
        if not label or f"/{label}/" in f"/{folder}/":
            return "", ""
        first, _, rest = label.partition(", ")
        parts = (first, rest) if first in source.rpartition("/")[2] else ("", label)
        return names.steady(parts[0]), names.steady(parts[1])

    @cache
    def test_key(key: Pairs, column: str, label: str) -> Pairs:
        return tuple((name, (label or None) if name == column else value) for name, value in key)

    labels, folders, sources, keys, columns = (
        results[name].tolist() for name in ("label", "folder", "source", "key", "label_column")
    )
    parts = list(map(label_parts, labels, folders, sources))
    own = [own for _, own in parts]
    return columns_like(
        results,
        file_label=[from_file for from_file, _ in parts],
        own_label=own,
        test_key=list(map(test_key, keys, columns, own)),
    )


def _paths(results: pd.DataFrame, names: Names) -> dict[str, Any]:
    @cache
    def path_of(given: str, folder: str, source: str) -> str:
        return given or f"{folder or '.'}/{source.rpartition('/')[2]}"

    @cache
    def steady(path: str) -> str:
        folder, _, file = path.rpartition("/")
        return f"{names.steady(folder)}/{names.steady(file)}"

    paths = list(map(path_of, *(results[name].tolist() for name in (STANDS_AT, "folder", "source"))))
    if results["repeat"].any():
        paths = _without_repeats(paths, results["repeat"].tolist())
    return columns_like(results, path=list(map(steady, paths)), date=list(map(cache(names.dates), paths)))


def _without_repeats(paths: list[str], repeats: list[str]) -> list[str]:
    """Takes a layout's `{repeat}` out of the paths, at the depth where that makes most of them equal."""
    distinct = list(dict.fromkeys(zip(paths, repeats, strict=True)))

    def without_it(path: str, repeat: str, depth: int) -> str:
        part = "".join(path.split("/")[depth : depth + 1])
        return with_part(path, depth, "".join(part.rsplit(repeat, 1))) if repeat else path

    votes = Counter(
        depth
        for path, repeat in distinct
        for depth, part in enumerate(path.split("/"))
        if repeat and repeat in part
    )
    likeliest = sorted(votes, key=lambda depth: (-votes[depth], -depth)) or [0]
    best = min(likeliest, key=lambda depth: len({without_it(*pair, depth) for pair in distinct}))
    return [without_it(path, repeat, best) for path, repeat in zip(paths, repeats, strict=True)]


def _age(places: pd.DataFrame) -> "pd.Series[int]":
    if places["date"].nunique() < 2:
        return pd.Series(0, places.index)
    dated = places[["run", "test", "path", "node"]].assign(date=pd.factorize(places["date"], sort=True)[0])
    newest_first = group_by(dated, ["run", "test", "path", "node"])["date"].rank("dense", ascending=False)
    return pd.Series(newest_first.astype(int) - 1)


def _groups(places: pd.DataFrame, setup: pd.DataFrame) -> "pd.Series[int]":
    alike = group_numbers(places, ["run", "test", "outline"])
    traits = dividing(places, setup, alike).assign(alike=alike)
    paths = places["shared_path"].groupby(group_numbers(traits, traits.columns))
    traits["path"] = places["shared_path"].mask(paths.transform("nunique") > TOO_MANY_TO_LIST, "")
    return group_numbers(traits, traits.columns)


def _names(places: pd.DataFrame, setup: pd.DataFrame) -> dict[str, Any]:
    """A place is named by what tells it from its test's others, and a group by its places' part of that."""
    parts = [path.rpartition("/")[::2] for path in places["shared_path"].tolist()]
    traits = pd.DataFrame(parts, places.index, ["folder", "file"], dtype=object)
    test = group_numbers(places, ["run", "test"])
    traits["date"] = places["date"].where(places["age"].groupby(test).transform("max") > 0, "")
    traits["node"] = map_rows(places[["node", "node_folder"]], node_in_full)
    traits = where_varying(traits.join(setup), test)
    if traits.empty:
        return columns_like(places, place_name=[""] * len(places), group_name=[""] * len(places))
    shared = traits.where(traits.groupby(places["group"]).transform("nunique") == 1, "")

    def described(*values: str) -> str:
        return _description(dict(zip(traits.columns, values, strict=True)))

    return {"place_name": map_rows(traits, described), "group_name": map_rows(shared, described)}


def agree(one: Pairs, other: Pairs) -> bool:
    """Whether they are equal wherever both are known."""
    theirs = dict(other)
    return all(value is None or theirs.get(name) in (None, value) for name, value in one)


def _description(traits: dict[str, str]) -> str:
    path = without_marks(f"{traits.pop('folder', '')}/{traits.pop('file', '')}")
    more = [value for name, value in traits.items() if name.endswith("=") or value not in path]
    return ", ".join(filter(None, (path, *more)))
