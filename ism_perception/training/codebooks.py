"""Learns a codebook: a projection, words, and merged occurrences with their annotation patches."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ism_perception.core.arrays import Array
from ism_perception.features.extractors import FINE_STRIDE, STRIDE
from ism_perception.features.sampling import unit_rows
from ism_perception.ism.codebook import PATCH, VALUE_PATCH, Occurrences
from ism_perception.jit.kernels import kernel
from ism_perception.nn.fitting import UNKNOWN
from ism_perception.nn.mlp import MLP
from ism_perception.training.annotations import Canvas
from ism_perception.transfer.channels import Channels
from ism_perception.transfer.neighbourhood import first_sample

DIMENSIONS = 31  # With the log-odds of figure, a cell is 32 numbers.

_SHARE_STEP = 15  # Shares are kept in steps of this many 255ths, which compresses well and costs no accuracy.


@dataclass(frozen=True, kw_only=True, eq=False)
class Sightings:
    """Features seen on or beside training objects: the occurrences before merging. Arrays have one row for each."""

    offsets: Array
    sizes: Array
    """As in `Occurrences`."""
    photos: Array
    canvases: Array
    """Indices of the photo and of the canvas that each comes from."""
    points: Array
    """Where in that canvas's ROI crop it lies."""
    angles: Array | None = None
    """As in `Occurrences`."""


def projection_from(network: MLP, columns: Array, groups: Sequence[int]) -> MLP:
    """Keep the main directions of what a network says about `columns`, and its first group's log-odds.

    Descriptors are then alike when they say alike things about the object, whatever its colour or lighting.
    """
    centring = np.eye(network.outputs) * 3  # Values are on a smaller scale than logits.
    for start, count in zip(np.cumsum([0, *groups]), groups, strict=False):
        centring[start : start + count, start : start + count] = (np.eye(count) - 1 / count) * min(
            1, 2 / np.sqrt(count)
        )
    outputs = network(columns) @ centring
    variances, axes = np.linalg.eigh(np.cov(outputs.T))
    weights = np.zeros((network.outputs, DIMENSIONS + 1))
    weights[:, : min(DIMENSIONS, len(axes))] = (axes / (variances + 0.02 * variances.max()) ** 0.25)[:, ::-1][
        :, :DIMENSIONS
    ]
    bias = -outputs.mean(0) @ weights
    weights = centring @ weights
    weights[:2, -1] = -1, 1
    return network.followed_by(weights, bias)


def describe(projection: MLP, columns: Array) -> Array:
    """(N, D) descriptors."""
    pieces = np.array_split(columns, 1 + len(columns) // 8192)
    return np.concatenate([unit_rows(projection(piece), DIMENSIONS) for piece in pieces])


def cluster(descriptors: Array, count: int, rng: np.random.Generator, *, agglomerative: bool) -> Array:
    """(K, D) words, at most `count`: by average-link agglomeration as in the paper, or by k-means."""
    from scipy.cluster.hierarchy import fcluster, linkage
    from sklearn.cluster import MiniBatchKMeans

    some = np.unique(descriptors[rng.permutation(len(descriptors))[: (12 if agglomerative else 80) * count]], axis=0)
    count = min(count, 1 + len(some) // 12)
    if agglomerative and len(some) > 1:
        members = fcluster(linkage(some, "average"), count, "maxclust") - 1
        centres = np.zeros((members.max() + 1, some.shape[1]))
        np.add.at(centres, members, some)
    else:
        means = MiniBatchKMeans(
            count, init="random", n_init=1, max_iter=5, batch_size=4096, random_state=rng.integers(2**31)
        )
        centres = means.fit(some).cluster_centers_
    return unit_rows(centres.astype(np.float32), some.shape[1])


def nearest_words(descriptors: Array, words: Array) -> Array:
    pieces = np.array_split(descriptors, 1 + len(descriptors) // 2048)
    return np.concatenate([(piece @ words.T).argmax(1) for piece in pieces])


def merge_occurrences(
    sightings: Sightings,
    words: Array,
    bins: Array,
    canvases: Sequence[Canvas],
    channels: Channels,
    *,
    most: int,
    spacing: int,
) -> Occurrences:
    """Merge the sightings that have the same of (N,) `words` and of (N, B) whole-numbered `bins`.

    The `most` best supported are kept. None rests on a single photo, if there are several.
    """
    keys = np.c_[words, bins - bins.min(0)].astype(np.int64)
    flat = np.ravel_multi_index(tuple(keys.T), tuple(keys.max(0) + 1))
    _, first, members, counts = np.unique(flat, return_index=True, return_inverse=True, return_counts=True)
    photos = np.bincount(np.unique(members * (span := sightings.photos.max() + 1) + sightings.photos) // span)
    word_counts = np.bincount(words)[words[first]]
    eligible = np.flatnonzero(photos >= min(2, int(photos.max())))
    kept = np.sort(eligible[np.argsort(-(counts / np.sqrt(word_counts))[eligible], kind="stable")[:most]])
    targets = np.full(len(counts), -1)
    targets[kept] = np.arange(len(kept))

    def mean(rows: Array) -> Array:
        return (np.stack([np.bincount(members, column) for column in rows.T], 1) / counts[:, None])[kept]

    angles = None
    if sightings.angles is not None:
        angles = np.arctan2(*mean(np.c_[np.sin(sightings.angles), np.cos(sightings.angles)]).T).astype(np.float32)
    placed = targets[members], sightings.canvases, sightings.points.astype(np.float32), spacing
    return Occurrences(
        words=words[first][kept].astype(np.int32),
        offsets=mean(sightings.offsets).astype(np.float32),
        sizes=np.exp(mean(np.log(sightings.sizes))).astype(np.float32),
        weights=(counts / word_counts)[kept].astype(np.float32),
        labels=_label_patches(np.stack([canvas.labels for canvas in canvases]), channels, len(kept), placed),
        values=_value_patches(np.stack([canvas.values for canvas in canvases]), channels, len(kept), placed),
        spacing=spacing,
        angles=angles,
    )


def fine(canvas: Canvas) -> Canvas:
    """The canvas with one set of labels for each fine cell, as `merge_occurrences` takes it."""
    return Canvas(canvas.labels[::2, ::2].copy(), canvas.values)


def _label_patches(labels: Array, channels: Channels, count: int, placed: tuple[Array, Array, Array, int]) -> Array:
    """Count labels. A set of possibilities is shared out as the certain examples at the same place suggest."""
    bounds = np.array(channels.label_planes)
    shape = count, PATCH, PATCH, bounds[-1]
    counts, examples = _count_labels(labels, bounds, np.zeros(shape, np.float32), *placed)
    counts = _count_labels(labels, bounds, counts + counts.mean((0, 1, 2)) / 20 + np.float32(1e-6), *placed)[0]
    shares = counts / np.maximum(examples, 1)[..., None]
    return (np.round(shares * (255 / _SHARE_STEP)) * _SHARE_STEP).astype(np.uint8)


def _value_patches(values: Array, channels: Channels, count: int, placed: tuple[Array, Array, Array, int]) -> Array:
    sums, examples = _sum_values(values, count, *placed)
    for start, stop in zip(channels.value_planes, channels.value_planes[1:], strict=False):
        sums[..., start + 1 : stop] /= np.maximum(sums[..., start : start + 1], 1)
        sums[..., start] = np.ceil(sums[..., start] / np.maximum(examples, 1) * (255 / _SHARE_STEP)) * _SHARE_STEP / 255
    return np.round(255 * sums).astype(np.uint8)


@kernel
def _count_labels(
    labels: Array, bounds: Array, expected: Array, targets: Array, canvases: Array, points: Array, spacing: int
) -> tuple[Array, Array]:
    counts, examples = np.zeros_like(expected), np.zeros(expected.shape[:3], np.float32)
    for n in np.flatnonzero(targets >= 0):
        left = first_sample(points[n, 0], PATCH, FINE_STRIDE * spacing) * spacing + spacing // 2
        top = first_sample(points[n, 1], PATCH, FINE_STRIDE * spacing) * spacing + spacing // 2
        target, canvas = targets[n], labels[canvases[n]]
        for row, column in np.ndindex(PATCH, PATCH):
            y = min(max(top + row * spacing, 0), canvas.shape[0] - 1)
            x = min(max(left + column * spacing, 0), canvas.shape[1] - 1)
            examples[target, row, column] += 1
            for channel in range(len(bounds) - 1):
                possible, start, total = canvas[y, x, channel], bounds[channel], np.float32(0)
                if possible == UNKNOWN:
                    continue
                certain = possible & (possible - np.uint64(1)) == 0
                for k in range(0 if certain else bounds[channel + 1] - start):
                    total += expected[target, row, column, start + k] * (possible >> np.uint64(k) & np.uint64(1))
                for k in range(bounds[channel + 1] - start):
                    if possible >> np.uint64(k) & np.uint64(1) and (certain or total > 0):
                        share = 1 if certain else expected[target, row, column, start + k] / total
                        counts[target, row, column, start + k] += share
    return counts, examples


@kernel
def _sum_values(
    values: Array, count: int, targets: Array, canvases: Array, points: Array, spacing: int
) -> tuple[Array, Array]:
    sums = np.zeros((count, VALUE_PATCH, VALUE_PATCH, values.shape[3]), np.float32)
    examples = np.zeros(sums.shape[:3], np.float32)
    for n in np.flatnonzero(targets >= 0):
        left = first_sample(points[n, 0], VALUE_PATCH * spacing, STRIDE) + spacing // 2
        top = first_sample(points[n, 1], VALUE_PATCH * spacing, STRIDE) + spacing // 2
        for row, column in np.ndindex(VALUE_PATCH, VALUE_PATCH):
            y, x = top + row * spacing, left + column * spacing
            examples[targets[n], row, column] += 1
            if 0 <= y < values.shape[1] and 0 <= x < values.shape[2]:
                for k in range(values.shape[3]):
                    sums[targets[n], row, column, k] += values[canvases[n], y, x, k]
    return sums, examples
