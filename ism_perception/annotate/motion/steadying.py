"""Video stabilisation: how a camera that drifts or shakes has turned between the frames of a stretch."""

from collections.abc import Sequence

import cv2
import numpy as np

from ism_perception.core.arrays import Array, Box

MAX_DRIFT = 0.25
"""How far the picture may move from the middle frame's, as a share of its width and height."""
_GRID = 12
"""Corners come from this many cells a side, so that a busy part of the picture cannot outvote the rest."""
_MIN_CORNERS = 8
_MIN_SPREAD = 0.1
"""The share of the picture that corners must span to be the scene's, and not one object's."""
_STILL = 0.5
"""Pixels. A corner that moves less has not moved."""


def camera_motions(images: Sequence[Array]) -> dict[int, Array]:
    """For 8-bit BGR frames of one size, the (3, 3) homographies from the middle frame's pixels to each frame's.

    They are exactly the identity for a fixed camera. If the camera is seen to move, a frame that cannot be matched has
    none. Otherwise the scene may be too plain to match, and the camera is taken to be fixed.
    """
    middle = len(images) // 2
    reference = _grey(images[middle])
    corners, motions = _corners(reference), {middle: np.eye(3)}
    for outwards in (range(middle + 1, len(images)), reversed(range(middle))):
        guess = motions[middle]
        for index in outwards:
            if (motion := _register(reference, corners, _grey(images[index]), guess)) is not None:
                motions[index] = guess = motion
    if all(map(is_still, motions.values())):
        return dict.fromkeys(range(len(images)), np.eye(3))
    return dict(sorted(motions.items()))


def is_still(motion: Array) -> bool:
    """Whether the camera has not moved."""
    return np.array_equal(motion, np.eye(3))


def warped(image: Array, motion: Array) -> Array:
    """The image after `motion`, at the same size."""
    if is_still(motion):
        return image
    return cv2.warpPerspective(
        image, motion, image.shape[1::-1], flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE
    )


def inner_box(box: Box, motion: Array, shape: tuple[int, ...]) -> Box:
    """An upright box that lies inside `box` after `motion`, and inside a picture of (H, W)."""
    x, y = _moved(_outline(box), motion).T
    edges = np.r_[np.ceil([x[[0, 3]].max(), y[:2].max()]), np.floor([x[1:3].min(), y[2:].min()])]
    x0, y0, x1, y1 = edges.clip(0, 2 * shape[1::-1]).astype(int).tolist()
    return x0, y0, x1, y1


def _register(reference: Array, corners: Array, grey: Array, guess: Array) -> Array | None:
    """Track the corners by Lucas-Kanade from where `guess` puts them, and fit the motion by RANSAC."""
    if len(corners) < _MIN_CORNERS:
        return None
    aligned = warped(grey, np.linalg.inv(guess))
    # Coarse levels catch a jolt, but a large object misleads them. So a corner that is found without them stays.
    ahead, tracked = corners.copy(), np.zeros(len(corners), bool)
    for levels in (4, 2, 0):
        there, found, _ = cv2.calcOpticalFlowPyrLK(reference, aligned, corners, corners.copy(), maxLevel=levels)
        back, returned, _ = cv2.calcOpticalFlowPyrLK(aligned, reference, there, corners.copy(), maxLevel=levels)
        consistent = (found & returned).ravel().astype(bool) & (np.linalg.norm(back - corners, axis=1) < 1)
        ahead[consistent], tracked = there[consistent], tracked | consistent
    if tracked.sum() < _MIN_CORNERS:
        return None
    before, after = corners[tracked], _moved(ahead[tracked], guess)

    def support(motion: Array) -> int:
        agreeing = before[np.linalg.norm(_moved(before, motion) - after, axis=1) < _STILL]
        spread = len(agreeing) >= _MIN_CORNERS and cv2.contourArea(cv2.convexHull(agreeing)) >= _MIN_SPREAD * grey.size
        return len(agreeing) if spread else 0

    similarity = cv2.estimateAffinePartial2D(before, after, ransacReprojThreshold=_STILL)[0]
    homography = cv2.findHomography(before, after, cv2.RANSAC, _STILL)[0]
    # A motion with more freedom must explain clearly more.
    weighted = [
        (np.eye(3), 1.5),
        (None if similarity is None else np.r_[similarity, [[0, 0, 1]]], 1.2),
        (homography, 1),
    ]
    candidates = [(motion, weight * support(motion)) for motion, weight in weighted if motion is not None]
    best, score = max(candidates, key=lambda pair: pair[1])
    outline = _outline((0, 0, grey.shape[1], grey.shape[0]))
    return best if score and (abs(_moved(outline, best) - outline) <= MAX_DRIFT * outline[2]).all() else None


def _corners(grey: Array) -> Array:
    """(N, 2) float32: at most two in each cell of a grid."""
    found = cv2.goodFeaturesToTrack(grey, 0, 0.001, 6, blockSize=5)
    corners = np.zeros((0, 2), np.float32) if found is None else found.reshape(-1, 2)
    cells = (corners * _GRID // grey.shape[::-1]) @ (1, _GRID)
    return corners[[index for cell in np.unique(cells) for index in np.flatnonzero(cells == cell)[:2]]]


def _grey(image: Array) -> Array:
    """At one exposure, because Lucas-Kanade takes a change of brightness for motion."""
    grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
    return cv2.convertScaleAbs(grey, alpha=100 / max(float(np.median(grey[::4, ::4])), 25))


def _outline(box: Box) -> Array:
    x0, y0, x1, y1 = box
    return np.array([(x0, y0), (x1, y0), (x1, y1), (x0, y1)], np.float32)


def _moved(points: Array, motion: Array) -> Array:
    return cv2.perspectiveTransform(points[None], motion)[0]
