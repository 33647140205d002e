"""YOLO: one text file for each photo, with a class number and a polygon or a box a line, in fractions of its size."""

import logging
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from ism_perception.core.arrays import Array
from ism_perception.data.folders import by_name, distinct_names, list_files, name_of, single, warn_left_out
from ism_perception.data.formats.yolo_config import (
    DEPTH,
    NAME_LISTS,
    Config,
    folder_config,
    may_state_splits,
    nearest_config,
    read_config,
)
from ism_perception.data.images import Photo, list_images
from ism_perception.data.layers import Samples, Unlabelled
from ism_perception.data.rasterise import Canvas, CroppedMask, box_mask, polygon_mask
from ism_perception.data.shapes import Drawing, Shape, to_samples
from ism_perception.data.sheet import is_sheet
from ism_perception.data.splits import offers, read_by_folder, read_split
from ism_perception.data.text import expecting, file_start, listing, numbered_lines
from ism_perception.errors import InputError

logger = logging.getLogger(__name__)

NAME = "YOLO"
_PHOTO_FOLDERS = ("images", "jpegimages")
Row = tuple[str, str, Array]
"""A line's place, for messages; its label; and the numbers after its class."""


def is_in(folder: Path) -> bool:
    """Whether the folder has text files in ``labels/``, or beside its photos."""
    return bool(list_files(folder / "labels", {".txt"}, DEPTH)) or _holds_labels(folder)


def find(folder: Path, class_name: str | None, split: str) -> Samples | None:
    """Labels in ``labels/`` beside ``images/``, or beside the photos, in the splits that the export states.

    As in YOLO's own training, a photo without a label file shows no object.
    """
    folder = folder.resolve()
    return _read_export(folder, folder_config(folder) if may_state_splits(folder) else None, class_name, split)


def read(path: Path, class_name: str | None, split: str) -> Samples | None:
    """The export that this YAML file describes, if it describes one."""
    config = read_config(path.parent.resolve() / path.name)
    return _read_export(config.source.parent, config, class_name, split) if config else None


def _read_export(folder: Path, config: Config | None, class_name: str | None, split: str) -> Samples | None:
    if config and offers(config.present(), split):
        return _read_stated(config, class_name, split)
    images = next((folder / name for name in ("images", "JPEGImages") if (folder / name).is_dir()), folder)
    photos = []
    if images != folder or ((mirror := _mirror(folder)) and mirror.is_dir()):
        photos = list_images(images, DEPTH)
    elif _holds_labels(folder) or (folder / "labels").is_dir():
        below = list_images(folder, DEPTH)
        labelled = {folder, *filter(_holds_labels, {path.parent for path in below})}
        photos = [path for path in below if path.parent in labelled]
        others = sorted({str(path.parent.relative_to(folder)) for path in below if path.parent not in labelled})
        warn_left_out(folder, "folders of photos without labels", others)
    samples = read_by_folder(photos, images, split, partial(_read_photos, folder, config, class_name))
    if config and config.splits:
        absent = [entries[0].removeprefix("./") for key, entries in config.splits.items() if offers([key], split)]
        if samples and absent:
            logger.warning("%s: %s is not in its folder, so the folders' names choose", config.source, listing(absent))
        elif not samples and config.present():
            return _read_stated(config, class_name, split)
        elif not samples and config.source.suffix != ".txt":
            raise Unlabelled(str(config.photos(next(iter(config.splits.values())))[1][0]))
    return samples


def _read_stated(config: Config, class_name: str | None, split: str) -> Samples | None:
    folder, splits = config.source.parent, config.present()

    def read_one(key: str) -> Samples | None:
        photos, missing = config.photos(splits[key])
        samples = _read_photos(folder, config, class_name, photos, missing)
        if samples and split == "test" and not offers([key], "train"):
            trained = {path for other in splits if offers([other], "train") for path in config.photos(splits[other])[0]}
            if shared := [path.name for path in photos if path in trained]:
                logger.warning("%s: photos of %s are training photos too: %s", config.source, key, listing(shared))
        return samples

    return read_split({key: key for key in splits}, split, read_one, folder)


def _read_photos(
    folder: Path, config: Config | None, class_name: str | None, photos: list[Path], missing: Sequence[InputError] = ()
) -> Samples | None:
    files = _label_files(photos)
    if not files:
        return None
    if not (config and config.names):
        config = nearest_config(next(iter(files.values()))[0].parent, folder) or config
    names = config.names if config else None
    twins: dict[tuple[Path, str], list[Path]] = {}
    for path in photos:
        twins.setdefault((path.parent, name_of(path)), []).append(path)
    rows: dict[Path, list[Row]] = {}
    broken, empty, foreign = list(missing), [], []
    for paths in twins.values():
        try:
            if (path := single(paths)) in files:
                rows[path] = _rows(single(files[path]), names)
            elif any(path.with_suffix(suffix).exists() for suffix in (".json", ".xml")):
                foreign.append(path.name)
            elif not is_sheet(path):
                rows[path] = []
                empty.append(path.name)
        except InputError as error:
            broken.append(error)
    warn_left_out(folder, "photos that are annotated in another format", foreign)
    if empty:
        logger.warning("%s: photos without a label file count as showing no object: %s", folder, listing(empty))
    pose = bool(config and config.has_keypoints) or _seem_poses([row[2] for lines in rows.values() for row in lines])
    if pose:
        logger.warning("%s: its lines are boxes with keypoints; the keypoints are left out", folder)
    drawings, frame_names = [], distinct_names(rows)
    for path, lines in rows.items():
        try:
            shapes = [_shape(place, label, values[:4] if pose else values) for place, label, values in lines]
            source = files.get(path, [path])[0]
            drawings.append(Drawing(source, partial(Photo, path), shapes, name=frame_names.get(path)))
        except InputError as error:
            broken.append(error)
    return to_samples(drawings, class_name, folder, declared=(names or {}).values(), broken=broken)


def _holds_labels(folder: Path) -> bool:
    return bool(by_name(list_images(folder)).keys() & by_name(list_files(folder, {".txt"})).keys())


def _mirror(folder: Path) -> Path | None:
    """The folder with ``labels`` in place of the last ``images`` in its path."""
    for parent in (folder, *folder.parents):
        if parent.name.lower() in _PHOTO_FOLDERS:
            return parent.with_name("labels") / folder.relative_to(parent)
    return None


def _label_files(photos: list[Path]) -> dict[Path, list[Path]]:
    """The text files of each photo that has one."""
    by_folder: dict[Path, list[Path]] = {}
    for path in photos:
        by_folder.setdefault(path.parent, []).append(path)
    files: dict[Path, list[Path]] = {}
    for folder, paths in by_folder.items():
        present = by_name(list_images(folder))
        for place in filter(None, (folder, folder / "labels", _mirror(folder))):
            texts = by_name(path for path in list_files(place, {".txt"}) if path.name not in NAME_LISTS)
            files |= {path: texts[name_of(path)] for path in paths if name_of(path) in texts}
            if present.keys() & texts.keys():
                spare = (found[0] for name, found in texts.items() if name not in present)
                warn_left_out(place, "files without a photo", (p.name for p in spare if file_start(p)[:1].isdigit()))
    return files


def _rows(path: Path, names: dict[int, str] | None) -> list[Row]:
    rows = []
    for number, line in numbered_lines(path):
        with expecting(place := f"{path}, line {number}", "a class number, then x y pairs or a box"):
            first, *fields = line.split()
            index, values = int(float(first)), np.array(fields, np.float64)
            if index != float(first) or index < 0:
                raise InputError(f"expected a class number, counted from 0, got {first[:40]}")
            if names is not None and index not in names:
                raise InputError(f"expected one of the {len(names)} named classes, counted from 0, got {index}")
            rows.append((place, names[index] if names else str(index), values))
    return rows


def _seem_poses(rows: list[Array]) -> bool:
    """Whether lines are boxes with keypoints, though no `kpt_shape` says so.

    Unlike polygons, they are all equally long, and have a flag of 0, 1 or 2 after each point or points inside the box.
    """
    if len({len(row) for row in rows}) != 1 or len(rows[0]) < 7 or not np.isfinite(values := np.array(rows)).all():
        return False
    boxes, rest = values[:, :4], values[:, 4:]
    if rest.shape[1] % 3 == 0 and np.isin(rest[:, 2::3], (0, 1, 2)).all():
        return True
    if rest.shape[1] % 2 or (rest.shape[1] < 6 and len(np.unique(values, axis=0)) < 10):
        return False
    centres, halves, points = boxes[:, None, :2], boxes[:, None, 2:] / 2, rest.reshape(len(rest), -1, 2)
    on_photo = (abs(centres - 0.5) + halves <= 0.51).all(axis=(1, 2))
    inside = ((abs(points - centres) <= 1.1 * halves).all(axis=2) | ~points.any(axis=2)).all(axis=1)
    # A polygon's second point, misread as a size, may give a box around the rest, but seldom a snug one.
    snug = (np.ptp(points, axis=1) >= halves[:, 0]).any(axis=1)
    return bool(np.mean(on_photo & inside) >= 0.9 and np.mean(snug) >= 0.5)


def _shape(place: str, label: str, values: Array) -> Shape:
    # A prediction ends with its confidence.
    points = values[: len(values) // 2 * 2].reshape(-1, 2)
    if len(points) < 2 or not (np.abs(points - 0.5) <= 1).all():
        got = " ".join(f"{value:g}" for value in values[:8])
        raise InputError(f"{place}: expected four or more fractions of the photo's size, got {got!r}")
    # Fractions shear a rotated rectangle, so any parallelogram may be one.
    oriented = len(points) == 4 and bool(np.allclose(points[0] + points[2], points[1] + points[3], atol=2e-3))
    return Shape(label, partial(_draw, points), is_box=len(points) == 2, is_rectangle=oriented)


def _draw(points: Array, canvas: Canvas) -> CroppedMask:
    points = points * canvas[::-1]
    if len(points) == 2:
        centre, size = points
        return box_mask([*(centre - size / 2), *(centre + size / 2)], canvas)
    return polygon_mask(points, canvas)
