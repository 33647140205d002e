"""The order of training's stages. Those that do not need each other run side by side, on two threads."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from threading import Event
from typing import Literal

import numpy as np
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from ism_perception.annotation import AnnotatedImage
from ism_perception.arrays import Array, box_areas
from ism_perception.closeup import Size, fills
from ism_perception.errors import InputError
from ism_perception.evaluation.figures import RANKING_SCORE, Evaluation
from ism_perception.features.backbone import MOBILENET
from ism_perception.features.extractors import ALIGNMENT, ClassicFeatures, Extractor, LearnedFeatures
from ism_perception.features.heaps import shape_heaps
from ism_perception.features.pyramid import OCTAVE
from ism_perception.finder import Finder
from ism_perception.frame import Frame
from ism_perception.inspection import Detail, Inspector
from ism_perception.ism.search import Search
from ism_perception.ism.verification import Verifier, glancer
from ism_perception.loops.model import OutlineModel
from ism_perception.model import Model, check_name
from ism_perception.pipeline import Pipeline
from ism_perception.training.annotations import collect_channels
from ism_perception.training.course import Course
from ism_perception.training.detail import train_detail
from ism_perception.training.geometry import train_metric_model, train_outline_model
from ism_perception.training.photos import HELD_BACK_SHARE, MOST_PHOTOS, hold_back, prepared
from ism_perception.training.scenes import EXTENT, SIZES, make_scenes
from ism_perception.training.search import train_search
from ism_perception.training.verification import calibrate, train_network
from ism_perception.training.views import Views
from ism_perception.training.warping import boxes_of
from ism_perception.transfer.metric import MetricModel
from ism_perception.transfer.metric.training import StatedSize

DEFAULT_MIN_HEIGHT = 40

_CLOSE_UP_PIXELS = 28_000, 64_000  # Within these, a close-up is about as large as the smaller training objects.
_SMALL_PIXELS, _SMALL_SHARE = 14_000, 0.25  # A second, small close-up is learned if it suits this share of the objects.
_GLANCE_PIXELS = 12_000
_WORK, _SMALL_WORK = 80, 21  # what the stages report in all, and those of a small close-up
_MOST_BACKGROUNDS = 600
_ENOUGH_BACKGROUNDS = 40  # Heaps of shapes make up for any that are missing.


def train(
    datasets: Sequence[Sequence[AnnotatedImage]],
    *,
    name: str,
    backgrounds: Sequence[Frame] = (),
    features: Literal["learned", "classic"] = "learned",
    seed: int = 0,
    size: StatedSize | None = None,
    backbone: Path | None = None,
    weights: Sequence[float] | None = None,
    effort: float | None = None,
    progress: bool = False,
) -> Model:
    """Learn the class `name` from one or more data sets. The same inputs and seed give the same model.

    `backgrounds` are photos without the object. `size` is one real dimension of it in metres, for distances
    without training depth. `weights` makes some of the data sets count for more.
    `effort` scales the time spent; it is 1 up to 80 photos, and grows to 2 with more.
    """
    check_name(name)
    if (count := sum(map(len, datasets))) > MOST_PHOTOS:
        raise InputError(f"expected at most {MOST_PHOTOS} training photos, got {count}; a few hundred varied ones do")
    if features not in ("learned", "classic"):
        raise InputError(f"expected learned or classic features, got {features!r}")
    if weights is not None and (len(weights) != len(datasets) or not all(weight > 0 for weight in weights)):
        raise InputError(f"expected a positive weight for each of the {len(datasets)} data sets, got {weights}")
    extractor: Extractor = ClassicFeatures() if features == "classic" else LearnedFeatures(MOBILENET.fetched(backbone))
    rng = np.random.default_rng(seed)
    sets, unseen, heights = _read(datasets, rng, progress)
    photos = [photo for own in sets for photo in own]
    some = np.sort(rng.permutation(len(backgrounds))[:_MOST_BACKGROUNDS]).tolist()
    empty = [prepared(AnnotatedImage(frame=backgrounds[k], objects=())) for k in some]
    heaps = shape_heaps(max(_ENOUGH_BACKGROUNDS - len(empty), 0), (320, 256))
    empty += [AnnotatedImage(frame=Frame(image=image, name="heap"), objects=()) for image in heaps]
    spare = hold_back(len(empty), 2 * HELD_BACK_SHARE, rng)
    unseen_empty, empty = [empty[k] for k in sorted(spare)], [own for k, own in enumerate(empty) if k not in spare]

    objects = [own for photo in photos for own in photo.objects]
    if not any(own.mask is not None for own in objects):
        raise InputError(f"expected at least one object with a mask or an outline in the {count} photos, got none")
    boxes = np.concatenate([boxes_of(photo) for photo in photos])
    aspects = (boxes[:, 2] - boxes[:, 0]) / (boxes[:, 3] - boxes[:, 1])
    aspect = float(np.clip(np.percentile(aspects, 35), 0.25, 1.5))  # Wider ones would be too few cells tall.
    min_height = (
        DEFAULT_MIN_HEIGHT if np.median(heights) >= DEFAULT_MIN_HEIGHT else max(int(np.percentile(heights, 20)), 16)
    )
    full, small = _close_up_sizes(boxes, float(np.median(aspects)))
    with _workshop(progress, _WORK + _SMALL_WORK * bool(small)) as (pool, advance, stopped):
        course = Course(
            extractor=extractor,
            channels=collect_channels(objects),
            size=full,
            views=Views(sets, empty, weights),
            effort=effort or float(np.clip(np.sqrt(count / 80), 1, 2)),
            seed=seed,
            advance=advance,
            stopped=stopped,
        )
        describing = pool.submit(_train_description, course, small, size)
        search, verifier = _train_detection(course, _trials(course, unseen, unseen_empty, min_height, aspect))
        detail, small_detail, outlines, metric = describing.result()
        model = Model(
            name=name,
            extractor=extractor,
            search=search,
            detail=detail,
            small_detail=small_detail,
            verifier=verifier,
            outlines=outlines,
            metric=metric,
            aspect=aspect,
            min_height=min_height,
        )
        advance(_WORK + _SMALL_WORK)
    info = {"features": features, "seed": seed, "effort": round(course.effort, 2), "photos": len(photos)}
    info |= {"objects": len(objects), "backgrounds": len(some), "held_back_photos": len(unseen)}
    return replace(model, info=info | ({"held_back": _figures(model, unseen)} if unseen else {}))


def _train_detection(course: Course, trials: Iterable[tuple[AnnotatedImage, float, float]]) -> tuple[Search, Verifier]:
    scenes = make_scenes(course)
    search, ballots = train_search(course, scenes)
    size = _canonical_size(course.size[0] / course.size[1], _GLANCE_PIXELS)
    glance = glancer(course.extractor, size)
    network = train_network(course, glance, search, scenes, ballots)
    calibration = calibrate(Finder(course.extractor, [search]), glance, network, trials)
    return search, Verifier(size=size, network=network, calibration=calibration)


def _train_description(
    course: Course, small: Size | None, size: StatedSize | None
) -> tuple[Detail, Detail | None, OutlineModel, MetricModel | None]:
    detail = train_detail(course)
    small_detail = train_detail(replace(course, size=small), detail.codebook.projection) if small else None
    inspector = Inspector(course.extractor, detail, small_detail)
    return detail, small_detail, train_outline_model(course, inspector), train_metric_model(course, inspector, size)


def _read(
    datasets: Sequence[Sequence[AnnotatedImage]], rng: np.random.Generator, progress: bool
) -> tuple[list[list[AnnotatedImage]], list[AnnotatedImage], list[int]]:
    """Each set's photos to train on, those held back, and the heights that all objects had in the user's own pixels."""
    sets: list[list[AnnotatedImage]] = [[] for _ in datasets]
    unseen: list[AnnotatedImage] = []
    heights = []
    with tqdm(
        total=sum(map(len, datasets)), desc="Reading", unit="photo", disable=None if progress else True, leave=False
    ) as bar:
        for dataset, photos in zip(datasets, sets, strict=True):
            spare = hold_back(len(dataset), HELD_BACK_SHARE, rng)
            for index, photo in enumerate(dataset):
                heights += [own.box[3] - own.box[1] for own in photo.objects]
                (unseen if index in spare else photos).append(prepared(photo))
                bar.update()
    return sets, unseen, heights


@contextmanager
def _workshop(progress: bool, total: int) -> Iterator[tuple[ThreadPoolExecutor, Callable[[float], None], Event]]:
    """A second thread, a progress bar, and the signal that ends that thread's stage when this one fails."""
    import sklearn.cluster  # noqa: F401  Its thread pools must be loaded before they can be limited.

    stopped, layout = Event(), "Training {percentage:3.0f}%|{bar}| {elapsed}"
    bar = tqdm(total=total, bar_format=layout, disable=not progress, mininterval=0.5)
    with threadpool_limits(1), bar, ThreadPoolExecutor(1) as pool:
        try:
            yield pool, lambda work: bar.update(min(work, total - bar.n)), stopped
        finally:
            stopped.set()


def _close_up_sizes(boxes: Array, aspect: float) -> tuple[Size, Size | None]:
    """The full size, and the small one if enough of these objects would get it."""
    full = _canonical_size(aspect, float(np.clip(2 * np.percentile(box_areas(boxes), 25), *_CLOSE_UP_PIXELS)))
    small = _canonical_size(aspect, _SMALL_PIXELS)
    return full, small if np.mean([not fills(box, small) for box in boxes]) >= _SMALL_SHARE else None


def _canonical_size(aspect: float, pixels: float) -> Size:
    stretch = np.sqrt(np.clip(aspect, 0.4, 2.5))
    width, height = (ALIGNMENT * round(np.sqrt(pixels) * factor / ALIGNMENT) for factor in (stretch, 1 / stretch))
    return width, height


def _trials(
    course: Course, unseen: list[AnnotatedImage], empty: list[AnnotatedImage], min_height: int, aspect: float
) -> Iterator[tuple[AnnotatedImage, float, float]]:
    """Held-back photos as a user would run them, and views of their objects at other sizes."""
    rng = course.rng("calibration")
    yield from ((photo, min_height, aspect) for photo in (*unseen, *empty))
    for photo in empty * (1 + len(unseen) // len(empty)):  # Most frames show no object, and the trials should say so.
        yield photo, min_height * rng.uniform(0.6, 1), aspect
    if any(own.mask is not None for photo in unseen for own in photo.objects):
        views = Views([unseen], [])
        yield from ((views.of_object(rng, SIZES, EXTENT)[1], OCTAVE[0], 1) for _ in range(24))


def _figures(model: Model, unseen: Sequence[AnnotatedImage]) -> dict[str, float]:
    pipeline, evaluation = Pipeline(model, min_score=RANKING_SCORE), Evaluation(min_height=model.min_height)
    for photo in unseen:
        evaluation.add(photo, pipeline(photo.frame.image, photo.frame.camera))
    return {name: round(value, 4) for name, value in evaluation.figures().items()}
