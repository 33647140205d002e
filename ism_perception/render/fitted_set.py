"""A data set with fitted meshes, written beside a record and a picture of every fit."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from ism_perception import drawing
from ism_perception.annotation import DEPTH, AnnotatedImage
from ism_perception.core.arrays import Array, region
from ism_perception.data.native_writer import write_into
from ism_perception.data.output_folder import NativeFolder
from ism_perception.render.fitting import Fit, fit_meshes
from ism_perception.render.meshes import Mesh

FITS = "fits.jsonl"
SHEETS = "sheets"
TILE = (280, 170)
TILES_A_SHEET = 48
KEPT, LEFT_OUT = (90, 230, 90), (70, 70, 255)


def write_fitted_set(
    folder: Path, photos: Iterable[AnnotatedImage], meshes: Sequence[Mesh], min_score: float
) -> Counter[str | None]:
    """Fill an empty folder, and count the objects by their `Fit.problem`."""
    records: list[dict[str, Any]] = []
    tiles: list[tuple[Array, str]] = []
    sheets = count(1)

    def write_sheet() -> None:
        sheet = drawing.contact_sheet(
            [t for t, _ in tiles], [c for _, c in tiles], tile_size=TILE, columns=min(len(tiles), 6)
        )
        NativeFolder(folder).add_file(SHEETS, f"{next(sheets):03d}", ".jpg", cv2.imencode(".jpg", sheet)[1].tobytes())
        tiles.clear()

    def fitted() -> Iterator[AnnotatedImage]:
        for annotated in photos:
            camera, fits = fit_meshes(annotated, meshes, min_score=min_score)
            name = annotated.frame.name
            for fit in fits:
                records.append(
                    {
                        "frame": name,
                        "id": int(fit.object.id),
                        "mesh": fit.mesh,
                        "score": round(fit.score, 4),
                        "left_out": fit.problem,
                    }
                )
                if fit.mesh:
                    tiles.append(
                        (
                            _tile(annotated.frame.image, fit),
                            f"{name} #{fit.object.id} {fit.score:.2f} {fit.problem or ''}",
                        )
                    )
                if len(tiles) == TILES_A_SHEET:
                    write_sheet()
            yield replace(
                annotated, frame=replace(annotated.frame, camera=camera), objects=tuple(fit.object for fit in fits)
            )

    write_into(folder, fitted())
    if tiles:
        write_sheet()
    (folder / FITS).write_text("".join(json.dumps(record) + "\n" for record in records), encoding="utf-8")
    return Counter(record["left_out"] for record in records)


def _tile(image: Array, fit: Fit) -> Array:
    """The object under its mesh's outline and, if the fit is kept, its depth and an arrow along its heading."""
    picture, box = image.copy(), fit.object.box
    thickness = max(round((box[2] - box[0]) / 160), 1)
    if fit.problem is None:
        depth, view = np.asarray(fit.object.channels[DEPTH]), picture[region(box)]
        known = np.isfinite(depth)
        view[known] = view[known] // 2 + drawing.colour_depth(depth)[known] // 2
    if fit.outline is not None:
        cv2.polylines(
            picture, [fit.outline.round().astype(np.int32)], True, LEFT_OUT if fit.problem else KEPT, thickness
        )
    tile = drawing.resized_to_fit(drawing.crop_around(picture, box, 0.06), TILE)
    if fit.object.cuboid is not None and fit.object.cuboid.rotation is not None:
        step = np.round(16 * fit.object.cuboid.rotation[[0, 2], 0] * (1, -1)).astype(int)
        for colour, width in ((drawing.INK, 5), (drawing.WHITE, 2)):
            cv2.arrowedLine(tile, (20 - step).tolist(), (20 + step).tolist(), colour, width, cv2.LINE_AA, tipLength=0.3)
    return tile
