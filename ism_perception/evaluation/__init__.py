"""Scoring scenes against annotations: figures, and a report that shows them."""
