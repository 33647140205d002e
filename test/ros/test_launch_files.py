"""Each launch file under launch_testing, with the checks that the other tests run on nodes of their own."""

import time
import unittest
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import checks
import pytest
from ament_index_python import get_package_share_path
from rcl_interfaces.srv import GetParameters
from ros_graph import PATIENCE, Probe, isolate, new_namespace

# From the repository's root, `launch` imports as an empty package even where it is not installed.
pytest.importorskip("launch_ros")
launch = pytest.importorskip("launch")
launch_testing = pytest.importorskip("launch_testing")
for name in ("actions", "asserts", "markers"):
    import_module(f"launch_testing.{name}")

SHARE = get_package_share_path("ism_perception")
ADAPTER = bool(find_spec("vision_msgs") and find_spec("tf2_ros"))
CASES = {
    "detector": lambda _: {"model": "car", "image": "left/image_raw", "min_score": "0.4", "threads": "1"},
    "detector with the adapter": lambda _: {"model": "[car]", "adapter": "true"},
    "detector with the adapter in the map": lambda _: {"target_frame": "map", "depth_topic": "/camera/depth"},
    "detector without its model": lambda folder: {"model": folder / "absent.ism"},
    "rig": lambda _: {"rig": SHARE / "config" / "rig.yaml"},
    "demo": lambda folder: {"input": checks.write_photos(folder / "photos"), "video": folder / "demo.mp4"},
    "replay": lambda folder: {"bag": checks.write_bag(folder / "traffic.mcap"), "out": folder / "report"},
}
ENDS_WITH = {"detector without its model": "detector", "demo": "recorder", "replay": "evaluator"}


@pytest.mark.launch_test
@launch_testing.parametrize("case", [case for case in CASES if ADAPTER or "adapter" not in case])
@launch_testing.markers.keep_alive
def generate_test_description(case):
    isolate()
    scratch, namespace = TemporaryDirectory(), new_namespace()
    arguments = {name: str(value) for name, value in CASES[case](Path(scratch.name)).items()} | {"namespace": namespace}
    path = SHARE / "launch" / f"{case.split()[0]}.launch.py"
    actions = [
        launch.actions.IncludeLaunchDescription(str(path), launch_arguments=arguments.items()),
        # Some of these launches end by themselves, and launch_testing fails one that ends before its tests do.
        launch.actions.RegisterEventHandler(launch.event_handlers.OnShutdown(on_shutdown=lambda *_: time.sleep(1))),
        launch_testing.actions.ReadyToTest(),
    ]
    return launch.LaunchDescription(actions), {"scratch": scratch, "namespace": namespace}


class TestWhileRunning(unittest.TestCase):
    def test_the_graph_works(self, case, namespace, proc_info):
        if case in ENDS_WITH:
            proc_info.assertWaitForShutdown(process=ENDS_WITH[case], timeout=PATIENCE)
        elif case == "rig":
            checks.check_rig(namespace)
        elif "map" in case:
            checks.check_target_frame(namespace)
            with Probe(namespace, ()) as probe:
                probe.wait(lambda: probe.node.count_subscribers("/camera/depth"))
        elif "adapter" in case:
            checks.check_adapter(namespace)
        else:
            with Probe(namespace, ()) as probe:
                checks.check_camera(probe, topic="left/image_raw")
                (value,) = probe.call(GetParameters, "detector/get_parameters", names=["min_score"]).values
                assert value.double_value == 0.4


@launch_testing.post_shutdown_test()
class TestAfterShutdown(unittest.TestCase):
    def test_exit_codes_and_results(self, case, scratch, proc_info, proc_output):
        printed = "".join(each.text.decode() for each in proc_output)
        with scratch as folder:
            launch_testing.asserts.assertExitCodes(proc_info, [1 if "without" in case else 0])
            assert "Traceback" not in printed
            if "without" in case:
                assert "absent.ism" in printed
            elif case == "demo":
                checks.check_demo(printed, Path(folder, "demo.mp4"))
            elif case == "replay":
                checks.check_replay(Path(folder, "report"))
