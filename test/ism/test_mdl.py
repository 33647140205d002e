import numpy as np

from ism_perception.core.roi import Window
from ism_perception.ism.mdl import select, take_pixels, won_share


def verify(hypotheses, least=0.0):
    """Hypotheses are (left, right, log-odds) across a strip, and may add their p(figure) from left to right.

    Returns those accepted, and who owns each pixel.
    """
    owners, held, accepted = np.zeros((10, 300), np.uint16), np.zeros((10, 300), np.uint8), []

    def crop(index):
        left, right, _, *figure = hypotheses[index]
        return np.tile(np.repeat(np.float32(figure or [1]), 50), (10, 1)), Window(left, 0, right, 10, 50, 10)

    for index, saving in select([each[2] for each in hypotheses], lambda k: won_share(*crop(k), held), least):
        left, right = hypotheses[index][:2]
        mask = np.ones((10, right - left), np.uint8)
        take_pixels(mask, (left, 0, right, 10), *crop(index), owners, held, index + 1, saving >= 0)
        accepted.append((index, saving))
    return accepted, owners[0]


def test_a_hidden_car_wins_back_the_pixels_that_its_neighbour_is_unsure_of():
    accepted, owners = verify([(0, 150, 4, 0.99, 0.99, 0.6), (100, 160, 3, 0.95)])
    assert accepted == [(0, 4), (1, 3)]
    assert np.bincount(owners).tolist() == [140, 100, 60]


def test_a_copy_wins_nothing():
    assert verify([(0, 100, 4, 0.9), (2, 102, 3.9, 0.93)])[0] == [(0, 4)]


def test_an_unlikely_hypothesis_takes_only_free_pixels():
    _, owners = verify([(0, 150, 4, 0.99, 0.99, 0.6), (100, 160, -1, 0.95)], least=-3)
    assert np.bincount(owners).tolist() == [140, 150, 10]


def test_a_phantom_between_two_cars_is_rejected():
    accepted, _ = verify([(0, 100, 4), (55, 155, 3.5), (110, 210, 3.8)])
    assert [index for index, _ in accepted] == [0, 2]


def test_a_partly_hidden_car_survives_with_the_pixels_that_are_left():
    accepted, owners = verify([(0, 100, 4), (70, 170, 3)])
    assert [index for index, _ in accepted] == [0, 1]
    assert 0 < accepted[1][1] < 3
    assert np.bincount(owners).tolist() == [130, 100, 70]


def test_a_lower_threshold_only_lengthens_the_answer():
    rng = np.random.default_rng(0)
    hypotheses = [(left, left + 40, rng.normal(0, 3)) for left in rng.integers(0, 260, 40).tolist()]
    short, long = verify(hypotheses, 2)[0], verify(hypotheses, -9)[0]
    assert long[: len(short)] == short != long
    assert [saving for _, saving in long] == sorted((saving for _, saving in long), reverse=True)


def test_a_hypothesis_with_next_to_no_figure_explains_nothing():
    figure, held = np.zeros((50, 50), np.float32), np.zeros((50, 50), np.uint8)
    figure[20:23, 20:23] = 1
    assert not list(select([3.0], lambda _: won_share(figure, Window(0, 0, 50, 50, 50, 50), held), -9))
