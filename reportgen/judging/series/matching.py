"""Which results of different runs are one series. Only names decide; docs/method.md gives the rules.

A *family* is the places of one test whose paths have one outline. Whatever tells its places apart within a
run, other than their node, divides it into groups.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

import pandas as pd

from reportgen.model.frames import group_by, group_numbers, map_rows
from reportgen.model.grouping import grouped_by
from reportgen.model.paths import NODE_MARK, Names, numbers_in, outline_of, with_part
from reportgen.model.places import Pairs, dividing, setup_of, where_varying

Key = tuple[Any, ...]
_RUNS_REMEMBERED = 30


def matched(results: pd.DataFrame, names: Names) -> pd.DataFrame:
    """The results with `test`, `family` and `group` as numbers that hold from run to run, and with:

    - `division`: the `Pairs` that tell its group from the others of its family;
    - `is_one_of_several`: whether its group ever has several places in one run;
    - `member`: a number for its place within the group. The node counts only where the path does not tell.
    """
    results = results.assign(run_group=results["group"], first_test=_tests(results))
    results = results.assign(**_under_jobs(results, names))
    results["family"] = _families(results)
    division = _division(results)
    results["test"] = results.pop("first_test")
    results["division"] = map_rows(division.assign(family=0), _pairs_of(list(division.columns)))
    results["group"] = group_numbers(results, ["family", "division"])
    places = group_by(results, ["run", "group"])["place"].transform("nunique")
    results["is_one_of_several"] = places.groupby(results["group"]).transform("max") > 1
    at_path = group_numbers(results, ["group", "path"])
    node = where_varying(results[["node"]], at_path, results["run"])
    results["telling_node"] = node.get("node", "")
    results["member"] = group_numbers(results, ["group", "path", "telling_node"])
    return results


def _under_jobs(results: pd.DataFrame, names: Names) -> dict[str, Any]:
    """The folder straight under a job's may be named after any node that the job was given."""

    def taken_apart(folder: str, path: str) -> tuple[int, str, str]:
        if (depth := names.depth_under_job(folder)) < 0 or depth >= path.count("/") - path.startswith("/"):
            return depth, "", path
        return depth, path.split("/")[depth], with_part(path, depth, NODE_MARK)

    parts = map_rows(results[["folder", "shared_path"]], taken_apart).tolist()
    found = pd.DataFrame(parts, results.index, ["job_depth", "under_job", "rest_of_path"], object)
    return {**found.to_dict("series"), "outline": found["rest_of_path"].map(cache(outline_of))}  # type: ignore[dict-item]


def _families(results: pd.DataFrame) -> "pd.Series[int]":
    """A test that was in one family, and is now in one with a new outline, has only been renamed."""
    family = group_numbers(results, ["first_test", "outline"])
    seen = results[["first_test", "run"]].assign(family=family).drop_duplicates()
    seen = seen[seen.groupby("first_test")["family"].transform("nunique") > 1]
    seen = seen.assign(is_alone=~seen.duplicated(["first_test", "run"], keep=False)).sort_values("run")
    stands_for: dict[int, int] = {}
    previous: dict[int, int | None] = {}
    for test, _, own, is_alone in seen.itertuples(index=False):
        before = previous.get(test)
        stands_for.setdefault(own, before if is_alone and before is not None else own)
        previous[test] = stands_for[own] if is_alone else None
    return pd.Series(family.map(stands_for).fillna(family).astype(int))


def _division(results: pd.DataFrame) -> pd.DataFrame:
    """A column for each thing that divides some family."""
    family, run = results["family"], results["run"]
    if not results.duplicated(["run", "family"]).any():
        return results[[]]
    numbers = (
        results["rest_of_path"].map(cache(lambda path: " ".join(numbers_in(path)))).str.split(expand=True)
    )
    paths = group_by(results, ["run_group"])["shared_path"].transform("nunique")
    is_crowd = paths.groupby(family).transform("max") > 1
    numbers = numbers.fillna("").mask(is_crowd, "", axis=0)
    under_job = results[["under_job"]].where(results["node"] != "", "", axis=0)
    in_path = where_varying(under_job, family, run, results["node"]).join(where_varying(numbers, family, run))
    path = map_rows(in_path.assign(end=""), lambda *values: "".join(f"{v}/" for v in values if v))
    # Keys that were joined over an unknown column stay apart if one run has both.
    unknown = where_varying(results[["test_key"]].map(lambda key: str(_unknowns(key))), family, run)
    setup = dividing(results, setup_of(results), family)
    return pd.concat([path.rename("path"), setup, unknown.rename(columns={"test_key": "unknown"})], axis=1)


def _pairs_of(names: Sequence[str]) -> Any:
    def pairs(*values: Any) -> Pairs:
        known = [(name, value) for name, value in zip(names, values, strict=False) if value]
        return tuple(
            (name.strip("{}"), value.partition("=")[2] if name.endswith("=") else value)
            for name, value in known
        )

    return pairs


def _tests(results: pd.DataFrame) -> "pd.Series[int]":
    """Each result's test. A column that one run does not know is ignored, where that leaves one match."""
    stands_for: dict[int, int] = {}
    firsts = results.drop_duplicates("test")
    for _, own in group_by(firsts[firsts["run"] > 0], ["table", "also"]):
        table, also = own["table"].iloc[0], own["also"].iloc[0]
        tests = firsts[(firsts["table"] == table) & (firsts["also"] == also)]
        keys = {
            test: tuple(value for _, value in key)
            for test, key in zip(tests["test"], tests["test_key"], strict=True)
        }
        if len({_gaps(key) for key in keys.values()}) == 1:
            continue
        seen = results.loc[results["test"].isin(keys), ["run", "test"]].drop_duplicates()
        arrivals = []
        for run, new in own.groupby("run")["test"]:
            recent = set(seen.loc[seen["run"].between(run - _RUNS_REMEMBERED, run - 1), "test"])
            arrivals.append((new.tolist(), sorted(recent - set(seen.loc[seen["run"] == run, "test"]))))
        stands_for |= _joined(keys, arrivals)
    return pd.Series(results["test"].map(stands_for).fillna(results["test"]).astype(int))


def _joined(keys: dict[int, Key], arrivals: Iterable[tuple[list[int], list[int]]]) -> dict[int, int]:
    """For each test that stands for an earlier one, that one.

    Each arrival has the tests that a run brought for the first time, and those that it lacked. A new test
    stands for a lacking one if their keys agree, and neither agrees with any other.
    """
    first: dict[int, int] = {}
    fullest = dict(keys)
    for new, lacking in arrivals:
        earlier = {first.get(old, old) for old in lacking}
        pairs = _agreeing({n: keys[n] for n in new}, {old: fullest[old] for old in earlier})
        for_new, for_old = grouped_by(pairs, lambda pair: pair[0]), grouped_by(pairs, lambda pair: pair[1])
        for n, old in pairs:
            if len(for_new[n]) == len(for_old[old]) == 1:
                first[n] = old
                fullest[old] = tuple(
                    b if a is None else a for a, b in zip(fullest[old], keys[n], strict=True)
                )
    return first


def _unknowns(key: Pairs) -> tuple[bool, ...]:
    return _gaps(tuple(value for _, value in key))


def _gaps(key: Key) -> tuple[bool, ...]:
    return tuple([value is None for value in key])


def _agreeing(new: dict[int, Key], old: dict[int, Key]) -> list[tuple[int, int]]:
    """Every pair of keys that are equal wherever both are known, without trying each against each."""
    pairs = []
    old_by_gaps = grouped_by(old, lambda n: _gaps(old[n]))
    for new_gaps, new_keys in grouped_by(new, lambda n: _gaps(new[n])).items():
        for old_gaps, old_keys in old_by_gaps.items():
            shared = [i for i, gaps in enumerate(zip(new_gaps, old_gaps, strict=True)) if not any(gaps)]
            index = defaultdict(list)
            for o in old_keys:
                index[tuple([old[o][i] for i in shared])].append(o)
            pairs += [(n, o) for n in new_keys for o in index.get(tuple([new[n][i] for i in shared]), ())]
    return pairs
