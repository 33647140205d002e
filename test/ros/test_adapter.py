import pytest
from checks import check_adapter, check_target_frame
from ros_graph import Process, new_namespace

pytest.importorskip("vision_msgs.msg")
pytest.importorskip("tf2_ros")


def test_the_adapter_republishes_the_detections(detector):
    with Process.node("adapter", detector.namespace) as adapter:
        check_adapter(detector.namespace)
        assert adapter.stop() == 0


def test_the_target_frame_under_a_moving_camera():
    namespace = new_namespace()
    with Process.node("adapter", namespace, target_frame="/map") as adapter:
        check_target_frame(namespace)
        assert adapter.stop() == 0
        assert "Traceback" not in adapter.log
