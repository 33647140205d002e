"""Pascal VOC boxes, as the challenge, LabelImg, CVAT and Roboflow write them: one XML file for each photo."""

import logging
from functools import partial
from pathlib import Path
from xml.etree import ElementTree

from ism_perception.data.folders import by_name, list_files
from ism_perception.data.formats import sidecars
from ism_perception.data.formats.image_sets import read_listed
from ism_perception.data.layers import Samples
from ism_perception.data.rasterise import box_mask, is_rectangle, polygon_mask, polygon_points, rotated_edges
from ism_perception.data.shapes import IGNORE, Shape
from ism_perception.data.text import expecting, file_start, label_text, listing
from ism_perception.errors import InputError

logger = logging.getLogger(__name__)

NAME = "Pascal VOC XML"
_EDGES = ("xmin", "ymin", "xmax", "ymax")


def is_in(folder: Path) -> bool:
    """Whether an XML file in the folder itself, or in ``Annotations/``, has objects."""
    files = (path for place in (folder, folder / "Annotations") for path in list_files(place, {".xml"}))
    return any(b"<object>" in file_start(path) for path in files)


def find(folder: Path, class_name: str | None, split: str) -> Samples | None:
    """The XML files in `folder`, or below it, that annotate a photo. ``ImageSets/Main/`` may list the splits."""
    files = list_files(folder, {".xml"}, sidecars.DEPTH)
    if not files:
        return None
    named = by_name(files)

    def read(names: list[str]) -> Samples | None:
        difficult: list[str] = []
        chosen = [path for name in names for path in named[name]]
        samples = sidecars.read(folder, chosen, partial(_parse, difficult), class_name, split, every=files)
        if difficult:
            logger.warning(
                "%s: %d objects marked difficult are ignored, in %s",
                folder,
                len(difficult),
                listing(dict.fromkeys(difficult), 3),
            )
        return samples

    return read_listed(folder / "ImageSets" / "Main", named, split, read)


def _parse(difficult: list[str], path: Path) -> sidecars.Sidecar | None:
    with expecting(path, "Pascal VOC objects, each with a name and a bndbox"):
        try:
            root = ElementTree.parse(path).getroot()
        except (ElementTree.ParseError, LookupError, OSError) as error:
            raise InputError(f"expected XML, but: {error}") from None
        if root.tag != "annotation":
            return None
        height, width = (round(float(root.findtext(f"size/{side}") or 0)) for side in ("height", "width"))
        sidecar = sidecars.Sidecar(root.findtext("filename", "").strip(), (height, width) if height and width else None)
        for element in root.findall("object"):
            label = label_text(element.findtext("name"))
            if element.findtext("difficult", "").strip().lower() in ("1", "true"):
                label = IGNORE
                difficult.append(path.name)
            if element.findtext("deleted", "").strip() != "1":
                sidecar.shapes.append(_shape(element, label))
            sidecar.unread += [f"{part.findtext('name')} (part)" for part in element.findall("part")]
    return sidecar


def _shape(element: ElementTree.Element, label: str) -> Shape:
    """Pascal VOC counts pixels from 1, and a box includes its last pixel."""
    numbers = [node.text or "" for node in element.iterfind("polygon//") if node.tag.rstrip("0123456789") in ("x", "y")]
    if numbers:
        points = polygon_points(numbers)
        return Shape(label, partial(polygon_mask, points - 1), is_rectangle=is_rectangle(points))
    stated = {node.tag: node.text or "" for node in element.iterfind("bndbox/*")}
    x0, y0, x1, y1 = (float(stated[edge]) for edge in _EDGES)
    degrees = float(element.findtext("attributes/attribute[name='rotation']/value") or 0)
    edges = min(x0, x1) - 1, min(y0, y1) - 1, max(x0, x1), max(y0, y1)
    return Shape(label, partial(box_mask, rotated_edges(edges, degrees) if degrees else edges), is_box=True)
