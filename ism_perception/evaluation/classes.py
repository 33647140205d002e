"""The figures of a model of several classes: of all together, of each, and their confusion."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from ism_perception.annotation import BACKGROUND, AnnotatedImage
from ism_perception.core.scene import Scene
from ism_perception.errors import InputError
from ism_perception.evaluation.figures import DEFAULT_SCORE, Evaluation
from ism_perception.evaluation.matching import Matching, match


class EvaluationByClass(Evaluation):
    """An `Evaluation` in which a detection is right only on an object of its own class.

    Args:
        min_heights: For each of the model's classes, the height in pixels from which its objects count.
            Annotated classes match these in any letter case, and all others count as background.
        pictures: How many of the worst frames to keep.

    >>> from ism_perception import Model, Pipeline
    >>> from ism_perception.render.traffic import stills
    >>> truth = stills(1, seed=2)[0]
    >>> truth = replace(truth, objects=tuple(replace(item, class_name="car") for item in truth.objects))
    >>> evaluation = EvaluationByClass({"car": 40, "horse": 40})
    >>> evaluation.add(truth, Pipeline(Model.load("car"))(truth.frame.image))
    >>> evaluation.figures_by_class()["horse"]["objects"], list(evaluation.class_confusion())
    (0, ['car', 'horse', 'background'])
    """

    def __init__(self, min_heights: Mapping[str, float], *, pictures: int = 0) -> None:
        super().__init__(pictures=pictures)
        self._min_heights = min_heights
        self.classes = {name: Evaluation(min_height=height) for name, height in min_heights.items()}
        self.other_classes = set[str]()
        """Annotated classes that the model does not know."""
        self._pairs = Counter[tuple[str, str]]()

    def add(self, truth: AnnotatedImage, scene: Scene) -> None:
        truth = self._in_model_words(truth)
        super().add(truth, scene)
        for name, evaluation in self.classes.items():
            evaluation.add(
                replace(truth, objects=tuple(item for item in truth.objects if item.class_name == name)),
                replace(scene, detections=tuple(each for each in scene.detections if each.class_name == name)),
            )
        passed = tuple(each for each in scene.detections if each.score >= DEFAULT_SCORE)
        matching = match(truth, replace(scene, detections=passed), self._min_heights)
        found = {item: detection.class_name for detection, item in matching.hits}
        self._pairs.update((str(item.class_name), found.get(item, BACKGROUND)) for item in matching.objects)
        self._pairs.update((BACKGROUND, detection.class_name) for detection in matching.false_alarms)

    def figures(self) -> dict[str, float]:
        figures = super().figures()
        if precisions := [each["box_ap50"] for each in self.figures_by_class().values() if "box_ap50" in each]:
            figures["mean_box_ap50"] = float(np.mean(precisions))
        if found := sum(count for pair, count in self._pairs.items() if BACKGROUND not in pair):
            figures["right_class"] = sum(self._pairs[name, name] for name in self.classes) / found
        return figures

    def figures_by_class(self) -> dict[str, dict[str, float]]:
        """Each class's figures, as if the others were neither annotated nor searched for."""
        return {name: evaluation.figures() for name, evaluation in self.classes.items()}

    def class_confusion(self) -> dict[str, dict[str, int]]:
        """`[annotated][found]` counts objects at the default score. 'background' is a miss or a false alarm."""
        names = [*self.classes, BACKGROUND]
        return {true: {found: self._pairs[true, found] for found in names} for true in names}

    def _match(self, truth: AnnotatedImage, scene: Scene) -> Matching:
        return match(truth, scene, self._min_heights, same_class=True)

    def _in_model_words(self, truth: AnnotatedImage) -> AnnotatedImage:
        names, objects = {name.casefold(): name for name in self.classes}, []
        for item in truth.objects:
            if item.class_name is None:
                raise InputError(
                    f"{truth.frame.name}: expected each object's class, because the model has several, got none; "
                    f"say which of {', '.join(self.classes)} is annotated with --class"
                )
            if name := names.get(item.class_name.casefold()):
                objects.append(replace(item, class_name=name))
            else:
                self.other_classes.add(item.class_name)
        return replace(truth, objects=tuple(objects))


def evaluation_for(min_heights: Mapping[str, float], *, pictures: int = 0) -> Evaluation:
    """The evaluation of the classes in `min_heights`, which tells them apart if there are several."""
    if len(min_heights) > 1:
        return EvaluationByClass(min_heights, pictures=pictures)
    return Evaluation(min_height=min(min_heights.values()), pictures=pictures)
