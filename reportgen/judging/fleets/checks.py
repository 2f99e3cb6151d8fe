"""Every check that a run made of its nodes, as one table: a row for each test on one node, pair or set.

    node  by  test  fault  words  source

- `by` is who judged it: its `peers`, a pass `mark`, its own `log`, or its like within the `node`.
- `fault` is '' if all was well; else 'slow', 'failed', 'missed', or `OPEN` if the check settles nothing.
- `words` tell of the fault: '20% slower in all_reduce, 8 ranks'.
"""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from reportgen.judging.failures import op_of
from reportgen.judging.fleets.alike import NODE, PLACES
from reportgen.judging.fleets.peers import Peers
from reportgen.judging.results import Result, ResultTable
from reportgen.model.words import speed_in_words

SLOW, FAILED, MISSED, OPEN = "slow", "failed", "missed", "open"
_COLUMNS = ["node", "by", "test", "fault", "words", "source"]

Check = tuple[str, str, str, str, str, str]


def checks_of(results: ResultTable, run: int, peers: Sequence[Peers]) -> pd.DataFrame:
    """Those that need no pass marks. A slow node's worst test comes first."""
    outcomes = results.outcomes[results.outcomes["run"] == run]
    parts = [*(_against_peers(sort.members, results) for sort in peers), _by_logs(outcomes, results)]
    return pd.concat(parts, ignore_index=True)


def as_table(checks: Iterable[Check]) -> pd.DataFrame:
    return pd.DataFrame(list(checks), columns=_COLUMNS, dtype=object)


def name_of(result: Result) -> str:
    """Its test's, wherever it ran."""
    return result.judging.describe(dict(result.test_key))


def _against_peers(members: pd.DataFrame, results: ResultTable) -> pd.DataFrame:
    members = members.sort_values("slow_by", ascending=False, kind="stable")
    firsts = members.drop_duplicates("peers").set_index("peers")["result"]
    checks = members[["node"]].assign(
        by="peers" if members["what"].iloc[0] == NODE else "node",
        test=members["peers"].map(firsts.map(lambda result: name_of(results[result]))),
        fault="",
        words="",
        source=members["result"].map(results.frame["source"]),
    )
    checks = checks.astype(object)
    slow = members.dropna(subset="slow_by")
    # Nothing says that a node's folders or files should agree.
    checks.loc[slow.index, "fault"] = np.where(slow["what"].isin(PLACES), OPEN, SLOW)
    checks.loc[slow.index, "words"] = list(
        map(_slowness, slow["what"], slow["label"], slow["slow_by"], slow["test"])
    )
    return checks


def _slowness(what: str, label: str, gap: float, test: str) -> str:
    words = f"{speed_in_words(np.exp(-gap))} than its peers in {test}"
    return words if what == NODE else f"{what} {label} is {words}"


def _by_logs(outcomes: pd.DataFrame, results: ResultTable) -> pd.DataFrame:
    """A crash may leave no more of a test's key than its op."""
    outcomes = outcomes[outcomes["status"].isin(("passed", "failed", "unknown"))]
    firsts = outcomes.drop_duplicates("test")
    ops = {
        test: op_of(results[number]) or "" for number, test in zip(firsts.index, firsts["test"], strict=True)
    }
    checks = pd.DataFrame(
        {
            "node": outcomes["ran_on"],
            "by": "log",
            "test": outcomes["test"].map(ops),
            "fault": outcomes["status"].map({"passed": "", "failed": FAILED, "unknown": OPEN}),
            "words": "",
            "source": outcomes["source"],
        },
        dtype=object,
    )
    not_passed = checks.index[checks["fault"] != ""]
    checks.loc[not_passed, "words"] = [_ending(results[number]) for number in not_passed]
    return checks


def _ending(outcome: Result) -> str:
    test = name_of(outcome) if op_of(outcome) else outcome.source
    return f"{test} failed ({outcome.failure})" if outcome.failure else f"{test} may not have finished"
