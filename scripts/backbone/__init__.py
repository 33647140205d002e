"""Builds the backbone and the background banks that the package ships."""
