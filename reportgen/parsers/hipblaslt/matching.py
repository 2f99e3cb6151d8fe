"""Which files are one workload. Content decides, then nearness in the tree, then names."""

from collections.abc import Callable, Sequence, Set
from dataclasses import dataclass, field, replace
from functools import partial

from reportgen.model.environment import folder_and_parents
from reportgen.parsers.hipblaslt.listing import Kind, Listing, Timing
from reportgen.parsers.hipblaslt.naming import model_name, words
from reportgen.parsers.hipblaslt.ranks import by_run

Fit = Callable[[Listing, Listing], int | None]
"""How well the second matches the first, 0 being best; None if it does not."""

_NOT_CALLS = {
    "unique": "the tuner's list of distinct calls, not a count of them",
    "commands": "the tuner's commands, not an application's calls",
}


@dataclass
class Workload:
    main: Listing
    """The listing that its rows come from."""
    log: Listing | None = None
    console: Listing | None = None
    winners: Listing | None = None
    lists: list[Listing] = field(default_factory=list)
    """The tuner's unique and reproduce logs."""


def gather(listings: Sequence[Listing]) -> tuple[list[Workload], dict[Listing, str]]:
    """The workloads, and why each of the listings that only repeat others is not counted."""
    copies = _copies(listings)
    csvs = [listing for listing in listings if listing.kind == "csv" and listing not in copies]
    beside = _by_folder(csvs)
    kept = [_or_unique(one, beside.get(one.folder, [])) for one in listings if one not in copies]

    def of_kind(*kinds: Kind) -> list[Listing]:
        return [listing for listing in kept if listing.kind in kinds]

    consoles = _pair(csvs, of_kind("console"), _same_baselines)
    timed = [*csvs, *_left(of_kind("console"), consoles), *of_kind("bench")]
    winners = _pair(timed, of_kind("winners"), _same_winners)
    timed += _left(of_kind("winners"), winners)
    all_logs = by_run(of_kind("calls", "tally"), csvs)
    logs = _pair(csvs, all_logs, _made_from)
    unweighed = [main for main in timed if main not in logs and (main.kind != "bench" or main in winners)]
    logs |= _pair(unweighed, _left(all_logs, logs), _same_model)
    workloads = {
        main: Workload(main, logs.get(main), consoles.get(main), winners.get(main)) for main in timed
    }
    for listing in of_kind("unique", "commands"):
        owners = [csv for csv in beside.get(listing.folder, []) if csv.same_order(listing)]
        if len(owners) == 1:
            workloads[owners[0]].lists.append(listing)
    every = [*workloads.values(), *map(Workload, _left(all_logs, logs))]
    reasons = {listing: _NOT_CALLS[listing.kind] for listing in of_kind("unique", "commands")}
    return sorted(every, key=lambda workload: workload.main.file.source), copies | reasons


def _by_folder(listings: Sequence[Listing]) -> dict[str, list[Listing]]:
    folders: dict[str, list[Listing]] = {}
    for listing in listings:
        folders.setdefault(listing.folder, []).append(listing)
    return folders


def _left(listings: Sequence[Listing], pairs: dict[Listing, Listing]) -> list[Listing]:
    taken = set(pairs.values())
    return [listing for listing in listings if listing not in taken]


def _copies(listings: Sequence[Listing]) -> dict[Listing, str]:
    """A CSV saved again, or a profile of the very calls that a log lists (mask 96)."""
    firsts: dict[object, Listing] = {}
    copies = {}
    for listing in sorted(listings, key=lambda one: (one.kind == "tally", len(one.file.name))):
        if listing.kind == "csv":
            content: object = tuple((e.problem, e.calls, e.baseline_us, e.tuned_us) for e in listing.entries)
        elif listing.kind in ("calls", "tally"):
            content = frozenset(listing.problems.items())
        else:
            continue
        first = firsts.setdefault((listing.folder, content), listing)
        saved_again = listing.kind == "csv" and not _name_other_models([first.stem], [listing.stem])
        if first is not listing and (saved_again or (first.kind, listing.kind) == ("calls", "tally")):
            copies[listing] = f"says the same as {first.file.name}, and is counted there"
    return copies


def _or_unique(log: Listing, csvs: Sequence[Listing]) -> Listing:
    """The tuner's list of distinct lines looks like a log in which every call is made once."""
    if log.kind != "calls":
        return log
    if log.file.name.lower().startswith("unique_"):
        is_unique = not log.has_counts or any(csv.same_order(log) for csv in csvs)
    else:
        listed = [csv.has_counts for csv in csvs if not log.has_counts and csv.same_order(log)]
        is_unique = bool(listed) and all(listed)
    return replace(log, kind="unique") if is_unique else log


def _pair(mains: Sequence[Listing], others: Sequence[Listing], fit: Fit) -> dict[Listing, Listing]:
    """Each main listing's best match in the smallest folder that holds it and any match.

    One file can serve several, as a log does that was tuned twice, but not from another's own branch.
    """
    below: dict[str, list[Listing]] = {}
    for other in others:
        for folder in folder_and_parents(other.folder):
            below.setdefault(folder, []).append(other)
    pairs: dict[Listing, Listing] = {}
    meets_at: dict[Listing, int] = {}
    deepest: dict[Listing, int] = {}
    for main in mains:
        for folder in folder_and_parents(main.folder):
            if fits := {o: rank for o in below.get(folder, []) if (rank := fit(main, o)) is not None}:
                best = min(fits, key=partial(_preference, main, fits, deepest))
                pairs[main], meets_at[main] = best, _depth(folder)
                deepest[best] = max(deepest.get(best, 0), _depth(folder))
                break
    return {main: other for main, other in pairs.items() if meets_at[main] == deepest[other]}


def _preference(
    main: Listing, fits: dict[Listing, int], taken: dict[Listing, int], other: Listing
) -> tuple[int, ...]:
    shared = words(_own_names(main, other)) & words(_own_names(other, main))
    return fits[other], _depth(other.folder), -len(shared), other in taken


def _depth(folder: str) -> int:
    return 0 if folder == "." else folder.count("/") + 1


def _own_folders(one: Listing, other: Listing) -> list[str]:
    """The names of the folders that hold one and not the other."""
    shared = set(folder_and_parents(other.folder))
    return [folder.rpartition("/")[2] for folder in folder_and_parents(one.folder) if folder not in shared]


def _own_names(one: Listing, other: Listing) -> list[str]:
    return [one.stem, *_own_folders(one, other)]


def _name_other_models(names: Sequence[str], others: Sequence[str]) -> bool:
    return bool(words(names) and words(others) and not words(names) & words(others))


def _made_from(csv: Listing, log: Listing) -> int | None:
    """The log, or one rank of it, has the CSV's very shapes and counts."""
    matches = [one for one in (log, *log.ranks) if one.signature == csv.signature]
    return int(not any(map(csv.same_order, matches))) if matches else None


def _same_model(main: Listing, log: Listing) -> int | None:
    """Another log of the tuned model. Its counts change the totals, so it must be close in every way."""
    if any(model_name(name) or any(map(str.isdigit, name)) for name in _own_folders(log, main)):
        return None
    in_order = main.same_order(log)
    if (main.has_counts or not in_order) and _name_other_models(_own_names(main, log), [log.stem]):
        return None
    shared = len(main.shapes.keys() & log.shapes.keys())
    if shared and (shared == len(main.shapes) or 2 * shared > max(len(main.shapes), len(log.shapes))):
        return 0 if in_order else 1 + len(main.shapes) + len(log.shapes) - 2 * shared
    return None


def _same_baselines(csv: Listing, console: Listing) -> int | None:
    return _mostly_shared(csv.baselines.keys(), console.baselines.keys())


def _same_winners(main: Listing, winners: Listing) -> int | None:
    return _mostly_shared(main.winners.keys(), winners.winners.keys())


def _mostly_shared(timings: Set[Timing], others: Set[Timing]) -> int | None:
    """Either file can be cut short, and a tuning file is appended to by every run."""
    return 0 if 2 * len(timings & others) > min(len(timings), len(others)) else None
