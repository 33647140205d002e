"""Every import path that the manual of release 0.1.0 shows still works."""

import pkgutil

import pytest

SHOWN = {
    "": "Camera Detection InputError Method Model Mounting Pipeline Scene Tracker",
    ".annotation": "AnnotatedImage AnnotatedObject LabelSets",
    ".data.calibration": "read_camera",
    ".data.datasets": "open_backgrounds open_dataset",
    ".data.native_writer": "write_dataset",
    ".data.results": "read_results write_results",
    ".data.sources": "open_frames",
    ".describe.collection": "open_collection",
    ".describe.description": "Description Description.with_classifier",
    ".describe.pictures": "numbered_shapes outline_tiles",
    ".describe.query": "query",
    ".describe.similarity": "cluster search",
    ".describe.teaching": "teach",
    ".evaluation.figures": "RANKING_SCORE Evaluation",
    ".render.fitting": "fit_meshes",
    ".render.traffic": "stills",
    ".ros.demo": "main",
    ".training": "train",
}


@pytest.mark.parametrize("module", SHOWN)
def test_the_names_are_still_there(module):
    if module.startswith(".ros"):
        pytest.importorskip("rclpy")
    assert pkgutil.resolve_name(f"ism_perception{module}").__name__ == f"ism_perception{module}"
    assert all(pkgutil.resolve_name(f"ism_perception{module}:{name}") for name in SHOWN[module].split())
