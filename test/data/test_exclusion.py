import cv2
import numpy as np
import pytest

from ism_perception import InputError
from ism_perception.data.exclusion import excluded_regions


@pytest.mark.parametrize("suffix", [".png", ".jpg"])
def test_white_is_left_out_at_any_resolution(tmp_path, suffix):
    picture = np.zeros((90, 160, 3), np.uint8)
    picture[:30] = 255
    cv2.imwrite(str(path := tmp_path / f"sky{suffix}"), picture)
    assert excluded_regions(path, (320, 180)).all(1).tolist() == [True] * 60 + [False] * 120
    with pytest.raises(InputError, match="proportions, 640x480, got 160x90"):
        excluded_regions(path, (640, 480))


@pytest.mark.parametrize("level", [0, 128, 255])
def test_a_blank_picture_or_a_photo_is_refused(tmp_path, level):
    cv2.imwrite(str(path := tmp_path / "mask.png"), np.full((9, 16), level, np.uint8))
    with pytest.raises(InputError, match="black picture"):
        excluded_regions(path)
