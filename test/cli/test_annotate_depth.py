import json
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner
from wedges import WEDGES, planted, save

from ism_perception.annotation import DEPTH, NORMALS, AnnotatedObject
from ism_perception.cli.main import main
from ism_perception.data.datasets import open_dataset
from ism_perception.data.images import read_image
from ism_perception.data.native_writer import write_dataset


@pytest.fixture
def run(tmp_path):
    (tmp_path / "meshes").mkdir()
    for mesh in WEDGES:
        save(mesh, tmp_path / "meshes" / f"{mesh.name}.obj", scale=100)
    good, depth, *_ = planted(WEDGES[1], 125, name="good")
    bare = replace(good.frame, camera=None)
    steps = AnnotatedObject(box=(50, 50, 150, 150), mask=np.abs(np.subtract(*np.indices((100, 100)))) < 9, id=1)
    photos = [
        replace(good, frame=bare),
        replace(
            good,
            frame=replace(good.frame, name="measured"),
            objects=(replace(good.objects[0], channels={DEPTH: depth * 2}),),
        ),
        replace(good, frame=replace(bare, name="poor"), objects=(steps,)),
    ]
    write_dataset(tmp_path / "photos", photos)

    def invoke(out, *more):
        options = ["--meshes", tmp_path / "meshes", "--length", 4.2, "--out", tmp_path / out, *more]
        return CliRunner().invoke(main, ["annotate", "depth", *map(str, [tmp_path / "photos", *options])])

    return invoke


def test_writes_a_data_set_with_depth_for_the_good_fits(run, tmp_path):
    result = run("out")
    assert "Fitted 1 of 3 objects" in result.output
    good, measured, poor = open_dataset(tmp_path / "out")
    _, depth, _, truth = planted(WEDGES[1], 125)
    assert good.frame.camera.fx == pytest.approx(300, rel=0.2)
    assert np.nanstd(good.objects[0].channels[DEPTH] - depth) < 0.15
    assert good.objects[0].channels[NORMALS].shape == (*depth.shape, 3)
    assert good.objects[0].cuboid.rotation[:, 0] @ truth.rotation[:, 0] > 0.99
    np.testing.assert_allclose(measured.objects[0].channels[DEPTH], depth * 2, atol=1e-3)
    assert (poor.objects[0].channels, poor.frame.camera) == ({}, None)
    fits = [json.loads(line) for line in (tmp_path / "out/fits.jsonl").read_text().splitlines()]
    assert [fit["left_out"] for fit in fits] == [None, "already has depth", "poor fit"]
    assert (fits[0]["mesh"], fits[0]["score"] > 0.95) == ("van.obj", True)
    assert read_image(tmp_path / "out/sheets/001.jpg").std() > 10


@pytest.mark.parametrize("out", ["photos", "meshes", "."])
def test_never_writes_over_its_inputs(run, tmp_path, out):
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    result = run(out, "--overwrite")
    assert (result.exit_code, "name another" in result.output) == (1, True)
    assert {path: path.read_bytes() for path in tmp_path.rglob("*.*")} == before


def test_corrections_to_an_earlier_output_are_replaced_only_when_asked(run, tmp_path):
    run("out")
    corrected = tmp_path / "out/depth/good.png"
    corrected.write_bytes(b"corrected")
    assert (run("out").exit_code, corrected.read_bytes()) == (1, b"corrected")
    assert run("out", "--overwrite").exit_code == 0
    assert corrected.read_bytes() != b"corrected"
