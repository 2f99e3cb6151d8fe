"""Which results of one run should agree: those of one test that differ in one thing only.

Each function gives a row for each result that it has a use for: a number for its set of `peers`, one for the
`member` of that set that it belongs to, `what` its members are, and the `label` that tells this one.
"""

import re
from collections.abc import Iterator

import pandas as pd

from reportgen.judging.results import judging_of
from reportgen.kinds import TABLES
from reportgen.model import parameters
from reportgen.model.frames import group_by, group_numbers, map_rows
from reportgen.model.nodes import FEWEST_PEERS, node_in_full
from reportgen.model.paths import NODE_MARK, with_part, without_marks

NODE = "node"
PLACES = ("folder", "file", "date", "heading")
"""Nothing says that these should agree, so one that stands apart is only a warning."""

_SETUP = ["run", "test", "metrics", "device", "layout", "hosts"]


def sets_of_peers(results: pd.DataFrame) -> Iterator[pd.DataFrame]:
    """A frame for each sort of peers that there is. A result may be in several."""
    sorts = [_like_rows(results[results["like"] != ""])]
    in_several = results[group_by(results, ["run", "test"])["place"].transform("nunique") >= FEWEST_PEERS]
    if len(in_several):
        in_several = in_several.assign(hosts=[node.count(",") for node in in_several["node"]])
        sorts += [_nodes(in_several), *_parts_of_paths(in_several), _dates(in_several), _headings(in_several)]
    for peers in filter(len, sorts):
        if (is_enough := peers.groupby("peers")["label"].transform("nunique") >= FEWEST_PEERS).any():
            yield peers[is_enough]


def _sets(results: pd.DataFrame, alike: list[str], what: object, label: "pd.Series[str]") -> pd.DataFrame:
    found = pd.DataFrame({"peers": group_numbers(results, alike), "what": what, "label": label})
    return found.assign(member=group_numbers(found, ["peers", "label"]))


def _like_rows(results: pd.DataFrame) -> pd.DataFrame:
    """Within one log, a node's like links or GPUs."""
    if results.empty:
        return results
    columns = [judging_of(TABLES[table]).peers_differ_in for table in results["table"]]
    keys = list(zip(results["test_key"], columns, strict=True))
    label = pd.Series([dict(key)[column] or "" for key, column in keys], results.index, object)
    rest = [tuple(pair for pair in key if pair[0] != column) for key, column in keys]
    results = results.assign(rest=pd.Series(rest, results.index))
    alike = [
        "run",
        "table",
        "rest",
        "like",
        "metrics",
        "path",
        "age",
        "node",
        "device",
        "layout",
        "logged_settings",
    ]
    return _sets(results, alike, results["like"], label)[label != ""]


def _nodes(results: pd.DataFrame) -> pd.DataFrame:
    results = results[results["node"] != ""]
    if results.empty:
        return results
    label = map_rows(results[["node", "node_folder"]], node_in_full)
    return _sets(results, ["group", "shared_path", "metrics"], NODE, label)


def _parts_of_paths(results: pd.DataFrame) -> Iterator[pd.DataFrame]:
    alike = [*_SETUP, "age", "logged_settings", "rest"]
    results = results[group_by(results, ["run", "test"])["shared_path"].transform("nunique") >= FEWEST_PEERS]
    paths = results["shared_path"].drop_duplicates()
    for depth in range(max((path.count("/") + 1 for path in paths), default=0)):
        parts = {path: _taken_apart(path, depth) for path in paths if path.count("/") >= depth}
        own = results[results["shared_path"].isin(parts)]
        found = pd.DataFrame(
            own["shared_path"].map(parts).tolist(), own.index, ["what", "label", "rest"], object
        )
        yield _sets(own.assign(rest=found["rest"]), alike, found["what"], found["label"])


def _taken_apart(path: str, depth: int) -> tuple[str, str, str]:
    """What one part of a path is, what to call it, and the path without it wherever it stands."""
    parts = path.split("/")
    rest = with_part(path, depth, "*")
    if depth == len(parts) - 1:
        return (
            "file",
            "/".join(filter(None, [without_marks(rest[:-1]), parts[-1].replace(NODE_MARK, "*")])),
            rest,
        )
    if re.search(r"[A-Za-z]", parts[depth]):
        rest = re.sub(rf"(?<![A-Za-z0-9]){re.escape(parts[depth])}(?![A-Za-z0-9])", "*", rest)
    return "folder", without_marks("/".join([*parts[: depth + 1], ""])) + "/", rest


def _dates(results: pd.DataFrame) -> pd.DataFrame:
    results = results[results["age"].groupby(results["test"]).transform("max") > 0]
    return _sets(results, [*_SETUP, "shared_path", "logged_settings"], "date", results["date"])


def _headings(results: pd.DataFrame) -> pd.DataFrame:
    settings = {logged: parameters.split(logged) for logged in results["logged_settings"].unique()}
    headings = {
        logged: own.pop(parameters.HEADING) for logged, own in settings.items() if parameters.HEADING in own
    }
    results = results[results["logged_settings"].isin(headings)]
    rest = results["logged_settings"].map(lambda logged: tuple(settings[logged].items()))
    alike = [*_SETUP, "shared_path", "age", "node", "rest"]
    return _sets(results.assign(rest=rest), alike, "heading", results["logged_settings"].map(headings))
