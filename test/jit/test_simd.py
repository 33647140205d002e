import numba
import numpy as np
import pytest

from ism_perception.jit.simd import bits, filled, floats, larger, largest, load, roots, round_up, store, total

RNG = np.random.default_rng(0)


@pytest.mark.parametrize("count", [2, 8, 64])
def test_arithmetic_agrees_with_numpy_at_any_place(count):
    @numba.njit
    def compute(first, second, result):
        a, b = load(first, 3, count), floats(load(second, 5, count))
        lanes = larger(2 * a - b / 7, 0.5) + roots(b) * filled(np.float32(3), count)
        lanes += 1 - a
        store(result, 1, lanes)
        return total(lanes), largest(lanes)

    first, second = RNG.normal(0, 20, (10, 10)).astype(np.float32), RNG.integers(256, size=99, dtype=np.uint8)
    a, b, result = first.ravel()[3 : 3 + count], second[5 : 5 + count].astype(float), np.zeros(count + 2, np.float32)
    expected = np.maximum(2 * a - b / 7, 0.5) + 3 * np.sqrt(b) + 1 - a
    assert compute(first, second, result) == pytest.approx((expected.sum(), expected.max()), rel=1e-4)
    assert result == pytest.approx([0, *expected, 0], abs=1e-3)


def test_a_tag_in_the_lowest_bits_finds_the_largest_float():
    @numba.njit
    def index_of_largest(values, tags):
        return largest(bits(load(values, 0, 16)) & -16 | load(tags, 0, 16)) & 15

    for values in RNG.random((50, 16), np.float32):
        assert index_of_largest(values, np.arange(16, dtype=np.int32)) == values.argmax()


@pytest.mark.parametrize("place", [-1, 5])
def test_numbas_bounds_check_covers_lanes(place):
    read = numba.njit(boundscheck=True)(lambda values, place: total(load(values, place, 4)))
    assert read(np.ones(8, np.float32), 4) == 4
    with pytest.raises(IndexError):
        read(np.ones(8, np.float32), place)


def test_a_strided_array_is_refused():
    with pytest.raises(numba.TypingError):
        numba.njit(lambda values: total(load(values, 0, 4)))(np.ones(16, np.float32)[::2])


def test_lengths_round_up():
    assert [round_up(length, 8) for length in (0, 1, 8, 9)] == [0, 8, 8, 16]
