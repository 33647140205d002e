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
from ism_perception.core.arrays import Array, box_areas
from ism_perception.core.frame import Frame
from ism_perception.core.roi import Size, fills
from ism_perception.errors import InputError
from ism_perception.evaluation.figures import RANKING_SCORE, Evaluation
from ism_perception.features.extractors import ALIGNMENT, ClassicFeatures, Extractor, LearnedFeatures
from ism_perception.features.pyramid import OCTAVE
from ism_perception.ism.proposals import ProposalStage
from ism_perception.ism.search import Search
from ism_perception.ism.verification import Verifier, verifier_features
from ism_perception.loops.model import OutlineModel
from ism_perception.model.model import Model, check_name
from ism_perception.nn.backbone import MOBILENET
from ism_perception.nn.dead_leaves import dead_leaves
from ism_perception.pipeline import Pipeline
from ism_perception.pose.model import MetricModel
from ism_perception.segmentation.roi_model import RoiModel
from ism_perception.segmentation.segmenter import Segmenter
from ism_perception.training.annotations import collect_channels
from ism_perception.training.augmentation import Augmenter
from ism_perception.training.context import TrainingContext
from ism_perception.training.geometry import train_metric_model, train_outline_model
from ism_perception.training.metric import StatedSize
from ism_perception.training.photos import MAX_PHOTOS, VALIDATION_SHARE, prepared, validation_split
from ism_perception.training.roi import train_roi_model
from ism_perception.training.search import train_search
from ism_perception.training.search_samples import EXTENT, SIZES, make_search_samples
from ism_perception.training.verification import calibrate, train_network
from ism_perception.training.warping import boxes_of

DEFAULT_MIN_HEIGHT = 40

_ROI_PIXELS = 28_000, 64_000  # Within these, an ROI crop is about as large as the smaller training objects.
_SMALL_PIXELS, _SMALL_SHARE = 14_000, 0.25  # A second, small ROI crop is learned if it suits this share of the objects.
_VERIFIER_PIXELS = 12_000
_WORK, _SMALL_WORK = 80, 21  # what the stages report in all, and those of a small ROI crop
_MAX_BACKGROUNDS = 600
_ENOUGH_BACKGROUNDS = 40  # Dead-leaves images make up for any that are missing.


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
    if (count := sum(map(len, datasets))) > MAX_PHOTOS:
        raise InputError(f"expected at most {MAX_PHOTOS} training photos, got {count}; a few hundred varied ones do")
    if features not in ("learned", "classic"):
        raise InputError(f"expected learned or classic features, got {features!r}")
    if weights is not None and (len(weights) != len(datasets) or not all(weight > 0 for weight in weights)):
        raise InputError(f"expected a positive weight for each of the {len(datasets)} data sets, got {weights}")
    extractor: Extractor = ClassicFeatures() if features == "classic" else LearnedFeatures(MOBILENET.fetched(backbone))
    rng = np.random.default_rng(seed)
    sets, unseen, heights = _read(datasets, rng, progress)
    photos = [photo for dataset in sets for photo in dataset]
    some = np.sort(rng.permutation(len(backgrounds))[:_MAX_BACKGROUNDS]).tolist()
    empty = [prepared(AnnotatedImage(frame=backgrounds[k], objects=())) for k in some]
    synthetic = dead_leaves(max(_ENOUGH_BACKGROUNDS - len(empty), 0), (320, 256))
    empty += [AnnotatedImage(frame=Frame(image=image, name="dead leaves"), objects=()) for image in synthetic]
    spare = validation_split(len(empty), 2 * VALIDATION_SHARE, rng)
    unseen_empty, empty = [empty[k] for k in sorted(spare)], [photo for k, photo in enumerate(empty) if k not in spare]

    objects = [obj for photo in photos for obj in photo.objects]
    if not any(obj.mask is not None for obj in objects):
        raise InputError(f"expected at least one object with a mask or an outline in the {count} photos, got none")
    boxes = np.concatenate([boxes_of(photo) for photo in photos])
    aspects = (boxes[:, 2] - boxes[:, 0]) / (boxes[:, 3] - boxes[:, 1])
    aspect = float(np.clip(np.percentile(aspects, 35), 0.25, 1.5))  # Wider ones would be too few cells tall.
    min_height = (
        DEFAULT_MIN_HEIGHT if np.median(heights) >= DEFAULT_MIN_HEIGHT else max(int(np.percentile(heights, 20)), 16)
    )
    full, small = _roi_sizes(boxes, float(np.median(aspects)))
    with _workshop(progress, _WORK + _SMALL_WORK * bool(small)) as (pool, advance, stopped):
        training = TrainingContext(
            extractor=extractor,
            channels=collect_channels(objects),
            size=full,
            augmenter=Augmenter(sets, empty, weights),
            effort=effort or float(np.clip(np.sqrt(count / 80), 1, 2)),
            seed=seed,
            advance=advance,
            stopped=stopped,
        )
        describing = pool.submit(_train_description, training, small, size)
        search, verifier = _train_detection(training, _trials(training, unseen, unseen_empty, min_height, aspect))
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
    info = {"features": features, "seed": seed, "effort": round(training.effort, 2), "photos": len(photos)}
    info |= {"objects": len(objects), "backgrounds": len(some), "held_back_photos": len(unseen)}
    return replace(model, info=info | ({"held_back": _figures(model, unseen)} if unseen else {}))


def _train_detection(
    training: TrainingContext, trials: Iterable[tuple[AnnotatedImage, float, float]]
) -> tuple[Search, Verifier]:
    search_samples = make_search_samples(training)
    search, pyramid_votes = train_search(training, search_samples)
    size = _canonical_size(training.size[0] / training.size[1], _VERIFIER_PIXELS)
    crop_features = verifier_features(training.extractor, size)
    network = train_network(training, crop_features, search, search_samples, pyramid_votes)
    calibration = calibrate(ProposalStage(training.extractor, [search]), crop_features, network, trials)
    return search, Verifier(size=size, network=network, calibration=calibration)


def _train_description(
    training: TrainingContext, small: Size | None, size: StatedSize | None
) -> tuple[RoiModel, RoiModel | None, OutlineModel, MetricModel | None]:
    detail = train_roi_model(training)
    small_detail = train_roi_model(replace(training, size=small), detail.codebook.projection) if small else None
    segmenter = Segmenter(training.extractor, detail, small_detail)
    return detail, small_detail, train_outline_model(training, segmenter), train_metric_model(training, segmenter, size)


def _read(
    datasets: Sequence[Sequence[AnnotatedImage]], rng: np.random.Generator, progress: bool
) -> tuple[list[list[AnnotatedImage]], list[AnnotatedImage], list[int]]:
    """Each set's training photos, the validation photos, and all objects' heights in the user's own pixels."""
    sets: list[list[AnnotatedImage]] = [[] for _ in datasets]
    unseen: list[AnnotatedImage] = []
    heights = []
    with tqdm(
        total=sum(map(len, datasets)), desc="Reading", unit="photo", disable=None if progress else True, leave=False
    ) as bar:
        for dataset, photos in zip(datasets, sets, strict=True):
            spare = validation_split(len(dataset), VALIDATION_SHARE, rng)
            for index, photo in enumerate(dataset):
                heights += [obj.box[3] - obj.box[1] for obj in photo.objects]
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


def _roi_sizes(boxes: Array, aspect: float) -> tuple[Size, Size | None]:
    """The full size, and the small one if enough of these objects would get it."""
    full = _canonical_size(aspect, float(np.clip(2 * np.percentile(box_areas(boxes), 25), *_ROI_PIXELS)))
    small = _canonical_size(aspect, _SMALL_PIXELS)
    return full, small if np.mean([not fills(box, small) for box in boxes]) >= _SMALL_SHARE else None


def _canonical_size(aspect: float, pixels: float) -> Size:
    stretch = np.sqrt(np.clip(aspect, 0.4, 2.5))
    width, height = (ALIGNMENT * round(np.sqrt(pixels) * factor / ALIGNMENT) for factor in (stretch, 1 / stretch))
    return width, height


def _trials(
    training: TrainingContext, unseen: list[AnnotatedImage], empty: list[AnnotatedImage], min_height: int, aspect: float
) -> Iterator[tuple[AnnotatedImage, float, float]]:
    """Validation photos as a user would run them, and views of their objects at other sizes."""
    rng = training.rng("calibration")
    yield from ((photo, min_height, aspect) for photo in (*unseen, *empty))
    for photo in empty * (1 + len(unseen) // len(empty)):  # Most frames show no object, and the trials should say so.
        yield photo, min_height * rng.uniform(0.6, 1), aspect
    if any(obj.mask is not None for photo in unseen for obj in photo.objects):
        augmenter = Augmenter([unseen], [])
        yield from ((augmenter.of_object(rng, SIZES, EXTENT)[1], OCTAVE[0], 1) for _ in range(24))


def _figures(model: Model, unseen: Sequence[AnnotatedImage]) -> dict[str, float]:
    pipeline, evaluation = Pipeline(model, min_score=RANKING_SCORE), Evaluation(min_height=model.min_height)
    for photo in unseen:
        evaluation.add(photo, pipeline(photo.frame.image, photo.frame.camera))
    return {name: round(value, 4) for name, value in evaluation.figures().items()}
