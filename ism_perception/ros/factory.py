"""Builds rclpy's messages for `ism_perception.msgs.messages`."""

import importlib
from functools import cache
from typing import Any

from ism_perception.msgs.messages import Message


@cache
def _message_class(typename: str) -> type:
    module, _, name = typename.replace("/", ".").rpartition(".")
    return getattr(importlib.import_module(module), name)


def make(typename: str, **fields: Any) -> Message:
    """A message of a type such as 'sensor_msgs/msg/Image'."""
    if "data" not in fields:
        return _message_class(typename)(**fields)
    data, message = fields.pop("data"), _message_class(typename)(**fields)
    # The constructor would copy an ndarray number by number, a thousand times as slowly.
    message.data.frombytes(data)
    return message
