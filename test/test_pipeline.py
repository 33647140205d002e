from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import cv2
import numpy as np
import pytest

from ism_perception import Camera, InputError, Method, Model, Pipeline, open_dataset
from ism_perception.core.arrays import bounding_box, box_ious, region
from ism_perception.evaluation.figures import Evaluation
from ism_perception.nn.mlp import MLP
from ism_perception.render.traffic import street
from ism_perception.segmentation.coarse_mask import CoarseMaskHead
from ism_perception.segmentation.mask_refinement import MaskRefinementHead
from ism_perception.segmentation.segmenter import Segmenter


@pytest.fixture(scope="module")
def photos():
    return list(street(6, seed=3, fps=0.5))


@pytest.fixture(scope="module")
def pipeline(car):
    return Pipeline(car)


def figures(pipeline, photos):
    evaluation = Evaluation(min_height=40)
    for photo in photos:
        evaluation.add(photo, pipeline(photo.frame.image, photo.frame.camera))
    return evaluation.figures()


def test_rendered_cars_come_back_with_parts_and_metres(pipeline, photos):
    found = figures(pipeline, photos)
    assert found["found"] >= 0.75 * found["objects"] > 5
    assert found["matched_mask_iou"] > 0.85
    assert found["part_error"] < 0.25
    assert found["distance_error"] < 0.15
    assert found["depth_shape_error_m"] < found["flat_shape_error_m"]


@pytest.mark.parametrize("refinement", ["before", "after", "off"])
def test_the_papers_own_steps_segment_cars_too(car, photos, refinement, monkeypatch):
    for head, name in (CoarseMaskHead, "probabilities"), (CoarseMaskHead, "value"), (MaskRefinementHead, "__call__"):
        monkeypatch.delattr(head, name)
    method = Method(refinement=refinement, sharpen=False)
    assert figures(Pipeline(car, method=method), photos)["matched_mask_iou"] > (0.4 if refinement == "off" else 0.7)


@pytest.mark.parametrize("method", [Method(voting=False), Method(transfer=False)])
def test_a_step_that_is_left_out_changes_the_masks(car, pipeline, photos, method):
    image = photos[0].frame.image
    ablated, whole = Pipeline(car, method=method, min_score=0.01)(image), Pipeline(car, min_score=0.01)(image)
    assert ablated.detections
    assert [each.score for each in ablated.detections] != [each.score for each in whole.detections] or (
        ablated.parts != whole.parts
    ).any()


def test_the_images_and_the_detections_agree(car, photos):
    frame = photos[0].frame
    scene = Pipeline(car, channels=["normals"], probabilities=True)(frame.image, frame.camera)
    on = scene.instances > 0
    assert [detection.id for detection in scene.detections] == np.unique(scene.instances[on]).tolist() != []
    for layer in (scene.parts > 0, np.isfinite(scene.depth), np.isfinite(scene.relative_depth)):
        assert np.array_equal(layer, on)
    assert np.linalg.norm(scene.channels["normals"][on], axis=1) == pytest.approx(1, abs=1e-3)
    for detection in scene.detections:
        mask = scene.instances == detection.id
        assert mask[region(detection.box)].sum() == mask.sum()
        assert box_ious(np.array([detection.box]), np.array([bounding_box(mask)])) > 0.7
        assert detection.probabilities["parts"].sum(2) == pytest.approx(1, abs=1e-3)
        assert (detection.probabilities["parts"].argmax(2) + 1 == scene.parts[region(detection.box)])[
            mask[region(detection.box)]
        ].mean() > 0.9
        assert np.array_equal(np.isfinite(detection.landmarks.positions[:, 2]), detection.landmarks.visible)
        assert all((scene.parts[region(part.box)] == part.value).any() for part in detection.parts)


@pytest.mark.parametrize("output", ["parts", "depth", "landmarks"])
def test_an_output_alone_is_what_it_is_among_all(pipeline, photos, output):
    frame = photos[0].frame
    whole, alone = pipeline(frame.image, frame.camera), pipeline(frame.image, frame.camera, outputs=[output])
    assert [(each.box, each.score) for each in alone.detections] == [
        (each.box, each.score) for each in whole.detections
    ]
    assert np.array_equal(alone.parts, whole.parts) == alone.parts.any() == (output == "parts")
    assert np.array_equal(alone.depth, whole.depth, equal_nan=True) == (output == "depth")
    for found, expected in zip(alone.detections, whole.detections, strict=True):
        assert np.array_equal(found.outline, expected.outline) == bool(len(found.outline)) == (output == "landmarks")
        assert (found.position is not None) == (output == "depth")


@pytest.mark.parametrize("name", ["car", "model"])
def test_scores_need_no_output_and_boxes_hardly_any(request, photos, name):
    pipeline = Pipeline(request.getfixturevalue(name))
    whole, bare = (pipeline(photos[0].frame.image, outputs=outputs) for outputs in (["masks"], []))
    assert [each.score for each in bare.detections] == [each.score for each in whole.detections]
    boxes = (np.array([each.box for each in scene.detections]) for scene in (bare, whole))
    assert box_ious(*boxes).diagonal().min() > 0.7
    assert whole.instances.any() and not bare.instances.any()


def test_boxes_of_a_bundled_class_need_no_roi_crop(pipeline, photos, monkeypatch):
    monkeypatch.delattr(Segmenter, "features")
    assert pipeline(photos[0].frame.image, outputs=[]).detections


@pytest.mark.parametrize("name", ["car", "model"])
def test_an_object_that_is_described_alone_is_what_it_is_among_all(request, photos, name):
    pipeline = Pipeline(request.getfixturevalue(name))
    for frame in (photo.frame for photo in photos[:3]):
        whole = pipeline(frame.image, frame.camera)
        for expected, bare in zip(whole.detections, pipeline(frame.image, outputs=[]).detections, strict=True):
            alone = pipeline(frame.image, frame.camera, only_for=lambda _, box, wanted=bare.box: box == wanted)
            on = whole.instances == expected.id
            assert np.array_equal(alone.instances > 0, on)
            assert np.array_equal(alone.parts, whole.parts * on)
            assert [each.id for each in alone.detections if len(each.outline)] == [expected.id]
            assert np.array_equal(alone.detections[expected.id - 1].position, expected.position)


def test_a_frame_may_have_a_least_height_of_its_own(car, pipeline, photos):
    image = photos[0].frame.image
    own, set_up, usual = pipeline(image, min_height=90), Pipeline(car, min_height=90)(image), pipeline(image)
    boxes = [[each.box for each in scene.detections] for scene in (own, set_up, usual)]
    assert boxes[0] == boxes[1] != boxes[2]


def test_a_bundled_and_a_trained_model_do_not_both_report_one_object(car, model, photos):
    image = photos[0].frame.image
    boxes = np.array([each.box for each in Pipeline([car, replace(model, name="sedan")])(image).detections])
    assert len(boxes) and np.triu(box_ious(boxes, boxes), 1).max() < 0.5


def test_objects_in_an_excluded_region_are_left_out(pipeline, photos):
    image = photos[0].frame.image
    first, *others = pipeline(image).detections
    exclude = np.zeros(image.shape[:2], bool)
    exclude[region(first.box)] = True
    boxes = [each.box for each in pipeline(image, exclude=exclude).detections]
    assert first.box not in boxes
    assert {each.box for each in others if not exclude[region(each.box)].any()} <= set(boxes)
    with pytest.raises(InputError, match="image's shape"):
        pipeline(image, exclude=exclude[1:])


def test_classes_of_one_model_share_its_search_and_an_object_gets_one(car, photos):
    apart, together = Pipeline([car, Model.load("truck")]), Pipeline(Model.load("traffic").select(["car", "truck"]))
    assert apart._detector.is_final
    for photo in photos[:2]:
        found, expected = (each(photo.frame.image).detections for each in (apart, together))
        assert (
            [(each.class_name, each.box) for each in found] == [(each.class_name, each.box) for each in expected] != []
        )


def test_nothing_metric_is_invented_without_a_camera(pipeline, photos):
    scene = pipeline(photos[0].frame.image)
    assert np.isnan(scene.depth).all()
    assert np.isfinite(scene.relative_depth).any()
    assert {detection.position for detection in scene.detections} == {None}


def test_a_lower_score_only_adds_detections(car, pipeline, photos):
    lenient, added = Pipeline(car, min_score=0), 0
    for photo in photos:
        few, many = pipeline(photo.frame.image), lenient(photo.frame.image)
        count = len(few.detections)
        assert [detection.score for detection in few.detections] == [
            detection.score for detection in many.detections if detection.score >= 0.5
        ]
        assert np.array_equal(few.instances, np.where(many.instances <= count, many.instances, 0))
        added += len(many.detections) - count
    assert added


def test_threads_inside_and_outside_change_nothing(car, pipeline, photos):
    images = [photo.frame.image for photo in photos]
    with ThreadPoolExecutor(3) as pool:
        scenes = list(pool.map(Pipeline(car, threads=2), images))
    for image, scene in zip(images, scenes, strict=True):
        assert (scene.parts != pipeline(image).parts).mean() < 1e-4


@pytest.mark.parametrize("scale", [0.25, 5])
def test_an_object_of_any_size_is_found(car, photos, scale):
    photo, obj = max(((photo, obj) for photo in photos for obj in photo.objects), key=lambda pair: pair[1].mask.sum())
    image = cv2.resize(photo.frame.image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    scene = Pipeline(car, min_height=20 if scale < 1 else None)(image)
    assert any(
        np.allclose(np.array(found.box) / scale, obj.box, atol=0.15 * len(obj.mask)) for found in scene.detections
    )


def test_a_small_object_gets_the_small_close_up_on_the_full_grid(car, pipeline, photos):
    for box, detail in ((0, 0, 90, 60), car.classes[0].small_detail), ((0, 0, 180, 120), car.classes[0].detail):
        crop = pipeline.close_up(photos[0].frame.image, box)
        assert crop.image.shape[1::-1] == detail.size
        assert (crop.window.width, crop.window.height) == car.classes[0].detail.size


def test_a_close_up_follows_the_pipelines_method(car, pipeline, photos):
    image, box = photos[0].frame.image, photos[0].objects[0].box
    blunt = Pipeline(car, method=Method(sharpen=False)).close_up(image, box).figure
    sharp = pipeline.close_up(image, box).figure
    assert np.array_equal(blunt[::2], blunt[1::2])
    assert not np.array_equal(sharp[::2], sharp[1::2])


def test_small_close_ups_tell_what_full_ones_do(car, pipeline, photos):
    both, full = (
        figures(pipeline, photos),
        figures(Pipeline(replace(car, classes=(replace(car.classes[0], small_detail=None),))), photos),
    )
    assert both != full
    for name in "matched_mask_iou", "part_error", "distance_error":
        assert both[name] == pytest.approx(full[name], abs=0.03)


def test_close_ups_with_different_channels_are_refused(car):
    (kind,) = car.classes
    channels = kind.detail.channels
    renamed = replace(channels, discrete=(channels.discrete[0], replace(channels.discrete[1], name="zones")))
    with pytest.raises(InputError, match="same channels"):
        replace(kind, small_detail=replace(kind.small_detail, channels=renamed))


@pytest.mark.parametrize("shape", [(1, 1), (2, 700), (700, 3), (37, 53)])
def test_a_tiny_or_thin_frame_is_an_empty_scene(pipeline, shape):
    scene = pipeline(np.zeros((*shape, 3), np.uint8))
    assert (scene.detections, scene.depth.shape) == ((), shape)


def test_a_view_or_a_read_only_array_serves(pipeline, photos):
    image = photos[0].frame.image
    view = np.ascontiguousarray(image[..., ::-1])[..., ::-1]
    view.flags.writeable = False
    assert np.array_equal(pipeline(view).parts, pipeline(image).parts)


@pytest.mark.parametrize(
    ("image", "cause"),
    [
        (None, "NoneType"),
        (np.zeros((9, 9), np.uint8), r"\(9, 9\)"),
        (np.zeros((9, 9, 3)), "float64"),
        (np.zeros((0, 9, 3), np.uint8), "9x0"),
    ],
)
def test_a_bad_image_is_named(pipeline, image, cause):
    with pytest.raises(InputError, match=cause):
        pipeline(image)


def test_another_cameras_calibration_is_refused(pipeline):
    with pytest.raises(InputError, match="calibration"):
        pipeline(np.zeros((9, 9, 3), np.uint8), Camera(fx=1, fy=1, cx=0, cy=0, size=(640, 480)))


@pytest.mark.parametrize("setting", [{"min_score": 2}, {"min_height": 1}, {"channels": ["heat"]}, {"threads": 0}])
def test_bad_settings_are_refused(car, setting):
    with pytest.raises(InputError, match="expected"):
        Pipeline(car, **setting)


def test_a_mistyped_method_is_refused():
    with pytest.raises(InputError, match="befor'"):
        Method(refinement="befor")


def test_a_model_whose_stages_do_not_fit_is_refused(model):
    outputs = model.verifier.network.outputs
    network = MLP((np.zeros((7, outputs), np.float32),), (np.zeros(outputs, np.float32),))
    with pytest.raises(InputError, match="do not fit"):
        Pipeline(replace(model, verifier=replace(model.verifier, network=network)))


def test_a_missing_model_is_named_with_the_bundled_ones():
    with pytest.raises(InputError, match=r"lorry: no such model.*\(traffic, car"):
        Model.load("lorry")


def test_a_car_that_fills_the_frame_is_found_once(pipeline, data):
    counts = []
    for photo in open_dataset(data / "cars_side/train")[::8]:
        boxes = np.reshape([each.box for each in pipeline(photo.frame.image, outputs=[]).detections], (-1, 4))
        counts.append(np.count_nonzero(box_ious(boxes, np.array([photo.objects[0].box])) > 0.3))
    assert counts.count(1) >= 0.8 * len(counts)
