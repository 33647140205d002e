"""Dead-leaves images: overlapping shapes with the statistics of photos, no object and no terms attached."""

from collections.abc import Iterator

import cv2
import numpy as np

from ism_perception.core.arrays import Array


def dead_leaves(count: int, size: tuple[int, int]) -> Iterator[Array]:
    """`count` BGR pictures of (width, height) `size`, the same on every machine."""
    rng = np.random.RandomState(0)  # Unlike a Generator's, its stream never changes.
    for index in range(count):
        card, saturation = np.full((256, 320, 3), 114, np.uint8), (0.1, 0.3, 1)[index % 3]
        for radius in np.sort(np.minimum(2 / rng.rand((30, 100, 300, 900)[index % 4]) ** 0.9, 200))[::-1]:
            colour = np.clip(
                rng.uniform(-30, 285) * (1 - saturation) + rng.uniform(0, 255, 3) * saturation, 0, 255
            ).tolist()
            shape = (
                (rng.rand(2) * (320, 256)).tolist(),
                (radius * np.exp(rng.randn(2) * 0.8 + 1)).tolist(),
                rng.choice((0, rng.uniform(0, 180))),
            )
            if rng.rand() < 0.5:
                cv2.ellipse(card, shape, colour, -1)
            else:
                cv2.fillConvexPoly(card, cv2.boxPoints(shape).astype(np.int32), colour)
        yield cv2.resize(card, size, interpolation=cv2.INTER_AREA)
