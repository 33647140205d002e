import pytest
from checks import check_adapter
from ros_graph import Process


def test_the_adapter_republishes_the_detections(detector):
    pytest.importorskip("vision_msgs.msg")
    pytest.importorskip("tf2_msgs.msg")
    with Process.node("adapter", detector.namespace) as adapter:
        check_adapter(detector.namespace)
        assert adapter.stop() == 0
