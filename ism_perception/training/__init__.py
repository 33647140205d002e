"""Learns a model from annotated photos."""

from ism_perception.training.schedule import train

__all__ = ["train"]
