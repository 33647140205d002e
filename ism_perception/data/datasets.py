"""Opening a data set of any format."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any, Generic, Literal, TypeVar, overload

from ism_perception.annotation import AnnotatedImage
from ism_perception.core.frame import Frame
from ism_perception.data.bags.storage import is_bag
from ism_perception.data.bags.truth import GroundTruth
from ism_perception.data.folders import choose_split, list_folders, name_of
from ism_perception.data.formats import coco, kitti, labelme, native, voc, yolo
from ism_perception.data.images import list_images, read_image
from ism_perception.data.layers import NoAnnotations, Sample, annotated_image, cut_objects
from ism_perception.errors import InputError

logger = logging.getLogger(__name__)

Item = TypeVar("Item")

_PHOTOS_SURVEYED = 32


@dataclass(frozen=True)
class Lazy(Sequence[Item], Generic[Item]):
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


def open_dataset(
    path: Path | str, *, class_name: str | None = None, split: Literal["train", "test"] = "train"
) -> Sequence[AnnotatedImage]:
    """The annotated photos of a native, result, COCO, LabelMe, YOLO, Pascal VOC or KITTI folder, or of a bag.

    `class_name` chooses among the classes of a data set that has several; 'car|van' joins two. `split` chooses
    in a folder that holds both training and test photos. A photo is read, and a fault in it raised, on access.
    """
    path = Path(path)
    if not path.exists():
        raise InputError(f"{path}: no such data set")
    if is_bag(path):
        truth = GroundTruth(path)
        return Lazy(range(len(truth.times)), truth.read)
    if path.suffix.lower() == ".json" and path.is_file():
        samples: list[Sample] | None = coco.read(path, class_name)
    else:
        samples = _find(path.parent if path.suffix.lower() in (".yaml", ".yml") else path, class_name, split)
    if not samples:
        raise NoAnnotations(
            f"{path}: no annotations: expected images/ beside instances/, masks/ or parts/, "
            "or a COCO, LabelMe, YOLO, Pascal VOC or KITTI export"
        )
    warn = cache(
        partial(logger.warning, "%s: the calibration is for %dx%d, so photos of another size go without", path)
    )
    return Lazy(samples, partial(_annotated_image, exhaustive=_seems_exhaustive(samples, path), warn=warn))


def open_backgrounds(folder: Path | str) -> Sequence[Frame]:
    """The photos in a folder and in the folders below it, which show no object."""
    paths = list_images(Path(folder), depth=3)
    if not paths:
        raise InputError(
            f"{folder}: expected a folder of photos, got {'none' if Path(folder).is_dir() else 'no folder'}"
        )
    return Lazy(paths, lambda path: Frame(image=read_image(path), name=name_of(path)))


def _find(folder: Path, class_name: str | None, split: str, depth: int = 2) -> list[Sample] | None:
    """Look in `folder`, then in its split, or in the one folder that unpacking an archive left in it."""
    for reader in (native, kitti, voc, coco, yolo):
        if (samples := reader.find(folder, class_name, split)) is not None:
            return samples
    # LabelMe's reader looks one folder down, where it would join the splits, so they come first.
    folders = list_folders(folder) if depth and not list_images(folder) else []
    inner = folders[0] if len(folders) == 1 else choose_split(folders, split)
    return (inner and _find(inner, class_name, split, depth - 1)) or labelme.find(folder, class_name, split)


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
        layers.channels.clear()
        count = len(cut_objects(layers))
        if count and layers.exhaustive is False:
            return False
        ignoring |= layers.ignore is not None and bool(layers.ignore.any())
        usable, portraits = usable or count > 0, portraits and count == 1 and not ignoring
    if not usable:
        hint = "; in instances/ 255 means ignore, so put 0/255 masks in masks/" if ignoring else ""
        raise InputError(f"{path}: no annotations: none of its {len(samples)} photos has an object{hint}")
    return not portraits


def _annotated_image(sample: Sample, exhaustive: bool, warn: Callable[..., None]) -> AnnotatedImage:
    name, photo, layers = sample()
    image = photo.read()
    camera = layers.camera
    if camera and camera.size and not camera.fits(image):
        warn(*camera.size)
        camera = None
    layers.exhaustive = exhaustive if layers.exhaustive is None else layers.exhaustive
    return annotated_image(Frame(image=image, name=name, camera=camera), layers)
