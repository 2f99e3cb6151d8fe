"""Puts the results of a re-test in the place of those that they repeat.

A result replaces those of the same test on the same nodes. Of several, it takes those whose path, settings
and key are most like its own.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import count
from os.path import commonprefix

import pandas as pd
from msgspec import structs

from reportgen.judging.failures import is_failure_of
from reportgen.judging.results import IS_COPY, RESULT, Result, ResultTable, results_of, stacked
from reportgen.model import parameters
from reportgen.model.frames import RUN
from reportgen.model.paths import NODE_MARK, hosts_of
from reportgen.model.places import STANDS_AT, agree
from reportgen.model.run import Retested, Run
from reportgen.model.settings import Settings
from reportgen.model.tables import FILES


def with_retest(run: Run, retest: Run, settings: Settings) -> Run:
    """The re-test's files are listed under its name. Its results stand beside the peers of those replaced."""
    folder = _unused_folder(retest.name, run)
    added = {
        name: frame.assign(source=f"{folder}/" + frame["source"]) for name, frame in retest.tables.items()
    }
    # The re-test's own name may be all that tells its node.
    placed = {name: frame.assign(**{STANDS_AT: frame["source"]}) for name, frame in added.items()}
    both = {name: frame.assign(**{IS_COPY: False}) for name, frame in stacked([run.tables, placed]).items()}
    results = results_of(both, structs.replace(settings, targets=()), run.layout)
    replaces = dict(_replacements(results))
    successors = {old: new for new, olds in replaces.items() for old in olds}
    stands_for = _usual_places(results) | {new: olds[0] for new, olds in replaces.items() if olds}

    replaced_by = {results[old].source: results[new].source for old, new in successors.items()}
    left = results.frame[(results.frame["also"] == "") & ~results.frame.index.isin(successors)]
    # What gave no results, such as a capture or a garbled log, gives way to a file of the same name.
    namesakes = dict(zip(retest.files["source"], added[FILES.name]["source"], strict=True))
    emptied = set(run.files["source"]) - set(left["source"])
    gone = {old: new for old, new in (namesakes | replaced_by).items() if old in emptied}

    tables = {}
    for name, frame in run.tables.items():
        if name == FILES.name:
            files = _accounted_for(frame, gone, replaced_by, results.frame.loc[list(successors)], left)
            rows = pd.concat([files, _named_alike(added[name], frame, stands_for, results, run.layout)])
        elif (name, "") not in results.rows:
            rows = pd.concat([frame[~frame["source"].isin(gone)], added[name]]).drop_duplicates()
        else:
            rows = _moved(results.rows[name, ""], stands_for, results, run.layout)
            rows = rows[~rows[RESULT].isin(successors)].drop(columns=[RUN, RESULT, IS_COPY])
        tables[name] = rows.reset_index(drop=True)
    earlier = run.retested or Retested(run, (), frozenset())
    return replace(
        run,
        date=max(filter(None, (run.date, retest.date))),
        tables=tables,
        originals=(*run.originals, *(o._replace(source=f"{folder}/{o.source}") for o in retest.originals)),
        retested=Retested(
            earlier.before, (*earlier.folders, folder), earlier.replaced.union(replaced_by, gone)
        ),
    )


def _unused_folder(name: str, run: Run) -> str:
    used = {source.partition("/")[0] for source in run.files["source"]}
    names = (name if number == 1 else f"{name} ({number})" for number in count(1))
    return next(name for name in names if name not in used)


def _replacements(results: ResultTable) -> Iterator[tuple[int, list[int]]]:
    """Each result of the re-test, and the earlier ones that it replaces. A skipped test replaces nothing."""
    frame = results.frame[results.frame["also"] == ""]
    later = frame[(frame["run"] == 1) & (frame["status"] != "skipped")]
    nodes = frame["ran_on"].map(lambda node: frozenset(hosts_of(node)))
    earlier = frame[(frame["run"] == 0) & nodes.isin(set(nodes[later.index]))]
    on_nodes, of_test, failures = defaultdict(list), defaultdict(list), defaultdict(list)
    for old, test, status in earlier[["test", "status"]].itertuples():
        on_nodes[nodes[old]].append(old)
        of_test[nodes[old], test].append(old)
        if status == "failed":
            failures[nodes[old]].append(old)
    for number in later.index:
        new, where = results[number], nodes[number]
        same = [*of_test[where, new.test], *(o for o in failures[where] if is_failure_of(results[o], new))]
        if new.status == "failed":
            same += [old for old in on_nodes[where] if is_failure_of(new, results[old])]
        likeness = {old: _likeness(results[old], new) for old in same}
        best = max(likeness.values(), default=None)
        closest = [old for old in likeness if likeness[old] == best]
        # With no node to go by, it must be plain which folder was tested again.
        is_clear = new.ran_on or len({results[old].path for old in closest}) == 1
        yield number, closest if is_clear else []


def _likeness(old: Result, new: Result) -> tuple[int, bool, bool, bool]:
    """How many parts their paths share at the end; whether their settings agree; if their files have
    different names, whether their keys are the same, since a crash may have left only part of its key; and
    whether they ran in the same direction."""
    shared = len(commonprefix([old.path.split("/")[::-1], new.path.split("/")[::-1]]))  # noqa: RUF071
    settings = (tuple(parameters.split(result.logged_settings).items()) for result in (old, new))
    return shared, agree(*settings), shared > 0 or old.test_key == new.test_key, old.ran_on == new.ran_on


def _usual_places(results: ResultTable) -> dict[int, int]:
    """For each result that a node of the re-test has, an earlier node's where that test usually lies."""
    named = results.frame[results.frame["node"] != ""]
    earlier, later = named[named["run"] == 0], named[named["run"] == 1]
    usual = (
        earlier.groupby(["test", "shared_path"])["node"].transform("size").groupby(earlier["test"]).idxmax()
    )
    return later["test"].map(usual).dropna().astype(int).to_dict()  # type: ignore[return-value]


def _moved(
    rows: pd.DataFrame, stands_for: Mapping[int, int], results: ResultTable, layout: tuple[str, ...]
) -> pd.DataFrame:
    """Gives the re-test's rows the paths, and a layout's names, of the results that they stand for."""
    own = {new: stands_for[new] for new in rows[RESULT].unique() if new in stands_for}
    paths = {new: _path_like(results[old], results[new]) for new, old in own.items()}
    moved = {STANDS_AT: rows[RESULT].map(paths).astype("str").fillna(rows.get(STANDS_AT, ""))}
    for name in set(layout) & set(rows.columns) - {"node"}:
        values = {new: dict(results.frame["layout"][old]).get(name) for new, old in own.items()}
        moved[name] = rows[name].fillna(rows[RESULT].map(values).astype(rows[name].dtype))
    return rows.assign(**moved)


def _named_alike(
    added: pd.DataFrame,
    files: pd.DataFrame,
    stands_for: Mapping[int, int],
    results: ResultTable,
    layout: tuple[str, ...],
) -> pd.DataFrame:
    """The same for the re-test's files, which then need not fit the layout."""
    earlier = added["source"].map(
        {results[new].source: results[old].source for new, old in stands_for.items()}
    )
    names = files.drop_duplicates("source").set_index("source")
    return added.assign(
        **{
            name: added[name].fillna(earlier.map(names[name]).astype("str"))
            for name in layout
            if name in added
        }
    )


def _path_like(old: Result, new: Result) -> str:
    if old.ran_on == new.ran_on:
        return old.path
    path = old.shared_path
    for host in hosts_of(new.ran_on):
        path = path.replace(NODE_MARK, host, 1)
    return path.replace(NODE_MARK, hosts_of(new.ran_on)[0])


def _accounted_for(
    files: pd.DataFrame,
    gone: Mapping[str, str],
    replaced_by: Mapping[str, str],
    replaced: pd.DataFrame,
    left: pd.DataFrame,
) -> pd.DataFrame:
    """A file of which nothing is left is `skipped`. One whose failures were all replaced is `ok`."""
    files = files.copy()
    sources = files["source"]
    failed_before, failed_still = (own.loc[own["status"] == "failed", "source"] for own in (replaced, left))
    files.loc[sources.isin(failed_before) & ~sources.isin(failed_still), ["status", "message", "line"]] = (
        "ok",
        None,
        None,
    )
    partly, wholly = sources.isin(replaced_by), sources.isin(gone)
    note = "partly replaced by " + sources[partly].map(replaced_by).astype("str")
    files.loc[partly, "message"] = (files.loc[partly, "message"] + "; ").fillna("") + note
    files.loc[wholly, ["status", "rows", "line"]] = "skipped", 0, None
    files.loc[wholly, "message"] = "replaced by " + sources[wholly].map(gone).astype("str")
    return files
