"""Like operations of different suites, put in one form so that `--by suite` can rank them."""

import re
from collections.abc import Iterator
from operator import itemgetter

import numpy as np
import pandas as pd

from reportgen.kinds.sweeps.table import SWEEPS
from reportgen.model.frames import group_by, rows_of
from reportgen.model.grouping import grouped_by
from reportgen.model.names import suite_title
from reportgen.model.places import with_places
from reportgen.model.run import Run

_POINT_TO_POINT = ("put", "get")
_LIKE_OPS = {
    "put": r"(?:wg|wave|oshm)?put(?:nbi|bw|latency)?|bw|latency|sendrecv|(?:ib)?(?:write|send)(?:bw|lat)",
    "get": r"(?:wg|wave|oshm)?get(?:nbi|bw|latency)?|(?:ib)?read(?:bw|lat)",
    "all_reduce": r"allreduce|teamreduction|oshmreduce",
    "all_gather": r"allgather|(?:oshm)?fcollect",
    "alltoall": r"alltoall",
    "broadcast": r"bcast|(?:team|oshm)?broadcast",
    "reduce": r"reduce",
    "reduce_scatter": r"(?:team)?reducescatter",
    "barrier": r"(?:oshm|team)?barrier(?:all)?",
}
_TITLES = {"put": "send or put"}
_LATENCY_IS = {
    "rocshmem": "the time to move one volume, measured inside a GPU kernel, with no launch",
    "rccl": "the mean time of one operation among many queued on a stream, as the host sees it",
    "nccl": "the mean time of one operation among many queued on a stream, as the host sees it",
    "osu": "measured on the host: half a round trip, or a collective's mean time over its ranks",
    "imb": "measured on the host: half a round trip, or a collective's mean time over its ranks",
    "perftest": "measured on the host: half a round trip for a write or a send, and a whole one for a read",
}


def comparable(run: Run, name: str) -> tuple[dict[str, pd.DataFrame], list[str]]:
    """The tables to rank by `name`, if they differ from the run's; and what a reader must then know."""
    if name != "suite" or run.sweeps["suite"].nunique() < 2:
        return {}, []
    rows = with_places(run.sweeps[run.sweeps["flag"].isna()], SWEEPS, run.layout)
    like = rows["op"].map({op: _like(op) for op in rows["op"].dropna().unique()})
    rows, like = rows[like.notna()], like.dropna()
    is_pair = like.isin(_POINT_TO_POINT)
    rows = rows.assign(like=like.replace(_TITLES), msg_bytes=_bytes_per_rank(rows, like))
    # rocSHMEM's older tables give the time per message, and a volume may be several messages.
    per_message = (rows["suite"] == "rocshmem") & rows["generation"].isin(("G1", "G2", "G3"))
    rows["latency_us"] = rows["latency_us"].mask(per_message & (rows["workgroups"].fillna(1) > 1))
    pairs, collectives = rows[is_pair].assign(ranks=np.nan), rows[~is_pair].dropna(subset="ranks")
    parts = [
        _best_of_each_suite(
            pairs.assign(like=pairs["like"] + " bandwidth", latency_us=np.nan), "bandwidth_gbs"
        ),
        _best_of_each_suite(
            pairs.assign(like=pairs["like"] + " latency", bandwidth_gbs=np.nan), "latency_us"
        ),
        _best_of_each_suite(collectives.assign(bandwidth_gbs=np.nan), "latency_us"),
    ]
    suites = rows["suite"].unique().tolist()
    notes = [
        "Like operations are matched across suites, each in its best configuration. A size is the bytes "
        "that one rank sends or, for all_gather, receives. Bandwidth is in GB/s of 10^9 bytes. Suites work "
        "out a collective's bandwidth in different ways, so collectives are ranked by time, "
        "at equal rank counts.",
        *(
            f"{suite_title(suite)}'s latency is {_LATENCY_IS[suite]}."
            for suite in suites
            if suite in _LATENCY_IS
        ),
    ]
    best = pd.concat(parts, ignore_index=True)
    return {"sweeps": _as_like_tests(best)}, [*notes, *_chosen(best)]


def _like(op: str) -> str | None:
    bare = re.sub(r"^osu|[^a-z]", "", op.lower())
    return next((name for name, spellings in _LIKE_OPS.items() if re.fullmatch(spellings, bare)), None)


def _bytes_per_rank(rows: pd.DataFrame, like: "pd.Series[str]") -> "pd.Series[int]":
    """OSU and IMB give the size of the piece for one peer where RCCL gives the whole buffer."""
    size = rows["volume_bytes"].fillna(rows["msg_bytes"])
    per_peer = rows["suite"].isin(("osu", "imb")) & like.isin(("alltoall", "all_gather"))
    per_peer |= (rows["suite"] == "rocshmem") & (like == "all_gather")
    return size.mask(per_peer, size * rows["ranks"])


def _best_of_each_suite(rows: pd.DataFrame, metric: str) -> pd.DataFrame:
    """For each suite and operation, the rows of the group that has the best value."""
    rows = rows[rows[metric] > 0]
    best = group_by(rows.assign(cost=SWEEPS[metric].sign * rows[metric]), ["suite", "like", "ranks"])[
        "cost"
    ].idxmin()
    return rows[rows["group"].isin(rows["group"][best])]


def _chosen(rows: pd.DataFrame) -> Iterator[str]:
    firsts = rows.drop_duplicates(["like", "ranks", "suite"]).sort_values(["like", "ranks"], kind="stable")
    for (like, ranks), own in grouped_by(rows_of(firsts), itemgetter("like", "ranks")).items():
        if len(own) > 1:
            used = "; ".join(f"{suite_title(row['suite'])}'s {row['op']} in {row['source']}" for row in own)
            yield f"For {like}{f' on {ranks:.0f} ranks' if ranks else ''}: {used}."


def _as_like_tests(rows: pd.DataFrame) -> pd.DataFrame:
    """Takes away what told a suite's configurations apart."""
    texts = (
        "backend",
        "dtype",
        "label",
        "placement",
        "redop",
        "logged_settings",
        "bandwidth_unit",
        "latency_basis",
        "bandwidth_basis",
    )
    counts = ("workgroups", "threads", "root", "volume_bytes")
    rows = rows.assign(
        **dict.fromkeys((*texts, *counts)), bus_bandwidth_gbs=np.nan, msgs_per_s=np.nan, op=rows["like"]
    )
    return rows.astype(dict.fromkeys(texts, "str") | dict.fromkeys((*counts, "ranks", "msg_bytes"), "Int64"))
