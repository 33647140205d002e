"""Metric 3D from one camera: an object's distance, size and heading, and depth in metres on its pixels."""
