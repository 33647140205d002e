"""From a frame to a scene."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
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
from ism_perception.inspection import Inspector, Method, Segmentation
from ism_perception.ism import mdl
from ism_perception.ism.search import Hypothesis, distinct
from ism_perception.ism.verification import glancer, needed
from ism_perception.kernels import plain
from ism_perception.legend import Legend
from ism_perception.model import LEAST_HEIGHT, Model
from ism_perception.painting import Claim, Painter, claim_pixels
from ism_perception.scene import Scene

LEAST_SCORE = 0.001
"""Nothing less likely than this is reported, whatever `min_score` is."""

_SAME_OBJECT_IOU = 0.6
_BATCH = 12  # objects

_In = TypeVar("_In")
_Out = TypeVar("_Out")


@dataclass(frozen=True, kw_only=True, eq=False)
class _Candidate:
    """A hypothesis that has passed both verifiers."""

    model: int
    log_odds: float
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
        self._threads = threads
        self._pool = ThreadPoolExecutor(threads - 1, "ism") if threads > 1 else None
        try:
            self._inspectors = [Inspector(own.extractor, own.detail, own.small_detail) for own in self.models]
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
        watch, least, image = Stopwatch(), _log_odds(self.min_score), plain(image)
        candidates = []
        for index, hypotheses in self._hypotheses(image, least, watch):
            candidates += self._in_batches(partial(self._inspect, image, index), hypotheses)
            watch.lap("refinement")
        painter = self._painter(image, camera, self.channels)
        claims = self._claims(candidates, least, image, painter.scene.instances)
        watch.lap("mdl")
        detections = tuple(self._in_batches(painter.describe, claims))
        watch.lap("description")
        return replace(painter.scene, detections=detections, timings=dict(watch.timings))

    def close_up(self, image: Array, box: Sequence[float] | Array, mirrored: bool = False) -> CloseUp:
        """The first model's close-up of an object whose box is known."""
        return self._inspectors[0].close_up(image, np.asarray(box), self.method, mirrored)

    def _hypotheses(self, image: Array, least: float, watch: Stopwatch) -> Iterator[tuple[int, list[Hypothesis]]]:
        """Each model's index, with those that both verifiers pass."""
        for indices, finder in self._finders:
            heights = [self.min_height or self.models[k].min_height for k in indices]
            found = finder(image, heights, [self.models[k].aspect for k in indices], needed(least), watch)
            for k, own in zip(indices, found, strict=True):
                verified = self._in_batches(partial(self.models[k].verifier, self._glances[k], image), own)
                likely = distinct([each for each in verified if each.log_odds >= least], _SAME_OBJECT_IOU)
                watch.lap("verification")
                yield k, likely

    def _inspect(self, image: Array, index: int, hypotheses: Sequence[Hypothesis]) -> list[_Candidate]:
        search, inspector = self.models[index].search, self._inspectors[index]
        looks = inspector.looks(image, np.array([own.box for own in hypotheses]))
        votes = [[search.support(own, look.window)] for own, look in zip(hypotheses, looks, strict=True)]
        segmentations = inspector.segment(looks, votes, self.method, refine=self.method.refinement == "before")
        return [
            _Candidate(model=index, log_odds=own.log_odds, segmentation=segmentation)
            for own, segmentation in zip(hypotheses, segmentations, strict=True)
        ]

    def _claims(self, candidates: Sequence[_Candidate], least: float, image: Array, instances: Array) -> list[Claim]:
        def free_share(index: int) -> float:
            close_up = candidates[index].segmentation.close_up
            return mdl.unexplained(close_up.figure, close_up.window, instances) if self.method.mdl else 1.0

        claims: list[Claim] = []
        for index, log_odds in mdl.select([own.log_odds for own in candidates], free_share, least):
            own, id = candidates[index], len(claims) + 1
            segmentation = own.segmentation
            if self.method.refinement == "after":
                segmentation = self._inspectors[own.model].segment(
                    [segmentation.look], [segmentation.support], self.method
                )[0]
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

    def _in_batches(self, function: Callable[[Sequence[_In]], list[_Out]], items: Sequence[_In]) -> list[_Out]:
        """The function's answers for all items, in order, from as few batches as keep all threads busy."""
        if not items:
            return []
        count = min(self._threads * math.ceil(len(items) / _BATCH / self._threads), len(items))
        batches = [items[len(items) * k // count : len(items) * (k + 1) // count] for k in range(count)]
        # This thread takes a share too, since waking another costs as much as a small step.
        pool, step = self._pool, self._threads
        futures = {k: pool.submit(function, batch) for k, batch in enumerate(batches) if pool and k % step}
        own = {k: function(batches[k]) for k in range(0, count, step)}
        return [answer for k in range(count) for answer in (own[k] if k in own else futures[k].result())]

    def _warm_up(self) -> None:
        """Run every stage on a tiny and on a huge made-up object, so that the first frame loads nothing."""
        image = np.random.default_rng(0).integers(256, size=(96, 96, 3), dtype=np.uint8)
        camera, box = Camera(fx=100.0, fy=100.0, cx=48.0, cy=48.0), (40, 40, 56, 56)
        for indices, finder in self._finders:
            for k, hypothesis in zip(indices, finder.warm_up(image), strict=True):
                model, inspector = self.models[k], self._inspectors[k]
                model.verifier(self._glances[k], image, [hypothesis])
                for framed in box, (0, 0, 512, 512):
                    own = inspector.segment(inspector.looks(image, np.array([framed])), [[]], self.method)[0]
                    painter = self._painter(image, camera, self._legend.channel_shapes)
                    mdl.unexplained(own.close_up.figure, own.close_up.window, painter.scene.instances)
                    claim_pixels(own, image, painter.scene.instances, 1)
                    mask = np.ones((16, 16), bool)
                    painter.describe([Claim(id=1, model=model, score=1, segmentation=own, box=box, mask=mask)])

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
