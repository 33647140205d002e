"""One small set of annotations, written as each tool would export it."""

import json
from itertools import groupby

import cv2
import numpy as np
from PIL import Image

from ism_perception.annotation import LabelSets
from ism_perception.data.label_images import voc_colour

HEIGHT, WIDTH = 60, 90
LABELS = ["mug", "handle", "logo"]
SHAPES = {
    "first": [
        ("mug", [(5, 5), (40, 8), (38, 50), (4, 45)]),
        ("handle", [(28, 15), (37, 15), (36, 35), (28, 35)]),
        ("logo", [(10, 20), (20, 20), (15, 30)]),
        ("mug", [(50, 10), (85, 12), (80, 55), (52, 50)]),
        ("handle", [(55, 20), (62, 20), (62, 40), (55, 40)]),
    ],
    "zwölf a": [("mug", [(20, 10), (70, 10), (60, 50), (25, 50)]), ("logo", [(35, 20), (50, 20), (45, 35)])],
}
PIXELS = np.random.default_rng(0).integers(0, 256, (HEIGHT, WIDTH, 3), np.uint8)


def save(path, pixels, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    (pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)).save(path, **options)
    return path


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content), encoding="utf-8")
    return path


def exif(orientation):
    tags = Image.Exif()
    tags[274] = orientation
    return tags


def paletted(values):
    picture = Image.fromarray(values)
    picture.putpalette(b"".join(voc_colour(value).to_bytes(3, "big") for value in range(256)))
    return picture


def filled(points):
    return cv2.fillPoly(np.zeros((HEIGHT, WIDTH), np.uint8), [np.int32(points)], 1) > 0


def along_pixel_edges(points):
    """The polygon that COCO needs for the same pixels, if each row of them is one run."""
    rows = [(y, *np.flatnonzero(row)[[0, -1]].tolist()) for y, row in enumerate(filled(points)) if row.any()]
    left = [(first, y + down) for y, first, _ in rows for down in (0, 1)]
    right = [(last + 1, y + down) for y, _, last in rows for down in (0, 1)]
    return np.ravel(left + right[::-1]).tolist()


def run_lengths(points):
    return {"size": [HEIGHT, WIDTH], "counts": [len(list(run)) for _, run in groupby(filled(points).T.ravel())]}


def rasters(shapes):
    """The instance image, and an image of 1 + the index in LABELS."""
    instances, classes = np.zeros((2, HEIGHT, WIDTH), np.uint8)
    for label, points in shapes:
        classes[filled(points)] = LABELS.index(label) + 1
        if label == "mug":
            instances[filled(points)] = instances.max() + 1
    return instances, classes


def native(folder, photos=SHAPES):
    for name, shapes in photos.items():
        instances, classes = rasters(shapes)
        save(folder / f"images/{name}.png", PIXELS)
        save(folder / f"instances/{name}.png", instances)
        save(folder / f"parts/{name}.png", np.maximum(classes, 1) - 1)
    write(folder / "classes.txt", "background\nhandle\nlogo\n")
    return folder


def labelme(folder, photos=SHAPES):
    for name, shapes in photos.items():
        save(folder / f"{name}.png", PIXELS)
        records = [s if isinstance(s, dict) else {"label": s[0], "points": s[1], "group_id": None} for s in shapes]
        content = {
            "shapes": records,
            "imagePath": f"..\\photos\\{name}.png",
            "imageHeight": HEIGHT,
            "imageWidth": WIDTH,
        }
        write(folder / f"{name}.json", content)
    return folder


def coco(folder, photos=SHAPES, *, runs=False, file="annotations/instances_default.json"):
    labels = sorted({label for shapes in photos.values() for label, _ in shapes})
    content = {"images": [], "annotations": [], "categories": [{"id": k, "name": n} for k, n in enumerate(labels)]}
    for number, (name, shapes) in enumerate(photos.items()):
        save(folder / f"images/default/{name}.png", PIXELS)
        content["images"].append({"id": number, "file_name": f"{name}.png", "height": HEIGHT, "width": WIDTH})
        for label, points in shapes:
            outline = run_lengths(points) if runs else [along_pixel_edges(points)]
            content["annotations"].append(
                {"image_id": number, "category_id": labels.index(label), "segmentation": outline}
            )
    write(folder / file, content)
    return folder


def yolo(folder, photos=SHAPES, *, images="images/train", labels="labels/train"):
    for name, shapes in photos.items():
        save(folder / images / f"{name}.png", PIXELS)
        rows = [(LABELS.index(label), np.divide(points, (WIDTH, HEIGHT)).ravel()) for label, points in shapes]
        write(folder / labels / f"{name}.txt", "".join(f"{k} {' '.join(f'{v:.6f}' for v in row)}\n" for k, row in rows))
    write(folder / "data.yaml", f"names: {LABELS}\n")
    return folder


def voc(folder, photos=SHAPES, *, objects=True):
    for name, shapes in photos.items():
        instances, classes = rasters(shapes)
        save(folder / f"JPEGImages/{name}.png", PIXELS)
        save(folder / f"SegmentationClass/{name}.png", paletted(classes))
        if objects:
            save(folder / f"SegmentationObject/{name}.png", paletted(instances))
    write(folder / "class_names.txt", "\n".join(["_background_", *LABELS]))
    return folder


def voc_xml(folder, photos, *, images="JPEGImages", labels="Annotations"):
    """`photos` has (label, box) or (label, box, further XML)."""
    for name, objects in photos.items():
        save(folder / images / f"{name}.png", PIXELS)
        elements = "".join(
            f"<object><name>{label}</name>{''.join(more)}<bndbox><ymin>{y0 + 1}</ymin><xmin>{x0 + 1}</xmin>"
            f"<xmax>{x1}</xmax><ymax>{y1}.0</ymax></bndbox></object>"
            for label, (x0, y0, x1, y1), *more in objects
        )
        size = f"<size><width>{WIDTH}</width><height>{HEIGHT}</height></size>"
        write(
            folder / labels / f"{name}.xml", f"<annotation><filename>{name}.png</filename>{size}{elements}</annotation>"
        )
    return folder


def names(dataset):
    return [photo.frame.name for photo in dataset]


def meaning(dataset):
    """All that training sees of a data set, in a form that compares with ==."""

    def channel(values):
        if isinstance(values, LabelSets):
            return [sorted(values.sets[value]) if value < len(values.sets) else [] for value in values.values.ravel()]
        return values.shape, np.nan_to_num(values, nan=-1).astype(float).round(3).tolist()

    return [
        (
            photo.frame.name,
            photo.frame.image.tobytes(),
            photo.exhaustive,
            None if photo.ignore is None else photo.ignore.tolist(),
            [
                (o.box, o.rough, o.mask is None or o.mask.tolist(), {k: channel(v) for k, v in o.channels.items()})
                for o in photo.objects
            ],
        )
        for photo in dataset
    ]


def parts_of(found):
    parts = found.channels["parts"]
    return {"|".join(sorted(parts.sets[v])) for v in np.unique(parts.values[found.mask]) if v < len(parts.sets)}
