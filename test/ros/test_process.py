"""How a node's process starts and ends."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from ros_graph import Probe, Process, image_message, new_namespace

from ism_perception.ros.process import executable


def segments(process):
    """The shared memory that the process sends through: the large file that it holds a lock on."""
    locks = [Path(each.path) for each in process.child.open_files() if each.path.startswith("/dev/shm/fastrtps_")]
    return [path for lock in locks if (path := lock.with_name(lock.name.removesuffix("_el"))).stat().st_size > 2**25]


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_in_mid_frame_ends_cleanly(model_path, frame, how):
    namespace, image = new_namespace(), image_message(frame.image)
    # No interpreter is named, so the executable has to find the venv's by itself.
    words = [executable("detector")[1], "--ros-args", "-r", f"__ns:={namespace}", "-p", f"model:={model_path}"]
    with Process(words) as process, Probe(namespace) as probe:
        probe.ask(image)
        memory, cpu = segments(process), process.cpu_seconds
        while process.cpu_seconds < cpu + 0.2:
            probe.send(image)
            probe.spin(0.005)
        # A terminal signals the whole group, and the launch system then signals each node again.
        process.child.send_signal(how)
        assert process.stop(how) == 0
        assert "Traceback" not in process.log
        assert "ERROR" not in process.log
        assert not any(path.exists() for path in memory)


def test_ctrl_c_while_the_libraries_load_ends_cleanly():
    with Process.node("detector", new_namespace()) as process:
        while not any("numpy" in each.path for each in process.child.memory_maps()):
            assert process.child.poll() is None
        assert process.stop() == 0
        assert "Traceback" not in process.log


@pytest.mark.parametrize("folder", ["/", Path(__file__).parents[2]])
def test_unbuilt_messages_name_the_fix(folder):
    paths = [path for path in os.environ["PYTHONPATH"].split(os.pathsep) if "ism_perception_msgs" not in path]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([*paths, str(folder)])}
    result = subprocess.run(executable("detector"), env=environment, capture_output=True, text=True)
    (line,) = result.stderr.splitlines()
    assert result.returncode == 1
    assert "ln -s ism_perception/ism_perception_msgs src/" in line


def test_an_interpreter_without_the_libraries_is_named():
    result = subprocess.run([sys.executable, "-S", executable("detector")[1]], capture_output=True, text=True)
    (line,) = result.stderr.splitlines()
    assert result.returncode == 1
    assert f"{sys.executable} cannot import" in line


def test_a_broken_parameter_file_is_named(tmp_path):
    (tmp_path / "rig.yaml").write_text("cameras: [front]\n")
    with Process.node("player", new_namespace(), "--params-file", str(tmp_path / "rig.yaml")) as process:
        assert process.wait() == 1
        assert "rig.yaml" in process.log.splitlines()[-1]
        assert "Traceback" not in process.log


def test_a_password_stays_out_of_an_argument_that_cannot_be_parsed():
    with Process.node("player", new_namespace(), "-p", "input=rtsp://me:hunter2@127.0.0.1/road") as process:
        assert process.wait() == 1
        assert "rtsp://" in process.log.splitlines()[-1]
        assert "hunter2" not in process.log
