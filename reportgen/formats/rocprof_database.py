"""rocpd, the SQLite database that rocprofv3 saves by default: the calls and time of each kernel."""

import re
import sqlite3
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from time import process_time

from reportgen.formats.rocprof_stats import KernelTotal, Totals, by_name, join
from reportgen.kinds.roofline.table import without_descriptor_suffix
from reportgen.model.units import count_of
from reportgen.parsing.contract import Damage, Format, Head, InputFile
from reportgen.parsing.results import Results
from reportgen.parsing.roofline_rows import node_named

_SCHEMA = r"""(?i)CREATE (?:TABLE|VIEW)\s+["'`\[]?rocpd_"""
_SECONDS_ALLOWED, _SECONDS_PER_MIB = 5, 0.5
"""Of CPU time. A view is a program that comes with the file, and it need never end."""
_STEPS_BETWEEN_CHECKS = 10_000
_LONGEST_VALUE_BYTES = 2**24


def _recognises(head: Head) -> bool:
    """The schema's text lies near the start, so another program's database is never opened."""
    is_cut_before_it = head.name.endswith("_results.db") and "CREATE " not in head.text
    return is_cut_before_it or ("rocpd_" in head.text and bool(re.search(_SCHEMA, head.text)))


def _read(file: InputFile, results: Results) -> Totals | None:
    with file.on_disk() as path, _opened(path) as database:
        for log in (Path(f"{path}-wal"), Path(f"{path}-journal")):
            if log.is_file() and log.stat().st_size:
                results.damage(file, None, f"was not closed: what {log.name} holds is not read")
        if not database.execute("SELECT 1 FROM sqlite_master WHERE name = 'kernels'").fetchone():
            results.unread(file, "lacks the view `kernels`, which rocprofv3 adds to its tables")
            return None
        if not (kernels := _kernels(database, file, results)):
            results.remark(file, "holds no kernel launches; rocprofv3 records them with --kernel-trace")
            return None
        return Totals(
            kernels,
            is_database=True,
            has_counters=bool(_only(database, "SELECT 'counted' FROM rocpd_pmc_event LIMIT 1")),
            device=_only(database, "SELECT DISTINCT product_name FROM rocpd_info_agent WHERE type = 'GPU'"),
            node=node_named(_only(database, "SELECT DISTINCT hostname FROM rocpd_info_node")),
        )


@contextmanager
def _opened(path: Path) -> Iterator[sqlite3.Connection]:
    """`immutable` keeps SQLite from locking the file, and from making others beside it."""
    deadline = process_time() + _SECONDS_ALLOWED + _SECONDS_PER_MIB * path.stat().st_size / 2**20
    try:
        uri = f"{path.absolute().as_uri()}?mode=ro&immutable=1"
        with closing(sqlite3.connect(uri, uri=True)) as database:
            database.text_factory = lambda text: text.decode(errors="backslashreplace")
            database.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, _LONGEST_VALUE_BYTES)
            database.set_progress_handler(lambda: process_time() > deadline, _STEPS_BETWEEN_CHECKS)
            # SQLite notices missing pages, but reads the missing end of the last one as zeros.
            if path.stat().st_size % database.execute("PRAGMA page_size").fetchone()[0]:
                raise Damage("is cut off or damaged: it ends within a page")
            yield database
    except (sqlite3.Error, UnicodeDecodeError) as error:
        if process_time() > deadline:
            raise Damage("takes far longer to query than a database of its size should") from error
        raise Damage(f"is cut off or damaged: {error}") from error


def _kernels(database: sqlite3.Connection, file: InputFile, results: Results) -> list[KernelTotal]:
    """GROUP BY would sort every launch's long name on disk, and `top_kernels` may round to microseconds."""
    calls: Counter[str] = Counter()
    durations_ns: Counter[str] = Counter()
    ruined = 0
    for name, duration_ns in database.execute("SELECT name, duration FROM kernels"):
        if not (name and isinstance(name, str) and isinstance(duration_ns, int | float) and duration_ns >= 0):
            ruined += 1
            continue
        if name not in calls:
            results.check_room(file, len(calls))
        calls[name] += 1
        durations_ns[name] += round(duration_ns)
    if ruined:
        results.damage(file, None, f"left out {count_of(ruined, 'kernel call')} without a name or a time")
    return by_name(
        [KernelTotal(None, without_descriptor_suffix(k), n, durations_ns[k]) for k, n in calls.items()]
    )


def _only(database: sqlite3.Connection, query: str) -> str | None:
    """The answer, if there is just one. These tables and their columns differ between releases."""
    with suppress(sqlite3.OperationalError):
        match database.execute(query).fetchmany(2):
            case [(str(answer),)]:
                return answer or None
    return None


FORMAT = Format("rocpd", _recognises, _read, join, magic=b"SQLite format 3\0")
