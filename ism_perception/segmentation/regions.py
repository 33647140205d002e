"""Questions about the regions of a label image."""

import numpy as np

from ism_perception.core.arrays import Array
from ism_perception.jit.kernels import kernel


@kernel
def nearest_pixels(points: Array, instances: Array, id: int, reach: int) -> tuple[Array, Array]:
    """For each point, the nearest pixel of instance `id` within reach, and whether only other instances are there."""
    pixels, covered = np.empty((len(points), 2), np.int64), np.zeros(len(points), np.bool_)
    for n in range(len(points)):
        x, y, least, others = round(points[n, 0]), round(points[n, 1]), np.inf, False
        pixels[n, 0], pixels[n, 1] = x, y
        for radius in range(reach + 1):
            for row in range(max(y - radius, 0), min(y + radius + 1, instances.shape[0])):
                for column in range(x - radius, x + radius + 1, 1 if abs(row - y) == radius else 2 * radius):
                    owner = instances[row, column] if 0 <= column < instances.shape[1] else 0
                    others |= owner != 0
                    if owner == id and (row - y) ** 2 + (column - x) ** 2 < least:
                        least, pixels[n, 0], pixels[n, 1] = (row - y) ** 2 + (column - x) ** 2, column, row
            if least < np.inf:
                break
        covered[n] = others and least == np.inf
    return pixels, covered


@kernel
def largest_regions(labels: Array, step: int, min_share: float) -> Array:
    """(N, 7) for each label but 0: its value, its largest region's box, and that region's pixel nearest its centroid.

    One flood fill over every `step`th pixel serves all labels, where a library would take a pass for each.
    """
    grid = labels[::step, ::step].copy()
    rows, columns = grid.shape
    found, areas, queue = np.zeros((256, 7), np.int64), np.zeros(256, np.int64), np.empty((grid.size, 2), np.int64)
    for row, column in np.ndindex(rows, columns):
        value = np.int64(grid[row, column])
        if value == 0:
            continue
        queue[0, 0], queue[0, 1], grid[row, column], count, done = column, row, 0, 1, 0
        while done < count:
            x, y = queue[done, 0], queue[done, 1]
            done += 1
            for u, v in ((x - 1, y), (x + 1, y), (x, y - 1), (x, y + 1)):
                if 0 <= u < columns and 0 <= v < rows and grid[v, u] == value:
                    queue[count, 0], queue[count, 1], grid[v, u] = u, v, 0
                    count += 1
        if count > areas[value]:
            xs, ys = queue[:count, 0] * step, queue[:count, 1] * step
            middle = np.argmin((xs - xs.mean()) ** 2 + (ys - ys.mean()) ** 2)
            x1, y1 = min(xs.max() + 1 + step // 2, labels.shape[1]), min(ys.max() + 1 + step // 2, labels.shape[0])
            areas[value] = count
            x0, y0 = max(xs.min() - step // 2, 0), max(ys.min() - step // 2, 0)
            found[value] = np.array([value, x0, y0, x1, y1, xs[middle], ys[middle]])
    return found[areas > min_share * grid.size]
