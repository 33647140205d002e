"""Draw the README's picture: a rendered frame, and the parts and depth that the bundled model finds in it.

python scripts/demo_picture.py
"""

from pathlib import Path

import cv2
import numpy as np

from ism_perception import Model, Pipeline, drawing
from ism_perception.render.traffic import street

PICTURE = Path(__file__).parents[1] / "docs/images/demo.jpg"
FRAME = 55
ROWS, COLUMNS = slice(150, 600), slice(0, 860)


def main() -> None:
    frame = street(size=(960, 720))[FRAME].frame
    scene = Pipeline(Model.load("car"), min_height=60)(frame.image, frame.camera)
    grey = cv2.cvtColor(cv2.cvtColor(frame.image, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR)
    panels = {
        "rendered input": frame.image,
        "parts, outline and distance": drawing.overlay(frame.image, scene),
        "depth within each car": drawing.colour_depth(scene.relative_depth, background=grey),
    }
    tiles = []
    for title, panel in panels.items():
        tile = panel[ROWS, COLUMNS].copy()
        drawing.label(tile, title, (12, 12), size=24)
        tiles.append(tile)
    PICTURE.parent.mkdir(exist_ok=True)
    PICTURE.write_bytes(cv2.imencode(".jpg", np.hstack(tiles), (cv2.IMWRITE_JPEG_QUALITY, 78))[1].tobytes())
    print(f"{PICTURE}: {PICTURE.stat().st_size // 1000} kB")


if __name__ == "__main__":
    main()
