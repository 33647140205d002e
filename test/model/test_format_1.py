"""Files of release 0.1.0 still open, and still find cars.

That release (commit 152182f) made the stored model, from rendered pictures alone:
train([stills(80, seed=1), street(40, seed=7, fps=0.5)], name="car", effort=0.6).
"""

import hashlib
import json
import struct
import sys
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

from ism_perception import Model, Pipeline
from ism_perception.core.arrays import box_ious
from ism_perception.render.traffic import street

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

STORED = Path(__file__).with_name("rendered-cars-format-1.ism")


def only_naming_its_backbone(path):
    """The stored model without the backbone's weights, as that release wrote its bundled car."""
    content = STORED.read_bytes()
    tensors = safetensors.numpy.load(zstd.decompress(content[80:]))
    tree = json.loads(tensors["json"].tobytes())
    backbone = tree["extractor"]["backbone"]
    assert backbone["hub_id"] == "timm/mobilenetv4_conv_small.e2400_r224_in1k"
    backbone["layers"], kept = {}, {}

    def renumber(node):
        if "$array" not in node:
            return node
        kept[str(len(kept))] = tensors[node["$array"]]
        return {"$array": str(len(kept) - 1)}

    text = json.dumps(json.loads(json.dumps(tree), object_hook=renumber))
    unpacked = safetensors.numpy.save(kept | {"json": np.frombuffer(text.encode(), np.uint8)})
    body = zstd.compress(unpacked, 1)
    header = content[:32] + struct.pack("<QQ", len(body), len(unpacked))
    path.write_bytes(header + hashlib.sha256(header + bytes(32) + body).digest() + body)
    return path


@pytest.mark.parametrize("backbone", ["carried", "named"])
def test_it_finds_cars_with_their_parts_and_distances(tmp_path, backbone):
    assert STORED.read_bytes()[28:32] == struct.pack("<I", 1)
    model = Model.load(STORED if backbone == "carried" else only_naming_its_backbone(tmp_path / "car.ism"))
    assert model.part_names == ("background", "body", "bumper", "light", "plate", "wheel", "window")
    pipeline, errors, cars = Pipeline(model, channels=["normals"]), [], 0
    for photo in street(4, seed=3, fps=0.5):
        scene = pipeline(photo.frame.image, photo.frame.camera)
        overlaps = box_ious(*(np.array([item.box for item in items]) for items in (photo.objects, scene.detections)))
        assert (overlaps.max(axis=0) > 0.4).all() and len(np.unique(scene.parts)) >= 4
        for car, row in zip(photo.objects, overlaps, strict=True):
            if car.box[3] - car.box[1] >= 50:
                cars += 1
                if row.max() > 0.7:
                    errors.append(abs(scene.detections[row.argmax()].cuboid.centre[2] / car.cuboid.centre[2] - 1))
    assert len(errors) >= 0.8 * cars > 0 and np.median(errors) < 0.15
