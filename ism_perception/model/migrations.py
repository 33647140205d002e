"""Brings the JSON of a model that an earlier release wrote to today's format."""

from typing import Any

from ism_perception.model.model_json import CLASS

_CLASS_FIELDS = "detail", "small_detail", "outlines", "metric", "aspect", "min_height"


def migrated(tree: Any, version: int) -> Any:
    """A malformed tree passes through, and is refused when it is read."""
    if version < 2 and isinstance(tree, dict):  # Format 1 held one class, whose fields were the model's own.
        moved = {name: tree[name] for name in ("name", *_CLASS_FIELDS) if name in tree}
        tree = {name: value for name, value in tree.items() if name not in _CLASS_FIELDS}
        tree["classes"] = [{CLASS: "ObjectClass"} | moved]
    return tree
