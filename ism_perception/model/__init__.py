"""A model and its file."""

from ism_perception.model.model import Model

__all__ = ["Model"]
