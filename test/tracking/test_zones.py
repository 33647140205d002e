from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ism_perception import InputError
from ism_perception.tracking.zones import Zones, crossing, direction_name

POINTS = st.tuples(st.integers(1, 9), st.integers(-3, 13))


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(POINTS, max_size=6))
def test_any_path_from_one_side_of_a_bent_line_to_the_other_crosses_it_once_on_balance(stops):
    line, path = np.array([(0, 5), (4, 2), (6, 8), (10, 5)]), [(5, -5), *stops, (5, 15)]
    assert sum(crossing(line, start, end)[1] for start, end in pairwise(path)) == 1


@pytest.mark.parametrize("order", [1, -1])
def test_directions_are_those_of_the_picture_however_a_line_was_drawn(order):
    flat, steep = np.array([(0, 4), (10, 6)])[::order], np.array([(4, 0), (6, 10)])[::order]
    steps = (flat, (5, 0), (5, 9)), (flat, (5, 9), (5, 0)), (steep, (0, 5), (9, 5)), (steep, (9, 5), (0, 5))
    assert [direction_name(step[0], crossing(*step)[1]) for step in steps] == ["down", "up", "right", "left"]
    assert crossing(flat, (11, 0), (11, 9))[1] == 0


def test_zones_that_cannot_be_for_the_frames_are_refused():
    lines = {"gate": np.array([(0, 800), (1900, 800)])}
    with pytest.raises(InputError, match="'gate' lies outside the frames of 640x360"):
        Zones(lines).fitted((640, 360))
    with pytest.raises(InputError, match="other proportions"):
        Zones(lines, size=(1920, 1080)).fitted((640, 480))
    assert Zones(lines, size=(1920, 1080)).fitted((960, 540)).lines["gate"].tolist() == [[0, 400], [950, 400]]
