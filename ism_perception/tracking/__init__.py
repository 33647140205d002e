"""Following objects from frame to frame."""

from ism_perception.tracking.tracker import Tracker

__all__ = ["Tracker"]
