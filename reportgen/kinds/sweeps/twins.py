"""RCCL and NCCL time each test in place and out of place. Where the two agree, one line stands for both."""

import pandas as pd

from reportgen.kinds.sweeps.points import METRICS
from reportgen.kinds.sweeps.table import SWEEPS
from reportgen.model.frames import first_known, group_numbers, rows_at

WIDEST_GAP = 0.2
_NEIGHBOURS = 4


def agreeing_twins(shown: pd.DataFrame, rows: pd.DataFrame) -> set[int]:
    """The shown curves that were run in place, and say nothing that their out-of-place twins do not.

    Twins agree if they have the same sizes and flags, and no four neighbouring sizes are typically further
    apart than `WIDEST_GAP`. A crowd's examples go with its median.
    """
    curves = shown.drop_duplicates("curve").set_index("curve")
    keys = rows_at(rows, curves["at"]).set_axis(curves.index)
    is_in_place, is_out_of_place = (keys["placement"] == name for name in ("in-place", "out-of-place"))
    if not (is_in_place.any() and is_out_of_place.any()):
        return set()
    same = [name for name in SWEEPS.key if name != "placement"]
    keys = keys.assign(is_example=~curves["role"].isin(("", "median")))
    pair = group_numbers(keys, [*same, "source", "node", "device", "logged_settings", "is_example"])
    pair = pair[(is_in_place | is_out_of_place) & ~keys["is_example"]]
    pair = pair[(pair.map(pair.value_counts()) == 2) & (is_in_place.groupby(pair).transform("sum") == 1)]
    points = shown.assign(pair=shown["curve"].map(pair), value=first_known(shown[list(METRICS)]))
    points = points.loc[points["pair"].notna(), ["pair", "size", "curve", "value", "flagged"]]
    is_twin = points["curve"].map(is_in_place)
    both = points[is_twin].merge(points[~is_twin], "outer", on=["pair", "size"], suffixes=("", " out"))
    # An empty message's time is noise.
    both = both[both["size"] != 0]
    ratios = (both["value"] / both["value out"]).mask(both["value"] == both["value out"], 1)
    typical = ratios.groupby(both["pair"]).rolling(_NEIGHBOURS).median().droplevel(0)
    typical = typical.fillna(ratios.groupby(both["pair"]).transform("median"))
    agrees = typical.between(1 / (1 + WIDEST_GAP), 1 + WIDEST_GAP) & (both["flagged"] == both["flagged out"])
    agreeing = curves.loc[both.loc[agrees.groupby(both["pair"]).transform("all"), "curve"].unique()]
    crowds = agreeing.loc[agreeing["role"] == "median", "family"]
    return {*agreeing.index, *curves.index[curves["family"].isin(crowds)]}
