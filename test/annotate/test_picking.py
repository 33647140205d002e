import cv2
import numpy as np
import pytest

from ism_perception.annotate.teaching import picking
from ism_perception.core.camera import Camera
from ism_perception.core.frame import Frame


def scene(number, shift=0):
    blocks = np.random.default_rng(number).integers(256, size=(6, 8, 3), dtype=np.uint8)
    return np.roll(cv2.resize(blocks, (160, 120), interpolation=cv2.INTER_NEAREST), shift, axis=1)


def test_the_first_frames_show_each_scene_however_long_it_lasts(monkeypatch):
    monkeypatch.setattr(picking, "_MAX_CANDIDATES", 32)
    lengths = {0: 60, 1: 8, 2: 4}
    frames = [Frame(image=scene(k, n % 3), name=f"{k}-{n}") for k, length in lengths.items() for n in range(length)]
    assert sorted(name[0] for name in picking.varied(frames, 3)) == ["0", "1", "2"]


def test_blurred_frames_come_last_and_blank_ones_and_repeats_never():
    images = {"blurred": cv2.blur(scene(0), (9, 9)), "sharp": scene(0), "again": scene(0), "other": scene(1)}
    frames = [Frame(image=image, name=name) for name, image in (images | {"black": scene(0) * 0}).items()]
    assert picking.varied(frames, 9) == ["sharp", "other", "blurred"]
    assert picking.varied(frames[-1:], 9) == []


def test_a_shrunk_frame_keeps_its_rays():
    camera = Camera(fx=3000, fy=3100, cx=1900, cy=1000, size=(3840, 2160))
    frame = picking.shrunk(Frame(image=np.zeros((2160, 3840, 3), np.uint8), name="large", camera=camera))
    assert frame.camera.size == frame.image.shape[1::-1] == (1920, 1080)
    assert frame.camera.rays([100, 50]) == pytest.approx(camera.rays([200.5, 100.5]))
