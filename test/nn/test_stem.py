import cv2
import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from ism_perception.jit.simd import round_up
from ism_perception.nn.mobilenet import GREY
from ism_perception.nn.stem import stem_weights, stem_windows


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.integers(1, 40), st.integers(1, 40))
def test_windows_times_weights_are_the_strided_convolution(height, width):
    rng = np.random.default_rng(height * 100 + width)
    images, weights = rng.integers(256, size=(2, height, width, 3), dtype=np.uint8), rng.integers(-63, 64, (5, 4, 3, 3))
    size = round_up(height, 16), round_up(width, 16)
    found = stem_windows(images, *size).astype(int) @ stem_weights(weights)[..., 0, 0].T
    for image, own in zip(images, found, strict=True):
        shifted = cv2.copyMakeBorder(image, 0, 18, 0, 18, cv2.BORDER_REPLICATE)[2 : 2 + size[0], 2 : 2 + size[1]]
        padded = np.pad(shifted, ((1, 0), (1, 0), (0, 0)), constant_values=GREY)
        windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (0, 1))[::2, ::2]
        assert np.array_equal(own, np.einsum("hwcyx,ocyx->hwo", windows, weights[:, :3]))
