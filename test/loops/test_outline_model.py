from dataclasses import replace

import cv2
import numpy as np
import pytest
from creatures import SIZE, annotated, creature, crop, ring, training_set, without_figure

from ism_perception.errors import InputError
from ism_perception.evaluation.shapes import outline_rms
from ism_perception.loops.model import OutlineModel
from ism_perception.model import model_file
from ism_perception.training.outlines.model import train_outlines


@pytest.fixture(scope="module")
def masks():
    rng = np.random.default_rng(0)
    return [creature(rng, mirrored=k % 3 == 0)[0] for k in range(30)]


@pytest.fixture(scope="module")
def outlines(masks):
    return train_outlines(*training_set(masks), seed=0)


def ellipse(axes):
    return cv2.ellipse(np.zeros(SIZE[::-1], np.uint8), (160, 130), axes, 0, 0, 360, 1, -1)


@pytest.mark.parametrize("size", [(160, 128), (128, 80)])
def test_new_outlines_hug_the_contour_and_correspond_in_any_mirror_and_size(outlines, size):
    rng, distances, sides = np.random.default_rng(1), [], set()
    for k in range(16):
        mask, places = creature(rng, mirrored=k % 2 == 1)
        found = outlines.localize(crop(mask, mirrored=k % 4 > 1, size=size), SIZE)
        assert outline_rms(found.points, annotated(mask)) < 0.6
        assert found.visible.mean() > 0.95 and found.confidences.mean() > 0.6
        distances.append(np.linalg.norm(found.points[:, None] - places, axis=2))
        sides.add(found.mirrored ^ (k % 2 == 1))
    assert np.max(distances, 0).min(0).max() < 8
    assert len(sides) == 1


def test_landmarks_beyond_the_frame_are_cut_off(outlines):
    sample = crop(creature(np.random.default_rng(1), tail=70)[0])
    whole, cut = outlines.localize(sample, SIZE), outlines.localize(sample, (240, SIZE[1]))
    beyond = whole.points[:, 0] > 238
    assert beyond.any() and (cut.visible == whole.visible & ~beyond).all()
    assert cut.points[:, 0].max() == 239


def test_the_landmarks_of_a_missing_head_are_doubted(outlines):
    rng, heads, bodies = np.random.default_rng(1), [], []
    for _ in range(8):
        mask = creature(rng)[0]
        whole, box = outlines.localize(crop(mask), SIZE), annotated(mask).box
        mask[:, :105] = 0
        found = outlines.localize(crop(mask, box=box), SIZE)
        heads.extend(found.visible[whole.points[:, 0] < 75])
        bodies.extend(found.visible[whole.points[:, 0] > 130])
    assert np.mean(heads) < 0.6 < 0.9 < np.mean(bodies)


def test_an_empty_figure_gives_an_outline_that_claims_nothing(outlines, masks):
    found = outlines.localize(without_figure(crop(masks[1])), SIZE)
    assert np.isfinite(found.points).all() and not found.visible.any() and not found.confidences.any()


def test_each_view_has_its_own_landmarks(masks):
    model = train_outlines(*training_set(masks + [ellipse((40 + k % 8, 90)) for k in range(22)]), seed=0)
    side, front = creature(np.random.default_rng(1))[0], ellipse((43, 88))
    found = [model.localize(crop(mask, mirrored=True), SIZE) for mask in (side, front)]
    assert [outline.view for outline in found] == [0, 1] and not found[1].mirrored
    assert outline_rms(found[1].points, annotated(front)) < 0.6


@pytest.mark.parametrize("axes", [[(60, 60)], [(60, 60), (50, 50)], [(0, 0), (1, 1)], [(70, 0)] * 3], ids=str)
@pytest.mark.parametrize("empty", [False, True])
def test_few_round_or_tiny_objects_are_enough(axes, empty):
    masks = [ellipse(ax) for ax in axes]
    objects, crops = training_set(masks)
    model = train_outlines(objects, [(k, without_figure(sample) if empty else sample) for k, sample in crops], seed=0)
    points = model.localize(crop(masks[0]), SIZE).points
    assert np.linalg.norm(points[:, None] - np.add(ring(400, axes[0]), (160, 130)), axis=2).min(1).max() < 3


def test_the_same_seed_gives_the_same_small_file(outlines, masks, tmp_path):
    model_file.write(tmp_path / "first.ism", outlines)
    model_file.write(tmp_path / "second.ism", train_outlines(*training_set(masks), seed=0))
    assert (tmp_path / "first.ism").read_bytes() == (tmp_path / "second.ism").read_bytes()
    assert (tmp_path / "first.ism").stat().st_size < 100_000
    read, sample = model_file.read(tmp_path / "first.ism", OutlineModel), crop(masks[0])
    assert (read.localize(sample, SIZE).points == outlines.localize(sample, SIZE).points).all()


def test_pieces_that_do_not_belong_together_are_refused(outlines, masks):
    with pytest.raises(InputError, match="detector for each"):
        replace(outlines, detectors=())
    with pytest.raises(InputError, match="chooser"):
        replace(outlines, chooser=outlines.chooser[:, 1:].copy()).localize(crop(masks[0]), SIZE)
