"""Like operations of different suites, put in one form so that `--by suite` can rank them."""

import re
from collections.abc import Iterator
from operator import itemgetter

import numpy as np
import pandas as pd

from reportgen.model import parameters
from reportgen.model.frames import group_by, map_rows, rows_of
from reportgen.model.grouping import grouped_by
from reportgen.model.names import suite_title, sweep_name
from reportgen.model.run import Run
from reportgen.model.schema import Row
from reportgen.model.units import count_of
from reportgen.model.words import listed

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
_CONFIGURATION = ["op", "backend", "ranks", "workgroups", "threads", "dtype", "redop", "root"]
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
    rows = _out_of_place(run.sweeps[run.sweeps["flag"].isna()])
    like = rows["op"].map({op: _like(op) for op in rows["op"].dropna().unique()})
    rows, like = rows[like.notna()], like.dropna()
    is_pair = like.isin(_POINT_TO_POINT)
    rows = rows.assign(like=like.replace(_TITLES), msg_bytes=_bytes_per_rank(rows, like))
    # rocSHMEM's older tables give the time per message, and a volume may be several messages.
    per_message = (rows["suite"] == "rocshmem") & rows["generation"].isin(("G1", "G2", "G3"))
    rows["latency_us"] = rows["latency_us"].mask(per_message & (rows["workgroups"].fillna(1) > 1))
    pairs, collectives = rows[is_pair], rows[~is_pair].dropna(subset="ranks")
    ranks = collectives["ranks"].astype("str")
    parts = [
        pairs.assign(like=pairs["like"] + " bandwidth", latency_us=np.nan).dropna(subset="bandwidth_gbs"),
        pairs.assign(like=pairs["like"] + " latency", bandwidth_gbs=np.nan).dropna(subset="latency_us"),
        collectives.assign(like=collectives["like"] + ", " + ranks + " ranks", bandwidth_gbs=np.nan),
    ]
    suites = rows["suite"].unique().tolist()
    notes = [
        "Like operations are matched across suites. A size is the bytes "
        "that one rank sends or, for all_gather, receives. Bandwidth is in GB/s of 10^9 bytes. Suites work "
        "out a collective's bandwidth in different ways, so collectives are ranked by time, "
        "at equal rank counts.",
        *(
            f"{suite_title(suite)}'s latency is {_LATENCY_IS[suite]}."
            for suite in suites
            if suite in _LATENCY_IS
        ),
    ]
    matched = pd.concat(parts, ignore_index=True)
    return {"sweeps": _as_like_tests(matched)}, [*notes, *_sources(matched)]


def _out_of_place(rows: pd.DataFrame) -> pd.DataFrame:
    """RCCL times each operation in place too, which the other suites do not."""
    has_both = group_by(rows, ["source", "op"])["placement"].transform("nunique") > 1
    return pd.DataFrame(rows[~(has_both & (rows["placement"] == "in-place"))])


def _like(op: str) -> str | None:
    bare = re.sub(r"^osu|[^a-z]", "", op.lower())
    return next((name for name, spellings in _LIKE_OPS.items() if re.fullmatch(spellings, bare)), None)


def _bytes_per_rank(rows: pd.DataFrame, like: "pd.Series[str]") -> "pd.Series[int]":
    """OSU and IMB give the size of the piece for one peer where RCCL gives the whole buffer."""
    size = rows["volume_bytes"].fillna(rows["msg_bytes"])
    per_peer = rows["suite"].isin(("osu", "imb")) & like.isin(("alltoall", "all_gather"))
    per_peer |= (rows["suite"] == "rocshmem") & (like == "all_gather")
    return size.mask(per_peer, size * rows["ranks"])


def _sources(rows: pd.DataFrame) -> Iterator[str]:
    for like, own in rows.groupby("like"):
        if own["suite"].nunique() > 1:
            logs = grouped_by(rows_of(own.drop_duplicates(["suite", "source"])), itemgetter("suite"))
            used = (
                f"{suite_title(suite)}'s {listed([row['source'] for row in its])}{_effort(its[0])}"
                for suite, its in logs.items()
            )
            yield f"For {like}: {'; '.join(used)}."


def _effort(row: Row) -> str:
    """A kernel of few workgroups cannot fill a link, so its bandwidth is not its library's best."""
    return f", run with {count_of(row['workgroups'], 'workgroup')}" if row["workgroups"] else ""


def _as_like_tests(rows: pd.DataFrame) -> pd.DataFrame:
    """What told a suite's configurations apart becomes a setting, so it no longer makes another test."""

    def setting(logged: str | None, *values: object) -> str | None:
        configuration = sweep_name(dict(zip(_CONFIGURATION, values, strict=True)))
        return parameters.joined({"test": configuration, **parameters.split(logged)})

    rows = rows.assign(logged_settings=map_rows(rows[["logged_settings", *_CONFIGURATION]], setting))
    texts = (
        "backend",
        "dtype",
        "label",
        "placement",
        "redop",
        "bandwidth_unit",
        "latency_basis",
        "bandwidth_basis",
    )
    counts = ("ranks", "workgroups", "threads", "root", "volume_bytes")
    rows = rows.assign(
        **dict.fromkeys((*texts, *counts)), bus_bandwidth_gbs=np.nan, msgs_per_s=np.nan, op=rows["like"]
    )
    return rows.astype(dict.fromkeys(texts, "str") | dict.fromkeys((*counts, "msg_bytes"), "Int64"))
