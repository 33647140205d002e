import numpy as np

from ism_perception.core.roi import Window
from ism_perception.ism.mdl import select, unexplained


def verify(hypotheses, least=0.0):
    """Hypotheses are (left, right, log-odds) across a strip. Returns those accepted, and who owns each pixel."""
    instances, accepted = np.zeros((10, 300), np.uint16), []

    def free_share(index):
        left, right, _ = hypotheses[index]
        return unexplained(np.ones((10, 50), np.float32), Window(left, 0, right, 10, 50, 10), instances)

    for index, saving in select([hypothesis[2] for hypothesis in hypotheses], free_share, least):
        strip = instances[:, slice(*hypotheses[index][:2])]
        strip[strip == 0] = index + 1
        accepted.append((index, saving))
    return accepted, instances[0]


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
