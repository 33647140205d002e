"""Data sets in, frames in, results out."""
