"""Rebuilds the bundled car model: ``python -m scripts.car_model``. docs/car-model.md describes its data."""
