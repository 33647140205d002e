"""From a frame to a scene."""

import math
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

import numpy as np

from ism_perception.arrays import Array
from ism_perception.camera import Camera
from ism_perception.closeup import CloseUp
from ism_perception.errors import InputError
from ism_perception.features.graph import RUNTIME_ERRORS
from ism_perception.finder import Finder, Stopwatch, features_key
from ism_perception.frame import check_frame_size
from ism_perception.inspection import Inspector, Look, Method, Segmentation
from ism_perception.ism import mdl
from ism_perception.ism.codebook import Matches
from ism_perception.ism.search import Hypothesis, distinct
from ism_perception.ism.verification import glancer, needed
from ism_perception.legend import Legend
from ism_perception.model import LEAST_HEIGHT, Model
from ism_perception.painting import Claim, Painter, claim_pixels
from ism_perception.scene import Scene

LEAST_SCORE = 0.001
"""Nothing less likely than this is reported, whatever `min_score` is."""

_SAME_OBJECT_IOU = 0.6

_In = TypeVar("_In")
_Out = TypeVar("_Out")


@dataclass(frozen=True, kw_only=True, eq=False)
class _Candidate:
    """A hypothesis that has passed both verifiers."""

    model: int
    log_odds: float
    look: Look
    votes: Matches
    segmentation: Segmentation


class Pipeline:
    """Finds the objects of one or more models in single frames. It keeps nothing between them, and is thread-safe.

    `min_score`, `min_height` (None for each model's own) and `channels`, the further channels to transfer, may be
    changed between frames. With `probabilities`, detections carry each label's probability.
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
        self._legend = Legend(self.models)
        self.part_names, self.channel_labels = self._legend.part_names, self._legend.channel_labels
        self.min_score, self.min_height, self.channels = min_score, min_height, channels
        self.probabilities, self.method = probabilities, method or Method()
        self._check_settings()
        self._pool = ThreadPoolExecutor(threads, "ism") if threads > 1 else None
        try:
            self._inspectors = [Inspector(model.extractor, model.detail) for model in self.models]
            self._glances = [glancer(model.extractor, model.verifier.size) for model in self.models]
            self._finders = _finders(self.models, threads)
            self._warm_up()
        except (ArithmeticError, LookupError, ValueError, *RUNTIME_ERRORS) as error:
            cause = str(error).partition("\n")[0][:200]
            raise InputError(
                f"the stages of {names} do not fit each other ({cause}); train or load it again"
            ) from error

    def __call__(self, image: Array, camera: Camera | None = None) -> Scene:
        """The scene in an (H, W, 3) 8-bit BGR image. Without a camera there is nothing metric but relative depth."""
        self._check_settings()
        _check_input(image, camera)
        watch, least = Stopwatch(), _log_odds(self.min_score)
        hypotheses = self._hypotheses(image, least, watch)
        candidates = list(self._map(partial(self._inspect, image), hypotheses))
        watch.lap("refinement")
        painter = self._painter(image, camera, self.channels)
        claims = self._claims(candidates, least, image, painter.scene.instances)
        watch.lap("mdl")
        detections = tuple(self._map(painter.describe, claims))
        watch.lap("description")
        return replace(painter.scene, detections=detections, timings=dict(watch.timings))

    def close_up(self, image: Array, box: Sequence[float] | Array, mirrored: bool = False) -> CloseUp:
        """The first model's close-up of an object whose box is known."""
        inspector = self._inspectors[0]
        return inspector.segment(inspector.look(image, np.asarray(box), mirrored), [], self.method).close_up

    def _hypotheses(self, image: Array, least: float, watch: Stopwatch) -> list[tuple[int, Hypothesis]]:
        """Those that both verifiers pass, each with its model's index."""
        passed = []
        for indices, finder in self._finders:
            heights = [self.min_height or self.models[k].min_height for k in indices]
            found = finder(image, heights, [self.models[k].aspect for k in indices], needed(least), watch)
            for k, own in zip(indices, found, strict=True):
                verified = self._map(partial(self.models[k].verifier, self._glances[k], image), own)
                likely = [hypothesis for hypothesis in verified if hypothesis.log_odds >= least]
                passed += [(k, likely[n]) for n in distinct(likely, _SAME_OBJECT_IOU)]
            watch.lap("verification")
        return passed

    def _inspect(self, image: Array, entry: tuple[int, Hypothesis]) -> _Candidate:
        index, hypothesis = entry
        model, inspector = self.models[index], self._inspectors[index]
        look = inspector.look(image, hypothesis.box)
        votes = model.search.support(hypothesis, look.window)
        segmentation = inspector.segment(look, [votes], self.method, refine=self.method.refinement == "before")
        return _Candidate(model=index, log_odds=hypothesis.log_odds, look=look, votes=votes, segmentation=segmentation)

    def _claims(self, candidates: Sequence[_Candidate], least: float, image: Array, instances: Array) -> list[Claim]:
        def free_share(index: int) -> float:
            close_up = candidates[index].segmentation.close_up
            return mdl.unexplained(close_up.figure, close_up.window, instances) if self.method.mdl else 1.0

        claims: list[Claim] = []
        for index, log_odds in mdl.select([own.log_odds for own in candidates], free_share, least):
            own, id = candidates[index], len(claims) + 1
            segmentation = own.segmentation
            if self.method.refinement == "after":
                segmentation = self._inspectors[own.model].segment(own.look, [own.votes], self.method)
            if won := claim_pixels(segmentation, image, instances, id):
                score, model = 1 / (1 + math.exp(-log_odds)), self.models[own.model]
                claims.append(
                    Claim(id=id, model=model, score=score, segmentation=segmentation, box=won[0], mask=won[1])
                )
        return claims

    def _painter(self, image: Array, camera: Camera | None, channels: Iterable[str]) -> Painter:
        scene = self._legend.empty_scene(image.shape[0], image.shape[1], channels)
        return Painter(
            image=image,
            camera=camera,
            legend=self._legend,
            scene=scene,
            method=self.method,
            probabilities=self.probabilities,
        )

    def _map(self, function: Callable[[_In], _Out], items: Sequence[_In]) -> Iterable[_Out]:
        return self._pool.map(function, items) if self._pool and len(items) > 1 else map(function, items)

    def _warm_up(self) -> None:
        """Run every stage once on a made-up object, so that the first frame loads no kernel."""
        image = np.random.default_rng(0).integers(256, size=(96, 96, 3), dtype=np.uint8)
        for indices, finder in self._finders:
            for k, hypothesis in zip(indices, finder.warm_up(image), strict=True):
                model, inspector = self.models[k], self._inspectors[k]
                model.verifier(self._glances[k], image, hypothesis)
                look = inspector.look(image, np.array([8, 8, 88, 88]))
                own = inspector.segment(look, [], self.method)
                painter = self._painter(
                    image, Camera(fx=100.0, fy=100.0, cx=48.0, cy=48.0), self._legend.channel_shapes
                )
                mdl.unexplained(own.close_up.figure, look.window, painter.scene.instances)
                mask = np.ones((80, 80), bool)
                painter.describe(Claim(id=1, model=model, score=1, segmentation=own, box=(8, 8, 88, 88), mask=mask))

    def _check_settings(self) -> None:
        if not 0 <= self.min_score <= 1:
            raise InputError(f"expected a least score from 0 to 1, got {self.min_score}")
        if self.min_height is not None and not LEAST_HEIGHT <= self.min_height < math.inf:
            raise InputError(f"expected a least height of {LEAST_HEIGHT} px or more, got {self.min_height}")
        if unknown := [name for name in self.channels if name not in self._legend.channel_shapes]:
            raise InputError(f"expected channels among {list(self._legend.channel_shapes)}, got {unknown}")


def _finders(models: Sequence[Model], threads: int) -> list[tuple[list[int], Finder]]:
    """One for each kind of features, with the indices of the models that it serves."""
    sharing: dict[str, list[int]] = {}
    for index, model in enumerate(models):
        sharing.setdefault(features_key(model.extractor), []).append(index)
    return [
        (own, Finder(models[own[0]].extractor, [models[k].search for k in own], threads)) for own in sharing.values()
    ]


def _log_odds(score: float) -> float:
    score = max(score, LEAST_SCORE)
    return math.log(score / (1 - score)) if score < 1 else math.inf


def _check_input(image: Array, camera: Camera | None) -> None:
    if not (isinstance(image, np.ndarray) and image.dtype == np.uint8 and image.shape[2:] == (3,)):
        arrived = f"{image.dtype} {image.shape}" if isinstance(image, np.ndarray) else type(image).__name__
        raise InputError(f"expected an image as a uint8 (height, width, 3) BGR array, got {arrived}")
    check_frame_size(image.shape[1], image.shape[0], "the image")
    if camera is not None and not camera.fits(image):
        raise InputError(
            f"expected an image of the calibration's size {camera.size}, got {image.shape[1::-1]}; "
            "use the camera's own calibration"
        )
