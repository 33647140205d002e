"""The paper's features: Hessian-Laplace interest points, described by shape contexts."""

import math

import cv2
import numpy as np

from ism_perception.core.arrays import Array
from ism_perception.jit.kernels import kernel

RADIUS = 6.0
"""A descriptor's radius, in units of its point's sigma."""
ORIENTATIONS = 6
SECTORS = 8
DIMENSIONS = (1 + 2 * SECTORS) * ORIENTATIONS

_FIRST_SIGMA = 1.6
_LEVELS = 3
"""Scales searched in each octave."""
_FAINTEST = 20.0
"""Grey levels by which the faintest blob that counts stands out."""
_EDGE_RADIUS = 14.0
"""Edges are found in a copy of the image that is shrunk until a descriptor's radius is about this many pixels."""
_CELL = 2


def hessian_laplace(gray: Array) -> Array:
    """(N, 3) float32 x, y and sigma of the blobs in an (H, W) 8-bit image, from a sigma of about 2 pixels up.

    A point is a maximum of the Hessian's determinant in space, and of the normalised Laplacian in scale.
    """
    sigmas = _FIRST_SIGMA * 2 ** (np.arange(_LEVELS + 2) / _LEVELS)
    base = _blur(gray.astype(np.float32), _FIRST_SIGMA)
    found, spacing = [np.empty((0, 3), np.float32)], 1
    while min(base.shape) >= 8:
        octave = np.empty((len(sigmas), *base.shape), np.float32)
        octave[0] = base
        for level, step in enumerate(np.sqrt(np.diff(sigmas**2))):
            octave[level + 1] = _blur(octave[level], step)
        # A Gaussian blob of contrast c has a normalised determinant of (c / 4) squared at its own scale.
        found.append(_blobs(octave, sigmas, (_FAINTEST / 4) ** 2) * np.float32(spacing))
        base, spacing = octave[_LEVELS, ::2, ::2], 2 * spacing
    return np.concatenate(found)


def shape_contexts(gray: Array, points: Array) -> Array:
    """(N, DIMENSIONS) float32 descriptors at (N, 3) x, y and sigma in an (H, W) 8-bit image.

    Each is a histogram of edges, weighted by their strength, over a central disc and two rings of `SECTORS`, and over
    `ORIENTATIONS` that ignore which side is brighter. It is upright. Its length is 1, or less where there is next
    to no edge.
    """
    histograms = np.empty((len(points), _BINS.shape[0], ORIENTATIONS), np.float32)
    half_octaves = np.maximum(np.rint(2 * np.log2(points[:, 2] * RADIUS / _EDGE_RADIUS)), 0).astype(int)
    pyramid = [gray]
    for level in range(half_octaves.max(initial=-1) + 1):
        if level:
            size = [max(round(side / 2 ** (level / 2)), 1) for side in gray.shape[::-1]]
            pyramid.append(cv2.resize(pyramid[max(level - 2, 0)], size, interpolation=cv2.INTER_LINEAR))
        chosen = np.flatnonzero(half_octaves == level)
        if not len(chosen):
            continue
        cells = _edge_cells(pyramid[level])
        zoom = np.divide(pyramid[level].shape, gray.shape) / _CELL
        for rows in np.array_split(chosen, 1 + len(chosen) // 1024):
            x, y, sigma = points[rows].astype(np.float32).T[..., None]
            columns = (x + 0.5 + sigma * _SAMPLES[0]) * float(zoom[1]) - 0.5
            lines = (y + 0.5 + sigma * _SAMPLES[1]) * float(zoom[0]) - 0.5
            histograms[rows] = _BINS @ cv2.remap(cells, columns, lines, cv2.INTER_LINEAR)
    # The square root keeps one strong edge from drowning the rest; the 1 keeps noise from being blown up.
    descriptors = histograms.reshape(len(points), DIMENSIONS)
    return np.sqrt(descriptors / (descriptors.sum(1, keepdims=True) + 1))


def dense_shape_contexts(gray: Array, stride: int, sigma: float) -> Array:
    """(H // stride, W // stride, DIMENSIONS) `shape_contexts` at the centres of a grid's cells."""
    rows, columns = (np.indices((gray.shape[0] // stride, gray.shape[1] // stride)) + 0.5) * stride - 0.5
    points = np.stack([columns, rows, np.full_like(rows, sigma)], -1)
    return shape_contexts(gray, points.reshape(-1, 3)).reshape(*rows.shape, DIMENSIONS)


def _blur(image: Array, sigma: float) -> Array:
    side = 2 * math.ceil(3 * sigma) + 1
    return cv2.GaussianBlur(image, (side, side), sigma)


def _log_polar_bins() -> tuple[Array, Array]:
    """(2, K) offsets in sigmas at which edges are sampled, and the (bins, K) share that each bin takes of each."""
    rings = ((0.0, 1, 0), (0.22, 6, 0), (0.48, 16, 1), (0.68, 16, 2), (0.9, 16, 2))  # radius, samples, ring of bins
    samples = [(radius, turn / count, ring) for radius, count, ring in rings for turn in range(count)]
    radii, turns, ring = np.array(samples).T
    apart = abs((turns * SECTORS - np.arange(SECTORS)[:, None] + SECTORS / 2) % SECTORS - SECTORS / 2)
    sectors = np.maximum(1 - apart, 0)
    bins = np.vstack([ring == 0, sectors * (ring == 1), sectors * (ring == 2)])
    offsets = RADIUS * radii * np.array([np.cos(2 * np.pi * turns), np.sin(2 * np.pi * turns)])
    return offsets.astype(np.float32), (bins / bins.sum(1, keepdims=True)).astype(np.float32)


_SAMPLES, _BINS = _log_polar_bins()


def _edge_cells(gray: Array) -> Array:
    """(H/2, W/2, ORIENTATIONS) float32: the smoothed strength of the Canny edges of each orientation."""
    smooth = cv2.GaussianBlur(gray, (3, 3), 0)
    across, down = cv2.spatialGradient(smooth)
    return cv2.GaussianBlur(_bin_edges(cv2.Canny(across, down, 8, 16, L2gradient=True), across, down), (3, 3), 0)


@kernel
def _bin_edges(edges: Array, across: Array, down: Array) -> Array:
    height, width = edges.shape
    cells = np.zeros(((height + _CELL - 1) // _CELL, (width + _CELL - 1) // _CELL, ORIENTATIONS), np.float32)
    for y in range(height):
        for x in range(width):
            if edges[y, x]:
                dx, dy = np.float32(across[y, x]), np.float32(down[y, x])
                place = (math.atan2(dy, dx) / math.pi + 2) * ORIENTATIONS
                lower, strength = int(place), math.sqrt(dx * dx + dy * dy)
                cells[y // _CELL, x // _CELL, lower % ORIENTATIONS] += strength * (lower + 1 - place)
                cells[y // _CELL, x // _CELL, (lower + 1) % ORIENTATIONS] += strength * (place - lower)
    return cells


@kernel
def _peak(before: float, at: float, after: float) -> float:
    """Where the parabola through three samples, one apart, has its maximum."""
    return (after - before) / (2 * (2 * at - before - after))


@kernel
def _laplacian(image: Array, sigma: float, y: int, x: int) -> float:
    return sigma**2 * abs(image[y, x - 1] + image[y, x + 1] + image[y - 1, x] + image[y + 1, x] - 4 * image[y, x])


@kernel
def _blobs(octave: Array, sigmas: Array, threshold: float) -> Array:
    levels, height, width = octave.shape
    response = np.zeros((height, width), np.float32)
    found = []
    for level in range(1, levels - 1):
        image, least = octave[level], threshold / sigmas[level] ** 4
        for y in range(1, height - 1):
            above, row, below, out = image[y - 1], image[y], image[y + 1], response[y]
            for x in range(width - 2):
                twice = row[x + 1] + row[x + 1]
                mixed = (above[x] - above[x + 2] - below[x] + below[x + 2]) * np.float32(0.25)
                out[x + 1] = (row[x] + row[x + 2] - twice) * (above[x + 1] + below[x + 1] - twice) - mixed * mixed
        for y in range(2, height - 2):
            for x in range(2, width - 2):
                here = response[y, x]
                if here < least:
                    continue
                # Of equal neighbours, the first wins.
                left, right, up, down = response[y, x - 1], response[y, x + 1], response[y - 1, x], response[y + 1, x]
                if here <= max(left, up, response[y - 1, x - 1], response[y - 1, x + 1]):
                    continue
                if here < max(right, down, response[y + 1, x - 1], response[y + 1, x + 1]):
                    continue
                finer = _laplacian(octave[level - 1], sigmas[level - 1], y, x)
                middle = _laplacian(image, sigmas[level], y, x)
                coarser = _laplacian(octave[level + 1], sigmas[level + 1], y, x)
                if finer < middle >= coarser:
                    sigma = sigmas[level] * 2 ** (_peak(finer, middle, coarser) / _LEVELS)
                    found.append((x + _peak(left, here, right), y + _peak(up, here, down), sigma))
    points = np.empty((len(found), 3), np.float32)
    for index, (column, line, sigma) in enumerate(found):
        points[index, 0], points[index, 1], points[index, 2] = column, line, sigma
    return points
