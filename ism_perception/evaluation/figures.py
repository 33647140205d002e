"""Accumulates the figures of a stream of annotated frames. `glossary` says what each one means."""

import math
from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np

from ism_perception.annotation import PARTS, AnnotatedImage, AnnotatedObject
from ism_perception.core.arrays import Array
from ism_perception.core.scene import Detection, Scene
from ism_perception.errors import InputError
from ism_perception.evaluation import metres, shapes
from ism_perception.evaluation.cases import WorstCases
from ism_perception.evaluation.matching import Matching, covered, match
from ism_perception.evaluation.parts import PartTable
from ism_perception.evaluation.tallies import Identities, Ranking, Tally

RANKING_SCORE = 0.01
"""The `min_score` to detect with, so that average precision sees the whole curve."""
DEFAULT_SCORE = 0.5
"""The score from which a detection counts in the figures that are not ranked."""
DISTANCE_STEP = 5
"""Metres."""
_WITH_MEDIAN = ("centre_distance_error", "heading_error_deg", "position_error_m")
_AT_ANY_SCORE = {"coverage", "leakage", "mask_iou", "outline_rms", "part_error"}


class Evaluation:
    """Give it each frame's annotation and scene with `add`, then ask for `figures`. It keeps no frame.

    Objects shorter than `min_height` pixels are ignored, with the detections on them: give it the height that was
    searched. The `pictures` worst frames are kept as small pictures for the report. With `pixels_only`, the
    annotation does not tell objects apart, and only figures of pixels are given. Classes are not told apart;
    `EvaluationByClass` does that.
    """

    def __init__(self, *, min_height: float = 0, pictures: int = 0, pixels_only: bool = False) -> None:
        self.min_height, self.pixels_only = min_height, pixels_only
        self.counts = Counter[str]()
        self.tallies = defaultdict[str, Tally](Tally)
        self.ranking = Ranking()
        self.recall_by_height = defaultdict[int, Tally](Tally)
        """By the power of two at or below an object's height in pixels."""
        self.error_by_distance = defaultdict[int, Tally](Tally)
        """By the multiple of `DISTANCE_STEP` at or below an object's distance."""
        self.part_names: tuple[str, ...] = ()
        self.renamed_parts: dict[str, str] = {}
        """The model's name for each part that the annotation names."""
        self.worst = WorstCases(pictures)
        self._confusion = defaultdict[str, defaultdict[str, Tally]](lambda: defaultdict(Tally))
        self._identities = Identities()

    def add(self, truth: AnnotatedImage, scene: Scene) -> None:
        """Score one frame. For a frame that got no answer, pass a scene with no detections."""
        if scene.instances.shape != truth.frame.image.shape[:2]:
            raise InputError(
                f"{truth.frame.name}: expected a result of the annotated frame's size, "
                f"{truth.frame.image.shape[1::-1]}, got {scene.instances.shape[::-1]}"
            )
        self.counts.update(frames=1, frames_partly_annotated=int(not truth.exhaustive))
        matching = self._match(truth, scene)
        self.counts["model_labelled"] += sum(item.model_labelled for item in matching.objects)
        self.counts["too_short"] += len(truth.objects) - len(matching.objects)
        truth = replace(truth, objects=matching.objects, ignore=matching.ignored)
        judged = [detection for detection in scene.detections if detection.score >= DEFAULT_SCORE]
        found = _pixels(scene, judged)
        figure = covered(matching.objects, found.shape)
        ground = ~figure & ~matching.ignored
        exact = all(map(_has_exact_mask, matching.objects))
        pixels = Counter(
            right_pixels=int(np.count_nonzero(found & figure)),
            missed_pixels=int(np.count_nonzero(~found & figure)),
            wrong_pixels=int(np.count_nonzero(found & ground)),
        )
        if exact:
            self.counts.update(pixels)
        if self.pixels_only:
            badness = (pixels["missed_pixels"] + pixels["wrong_pixels"]) / found.size
            self.worst.offer(badness, {}, truth, _only(scene, judged), [figure & ~found, found & ground])
            return

        counts = self._add_objects(matching, scene)
        pairs = [pair for pair in matching.hits if pair[0].score >= DEFAULT_SCORE]
        if exact and len(matching.objects) == 1 and not matching.ignored.any():
            # Given one object's mask, the papers judge the best detection alone, and whatever its score.
            best = sorted(scene.detections, key=lambda detection: -detection.score)[:1]
            pairs = [(detection, matching.objects[0]) for detection in best]
            means, _ = _compare(matching, scene, pairs, _pixels(scene, best))
            for key in means.keys() & _AT_ANY_SCORE:
                self.tallies[f"any_score_{key}"].add(means[key])
            pairs = [pair for pair in pairs if pair[0].score >= DEFAULT_SCORE]
            found = _pixels(scene, [detection for detection, _ in pairs])
        means, table = _compare(matching, scene, pairs, found)
        differences = [figure & ~found, found & ground] if exact else []
        if table is not None:
            self._add_parts(table, scene)
            differences = [figure & ~found, found & ground & exact, table.wrong]
        for key, value in means.items():
            self.tallies[key].add(value)
        # Where objects may be unmarked, a false alarm is often no mistake.
        mistakes = counts["objects"] - counts["found"] + counts["false_alarms"] * (1 if truth.exhaustive else 0.02)
        badness = mistakes + 1 - means.get("mask_iou", 1) + means.get("part_error", 0)
        self.worst.offer(badness, {**counts, **means}, truth, _only(scene, judged), differences)

    def figures(self) -> dict[str, float]:
        """Every figure that the annotations allow, by name."""
        counts, objects = self.counts, self.counts["objects"]
        figures: dict[str, float] = {"frames": counts["frames"]}
        if not self.pixels_only:
            figures |= {key: counts[key] for key in ("objects", "found", "false_alarms")}
        if objects:
            figures["box_ap50"] = self.ranking.average_precision(objects)
            figures["objects_with_depth"] = self.tallies.get("distance_error", Tally()).count
        if objects and self._identities.tracked:
            figures["idf1"] = self._identities.f1(objects)
        figures |= {key: tally.mean for key, tally in sorted(self.tallies.items())}
        figures |= {f"median_{key}": self.tallies[key].median for key in _WITH_MEDIAN if key in self.tallies}
        right, missed, wrong = (int(counts[f"{kind}_pixels"]) for kind in ("right", "missed", "wrong"))
        if right + missed:
            figures["pixel_precision"] = right / max(right + wrong, 1)
            figures["pixel_recall"] = right / (right + missed)
            figures["pixel_f_measure"] = 2 * right / (2 * right + missed + wrong)
        return figures

    def confusion(self) -> dict[str, dict[str, float]]:
        """The paper's table 1: for each annotated part, the share of its pixels that got each label, over photos."""
        order = {name: index for index, name in enumerate(self.part_names)}
        rows = sorted(self._confusion.items(), key=lambda row: (order.get(row[0], math.inf), row[0]))
        return {true: {found: tally.mean for found, tally in row.items()} for true, row in rows}

    def _match(self, truth: AnnotatedImage, scene: Scene) -> Matching:
        return match(truth, scene, self.min_height)

    def _add_objects(self, matching: Matching, scene: Scene) -> dict[str, int]:
        for detection in matching.false_alarms:
            self.ranking.add(detection.score, right=False)
            self._identities.add(detection.track_id, None)
        found = []
        for detection, item in matching.hits:
            self.ranking.add(detection.score, right=True)
            self._identities.add(detection.track_id, item.id)
            if detection.score >= DEFAULT_SCORE:
                found.append(item)
                self._add_pair(detection, item, scene)
        for item in matching.objects:
            self.recall_by_height[2 ** int(math.log2(max(item.box[3] - item.box[1], 1)))].add(item in found)
        false_alarms = sum(bool(detection.score >= DEFAULT_SCORE) for detection in matching.false_alarms)
        counts = {"objects": len(matching.objects), "found": len(found), "false_alarms": false_alarms}
        self.counts.update(counts)
        return counts

    def _add_pair(self, detection: Detection, item: AnnotatedObject, scene: Scene) -> None:
        errors = metres.depth_errors(detection, item, scene) | metres.cuboid_errors(detection.cuboid, item.cuboid)
        if _has_exact_mask(item):
            errors["matched_mask_iou"] = shapes.mask_iou(scene.instances == detection.id, item)
        for key, value in errors.items():
            self.tallies[key].add(value)
        if (error := errors.get("centre_distance_error", errors.get("distance_error"))) is not None:
            self.error_by_distance[int(metres.true_distance(item) / DISTANCE_STEP) * DISTANCE_STEP].add(error)

    def _add_parts(self, table: PartTable, scene: Scene) -> None:
        self.part_names = scene.part_names
        self.renamed_parts |= table.renamed
        for true, row in table.confusion().items():
            for name, share in row.items():
                self._confusion[true][name].add(share)


def _compare(
    matching: Matching, scene: Scene, pairs: list[tuple[Detection, AnnotatedObject]], found: Array
) -> tuple[dict[str, float], PartTable | None]:
    """One photo's figures of masks, outlines and parts. `found` is (H, W) booleans, the pixels that are judged."""
    means: dict[str, float] = {}
    if matching.objects and all(map(_has_exact_mask, matching.objects)):
        figure = covered(matching.objects, found.shape)
        errors = [shapes.outline_rms(detection.outline, item) for detection, item in pairs]
        errors += [shapes.MAX_OUTLINE_RMS] * (len(matching.objects) - len(pairs))
        means = shapes.figure_ground(found, figure, ~figure & ~matching.ignored)
        means["outline_rms"] = float(np.mean(errors))
    if not any(PARTS in item.channels for item in matching.objects):
        return means, None
    table = PartTable(matching, found, scene.parts, scene.part_names)
    return means | table.errors(), table


def _has_exact_mask(item: AnnotatedObject) -> bool:
    return item.mask is not None and not item.rough


def _pixels(scene: Scene, detections: list[Detection]) -> Array:
    return np.isin(scene.instances, [detection.id for detection in detections])


def _only(scene: Scene, detections: list[Detection]) -> Scene:
    return replace(scene, detections=tuple(detections))
