"""Every fact about what a run ran on, and where the facts disagree."""

from collections.abc import Iterable, Iterator, Sequence
from operator import itemgetter

from reportgen.document.environment import Environment
from reportgen.model.blocks import TONE, Block, Heading, Listing, Prose
from reportgen.model.cutting import MOST_NODES, MOST_ROWS, TOP, cut, first_and_rest
from reportgen.model.data_pages import EXPORT_HINT
from reportgen.model.document import Page, Section
from reportgen.model.environment import fact_title
from reportgen.model.grouping import grouped_by
from reportgen.model.schema import Row, text
from reportgen.model.summary import Item
from reportgen.model.words import listed

PAGE = "Environment"
_SIDE_BY_SIDE = 6
_COLUMNS = tuple(text(name, name.capitalize()) for name in ("fact", "value", "from", "covers", "remark"))
_FOLDER_COLUMNS = (
    text("folder", "Folder"),
    text("own", "Its own facts"),
    text("inherited", "Inherited"),
    text("from", "From"),
)


def environment_section(environment: Environment) -> Section:
    if not environment.stated:
        return Section("environment")
    blocks = list(_differences(environment))
    if blocks:
        blocks.append(Heading("Every fact"))
    blocks.append(Listing(_COLUMNS, _every_fact(environment)))
    blocks += _each_folder(environment)
    remark = "A fact covers its folder and those below. A typed one wins over a captured one."
    page = Page(PAGE, "What it ran on, and where each fact came from", blocks, remark=remark)
    return Section("environment", [page], attention=list(_mismatches(environment)))


def _mismatches(environment: Environment) -> Iterator[Item]:
    """A stale typed version hides an upgrade."""
    if not any(row["origin"] == "typed" for row in environment.stated):
        return
    for folder in environment.of_folder:
        captured = environment.facts.of_folder(folder, ["captured"])
        for key, typed in environment.facts.of_folder(folder, ["typed"]).items():
            if captured.get(key, typed) != typed:
                said = f"{fact_title(key)} is typed as {typed[0]}, but the logs say {listed(captured[key])}"
                yield Item("warning", "Mismatch", said, PAGE)


def _differing_keys(environment: Environment) -> list[str]:
    """The details of the GPU last. Many hosts' names would leave no folders that agree."""
    keys = []
    for key, values in environment.values.items():
        by_folder = {tuple(facts[key]) for facts in environment.of_folder.values() if key in facts}
        if len(by_folder) > 1 and not (key == "host" and len(values) > _SIDE_BY_SIDE):
            keys.append(key)
    return sorted(keys, key=lambda key: key.startswith("gpu_"))


def _differences(environment: Environment) -> Iterator[Block]:
    """Folders that agree share a column or, if that would be too wide, a row."""
    keys, of_folder = _differing_keys(environment), environment.of_folder
    if not keys:
        return
    folders = (folder for folder, facts in of_folder.items() if facts.keys() & keys)
    alike = grouped_by(folders, lambda folder: _cells(environment, folder, keys))
    yield Heading("Where folders differ")
    if len(alike) <= _SIDE_BY_SIDE:
        headers = [listed(own, 2) for own in alike.values()]
        yield _grid("Fact", headers, zip(map(fact_title, keys), zip(*alike, strict=True), strict=True))
        return
    facts = cut(keys, _SIDE_BY_SIDE, "facts that differ")
    rows = cut([(listed(own), values) for values, own in alike.items()], MOST_ROWS, "sets of folders")
    yield _grid("Folders", list(map(fact_title, facts.shown)), rows.shown)
    yield from (*facts.remarks(), *rows.remarks())


def _cells(environment: Environment, folder: str, keys: Sequence[str]) -> tuple[str, ...]:
    facts, inherited = environment.of_folder[folder], environment.facts.inherited_by(folder)
    return tuple(listed(facts.get(key, [])) + (" (inherited)" if key in inherited else "") for key in keys)


def _each_folder(environment: Environment) -> Iterator[Block]:
    """Where a reader looks up a folder that the other tables count among 'and 11 more'."""
    everyone = environment.of_folder.values()
    keys = [key for key in environment.values if len({tuple(facts.get(key, ())) for facts in everyone}) > 1]
    if not keys:
        return
    folders, rows = cut(list(environment.of_folder), MOST_NODES, "folders"), []
    for folder in folders.shown:
        facts, parents = environment.of_folder[folder], environment.facts.inherited_by(folder)
        said = {key: f"{fact_title(key)} {listed(facts[key])}" for key in keys if key in facts}
        above = dict.fromkeys(parents[key] for key in said if key in parents)
        rows.append(
            {
                "folder": folder,
                "own": "; ".join(said[key] for key in said if key not in parents) or None,
                "inherited": "; ".join(said[key] for key in said if key in parents) or None,
                "from": ", ".join("the top folder" if parent == "." else parent for parent in above) or None,
            }
        )
    yield Heading("Each folder")
    yield Prose(
        folders.after("Facts that hold for every folder are not repeated here.", EXPORT_HINT), "remark"
    )
    yield Listing(_FOLDER_COLUMNS, rows)


def _grid(corner: str, headers: Sequence[str], rows: Iterable[tuple[str, Sequence[str]]]) -> Listing:
    """A row is its name, and a text for each header."""
    return Listing(
        [text("name", corner), *(text(str(at), header) for at, header in enumerate(headers))],
        [{"name": name} | {str(at): cell or None for at, cell in enumerate(cells)} for name, cells in rows],
    )


def _every_fact(environment: Environment) -> list[Row]:
    """One row for each value, however many files state it."""
    file_counts = environment.table.groupby(["key", "origin", "value"]).size().to_dict()
    scoped = len({row["folder"] for row in environment.stated}) > 1
    rows = []
    for key in environment.values:
        stated = sorted(environment.by_key[key], key=lambda row: row["origin"] != "typed")
        typed = {row["value"] for row in stated if row["origin"] == "typed"}
        named, rest = first_and_rest(list(grouped_by(stated, itemgetter("origin", "value")).items()), TOP)
        for (origin, value), same in named:
            folders = ["everything" if row["folder"] == "." else row["folder"] for row in same]
            if len(same) > 1 and all(facts.get(key) == [value] for facts in environment.of_folder.values()):
                folders = ["everything"]
            row = {
                "fact": fact_title(key),
                "value": value,
                "from": _source(same[0], file_counts[key, origin, value]),
                "covers": listed(folders) if scoped else None,
            }
            if typed and value not in typed:
                row |= {"remark": "differs from the typed value", TONE: "warning"}
            rows.append(row)
        if rest:
            rows.append(
                {"fact": fact_title(key), "value": f"and {len(rest):,} more, which `reportgen export` lists"}
            )
    return rows


def _source(first: Row, count: int) -> str:
    if first["origin"] == "typed":
        return "typed"
    where = f"{first['source']}:{first['line']}" if first["line"] else first["source"]
    return f"{where} and {count - 1:,} more" if count > 1 else str(where)
