"""Metric 3D from one camera: an object's distance, size and heading, and depth in metres on its pixels."""

from ism_perception.transfer.metric.model import MetricModel
from ism_perception.transfer.metric.surface import absolute_depth, relative_depth
from ism_perception.transfer.metric.training import train_metric

__all__ = ["MetricModel", "absolute_depth", "relative_depth", "train_metric"]
