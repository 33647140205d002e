import signal
import subprocess
import sys
import time

import cv2
import numpy as np
import pytest
from click.testing import CliRunner

from ism_perception.cli.main import main
from ism_perception.data.native_writer import write_dataset
from ism_perception.render.traffic import stills

ISM = sys.executable, "-c", "from ism_perception.cli.main import main; main()"


def test_help_lists_the_commands_without_loading_the_libraries():
    run = subprocess.run([sys.executable, "-X", "importtime", *ISM[1:], "--help"], capture_output=True, text=True)
    assert all(f"  {name} " in run.stdout for name in ("train", "detect", "evaluate", "describe", "annotate"))
    assert not {"numba", "onnxruntime", "matplotlib", "sklearn", "scipy"} & set(run.stderr.split())


def test_an_error_of_the_system_is_one_line_too(tmp_path):
    write_dataset(tmp_path / "set", stills(1))
    result = CliRunner().invoke(main, ["bag", str(tmp_path / "set"), "--out", str(tmp_path / ("x" * 300 + ".mcap"))])
    assert (result.exit_code, result.output.count("\n")) == (1, 1)
    assert "File name too long" in result.output


@pytest.mark.parametrize(("how", "status"), [(signal.SIGINT, 1), (signal.SIGTERM, 143)])
def test_an_interrupted_run_ends_quietly_and_is_marked_as_partial(tmp_path, how, status):
    photos, place = tmp_path / "photos", tmp_path / "place"
    photos.mkdir()
    place.mkdir()
    cv2.imwrite(str(photos / "0.png"), np.zeros((480, 640, 3), np.uint8))
    for number in range(1, 1000):
        (photos / f"{number}.png").symlink_to("0.png")
    with subprocess.Popen(
        [*ISM, "detect", "car", photos, "--out", place / "results"],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # A background job inherits it as ignored.
    ) as process:
        while process.poll() is None and not any(place.rglob("*.png")):
            time.sleep(0.02)
        process.send_signal(how)
        assert "Traceback" not in process.communicate()[1]
    assert process.returncode == status
    assert [path.name for path in place.iterdir()] == ["results"]
    assert (place / "results/PARTIAL.txt").is_file()
