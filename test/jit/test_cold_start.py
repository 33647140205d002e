"""`ism prepare` from a cold cache. CI runs this file first, on a clean clone."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import ism_perception
from ism_perception.data.native_writer import write_dataset
from ism_perception.render.traffic import pole, stills


def kernels(*arguments):
    """Numba's lines about the kernels that a command compiled, and about those that it loaded."""
    program = "from ism_perception.cli.main import main; main()"
    environment = os.environ | {"NUMBA_DEBUG_CACHE": "1"}
    output = subprocess.check_output([sys.executable, "-c", program, *map(str, arguments)], env=environment, text=True)
    return [[line for line in output.splitlines() if f"data {verb}" in line] for verb in ("saved", "loaded")]


def test_after_prepare_no_frame_compiles_anything(tmp_path):
    cache = Path(os.environ.get("NUMBA_CACHE_DIR") or Path(ism_perception.__file__).parent)
    if any(cache.rglob("*.nbc")):
        pytest.skip("kernels are compiled already; set NUMBA_CACHE_DIR to an empty folder")
    compiled, loaded = kernels("prepare")
    files = [{line.split()[-1] for line in lines} for lines in (compiled, loaded)]
    assert files[0] and files[1] <= files[0]  # One of its two processes may load what the other compiled.
    write_dataset(tmp_path / "near", stills(2))
    write_dataset(tmp_path / "far", pole(3, size=(1000, 600)))
    stored = Path(__file__).parents[1] / "model/rendered-cars-format-1.ism"
    for model, photos, *options in (("car", "far", "--fps", 10), (stored, "near", "--channels", "normals")):
        compiled, loaded = kernels("detect", model, tmp_path / photos, "--out", tmp_path / f"{photos}-out", *options)
        assert loaded and compiled == []
