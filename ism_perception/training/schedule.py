"""The order of training's stages. Those that do not need each other run side by side, on two threads."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from threading import Event
from typing import Any, Literal

import numpy as np
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from ism_perception.annotation import AnnotatedImage
from ism_perception.core.frame import Frame
from ism_perception.errors import InputError
from ism_perception.evaluation.classes import evaluation_for
from ism_perception.evaluation.figures import RANKING_SCORE
from ism_perception.features.extractors import ClassicFeatures, Extractor, LearnedFeatures
from ism_perception.features.pyramid import OCTAVE
from ism_perception.ism.search import Search
from ism_perception.ism.verification import Verifier, verifier_features
from ism_perception.model.bundled import default_backbone
from ism_perception.model.model import MAX_CLASSES, Model
from ism_perception.model.object_class import MAX_NAME, check_name
from ism_perception.nn.dead_leaves import dead_leaves
from ism_perception.pipeline import Pipeline
from ism_perception.training.annotations import collect_channels
from ism_perception.training.augmentation import Augmenter
from ism_perception.training.context import TrainingContext
from ism_perception.training.everyday import Everyday
from ism_perception.training.metric import StatedSize
from ism_perception.training.object_class import class_work, default_min_height, narrow_aspect, roi_sizes, train_class
from ism_perception.training.photos import MAX_PHOTOS, VALIDATION_SHARE, prepared, validation_split
from ism_perception.training.progress import Progress, reporter
from ism_perception.training.search import train_search
from ism_perception.training.search_samples import EXTENT, SIZES, make_search_samples
from ism_perception.training.turning import turned_upright
from ism_perception.training.verification import Trial, crop_size, train_verifier

_DETECTION_WORK = 49  # what the search's and the verifier's stages report in all
_FULL_EFFORT_CLASSES = 2.5  # More classes share the effort of so many.
_MAX_BACKGROUNDS = 600
_ENOUGH_BACKGROUNDS = 40  # Dead-leaves images make up for any that are missing.


def train(
    datasets: Sequence[Sequence[AnnotatedImage]],
    *,
    name: str | None = None,
    backgrounds: Sequence[Frame] = (),
    features: Literal["learned", "classic"] = "learned",
    seed: int = 0,
    size: StatedSize | None = None,
    backbone: Path | None = None,
    weights: Sequence[float] | None = None,
    effort: float | None = None,
    any_angle: bool = False,
    progress: Progress = False,
) -> Model:
    """Learn a model from annotated photos. The same inputs and seed give the same model.

    Args:
        datasets: One or more data sets, as from `open_dataset`.
        name: The one class that all objects are. With None, each `class_name` among them becomes a class.
        backgrounds: Photos of your own places without the object. Everyday scenes are always learned against.
        features: The backbone's, or the paper's shape contexts.
        seed: Of all random choices.
        size: One real dimension of a single class, such as ``("length", 0.4)`` in metres, for distances without depth.
        backbone: Not read: the package holds the backbone.
        weights: A factor for each data set, to make some count for more.
        effort: Scales the time spent. It is 1 up to 80 photos, and grows to 2 with more.
        any_angle: Whether the object may lie or hang at any angle in the picture.
        progress: True shows it on standard error. A function is told the share done, and may raise to end training.

    >>> from ism_perception.render.traffic import stills
    >>> train([stills(2)], name="car", effort=0.01).class_names
    ('car',)
    """
    if name is not None:
        check_name(name)
    if (count := sum(map(len, datasets))) > MAX_PHOTOS:
        raise InputError(f"expected at most {MAX_PHOTOS} training photos, got {count}; a few hundred varied ones do")
    if features not in ("learned", "classic"):
        raise InputError(f"expected learned or classic features, got {features!r}")
    if weights is not None and (len(weights) != len(datasets) or not all(weight > 0 for weight in weights)):
        raise InputError(f"expected a positive weight for each of the {len(datasets)} data sets, got {weights}")
    extractor: Extractor = ClassicFeatures() if features == "classic" else LearnedFeatures(default_backbone())
    rng = np.random.default_rng(seed)
    sets, unseen, heights = _read(datasets, name, rng, progress is True)
    names = _class_names(sets, heights, size)
    upright, photo_count = unseen, sum(map(len, sets))
    if any_angle:
        copies = iter(turned_upright([photo for dataset in (*sets, unseen) for photo in dataset], extractor))
        *sets, upright = [[copy for _ in dataset for copy in next(copies)] for dataset in (*sets, unseen)]
    some = np.sort(rng.permutation(len(backgrounds))[:_MAX_BACKGROUNDS]).tolist()
    empty, unseen_empty = _empty_photos([backgrounds[k] for k in some], rng)

    objects = [obj for dataset in sets for photo in dataset for obj in photo.objects]
    by_class = [[obj for obj in objects if obj.class_name == each] for each in names]
    min_heights = [default_min_height(heights[each]) for each in names]
    min_size = min(height * narrow_aspect(each) ** 0.5 for height, each in zip(min_heights, by_class, strict=True))
    effort = effort or float(np.clip(np.sqrt(count / 80), 1, 2))
    share, growth = min(_FULL_EFFORT_CLASSES / len(names), 1), min(len(names) ** 0.4, 2) * (2 if any_angle else 1)
    work = _DETECTION_WORK * growth + sum(class_work(each, share) for each in by_class)
    with reporter(progress, work) as advance, _two_threads() as (pool, stopped):
        training = TrainingContext(
            extractor=extractor,
            class_names=names,
            any_angle=any_angle,
            channels=collect_channels(objects if len(names) == 1 else []),
            size=roi_sizes(objects)[0],
            augmenter=Augmenter(sets, empty, weights, balance_classes=True),
            effort=effort,
            seed=seed,
            advance=advance,
            stopped=stopped,
        )
        trials = _trials(training, upright, unseen_empty, min(min_heights), min_size)
        detecting = pool.submit(_train_detection, training.at(growth), trials)
        describing = [
            pool.submit(train_class, training, k, min_heights[k], size, share=share) for k in range(len(names))
        ]
        _wait([detecting, *describing])
        search, verifier = detecting.result()
        classes = tuple(future.result() for future in describing)
        advance(work)
    title = ", ".join(names) if len(", ".join(names)) <= MAX_NAME else f"{len(names)} classes"
    model = Model(name=title, extractor=extractor, search=search, verifier=verifier, classes=classes)
    info = {"features": features, "seed": seed, "effort": round(effort, 2), "photos": photo_count}
    info |= {"any_angle": any_angle, "objects": len(objects), "backgrounds": len(some), "held_back_photos": len(unseen)}
    if model_labelled := sum(obj.model_labelled for obj in objects):
        info["model_labelled_masks"] = model_labelled
    return replace(model, info=info | ({"held_back": _metrics(model, unseen)} if unseen else {}))


def _train_detection(training: TrainingContext, trials: Iterator[Trial]) -> tuple[Search, Verifier]:
    search_samples = make_search_samples(training)
    everyday = Everyday.of(training, search_samples, verifier_features(training.extractor, crop_size(training)))
    search, pyramid_votes = train_search(training, everyday.with_scenes(training, search_samples))
    pyramid_votes = pyramid_votes[: len(search_samples)]
    return search, train_verifier(training, search, search_samples, pyramid_votes, trials, everyday)


def _read(
    datasets: Sequence[Sequence[AnnotatedImage]], name: str | None, rng: np.random.Generator, progress: bool
) -> tuple[list[list[AnnotatedImage]], list[AnnotatedImage], dict[str, list[int]]]:
    """Each set's training photos, the validation photos, and by class all objects' heights in the user's pixels."""
    sets: list[list[AnnotatedImage]] = [[] for _ in datasets]
    spare: list[tuple[list[AnnotatedImage], AnnotatedImage]] = []
    heights = defaultdict(list)
    total = sum(map(len, datasets))
    with tqdm(total=total, desc="Reading", unit="photo", disable=None if progress else True, leave=False) as bar:
        for dataset, photos in zip(datasets, sets, strict=True):
            validation = validation_split(len(dataset), VALIDATION_SHARE, rng)
            for index, photo in enumerate(dataset):
                objects = tuple(replace(obj, class_name=name or obj.class_name) for obj in photo.objects)
                for obj in objects:
                    if obj.class_name is None:
                        raise InputError(f"{photo.frame.name}: an object has no class; say what it is with --name")
                    heights[obj.class_name].append(obj.box[3] - obj.box[1])
                photo = prepared(replace(photo, objects=objects))
                if index in validation:
                    spare.append((photos, photo))
                else:
                    photos.append(photo)
                bar.update()
    taught = _masked_classes(sets)
    unseen: list[AnnotatedImage] = []
    for photos, photo in spare:  # A class's only examples are needed for training.
        (unseen if _masked_classes([[photo]]) <= taught else photos).append(photo)
    return sets, unseen, heights


def _masked_classes(sets: Sequence[Sequence[AnnotatedImage]]) -> set[str | None]:
    return {obj.class_name for photos in sets for photo in photos for obj in photo.objects if obj.mask is not None}


def _class_names(
    sets: Sequence[Sequence[AnnotatedImage]], heights: dict[str, list[int]], size: StatedSize | None
) -> tuple[str, ...]:
    names = tuple(sorted(heights))
    if (unmasked := sorted(set(names) - _masked_classes(sets))) or not names:
        which = f" of {', '.join(unmasked)}" if len(names) > 1 else ""
        raise InputError(f"expected at least one object with a mask or an outline in the photos, got none{which}")
    if len(names) > MAX_CLASSES:
        raise InputError(f"expected at most {MAX_CLASSES} classes, got {len(names)}; choose some with --class")
    if len(names) > 1 and size is not None:
        raise InputError(f"a stated size fits one class, but there are {len(names)}; train each with --name")
    for name in names:
        check_name(name)
    return names


def _empty_photos(
    backgrounds: Sequence[Frame], rng: np.random.Generator
) -> tuple[list[AnnotatedImage], list[AnnotatedImage]]:
    """Photos with no object, for training and for validation."""
    empty = [prepared(AnnotatedImage(frame=frame, objects=())) for frame in backgrounds]
    synthetic = dead_leaves(max(_ENOUGH_BACKGROUNDS - len(empty), 0), (320, 256))
    empty += [AnnotatedImage(frame=Frame(image=image, name="dead leaves"), objects=()) for image in synthetic]
    spare = validation_split(len(empty), 2 * VALIDATION_SHARE, rng)
    return [photo for k, photo in enumerate(empty) if k not in spare], [empty[k] for k in sorted(spare)]


@contextmanager
def _two_threads() -> Iterator[tuple[ThreadPoolExecutor, Event]]:
    """The pool, and the signal that ends its stages when one of them, or the caller, fails."""
    import sklearn.cluster  # noqa: F401  Its thread pools must be loaded before they can be limited.

    stopped = Event()
    with threadpool_limits(1), ThreadPoolExecutor(2) as pool:
        try:
            yield pool, stopped
        finally:
            stopped.set()


def _wait(futures: Sequence[Future[Any]]) -> None:
    """Until all are done, or raise the first failure."""
    for future in wait(futures, return_when=FIRST_EXCEPTION).done:
        future.result()


def _trials(
    training: TrainingContext, unseen: list[AnnotatedImage], empty: list[AnnotatedImage], height: int, size: float
) -> Iterator[Trial]:
    """Validation photos as a user would run them, and views of their objects at other sizes."""
    rng = training.rng("calibration")
    yield from ((photo, height, size) for photo in (*unseen, *empty))
    for photo in empty * (1 + len(unseen) // len(empty)):  # Most frames show no object, and the trials should say so.
        yield photo, height * (factor := rng.uniform(0.6, 1)), size * factor
    if _masked_classes([unseen]):
        augmenter = Augmenter([unseen], [])
        yield from ((augmenter.of_object(rng, SIZES, EXTENT)[1], OCTAVE[0], OCTAVE[0]) for _ in range(24))


def _metrics(model: Model, unseen: Sequence[AnnotatedImage]) -> dict[str, float]:
    pipeline = Pipeline(model, min_score=RANKING_SCORE)
    evaluation = evaluation_for({kind.name: kind.min_height for kind in model.classes})
    for photo in unseen:
        evaluation.add(photo, pipeline(photo.frame.image, photo.frame.camera))
    return {name: round(value, 4) for name, value in evaluation.figures().items()}
