"""Builds the bundled traffic model."""
