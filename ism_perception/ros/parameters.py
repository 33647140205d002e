"""Described and validated parameters that accept a value as people type it."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor
from rclpy.node import Node

from ism_perception.errors import InputError
from ism_perception.ros.internals import given_parameters


@dataclass(frozen=True)
class Spec:
    """One parameter. Its default gives its type; a tuple stands for one string or a list of them."""

    default: bool | int | float | str | tuple[str, ...]
    description: str
    live: bool = False
    limits: tuple[float, float] | None = None
    choices: tuple[str, ...] = ()
    or_zero: bool = False
    """Whether 0 is allowed beside the `limits`."""
    show: Callable[[str], str] = str
    """What other nodes may see of a text that can hold a secret."""

    @property
    def expected(self) -> str:
        """The values that it takes, in words."""
        if self.choices:
            return " or ".join(choice or "nothing" for choice in self.choices)
        if self.limits:
            kind = "a number" if isinstance(self.default, float) else "a whole number"
            return f"{'0 or ' * self.or_zero}{kind} from {self.limits[0]:g} to {self.limits[1]:g}"
        return {bool: "true or false", str: "text", tuple: "text or a list of texts"}[type(self.default)]

    def read(self, name: str, value: Any) -> Any:
        """`value` in the parameter's own type: 1 for 1.0 and 'car' for ['car'] are fine."""
        kind: type = type(self.default)
        if self.limits:
            number = value if type(value) in (int, float) else math.nan
            if (self.limits[0] <= number <= self.limits[1] and kind(number) == number) or (
                self.or_zero and number == 0
            ):
                return kind(value)
        elif kind is tuple:
            texts = [value] if isinstance(value, str) else value
            if isinstance(texts, list) and all(isinstance(text, str) for text in texts):
                return tuple(filter(None, texts))
        elif type(value) is kind and (value in self.choices or not self.choices):
            return value
        raise InputError(f"parameter {name}: expected {self.expected}, got {value!r}")

    def descriptor(self) -> ParameterDescriptor:
        descriptor = ParameterDescriptor(
            description=self.description,
            additional_constraints=self.expected,
            read_only=not self.live,
            dynamic_typing=True,
        )
        if self.limits:
            low, high = 0 if self.or_zero else self.limits[0], self.limits[1]
            if isinstance(self.default, float):
                descriptor.floating_point_range = [FloatingPointRange(from_value=float(low), to_value=float(high))]
            else:
                descriptor.integer_range = [IntegerRange(from_value=low, to_value=high)]
        return descriptor


def declare(node: Node, specs: Mapping[str, Spec]) -> dict[str, Any]:
    """Declare parameters and return their values."""
    values = {}
    for name, spec in specs.items():
        # Declaring a bad value would raise before we could name the cause.
        given = given_parameters(node).get(name)
        # An empty list in a parameter file arrives as no value.
        value = spec.default if given is None or given.value is None else spec.read(name, given.value)
        values[name] = value
        if isinstance(value, tuple):
            value = list(value) if len(value) > 1 else "".join(value)
        # Cameras may share a topic, and so its QoS.
        if not node.has_parameter(name):
            shown = spec.show(value) if isinstance(value, str) else value
            node.declare_parameter(name, shown, spec.descriptor(), ignore_override=True)
    return values


def warn_of_misspellings(node: Node, known: Iterable[str]) -> None:
    """ROS ignores a parameter that nobody declares, and so a misspelt one would do nothing in silence.

    Call it after the node's `Input`s are made, which declare their `qos_overrides`.
    """
    names = [*known, *(f"qos_overrides.{name}" for name in node.get_parameters_by_prefix("qos_overrides"))]
    for name in given_parameters(node):
        if name not in names and not node.has_parameter(name):
            hint = "".join(f"; did you mean {match}?" for match in get_close_matches(name, names, 1))
            node.get_logger().warning(f"there is no parameter {name}{hint}")
