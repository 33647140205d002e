"""From a frame to a scene: proposals, verification, segmentation, MDL, 3D pose and LOOPS."""

import math
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from ism_perception.core.arrays import Array, Box, box_intersections
from ism_perception.core.batches import Batches
from ism_perception.core.camera import Camera
from ism_perception.core.frame import check_frame_size
from ism_perception.core.roi import RoiCrop, Window
from ism_perception.core.scene import Detection, Landmarks, Part, Scene
from ism_perception.core.stopwatch import Stopwatch
from ism_perception.errors import InputError
from ism_perception.ism import mdl
from ism_perception.ism.boxes import whole_boxes
from ism_perception.ism.search import Hypothesis
from ism_perception.jit.kernels import plain
from ism_perception.loops.landmarks import NO_LANDMARKS, find_landmarks
from ism_perception.model.detector import Detector
from ism_perception.model.label_map import LabelMap
from ism_perception.model.model import Model
from ism_perception.model.object_class import MIN_HEIGHT, ObjectClass
from ism_perception.nn.graph import RUNTIME_ERRORS
from ism_perception.pose.measured import check_depth
from ism_perception.pose.model import cut_sides
from ism_perception.pose.placement import Placement, place
from ism_perception.segmentation import compositor
from ism_perception.segmentation.instances import Candidate, Instance, accept, lowest_rival, score_of, share_out
from ism_perception.segmentation.method import Method
from ism_perception.segmentation.segmenter import Segmentation, Segmenter
from ism_perception.transfer.channels import RELATIVE_DEPTH

MIN_SCORE = 0.001
"""Nothing less likely than this is reported, whatever `min_score` is."""
OUTPUTS = frozenset({"masks", "parts", "depth", "landmarks"})
"""What can be left out. 'depth' is both depth images, the cuboids, and the positions of parts and landmarks. Each of
the others brings the masks with it."""

type Found = Iterable[tuple[ObjectClass, list[Hypothesis]]]


class Pipeline:
    """Finds the objects of one or more models in single frames. It keeps nothing between them, and is thread-safe.

    Args:
        models: One model, or several whose classes have different names.
        threads: Threads for one frame.
        min_score: The least probability of a detection, from 0 to 1.
        min_height: The shortest object searched for, in pixels; None for each class's default.
        channels: The further channels to transfer, from `Model.channel_names`.
        probabilities: Whether detections carry each label's probability.
        method: The method's switches.

    `min_score`, `min_height` and `channels` may be assigned between frames.

    >>> from ism_perception.render.traffic import stills
    >>> frame = stills(1, seed=2)[0].frame
    >>> scene = Pipeline(Model.load("car"))(frame.image, frame.camera)
    >>> scene.detections[0].class_name, scene.depth.shape == frame.image.shape[:2]
    ('car', True)
    """

    def __init__(
        self,
        models: Model | Sequence[Model],
        *,
        threads: int = 1,
        min_score: float = 0.5,
        min_height: float | None = None,
        channels: Sequence[str] = (),
        probabilities: bool = False,
        method: Method | None = None,
    ) -> None:
        self.models = (models,) if isinstance(models, Model) else tuple(models)
        names = [model.name for model in self.models]
        if not names or threads < 1:
            raise InputError(f"expected at least one model and one thread, got {len(names)} and {threads}")
        self._label_map = LabelMap([kind for model in self.models for kind in model.classes])
        self._classes = {kind.name: kind for model in self.models for kind in model.classes}
        self._descriptions = {model.name: model.description for model in self.models if model.description}
        self.part_names, self.channel_labels = self._label_map.part_names, self._label_map.channel_labels
        self.min_score, self.min_height, self.channels = min_score, min_height, channels
        self.probabilities, self.method = probabilities, method or Method()
        self._check_settings(min_height, channels)
        self._batches = Batches(threads)
        try:
            self._detector = Detector(self.models, self._batches, threads)
            self._segmenters, self._occurrences = {}, {}
            for model in self.models:
                for kind in model.classes:
                    planes = kind.detail.channels.label_planes[-1], kind.detail.channels.value_planes[-1]
                    self._segmenters[kind.name] = Segmenter(model.extractor, kind.detail, kind.small_detail)
                    self._occurrences[kind.name] = model.search.codebook.occurrences.with_planes(*planes)
            self._warm_up()
        except (ArithmeticError, LookupError, ValueError, *RUNTIME_ERRORS) as error:
            cause = str(error).partition("\n")[0][:200]
            raise InputError(
                f"the stages of {names} do not fit each other ({cause}); train or load it again"
            ) from error

    def __call__(
        self,
        image: Array,
        camera: Camera | None = None,
        *,
        depth: Array | None = None,
        min_height: float | None = None,
        channels: Sequence[str] | None = None,
        outputs: Collection[str] = OUTPUTS,
        only_for: Callable[[str, Box], bool] | None = None,
        exclude: Array | None = None,
    ) -> Scene:
        """Find the objects in one frame.

        Args:
            image: (H, W, 3) uint8 BGR.
            camera: Its calibration. Without one there is nothing metric but relative depth.
            depth: Measured float32 metres along the optical axis, registered to the image, at any resolution; NaN or
                0 where unknown. It needs the camera. `Detection.position_source` tells which objects it placed.
            min_height: The shortest object for this frame, in place of the pipeline's.
            channels: The further channels for this frame, in place of the pipeline's.
            outputs: Those of `OUTPUTS` to compute. The others are empty, and the rest of the scene is the same,
                but that a dense search's boxes are rougher without the masks.
            only_for: Tells from an object's class and box whether it gets those outputs.
            exclude: (H, W) booleans. No time is spent on an object whose box has its centre there.

        Returns:
            The detections, and (H, W) images of instances, parts and depth in metres.
        """
        min_height = self.min_height if min_height is None else min_height
        channels = self.channels if channels is None else channels
        self._check_settings(min_height, channels)
        _check_input(image, camera, depth, exclude)
        if unknown := set(outputs) - OUTPUTS:
            raise InputError(f"expected outputs among {sorted(OUTPUTS)}, got {sorted(unknown)}")
        watch, min_log_odds, image = Stopwatch(), _log_odds(self.min_score), plain(image)
        size, scene = (
            (image.shape[1], image.shape[0]),
            self._label_map.empty_scene(len(image), image.shape[1], channels),
        )

        def wanted(found: Detection) -> bool:
            asked = outputs or channels or self.probabilities
            return bool(asked) and (only_for is None or only_for(found.class_name, found.box))

        found = self._detector(
            image, min_height, lowest_rival(min_log_odds), watch, method=self.method, exclude=exclude
        )
        if self._detector.is_final:
            detections, instances = self._share_out(found, min_log_odds, wanted, image, scene, watch)
        else:
            instances = self._accept(found, min_log_odds, image, scene, watch)
            detections = [_bare(each.id, each.class_name, each.score, each.box, each.angle, size) for each in instances]
        chosen = [each for each in instances if each.id <= len(detections) and wanted(detections[each.id - 1])]
        for described in self._batches.map(partial(self._describe, image, camera, depth, outputs, scene), chosen):
            detections[described.id - 1] = described
        for instance in set(instances) - set(chosen):
            compositor.erase(scene.instances, instance)
        watch.lap("description")
        return replace(scene, detections=tuple(detections), timings=dict(watch.timings))

    def close_up(self, image: Array, box: Sequence[float] | Array, mirrored: bool = False) -> RoiCrop:
        """The first class's segmented ROI crop of an object whose (x0, y0, x1, y1) box is known."""
        return self._segmenters[self.models[0].class_names[0]].crop(image, np.asarray(box), self.method, mirrored)

    def _accept(
        self, found: Found, min_log_odds: float, image: Array, scene: Scene, watch: Stopwatch
    ) -> list[Instance]:
        """Segment every hypothesis, and let MDL choose among them by their masks."""
        candidates = []
        for kind, hypotheses in found:
            candidates += self._batches.map(partial(self._segment, image, kind.name), hypotheses)
            watch.lap("refinement")
        instances = accept(candidates, min_log_odds, image, scene.instances, use_mdl=self.method.mdl, final=self._final)
        watch.lap("mdl")
        return instances

    def _share_out(
        self,
        found: Found,
        min_log_odds: float,
        wanted: Callable[[Detection], bool],
        image: Array,
        scene: Scene,
        watch: Stopwatch,
    ) -> tuple[list[Detection], list[Instance]]:
        """The detections of hypotheses that are final, and the instances of the `wanted` ones and of their rivals."""
        ranked = sorted(
            ((each, kind) for kind, members in found for each in members), key=lambda pair: -pair[0].log_odds
        )
        size, boxes = (image.shape[1], image.shape[0]), whole_boxes([each.box for each, _ in ranked], image)
        detections = [
            _bare(id, kind.name, score_of(each.log_odds), box, None, size)
            for id, ((each, kind), box) in enumerate(zip(ranked, boxes, strict=True), 1)
            if each.log_odds >= min_log_odds
        ]
        asked = [each.id - 1 for each in detections if wanted(each)]
        if not asked:
            return detections, []
        areas = np.array([Window.around(each.box, size).covered(size) for each, _ in ranked])
        needed = np.flatnonzero(box_intersections(areas, areas[asked]).any(1)).tolist()
        candidates: dict[int, Candidate] = {}
        for name in dict.fromkeys(ranked[k][1].name for k in needed):
            members = [k for k in needed if ranked[k][1].name == name]
            segmented = self._batches.map(partial(self._segment, image, name), [ranked[k][0] for k in members])
            candidates |= {
                k: replace(each, segmentation=self._final(each)) for k, each in zip(members, segmented, strict=True)
            }
        instances = share_out(
            [(k + 1, boxes[k], candidates[k]) for k in needed], image, scene.instances, use_mdl=self.method.mdl
        )
        watch.lap("refinement")
        return detections, instances

    def _segment(self, image: Array, name: str, hypotheses: Sequence[Hypothesis]) -> list[Candidate]:
        segmenter, occurrences = self._segmenters[name], self._occurrences[name]
        boxes, angles = np.array([each.box for each in hypotheses]), [each.angle for each in hypotheses]
        rois = segmenter.features(image, boxes, angles=angles)
        votes = [
            [hypothesis.support(occurrences, roi.window)] if self.method.voting else []
            for hypothesis, roi in zip(hypotheses, rois, strict=True)
        ]
        segmentations = segmenter.segment(rois, votes, self.method, refine=self.method.refinement == "before")
        upright = self._classes[name].upright
        return [
            Candidate(
                class_name=name,
                log_odds=hypothesis.log_odds,
                angle=hypothesis.angle if upright is None else upright.angle(segmentation.crop),
                segmentation=segmentation,
            )
            for hypothesis, segmentation in zip(hypotheses, segmentations, strict=True)
        ]

    def _final(self, candidate: Candidate) -> Segmentation:
        first = candidate.segmentation
        if self.method.refinement != "after":
            return first
        return self._segmenters[candidate.class_name].segment([first.features], [first.support], self.method)[0]

    def _describe(
        self,
        image: Array,
        camera: Camera | None,
        depth: Array | None,
        outputs: Collection[str],
        scene: Scene,
        instances: Sequence[Instance],
    ) -> list[Detection]:
        """Transfer of the remaining channels, 3D pose and LOOPS. Instances share no pixel, so threads may share out."""
        size, classes = (image.shape[1], image.shape[0]), [self._classes[each.class_name] for each in instances]
        parts, placements = [], []
        for instance, kind in zip(instances, classes, strict=True):
            first_part = self._label_map.first_parts[kind.name]
            parts.append(compositor.paint_parts(scene, instance, image, first_part) if "parts" in outputs else [])
            compositor.paint_channels(scene, instance, image, self.method)
        for instance, kind in zip(instances, classes, strict=True):
            if "depth" not in outputs:
                placements.append(Placement(instance.box, None))
                continue
            relative_depth = compositor.channel_values(instance, RELATIVE_DEPTH, self.method)
            placements.append(place(kind.metric, instance, relative_depth, camera, size, measured=depth))
            compositor.paint(scene.relative_depth, instance, placements[-1].relative_depth)
            compositor.paint(scene.depth, instance, placements[-1].depth)
        landmarks = [
            find_landmarks(kind.outlines, instance, placement, scene.instances)
            if "landmarks" in outputs
            else NO_LANDMARKS
            for instance, kind, placement in zip(instances, classes, placements, strict=True)
        ]
        return list(map(partial(self._detection, size), instances, parts, placements, landmarks))

    def _detection(
        self,
        size: tuple[int, int],
        instance: Instance,
        parts: Sequence[tuple[Part, Array]],
        placement: Placement,
        landmarks: Landmarks,
    ) -> Detection:
        descriptive_class = None
        if (description := self._descriptions.get(instance.class_name)) and len(landmarks.points):
            landmarks, descriptive_class = description.apply(landmarks)
        pixels = np.array([pixel for _, pixel in parts], np.int64).reshape(-1, 2)
        positions = placement.positions(pixels, pixels)
        return replace(
            _bare(instance.id, instance.class_name, instance.score, instance.box, instance.angle, size),
            landmarks=landmarks,
            parts=tuple(
                part if positions is None else replace(part, position=positions[k]) for k, (part, _) in enumerate(parts)
            ),
            cuboid=placement.cuboid,
            descriptive_class=descriptive_class,
            probabilities=compositor.label_probabilities(instance) if self.probabilities else {},
        )

    def _warm_up(self) -> None:
        """Run every stage on a tiny and on a huge made-up object, so that the first frame loads nothing."""
        image = np.random.default_rng(0).integers(256, size=(96, 96, 3), dtype=np.uint8)
        camera, box, mask = Camera(fx=100.0, fy=100.0, cx=48.0, cy=48.0), (40, 40, 56, 56), np.ones((16, 16), bool)
        for name, segmenter in self._segmenters.items():
            for framed in np.array([box, (0, 0, 512, 512)]):
                segmentation = segmenter.segment(segmenter.features(image, framed[None]), [[]], self.method)[0]
                scene = self._label_map.empty_scene(96, 96, self._label_map.channel_shapes)
                candidate = Candidate(class_name=name, log_odds=0, segmentation=segmentation)
                accept([candidate], -1, image, scene.instances, use_mdl=False, final=self._final)
                mdl.won_share(segmentation.crop.figure, segmentation.crop.window, scene.parts)
                instance = Instance(id=1, class_name=name, score=1, segmentation=segmentation, box=box, mask=mask)
                self._describe(image, camera, np.ones((96, 96), np.float32), OUTPUTS, scene, [instance])
        self._detector.warm_up(image)

    def _check_settings(self, min_height: float | None, channels: Sequence[str]) -> None:
        if not 0 <= self.min_score <= 1:
            raise InputError(f"expected a least score from 0 to 1, got {self.min_score}")
        if min_height is not None and not MIN_HEIGHT <= min_height < math.inf:
            raise InputError(f"expected a least height of {MIN_HEIGHT} px or more, got {min_height}")
        if unknown := [name for name in channels if name not in self._label_map.channel_shapes]:
            raise InputError(f"expected channels among {list(self._label_map.channel_shapes)}, got {unknown}")


def _bare(id: int, class_name: str, score: float, box: Box, angle: float | None, size: tuple[int, int]) -> Detection:
    """A detection with none of the `OUTPUTS`, in a frame of (width, height) `size`."""
    cut_off = any(cut_sides(box, size))
    return Detection(
        id=id, class_name=class_name, score=score, box=box, landmarks=NO_LANDMARKS, angle=angle, cut_off=cut_off
    )


def _log_odds(score: float) -> float:
    score = max(score, MIN_SCORE)
    return math.log(score / (1 - score)) if score < 1 else math.inf


def _check_input(image: Array, camera: Camera | None, depth: Array | None, exclude: Array | None) -> None:
    if not (isinstance(image, np.ndarray) and image.dtype == np.uint8 and image.shape[2:] == (3,)):
        arrived = f"{image.dtype} {image.shape}" if isinstance(image, np.ndarray) else type(image).__name__
        raise InputError(f"expected an image as a uint8 (height, width, 3) BGR array, got {arrived}")
    check_frame_size(image.shape[1], image.shape[0], "the image")
    if camera is not None and not camera.fits(image):
        raise InputError(
            f"expected an image of the calibration's size {camera.size}, got {image.shape[1::-1]}; "
            "use the camera's own calibration"
        )
    if exclude is not None and np.shape(exclude) != image.shape[:2]:
        raise InputError(f"expected a mask to exclude of the image's shape {image.shape[:2]}, got {np.shape(exclude)}")
    if depth is not None:
        check_depth(depth, (image.shape[1], image.shape[0]))
        if camera is None:
            raise InputError("measured depth needs the camera's calibration, got none")
