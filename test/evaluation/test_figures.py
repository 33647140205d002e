import gc
import json
import re
import subprocess
import sys
import weakref
from dataclasses import replace

import numpy as np
import pytest
from planted import SHAPE, find, photo, scene_of, thing

from ism_perception.core.scene import Cuboid
from ism_perception.errors import InputError
from ism_perception.evaluation.figures import Evaluation
from ism_perception.evaluation.summary import summary

LEFT, RIGHT, ELSEWHERE = (10, 10, 50, 50), (100, 10, 140, 50), (10, 60, 50, 100)


def figures(*pairs, **options):
    evaluation = Evaluation(**options)
    for truth, scene in pairs:
        evaluation.add(truth, scene)
    return json.loads(json.dumps(evaluation.figures()))


def assert_includes(actual, **expected):
    assert {key: actual[key] for key in expected} == pytest.approx(expected)


def test_a_photo_of_one_object_is_judged_by_its_best_detection():
    result = figures((photo(thing(LEFT)), scene_of(find((20, 10, 55, 50), 0.7), find(RIGHT, 0.6))))
    assert_includes(result, coverage=0.75, leakage=200 / 18_400, mask_iou=30 / 45, any_score_mask_iou=30 / 45)


def test_a_detection_under_the_default_score_counts_only_in_the_figures_at_any_score():
    result = figures((photo(thing(LEFT, parts=1)), scene_of(find(LEFT, 0.3), find(RIGHT, 0.2))))
    assert_includes(result, found=0, coverage=0, mask_iou=0, outline_rms=20, part_error=1, recall_body=0, box_ap50=1)
    assert_includes(result, any_score_coverage=1, any_score_mask_iou=1, any_score_part_error=0, any_score_leakage=0)
    assert result["any_score_outline_rms"] < 1
    lines = summary(result).splitlines()
    assert [line.split()[-1] for line in lines if re.match(r" +Mask IoU", line)] == ["0.000", "1.000"]
    assert not [line for line in lines if "Leakage at any score" in line]


def test_a_photo_of_several_is_judged_by_the_detections_that_pass():
    result = figures((photo(thing(LEFT), thing(RIGHT)), scene_of(find(LEFT), find(ELSEWHERE, 0.6), find(RIGHT, 0.4))))
    assert_includes(result, objects=2, found=1, false_alarms=1, box_ap50=(1 + 2 / 3) / 2, matched_mask_iou=1)
    assert_includes(result, coverage=0.5, mask_iou=1 / 3, outline_rms=10, pixel_f_measure=0.5)


def test_parts_of_a_rough_object_are_judged_by_the_detections_that_pass():
    result = figures((photo(thing(LEFT, parts=1, rough=True)), scene_of(find(RIGHT, 0.9), find(LEFT, 0.8))))
    assert_includes(result, recall_body=1, precision_body=0.5)


def test_means_are_over_photos_and_a_frame_without_an_answer_counts():
    small = (10, 10, 20, 20)
    result = figures((photo(thing(small, parts=1)), scene_of(find(small))), (photo(thing(LEFT, parts=1)), scene_of()))
    assert_includes(result, coverage=0.5, part_error=0.5, recall_body=0.5, pixel_recall=100 / 1700)


def test_photos_with_no_objects_give_false_alarms_only():
    result = figures((photo(), scene_of(find(LEFT, 0.5), find(RIGHT, 0.49))), (photo(), scene_of()))
    assert result == {"frames": 2, "objects": 0, "found": 0, "false_alarms": 1}


def test_a_changed_track_id_lowers_idf1():
    frames = [(photo(thing(LEFT, id=7)), scene_of(find(LEFT, track_id=track))) for track in (1, 1, 1, 2)]
    assert figures(*frames)["idf1"] == 0.75


@pytest.mark.parametrize("vague", [{"mask": None}, {"rough": True}])
def test_without_an_exact_mask_there_are_no_figures_of_masks(vague):
    true, found = (Cuboid(centre=np.array([0, 0, z])) for z in (20.0, 21.0))
    result = figures((photo(thing(LEFT, cuboid=true, **vague)), scene_of(find(LEFT, cuboid=found))))
    assert_includes(result, box_ap50=1, position_error_m=1, median_centre_distance_error=0.05)
    assert not [key for key in result if "mask" in key or "pixel" in key or key in ("coverage", "outline_rms")]


def test_pixels_only_leaves_out_ignored_pixels_and_objects():
    ignore = np.zeros(SHAPE, bool)
    ignore[:, 50:60] = True
    result = figures((photo(thing(LEFT), ignore=ignore), scene_of(find((30, 10, 65, 50)))), pixels_only=True)
    assert result == pytest.approx(
        {"frames": 1, "pixel_precision": 0.8, "pixel_recall": 0.5, "pixel_f_measure": 40 / 65}
    )


def test_only_the_worst_frames_are_kept_and_only_as_small_pictures():
    evaluation = Evaluation(pictures=2)
    for width in (35, 25, 40, 30, 38):
        truth = photo(thing(LEFT), name=str(width))
        evaluation.add(truth, scene_of(find((10, 10, 10 + width, 50))))
    pixels = weakref.ref(truth.frame.image)
    del truth
    gc.collect()
    assert pixels() is None
    assert [case.name for case in evaluation.worst.cases] == ["25", "30"]


def test_a_result_of_another_size_is_refused():
    with pytest.raises(InputError, match=r"photo: .*\(200, 100\), got \(8, 6\)"):
        Evaluation().add(photo(), replace(scene_of(), instances=np.zeros((6, 8), np.uint16)))


def test_figures_need_no_matplotlib():
    code = "import sys, ism_perception.evaluation.figures, ism_perception.evaluation.summary; print(*sys.modules)"
    assert "matplotlib" not in subprocess.check_output([sys.executable, "-c", code], text=True).split()
