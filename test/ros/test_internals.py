"""rclpy's private parts do what we use them for, on a release that we support."""

import os

import pytest
from rclpy.node import Node
from ros_graph import Probe, new_namespace

from ism_perception.errors import InputError
from ism_perception.ros import internals, process


@pytest.fixture(scope="module")
def context():
    with Probe(new_namespace(), ()) as probe:
        yield probe.node.context


def test_this_release_is_within_the_bounds():
    assert internals.check_release() is None


def test_undeclared_parameters_can_be_seen(context):
    node = Node("given", context=context, cli_args=["--ros-args", "-p", "colour:=red"])
    assert {name: each.value for name, each in internals.given_parameters(node).items()} == {"colour": "red"}
    node.destroy_node()


def test_rcl_refuses_with_the_error_that_we_catch(context):
    node = Node("refused", context=context)
    with pytest.raises(internals.RCLError):
        node.resolve_topic_name("no spaces")
    node.destroy_node()


def test_humble_is_told_which_releases_are_supported(monkeypatch):
    monkeypatch.setattr(internals, "rclpy_version", lambda: (3, 3, 16))
    with pytest.raises(InputError, match=r"Jazzy and Kilted are supported .* got rclpy 3\.3\.16"):
        internals.check_release()


def test_a_newer_release_gets_a_warning(monkeypatch):
    monkeypatch.setattr(internals, "rclpy_version", lambda: (10, 0, 4))
    assert "rclpy 10.0.4, which is untested" in internals.check_release()


@pytest.mark.parametrize(("major", "prefix"), [(internals.JAZZY, "FASTRTPS"), (internals.KILTED, "FASTDDS")])
def test_each_release_gets_the_transport_profile_by_its_name_for_it(monkeypatch, major, prefix):
    monkeypatch.setattr(internals, "rclpy_version", lambda: (major, 1, 0))
    monkeypatch.setattr(process, "_SHARED_MEMORY_NEEDED", 0)
    monkeypatch.setattr(os, "environ", {name: text for name, text in os.environ.items() if name[:4] != "FAST"})
    process.use_transport_profile()
    assert [name for name in os.environ if name[:4] == "FAST"] == [f"{prefix}_DEFAULT_PROFILES_FILE"]
