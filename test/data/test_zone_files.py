import json

import pytest

from ism_perception import InputError
from ism_perception.data.zones import read_zones

CLEAN = "lines:\n  left: [[0, 200], [280, 200]]\nareas:\n  queue: [[10, 10], [200, 10], [200, 150], [10, 150]]\n"
EXPECTED = {"left": [[0, 200], [280, 200]]}, {"queue": [[10, 10], [200, 10], [200, 150], [10, 150]]}


def read(tmp_path, text, name="zones.yaml"):
    (tmp_path / name).write_bytes(text.encode())
    zones = read_zones(tmp_path / name)
    return *(
        {name: points.tolist() for name, points in kind.items()} for kind in (zones.lines, zones.areas)
    ), zones.size


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "  # a remark\r\n"),
        CLEAN.replace("lines", "Lines").replace("areas", "area"),
        CLEAN.replace("[[0, 200], [280, 200]]", "[(0, 200), (280.0, 200)]"),
        CLEAN.replace("[[0, 200], [280, 200]]", "0,200,280,200"),
        CLEAN.replace(" [[0, 200], [280, 200]]", "\n    - [0, 200]\n    - - 280\n      - 200"),
        CLEAN.replace(" [[0, 200], [280, 200]]", "\n    - 0, 200\n    - 280, 200"),
    ],
)
def test_a_file_as_people_type_it(tmp_path, text):
    assert read(tmp_path, text) == (*EXPECTED, None)


def test_zones_drawn_in_labelme(tmp_path):
    shapes = [
        {"label": "left", "shape_type": "line", "points": [[0.0, 200.0], [280.0, 200.0]]},
        {"label": "queue", "shape_type": "rectangle", "points": [[200, 10], [10, 150]]},
    ]
    drawn = {"shapes": shapes, "imageWidth": 320, "imageHeight": 240, "imageData": None}
    assert read(tmp_path, json.dumps(drawn), "frame.json") == (*EXPECTED, (320, 240))
    shapes[1]["shape_type"] = "circle"
    with pytest.raises(InputError, match="'queue' as a line, a line strip, a polygon or a rectangle, got a circle"):
        read(tmp_path, json.dumps(drawn), "frame.json")


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (CLEAN, "", "holds no keys"),
        (CLEAN, "lines:\nareas:", "1 to 100 lines and areas, got 0"),
        ("areas", "aeras", "got 'aeras'"),
        ("  queue", "queue", "indent a zone"),
        ("areas:\n  queue", "  left", "'left' occurs twice"),
        ("queue", "left", "each name once"),
        ("left: ", "- ", "a name before the points"),
        ("[0, 200], [280, 200]", "[0,5, 200], [280,5, 200]", "a dot before any decimals"),
        ("[0, 200], [280, 200]", "[0, 0.8], [0.9, 0.8]", "not shares of the frame"),
        ("[0, 200], [280, 200]", "[0, 200]", "2 or more points"),
        ("280", "nan", "2 or more points in pixels"),
        ("280", "wide", "could not convert"),
        ("[200, 150], [10, 150]", "[10, 150], [200, 150]", "in order around it"),
        ("lines:", "size: [640]\nlines:", r"\[width, height\]"),
    ],
)
def test_a_mistake_is_named(tmp_path, old, new, cause):
    with pytest.raises(InputError, match=f"zones.yaml.*{cause}"):
        read(tmp_path, CLEAN.replace(old, new))
