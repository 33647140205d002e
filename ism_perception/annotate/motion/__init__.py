"""A training set from what moves in front of a fixed camera."""
