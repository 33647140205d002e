import subprocess
import sys
from pathlib import Path

import pytest
from checks import check_demo, write_photos
from ros_graph import Process

DEMO = sys.executable, "-m", "ism_perception.ros.demo"
# A robot's worst case, in namespaces of its own: no network, nothing writable at home, and a container's /dev/shm.
CONFINE = """
set -e
ip link set lo up
for folder in "$HOME" "$1"; do mount --bind "$folder" "$folder"; mount -o remount,bind,ro "$folder"; done
mount -t tmpfs -o size=64m none /dev/shm
shift
exec "$@"
"""
CONFINED = "unshare", "--net", "--mount", "sh", "-c", CONFINE, "sh", str(Path(__file__).parents[2])


def test_the_demo_runs_a_folder_and_ends(tmp_path):
    photos, video = write_photos(tmp_path / "1: é photos"), tmp_path / "demo.mp4"
    with Process([*DEMO, str(photos), "--video", str(video)]) as demo:
        assert demo.wait() == 0
        check_demo(demo.log, video)


def test_with_no_network_and_a_read_only_home(tmp_path):
    if subprocess.run([*CONFINED, "true"], capture_output=True).returncode:
        pytest.skip("needs the right to make network and mount namespaces")
    photos, video = write_photos(tmp_path / "photos"), tmp_path / "demo.mp4"
    with Process([*CONFINED, *DEMO, str(photos), "--video", str(video)]) as demo:
        assert demo.wait() == 0
        check_demo(demo.log, video)


def test_a_missing_input_ends_the_demo_and_leaves_nothing(tmp_path):
    with Process([*DEMO, "absent.mp4", "--video", str(tmp_path / "demo.mp4")]) as demo:
        assert demo.wait() == 1
        assert "absent.mp4: no such file" in demo.log
        assert "Traceback" not in demo.log
    assert not list(tmp_path.iterdir())
