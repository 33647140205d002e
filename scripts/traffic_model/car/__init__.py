"""The data sets from which the car class learns its parts, depth and heading."""
