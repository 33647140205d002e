import json
from dataclasses import dataclass, field
from typing import Any, Literal, Optional

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ism_perception.core.arrays import Array
from ism_perception.errors import InputError
from ism_perception.model.model_json import from_tree, to_tree

quick = settings(derandomize=True, deadline=None, max_examples=100, database=None)


@dataclass(frozen=True)
class Learned:
    stride: int


@dataclass(frozen=True)
class Classic:
    stride: int


@dataclass(frozen=True, kw_only=True)
class Whole:
    features: Learned | Classic | None = None
    size: Optional[tuple[Literal["length", "width"], float]] = None  # noqa: UP045
    views: dict[str, tuple[Classic, ...]] = field(default_factory=dict)
    mirrored: bool = False
    info: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Pair:
    first: Array
    second: Array | None = None

    def __post_init__(self):
        assert self.first.shape[0]


strides = st.integers(-(2**62), 2**62)
finite = st.floats(allow_nan=False, allow_infinity=False)
words = st.sampled_from(["$class", "$array", "stride", "Classic", "0", "width"]) | st.text(max_size=3)
trees = st.recursive(
    st.none() | st.booleans() | st.integers() | finite | words,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(words, inner, max_size=3),
    max_leaves=6,
)
wholes = st.builds(
    Whole,
    features=st.none() | st.builds(Learned, strides) | st.builds(Classic, strides),
    size=st.none() | st.tuples(st.sampled_from(["length", "width"]), finite),
    views=st.dictionaries(words, st.lists(st.builds(Classic, strides), max_size=2).map(tuple), max_size=2),
    mirrored=st.booleans(),
    info=st.dictionaries(words, trees, max_size=2),
)


def round_trip(value):
    arrays = {}
    return from_tree(json.loads(json.dumps(to_tree(value, arrays))), type(value), arrays, "model")


@quick
@given(wholes)
def test_values_come_back_equal(value):
    assert round_trip(value) == value


@quick
@given(st.sampled_from(["features", "size", "views", "mirrored", "info"]), trees)
def test_any_tree_gives_a_value_that_can_be_stored_again_or_an_input_error(name, tree):
    try:
        value = from_tree({"$class": "Whole", name: tree}, Whole, {}, "model")
    except InputError as error:
        assert str(error).startswith(f"model.{name}")
    else:
        assert round_trip(value) == value


def test_numpy_scalars_become_python_numbers():
    loaded = round_trip(Whole(features=Learned(np.int32(8)), size=("width", 2), mirrored=np.True_))
    assert (type(loaded.features.stride), type(loaded.size[1]), loaded.mirrored) == (int, float, True)


def test_a_field_that_the_file_lacks_takes_its_default():
    assert from_tree({"$class": "Whole"}, Whole, {}, "model") == Whole()


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"features": {"$class": "Popen", "stride": 1}}, "model.features: expected Learned or Classic or None"),
        ({"features": {"$class": "Learned"}}, "missing 1 required positional argument: 'stride'"),
        ({"features": {"$class": "Learned", "stride": True}}, "model.features.stride: expected int, got True"),
        ({"features": {"$class": "Learned", "stride": 2**63}}, "expected int"),
        ({"size": ["width"]}, "expected 2 values or None"),
        ({"size": ["depth", 1]}, "model.size[0]: expected 'length' or 'width', got 'depth'"),
        ({"size": ["width", float("nan")]}, "expected a finite number"),
        ({"size": ["width", 10**400]}, "expected a finite number"),
        ({"views": {"side": [3]}}, "model.views['side'][0]: expected Classic, got 3"),
        ({"__class__": 1}, "expected the fields of Whole, got '__class__'"),
    ],
)
def test_a_wrong_value_is_named_by_its_place(fields, message):
    with pytest.raises(InputError) as caught:
        from_tree({"$class": "Whole"} | fields, Whole, {}, "model")
    assert message in str(caught.value)


def test_an_array_serves_one_field():
    tree = {"$class": "Pair", "first": {"$array": "0"}, "second": {"$array": "0"}}
    with pytest.raises(InputError, match=r"model\.second: expected an array of its own"):
        from_tree(tree, Pair, {"0": np.ones(1)}, "model")


def test_any_failure_of_a_class_own_checks_is_an_input_error():
    with pytest.raises(InputError, match="model: tuple index out of range"):
        from_tree({"$class": "Pair", "first": {"$array": "0"}}, Pair, {"0": np.array(1.0)}, "model")
