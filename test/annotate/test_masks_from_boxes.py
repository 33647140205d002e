from dataclasses import replace

import cv2
import numpy as np
import pytest
from click.testing import CliRunner
from planted import photo, thing

from ism_perception.annotate import boxes, sam
from ism_perception.cli.main import main
from ism_perception.core.frame import Frame
from ism_perception.data.native_writer import write_dataset
from ism_perception.evaluation.matching import covered
from ism_perception.render.traffic import stills


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    from huggingface_hub import constants  # noqa: F401  It finds the hub's cache when it is first imported.

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))


class Bright:
    """Stands in for SAM: the mask is whatever is bright."""

    def __init__(self, monkeypatch):
        self.encoded = []
        monkeypatch.setattr(boxes, "_sam", lambda: self)

    def encode(self, image):
        self.encoded.append(image.shape[:2])
        return image[..., 0] > 80

    def masks(self, embedding, prompt):
        return [embedding]


@pytest.mark.skipif(not sam.installed(), reason="needs the extra `teach`")
def test_sam_outlines_rendered_cars_from_their_boxes():
    truth = stills(1, seed=2)[0]
    (made,) = boxes.with_masks([replace(truth, objects=tuple(replace(item, mask=None) for item in truth.objects))])
    for pair in zip(truth.objects, made.objects, strict=True):
        true, found = (covered([item], truth.frame.image.shape[:2]) for item in pair)
        assert (true & found).sum() / (true | found).sum() > 0.85
        assert pair[1].model_labelled


def test_a_mask_is_made_once_and_from_a_crop_and_one_that_does_not_fit_is_dropped(monkeypatch):
    network, image = Bright(monkeypatch), np.zeros((3000, 4000, 3), np.uint8)
    cv2.circle(image, (3900, 100), 30, (255, 255, 255), -1)
    objects = thing((3865, 65, 3935, 135), mask=None), thing((3800, 200, 3850, 250), mask=None), thing((0, 0, 5, 5))
    large = replace(photo(*objects), frame=Frame(image=image, name="large"))
    for _ in range(2):
        disc, nothing, drawn = boxes.with_masks([large])[0].objects
        assert (disc.box, disc.mask.sum(), disc.model_labelled) == (
            (3870, 70, 3931, 131),
            image[..., 0].sum() / 255,
            True,
        )
        assert (nothing, drawn) == objects[1:]
    assert network.encoded == [(512, 512)]


def test_a_large_set_gets_masks_in_some_photos_and_for_every_class(monkeypatch):
    Bright(monkeypatch)
    monkeypatch.setattr(boxes, "MAX_PHOTOS", 2)
    monkeypatch.setattr(boxes, "MIN_MASKS", 2)
    dataset = boxes.with_masks([photo(thing((10, 10, 50, 50), mask=None, class_name=name)) for name in "aaaaaaba"])
    for _ in range(2):
        assert [k for k, each in enumerate(dataset) if each.objects[0].mask is not None] == [0, 1, 4, 6]


def test_ism_check_draws_the_masks_or_says_how_to_get_them(tmp_path, monkeypatch):
    Bright(monkeypatch)
    disc = cv2.circle(np.zeros((200, 200, 3), np.uint8), (100, 100), 80, (255, 255, 255), -1)
    boxed = replace(photo(thing((20, 20, 181, 181), mask=None)), frame=Frame(image=disc, name="disc"))
    write_dataset(tmp_path / "set", [boxed])
    sheets = []
    for installed, text in (False, "pip install '.[teach]'"), (True, "Model-labelled masks: 1 of 1"):
        monkeypatch.setattr(sam, "installed", lambda installed=installed: installed)
        sheet = tmp_path / f"{installed}.png"
        assert text in CliRunner().invoke(main, ["check", str(tmp_path / "set"), "--out", str(sheet)]).output
        sheets.append((cv2.imread(str(sheet)) == 255).all(axis=2).sum())
    assert sheets[1] < 0.1 * sheets[0]  # The mask tints the white disc.
