"""Annotations without drawing."""
