"""Opening a data set of any format."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from types import ModuleType
from typing import Any, Literal, overload

from ism_perception.annotation import AnnotatedImage
from ism_perception.core.frame import Frame
from ism_perception.data.bags.storage import is_bag
from ism_perception.data.bags.truth import GroundTruth
from ism_perception.data.calibration import check_fit
from ism_perception.data.classes import ClassChoice, choose_classes
from ism_perception.data.folders import list_files, list_folders, name_of, warn_left_out
from ism_perception.data.formats import coco, kitti, labelme, native, voc, voc_xml, yolo
from ism_perception.data.images import list_images, read_image
from ism_perception.data.layers import NoAnnotations, Sample, Samples, Unlabelled, annotated_image
from ism_perception.data.sheet import is_sheet
from ism_perception.data.splits import ROLES, offers, read_split
from ism_perception.data.text import listing
from ism_perception.errors import InputError

logger = logging.getLogger(__name__)


_PHOTOS_SURVEYED = 32
_READERS = native, kitti, voc, coco, yolo, labelme, voc_xml


@dataclass(frozen=True)
class Lazy[Item](Sequence[Item]):
    """A sequence that reads an item each time that it is asked for one, and keeps none."""

    keys: Sequence[Any]
    read: Callable[[Any], Item]

    def __len__(self) -> int:
        return len(self.keys)

    def __iter__(self) -> Iterator[Item]:
        return map(self.read, self.keys)

    @overload
    def __getitem__(self, index: int) -> Item: ...
    @overload
    def __getitem__(self, index: slice) -> "Lazy[Item]": ...
    def __getitem__(self, index: int | slice) -> "Item | Lazy[Item]":
        return Lazy(self.keys[index], self.read) if isinstance(index, slice) else self.read(self.keys[index])


@dataclass(frozen=True)
class Dataset(Lazy[AnnotatedImage]):
    """Annotated photos, each read when it is asked for."""

    class_names: tuple[str, ...] = ()
    """The `class_name` of its objects, in alphabetical order. Empty if the data set names no class."""


def open_dataset(
    path: Path | str, *, class_name: str | None = None, split: Literal["train", "test"] = "train"
) -> Dataset:
    """The annotated photos of a data set. A photo is read, and a fault in it raised, on access.

    Parameters
    ----------
    path
        A native, result, COCO, LabelMe, YOLO, Pascal VOC or KITTI folder; a COCO file; a YOLO ``data.yaml``; or a bag
        of `ism bag`.
    class_name
        The class to take, in any letter case, or several as in 'car|van'. By default, every class. Labels whose
        shapes lie inside the objects are their parts.
    split
        Which photos to take from a data set that has both. 'test' takes the first of ``test`` and ``val`` that is
        labelled.

    Returns
    -------
    A sequence of `AnnotatedImage`. An object of which only the box is known has no mask.

    Examples
    --------
    >>> import cv2, numpy as np
    >>> cv2.imwrite("pond.png", np.zeros((100, 200, 3), np.uint8))
    True
    >>> _ = Path("pond.txt").write_text("1 0.25 0.5 0.1 0.2")
    >>> _ = Path("data.yaml").write_text("names: [goose, duck]")
    >>> dataset = open_dataset(".")
    >>> dataset.class_names
    ('duck',)
    >>> [(found.class_name, found.box, found.mask) for found in dataset[0].objects]
    [('duck', (40, 40, 60, 60), None)]
    """
    path = Path(path)
    if split not in ROLES:
        raise InputError(f"split: expected 'train' or 'test', got {split!r}")
    if not path.exists():
        raise InputError(f"{path}: no such data set")
    if is_bag(path):
        truth = GroundTruth(path)
        choice = choose_classes(truth.class_names, class_name, path)
        return Dataset(range(len(truth.times)), lambda index: choice.apply(truth.read(index)), choice.names)
    if path.suffix.lower() == ".json" and path.is_file():
        samples: Samples | None = coco.read(path, class_name)
    elif path.suffix.lower() in (".yaml", ".yml") and path.is_file():
        samples = yolo.read(path, class_name, split) or _find(path.parent, class_name, split)
    else:
        samples = _find(path, class_name, split)
    if not samples or not samples.photos:
        inside = [entry.name for entry in list_folders(path) + list_files(path, None)]
        raise NoAnnotations(
            f"{path}: no annotations: expected images/ beside instances/, masks/ or parts/, "
            f"or one COCO, LabelMe, YOLO, Pascal VOC or KITTI export, got {listing(inside, 5) or 'nothing'}"
        )
    warn = cache(partial(logger.warning, "%s: some photos go without a calibration: %s", path))
    read = partial(
        _annotated_image, choice=samples.classes, exhaustive=_seems_exhaustive(samples.photos, path), warn=warn
    )
    return Dataset(samples.photos, read, samples.classes.names)


def open_backgrounds(folder: Path | str) -> Sequence[Frame]:
    """The photos in a folder and in the folders below it, which show no object."""
    paths = [path for path in list_images(Path(folder), depth=3) if not is_sheet(path)]
    if not paths:
        raise InputError(
            f"{folder}: expected a folder of photos, got {'none' if Path(folder).is_dir() else 'no folder'}"
        )
    return Lazy(paths, lambda path: Frame(image=read_image(path), name=name_of(path)))


def _find(folder: Path, class_name: str | None, split: str, depth: int = 2) -> Samples | None:
    """Look in `folder`, then in its split, or in the one folder that unpacking an archive left in it."""

    def read(reader: ModuleType) -> Samples | None:
        samples: Samples | None = reader.find(folder, class_name, split)
        if samples and (others := [other.NAME for other in _READERS if other is not reader and other.is_in(folder)]):
            logger.warning(
                "%s: its %s annotations are read, and not its %s ones", folder, reader.NAME, " or ".join(others)
            )
        return samples

    def read_inner() -> Samples | None:
        if not depth or any(reader.is_in(folder) for reader in _READERS[-2:]):
            return None
        inner = {path.name: path for path in list_folders(folder)}
        loose = [path.name for path in list_images(folder) if not is_sheet(path)]
        if loose and not offers(inner, split):
            return None
        samples = read_split(inner, split, lambda path: _find(path, class_name, split, depth - 1), folder)
        if samples:
            warn_left_out(folder, "photos outside the splits", loose)
        return samples

    # The last two readers look in all folders below, which may hold other formats, so those come first.
    searches: list[Callable[[], Samples | None]] = [partial(read, reader) for reader in _READERS]
    searches.insert(-2, read_inner)
    refusals = []
    for search in searches:
        try:
            if samples := search():
                return samples
        except Unlabelled as refusal:
            refusals.append(refusal)
    if refusals:
        raise refusals[0]
    return None


def _seems_exhaustive(samples: list[Sample], path: Path) -> bool:
    """Photos of exactly one object each are portraits, in which nobody marks the objects in the background."""
    surveyed = samples[:: -(-len(samples) // _PHOTOS_SURVEYED)]
    usable, portraits, ignoring = False, True, False
    for index, sample in enumerate(surveyed + samples):
        if usable and (index >= len(surveyed) or not portraits):
            break
        try:
            layers = sample()[2]
        except InputError:
            usable = True  # That photo's own message says more, when it is read.
            continue
        count = layers.object_count()
        if count and layers.exhaustive is False:
            return False
        ignoring |= layers.ignore is not None and bool(layers.ignore.any())
        usable, portraits = usable or count > 0, portraits and count == 1 and not ignoring
    if not usable:
        hint = "; in instances/ 255 means ignore, so put 0/255 masks in masks/" if ignoring else ""
        raise Unlabelled(f"{path}: no annotations: none of its {len(samples)} photos has an object{hint}")
    return not portraits


def _annotated_image(
    sample: Sample, choice: ClassChoice, exhaustive: bool, warn: Callable[..., None]
) -> AnnotatedImage:
    name, photo, layers = sample()
    image = photo.read()
    camera = layers.camera
    try:
        if camera:
            check_fit(camera, image)
    except InputError as error:
        warn(str(error))
        camera = None
    layers.exhaustive = exhaustive if layers.exhaustive is None else layers.exhaustive
    return choice.apply(annotated_image(Frame(image=image, name=name, camera=camera), layers))
