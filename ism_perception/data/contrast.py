"""Pixels of more than 8 bits, to 8 bits: one rule for photos, videos and messages."""

import math

import numpy as np

from ism_perception.core.arrays import Array

_SAMPLE = 20_000
_PERCENTILES = 0.5, 50, 99.5
_MIN_LEVELS = 64
"""The narrowest window of whole numbers, so that a blank frame's noise is not amplified much."""
_NARROW = 0.35, 0.55
"""The darkest over the brightest value, from where the window starts to leave zero to where it fits the values."""
_MARGIN = 0.1
_SMOOTHING, _MAX_STEP = 0.1, 0.02
_MAX_SLACK = 16


class Contrast:
    """Maps a window of values to 0..255. Use one for each sequence of frames, or a new one for a lone picture.

    A picture that fills 10, 12, 14 or 16 bits keeps its top 8. A narrow band, as a thermal camera gives, is
    stretched. The window rests on percentiles, so hot pixels do not count, and it has no steps as the values change.
    From frame to frame it moves by 2% of its width at most, unless the scene has left it.

    >>> Contrast()(np.array([[0, 1024, 4095]], np.uint16)).tolist()
    [[0, 64, 255]]
    >>> Contrast()(np.array([[29_000, 29_500, 30_000]], np.uint16)).tolist()
    [[20, 128, 235]]
    """

    def __init__(self) -> None:
        self._window: Array | None = None

    def __call__(self, values: Array) -> Array:
        """uint8 values of the same shape, (H, W) or (H, W, C). NaN becomes 0."""
        if values.dtype == np.uint8:
            return values
        # An odd stride meets every colour of a Bayer mosaic.
        stride = math.isqrt(values.shape[0] * values.shape[1] // _SAMPLE) | 1
        sample = values[::stride, ::stride]
        sample = sample[np.isfinite(sample)]
        if not sample.size:
            return np.zeros(values.shape, np.uint8)
        # Dead pixels and the border that rectifying leaves are 0, and what is out of range has the largest value.
        measured = sample[(sample != 0) & (sample != 65_535)]
        sample = measured if measured.size > sample.size / 4 else sample
        low, median, high = np.percentile(sample, _PERCENTILES)
        wanted = np.array(_window(sample, low, high), float)
        held = self._window
        if held is not None and held[0] <= median <= held[1] and np.ptp(held) < _MAX_SLACK * np.ptp(wanted):
            limit = _MAX_STEP * np.ptp(held)
            wanted = held + np.clip(_SMOOTHING * (wanted - held), -limit, limit)
        self._window = wanted
        scaled = (values.astype(np.float32) - np.float32(wanted[0])) * np.float32(256 / np.ptp(wanted))
        return np.fmin(np.fmax(scaled, 0), 255).astype(np.uint8)


def _window(sample: Array, low: float, high: float) -> tuple[float, float]:
    """The values that become black and white."""
    whole = sample.dtype.kind != "f"
    half = max((0.5 + _MARGIN) * (high - low), _MIN_LEVELS / 2 if whole else 1e-3 * abs(high), 1e-30)
    band = (low + high) / 2 - half, (low + high) / 2 + half
    if not whole or low < 0:
        return band
    if high > 255 and (not (sample % 256).any() or not (sample % 257).any()) and sample.max() < 2**16:
        return 0, 2**16  # An 8-bit picture that was widened.
    high = max(high, _MIN_LEVELS)
    full_scale = 4 ** math.ceil(math.log2(high) / 2)
    # Just past one full scale, the window grows towards the next.
    top = min(4 * high**2 / full_scale, full_scale)
    narrow = float(np.interp(low / high, _NARROW, (0, 1)))
    return narrow * band[0], narrow * band[1] + (1 - narrow) * top
