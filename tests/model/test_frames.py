import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from reportgen.model import frames
from reportgen.model.schema import declare, real, text, whole

TABLE = declare(
    "t",
    "T",
    (text("same", ""), text("unknown", ""), text("own", "")),
    (whole("n", ""), real("x", "")),
    placed=False,
)


@pytest.mark.parametrize("rows", [3, 4, 9])
def test_columns_of_one_value_are_like_any_other(rows, monkeypatch):
    monkeypatch.setattr(frames, "_CHUNK_ROWS", 4)
    cells = [{"same": "a", "own": f"b{n}", "x": 1.5} for n in range(rows)]
    frame = frames.frame_of_blocks(TABLE, [(1, *map(row.get, TABLE.by_name)) for row in cells])
    pd.testing.assert_frame_equal(frame, frames.frame_of(TABLE, cells))
    for positions in ([2, 0, 2], []):
        pd.testing.assert_frame_equal(
            frames.rows_at(frame, positions), frame.iloc[positions], check_index_type=False
        )
    frame.loc[0, ["same", "n"]] = "z", 7
    assert (frame["same"].tolist(), frame["n"].count()) == (["z"] + ["a"] * (rows - 1), 1)


CELLS = st.tuples(
    st.sampled_from([None, "a", "b"]), st.sampled_from([None, 1, 2]), st.sampled_from([None, 0.5, 2.0])
)


@given(
    st.lists(CELLS, max_size=12),
    st.permutations(["own", "n", "x", "unknown"]),
    st.integers(1, 4),
    st.booleans(),
)
def test_group_numbers_are_those_of_pandas(cells, names, count, as_objects):
    frame = frames.frame_of(TABLE, [dict(zip(("own", "n", "x"), row, strict=True)) for row in cells])
    frame = frame.astype(object) if as_objects else frame
    expected = frame.groupby(names[:count], sort=False, dropna=False).ngroup()
    assert frames.group_numbers(frame, names[:count]).tolist() == expected.tolist()
