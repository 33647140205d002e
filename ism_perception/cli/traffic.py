"""What `ism calibrate` and `ism count` share."""

from ism_perception.core.arrays import Array
from ism_perception.model import Model

_SMALLEST = 20


def search_height(model: Model, image: Array) -> int | None:
    """The shortest vehicle to search for in frames that are small; None where the model's own values serve."""
    height = max(len(image) // 12, _SMALLEST)
    return height if height < model.min_height else None
