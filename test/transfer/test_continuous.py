import numpy as np
import pytest
from codebooks import occurrences, placed

from ism_perception.transfer.channels import FIGURE_AND_GROUND, Channels, ContinuousChannel
from ism_perception.transfer.continuous import LEVELS, transfer_values


def transferred(values, weights=(1,), **options):
    """Each of `values`, from -1 to 1, is the whole patch of one occurrence at the same place."""
    values = np.atleast_2d(values)
    components = values.shape[1]
    channels = Channels((FIGURE_AND_GROUND,), (ContinuousChannel("own", (-1.0,) * components, (1.0,) * components),))
    patches = np.c_[np.full(len(values), 255), np.round((values + 1) * 127.5)][:, None, None].repeat(3, 1).repeat(3, 2)
    support = placed(occurrences(len(values), values=patches), *((k, 27.5, 27.5, w) for k, w in enumerate(weights)))
    return transfer_values(support, channels, 0, (64, 48), **options)


@pytest.mark.parametrize("value", [-1, -0.613, 0.02, 0.4, 1])
def test_the_parabola_recovers_a_value_between_levels(value):
    assert transferred([value])[3, 3, 0] == pytest.approx(value, abs=0.005)


def test_without_the_parabola_values_are_levels():
    level = (transferred([0.4], parabola=False)[3, 3, 0] + 1) / 2 * (LEVELS[1] - 1)
    assert level == pytest.approx(13, abs=1e-4)


def test_the_likeliest_value_wins_where_a_mean_would_invent_one():
    assert transferred([[-0.8], [0.7]], (0.4, 0.6))[3, 3, 0] == pytest.approx(0.7, abs=0.005)


def test_a_vector_is_chosen_whole():
    normals = np.array([(0.6, 0.0, -0.8), (-0.6, 0.64, -0.48), (-0.6, -0.8, 0.0)])
    assert transferred(normals, (0.5, 0.3, 0.3))[3, 3] == pytest.approx(normals[0], abs=0.01)


def test_unreached_cells_continue_their_neighbours_and_no_support_gives_nan():
    assert transferred([0.4]) == pytest.approx(0.4, abs=0.005)
    assert np.isnan(transferred([0.4], (0,))).all()
