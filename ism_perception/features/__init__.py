"""Image to local descriptors: learned (the default) and classic."""
