"""A node's process, from its first import to its exit code.

This file imports little, so that its signal handlers are in place before the libraries load.
"""

import importlib
import math
import os
import shutil
import signal
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from ism_perception.core.address import redact
from ism_perception.errors import InputError

if TYPE_CHECKING:
    from rclpy.node import Node

_POLL = 0.2
"""Seconds for which a signal may go unnoticed: Python runs no handler while rclpy waits."""
_START_UP_GRACE = 4
"""Seconds after a signal at which a start-up is cut short, as when kernels compile."""
_SIGNALS = signal.SIGINT, signal.SIGTERM, signal.SIGALRM
_SHARED_MEMORY_NEEDED = 256 * 2**20
_THREAD_COUNTS = "OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS"


class Stopped(BaseException):
    """Ctrl-C or SIGTERM."""


class _Signals:
    """Notes a signal for `spin_until`, because an exception would land in the middle of a library's work."""

    received = False
    spinning = False

    @classmethod
    def handle(cls, number: int, _frame: object) -> None:
        if number == signal.SIGALRM and not cls.spinning:
            os._exit(0)
        if not cls.received:
            cls.received = True
            signal.alarm(_START_UP_GRACE)


def spin_until(node: "Node", done: Callable[[], object], timeout: float = math.inf) -> bool:
    """Run the node's callbacks until `done()` is true; False if `timeout` seconds pass first. Raises `Stopped`."""
    import rclpy

    _Signals.spinning = True
    executor = rclpy.get_global_executor()
    executor.add_node(node)
    deadline = time.monotonic() + timeout
    while not _Signals.received:
        if done():
            return True
        left = deadline - time.monotonic()
        if left <= 0:
            return False
        executor.spin_once(timeout_sec=min(left, _POLL))
    raise Stopped


def spin(node: "Node", seconds: float = math.inf) -> None:
    """Run the node's callbacks for so long. Raises `Stopped`."""
    spin_until(node, lambda: False, seconds)


def executable(name: str) -> list[str]:
    """The command that starts one of the package's nodes."""
    from ament_index_python import get_package_prefix

    return [sys.executable, str(Path(get_package_prefix("ism_perception"), "lib", "ism_perception", name))]


def use_transport_profile() -> None:
    """Give Fast DDS a shared-memory segment that holds whole frames, unless the user has configured it.

    A container's /dev/shm is often too small for the segment.
    """
    from ament_index_python import get_package_share_path

    from ism_perception.ros.internals import KILTED, rclpy_version

    chosen = {"FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE", "FASTDDS_BUILTIN_TRANSPORTS"}
    if chosen.isdisjoint(os.environ) and shutil.disk_usage("/dev/shm").free >= _SHARED_MEMORY_NEEDED:
        profile = get_package_share_path("ism_perception") / "config" / "fastdds.xml"
        # Fast DDS 3 renamed the variable, and warns of the old name.
        os.environ[f"{'FASTDDS' if rclpy_version()[0] >= KILTED else 'FASTRTPS'}_DEFAULT_PROFILES_FILE"] = str(profile)


def main(name: str) -> int:
    """Run ``ism_perception.ros.<name>.run()`` and return the exit code: 0 also after Ctrl-C, 1 for bad input."""
    for number in _SIGNALS:
        signal.signal(number, _Signals.handle)
    try:
        with suppress(Stopped):
            _run(name)
    except (InputError, OSError) as error:
        print(f"{name}: {redact(str(error))}", file=sys.stderr)
        return 1
    finally:
        # Python restores the default handlers as it exits, and a repeated signal would then change the exit code.
        for number in _SIGNALS:
            signal.signal(number, signal.SIG_IGN)
    return 0


def _run(name: str) -> None:
    # The pipeline has its own `threads`. The libraries read these when they load, and then add none.
    os.environ.update(dict.fromkeys(_THREAD_COUNTS, "1"))
    try:
        import rclpy

        from ism_perception.ros.internals import check_release

        if warning := check_release():
            print(f"{name}: {warning}", file=sys.stderr)
        from rclpy.signals import SignalHandlerOptions

        importlib.import_module("ism_perception_msgs.msg").DetectionArray  # noqa: B018
        module = importlib.import_module(f"ism_perception.ros.{name}")
    except AttributeError as error:
        # Beside the sources, the folder of .msg files imports as an empty package.
        if error.name != "DetectionArray":
            raise
        raise _missing("ism_perception_msgs") from None
    except ModuleNotFoundError as error:
        raise _missing(str(error.name).partition(".")[0]) from None
    if _Signals.received:
        return
    use_transport_profile()
    no_log_file = [] if _can_write_log() else ["--ros-args", "--disable-external-lib-logs"]
    try:
        rclpy.init(args=sys.argv + no_log_file, signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:
        raise InputError(" ".join(str(error).split())) from None
    try:
        module.run()
    finally:
        for node in rclpy.get_global_executor().get_nodes():
            node.destroy_node()
        rclpy.shutdown()


def _missing(package: str) -> InputError:
    if package == "ism_perception_msgs":
        fix = (
            "colcon does not look inside a package: in your workspace, run "
            "'ln -s ism_perception/ism_perception_msgs src/', build again and source install/setup.bash"
        )
    elif package in ("rclpy", "tf2_ros", "ament_index_python") or package.endswith("_msgs"):
        fix = "install it with rosdep, and source ROS 2"
    else:
        fix = "activate the venv that holds the libraries (docs/install.md)"
    return InputError(f"{sys.executable} cannot import {package}; {fix}")


def _can_write_log() -> bool:
    """Whether ROS can write its log file. It refuses to start when it tries and fails."""
    from rclpy.logging import get_logging_directory

    folder = Path(get_logging_directory()).absolute()
    nearest = next(each for each in (folder, *folder.parents) if each.exists())
    return nearest.is_dir() and os.access(nearest, os.W_OK)
