"""Nested dataclasses as a JSON tree that points into a table of arrays, and back.

The tree never chooses what is built: the type hints of the class that the caller asks for do.
"""

import dataclasses
import functools
import reprlib
import sys
import types
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

import numpy as np

from ism_perception.core.arrays import Array
from ism_perception.errors import InputError

ARRAY, CLASS = "$array", "$class"


def to_tree(value: object, arrays: dict[str, Array]) -> Any:
    """The JSON form of `value`. Its arrays are added to `arrays`."""
    if isinstance(value, np.ndarray):
        name = str(len(arrays))
        arrays[name] = np.asarray(value, order="C")
        return {ARRAY: name}
    if dataclasses.is_dataclass(value):
        cls: Any = type(value)
        return {CLASS: cls.__name__} | {name: to_tree(getattr(value, name), arrays) for name in _fields(cls)}
    if isinstance(value, dict):
        return {key: to_tree(item, arrays) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return [to_tree(item, arrays) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def from_tree(tree: Any, hint: Any, arrays: dict[str, Array], where: str) -> Any:
    """The value of type `hint` that `tree` describes. The arrays that it uses are taken out of `arrays`.

    `where` names the value in the `InputError` that is raised when the tree does not fit the type.
    """
    if hint is Any:
        return tree
    hint = _choose(tree, hint, where)
    origin, arguments = get_origin(hint), get_args(hint)
    if _is_array(hint):
        if tree[ARRAY] not in arrays:
            raise InputError(f"{where}: expected an array of its own, got {reprlib.repr(tree[ARRAY])}")
        return arrays.pop(tree[ARRAY])
    if dataclasses.is_dataclass(hint):
        return _build(tree, hint, arrays, where)
    if origin is dict:
        return {key: from_tree(tree[key], arguments[1], arrays, f"{where}[{reprlib.repr(key)}]") for key in tree}
    if origin is tuple:
        hints = arguments[:1] * len(tree) if ... in arguments else arguments
        return tuple(from_tree(item, hints[index], arrays, f"{where}[{index}]") for index, item in enumerate(tree))
    return float(tree) if hint is float else tree


def _choose(tree: Any, hint: Any, where: str) -> Any:
    """`hint`, or the member of that union, whose outermost level fits the tree."""
    options = get_args(hint) if get_origin(hint) in (Union, types.UnionType) else (hint,)
    fitting = [option for option in options if _fits(tree, option)]
    if sum(map(dataclasses.is_dataclass, fitting)) > 1:
        fitting = [option for option in fitting if option.__name__ == tree[CLASS]]
    if not fitting:
        names = " or ".join(map(_name, options))
        raise InputError(f"{where}: expected {names}, got {reprlib.repr(tree)}")
    return fitting[0]


def _fits(tree: Any, hint: Any) -> bool:
    origin, arguments = get_origin(hint), get_args(hint)
    if _is_array(hint):
        return isinstance(tree, dict) and isinstance(tree.get(ARRAY), str)
    if dataclasses.is_dataclass(hint):
        return isinstance(tree, dict) and CLASS in tree
    if origin is dict:
        return isinstance(tree, dict)
    if origin is tuple:
        return isinstance(tree, list) and (... in arguments or len(tree) == len(arguments))
    if origin is Literal:
        return any(type(tree) is type(choice) and tree == choice for choice in arguments)
    if hint is float:
        return type(tree) in (int, float) and abs(tree) <= sys.float_info.max
    if hint is int:
        return type(tree) is int and tree.bit_length() < 64
    if hint in (bool, str, type(None)):
        return type(tree) is hint
    raise TypeError(f"a model cannot hold a field of type {hint}")


def _build(tree: dict[str, Any], cls: Any, arrays: dict[str, Array], where: str) -> Any:
    hints = _fields(cls)
    if unknown := tree.keys() - hints.keys() - {CLASS}:
        raise InputError(f"{where}: expected the fields of {cls.__name__}, got {reprlib.repr(min(unknown))}")
    values = {name: from_tree(tree[name], hints[name], arrays, f"{where}.{name}") for name in hints if name in tree}
    try:
        return cls(**values)
    except Exception as error:  # A class's own checks may trip in any way over values that it never expected.
        raise InputError(f"{where}: {error}") from error


@functools.cache
def _fields(cls: Any) -> dict[str, Any]:
    hints = get_type_hints(cls)
    return {field.name: hints[field.name] for field in dataclasses.fields(cls) if field.init}


def _is_array(hint: Any) -> bool:
    return get_origin(hint) is get_origin(Array)


def _name(hint: Any) -> str:
    if get_origin(hint) is Literal:
        return " or ".join(map(repr, get_args(hint)))
    if get_origin(hint) is tuple and ... not in get_args(hint):
        return f"{len(get_args(hint))} values"
    return "array" if _is_array(hint) else {float: "a finite number", type(None): "None"}.get(hint, hint.__name__)
