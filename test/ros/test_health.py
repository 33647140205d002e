from types import SimpleNamespace

import pytest
from diagnostic_msgs.msg import DiagnosticStatus

from ism_perception.ros import health


@pytest.fixture
def watched(monkeypatch):
    """A `Health`, its log, and its clock, whose `now` the test sets."""
    clock, log = SimpleNamespace(now=0.0), []
    monkeypatch.setattr(health, "time", SimpleNamespace(monotonic=lambda: clock.now))
    return health.Health(log.append), log, clock


def test_a_passing_problem_is_logged_every_half_minute_and_then_leaves_the_status(watched):
    camera, log, clock = watched
    for second in range(70):
        clock.now = second
        camera.refused(f"got {clock.now} bytes")
    assert log == ["got 0 bytes", "got 30 bytes", "got 60 bytes"]
    assert camera.status("", "", {}).message == "got 69 bytes"
    clock.now += 5
    assert camera.status("", "", {}).level == DiagnosticStatus.OK


def test_a_lasting_problem_is_logged_once_each_time_that_it_appears(watched):
    camera, log, clock = watched
    moments = []
    for second in range(200):
        clock.now = second
        camera.report("silence", DiagnosticStatus.ERROR, None if clock.now in (5, 100) else "silent")
        moments += [clock.now] * (len(log) - len(moments))
    assert moments == [0, 30, 101]


def test_the_status_gives_rates_and_puts_the_worst_problem_first(watched):
    camera, _, clock = watched
    camera.count("received", 60)
    for milliseconds in (10, 20, 90):
        camera.answered({"latency": milliseconds / 1000})
    camera.report("calibration", DiagnosticStatus.WARN, "uncalibrated")
    camera.report("silence", DiagnosticStatus.ERROR, "silent")
    clock.now = 2.0
    status = camera.status("", "", {})
    values = {each.key: each.value for each in status.values}
    assert (status.level, status.message) == (DiagnosticStatus.ERROR, "silent; uncalibrated")
    assert [values[key] for key in ("input rate (Hz)", "output rate (Hz)", "latency (ms)")] == ["30.0", "1.5", "20.0"]
