import contextlib

import numpy as np
import pytest
from creatures import blank_description, outline
from hypothesis import given, settings
from hypothesis import strategies as st

from ism_perception.describe.query import query
from ism_perception.errors import InputError

NAMED = blank_description(3, 3).with_names({"a": 0, "b": 1, "c": 2})
TRIANGLE = np.array([[0, 30], [0, 0], [40, 0]])
OUTLINES = [
    outline(TRIANGLE, positions=np.array([[0, 3, 10], [0, 0, 10], [4, 0, 22.0]])),
    outline(TRIANGLE * (-2, 2) + 100, mirrored=True),
    outline(TRIANGLE, visible=np.array([True, True, False])),
    outline(TRIANGLE, view=1),
]


def test_answers_come_in_every_unit_and_are_absent_where_unknown():
    _, columns = query(OUTLINES, NAMED, ["distance(a, c)", "Angle(a,1,c)", "position( a )"])
    nan = np.nan
    expected = {
        "distance(a c) px": [50, 100, nan, nan],
        "distance(a c) %": [100, 100, nan, nan],
        "distance(a c) m": [13, nan, nan, nan],
        "angle(a 1 c) deg": [90, 90, nan, nan],
        "x(a) px": [0, 100, 0, nan],
        "y(a) px": [30, 160, 30, nan],
        "x(a) m": [0, nan, nan, nan],
        "y(a) m": [3, nan, nan, nan],
        "z(a) m": [10, nan, nan, nan],
    }
    assert list(columns) == list(expected)
    np.testing.assert_allclose(list(columns.values()), list(expected.values()))


@pytest.mark.parametrize(
    ("where", "rows"),
    [
        (["distance(a,c) > 60px"], [1]),
        (["distance(a, c) <= 13 m"], [0]),
        (["angle(a,b,c) > 80"], [0, 1]),
        (["x(a) > -1 px", "y(a) < 100.5 px"], [0, 2]),
    ],
)
def test_conditions_filter(where, rows):
    assert query(OUTLINES, NAMED, [], where)[0].tolist() == rows


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ("distance(a,c) > 60", "px or % or m"),
        ("distance(a) > 1 m", r"distance\(A, B\)"),
        ("distance(a,d) > 1 m", "a, b, c, got 'd'"),
        ("distance(a,1:1) > 1 px", "one view"),
        ("position(a) > 1 px", "a condition like"),
        ("x(a) > 1,5 px", "a condition like"),
        ("z(a) < 5", "needs depth"),
    ],
)
def test_a_bad_condition_says_why(condition, message):
    with pytest.raises(InputError, match=message):
        query(OUTLINES[1:], NAMED, [], [condition])


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.lists(st.sampled_from([*"(),<>=.-1ab m%:", "x(a)", "distance(", "angle(a,a,a)", "px"]), max_size=7))
def test_any_text_is_answered_or_refused(pieces):
    with contextlib.suppress(InputError):
        assert set(query(OUTLINES, NAMED, [], ["".join(pieces)])[0]) <= {0, 1, 2}
