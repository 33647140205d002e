"""Learns to tell a model's classes from everyday things."""

from ism_perception.core.arrays import Array
from ism_perception.nn.mlp import MLP
from ism_perception.training.context import TrainingContext


def train_everyday_head(training: TrainingContext, evidence: Array, classes: Array, photos: Array) -> MLP | None:
    return None
