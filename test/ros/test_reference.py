"""The manual and the configuration files say what the running node does."""

import ast
import re
from pathlib import Path

import yaml
from rcl_interfaces.srv import DescribeParameters, GetParameters, ListParameters
from rclpy.parameter import parameter_value_to_python
from ros_graph import image_message

import ism_perception_msgs.msg
from ism_perception.ros import evaluator, player, recorder
from ism_perception.ros.settings import ADAPTER, CAMERA, NODE
from ism_perception.ros.topics import TYPES

ROOT = Path(__file__).parents[2]
BUILT_IN = "/rosout", "/parameter_events", "/transition_event"


def rows(heading, page="ros.md"):
    """The cells of the tables whose first column has this heading."""
    tables = re.findall(rf"^\| {heading} \|.*\n.*\n((?:\|.*\n)+)", (ROOT / "docs" / page).read_text(), re.MULTILINE)
    assert tables
    return [[cell.strip() for cell in line.split("|")[1:-1]] for table in tables for line in table.splitlines()]


def codes(cell):
    return re.findall(r"`([^`]+)`", cell)


def value(cell):
    return yaml.safe_load(cell.strip("`")) if cell else ""


def test_topics(probe):
    def live():
        node, ask = probe.node, ("detector", probe.namespace)
        topics = node.get_publisher_names_and_types_by_node(*ask) + node.get_subscriber_names_and_types_by_node(*ask)
        return {
            re.sub(r"channels/\w+", "channels/NAME", name.removeprefix(f"{probe.namespace}/")): kind.replace("/msg", "")
            for name, (kind,) in topics
            if not name.endswith(BUILT_IN)
        }

    documented = {codes(topic)[0]: codes(kind)[0] for topic, kind, _ in rows("Topic")}
    probe.status()
    probe.spin(10, lambda: live() == documented)
    assert live() == documented


def test_parameters(probe, model_path):
    names = probe.call(ListParameters, "detector/list_parameters").result.names
    names = [name for name in names if name not in ("use_sim_time", "start_type_description_service")]
    descriptors = probe.call(DescribeParameters, "detector/describe_parameters", names=names).descriptors
    values = probe.call(GetParameters, "detector/get_parameters", names=names).values
    live = {
        re.sub(r"\./.*\.subscription", ".TOPIC.subscription", each.name): (
            parameter_value_to_python(value),
            not each.read_only,
        )
        for each, value in zip(descriptors, values, strict=True)
    }
    documented = {codes(name)[0]: (value(default), is_live == "yes") for name, default, is_live, _ in rows("Parameter")}
    assert documented["model"] == (*NODE["model"].default, True)
    assert live == documented | {"model": (str(model_path), True)}
    meanings = {codes(name)[0]: meaning for name, *_, meaning in rows("Parameter")}
    assert all(each.description == meanings.get(each.name, each.description) != "" for each in descriptors)


def test_the_other_nodes_parameters():
    nodes = {"player": player, "recorder": recorder, "evaluator": evaluator}
    specs = {(node, name): spec for node, module in nodes.items() for name, spec in module.PARAMETERS.items()}
    specs |= {("adapter", name): spec for name, spec in ADAPTER.items()}
    documented = {
        (codes(node)[0], codes(name)[0]): (value(default), text) for node, name, default, text in rows("Node")
    }
    assert documented == {key: (spec.default, spec.description) for key, spec in specs.items()}


def test_messages():
    documented = {(codes(name)[0], field) for name, fields, _ in rows("Message") for field in codes(fields)}
    names = [path.stem for path in (ROOT / "ism_perception_msgs" / "msg").glob("*.msg")]
    kinds = {name: getattr(ism_perception_msgs.msg, name) for name in names}
    assert documented == {(name, field) for name, kind in kinds.items() for field in kind.get_fields_and_field_types()}


def test_diagnostics(probe, frame):
    probe.ask(image_message(frame.image))
    status = probe.status(lambda each: each["answered"])
    live = {key for key in status if " " in key and not key.endswith("(ms)")} | ({"latency (ms)"} & status.keys())
    assert {name for names, _ in rows("Value") for name in codes(names)} == live


def test_launch_arguments():
    def declared(path):
        source = path.read_text()
        tables = [line.value for line in ast.parse(source).body if isinstance(getattr(line, "value", None), ast.Dict)]
        return {key.value for table in tables for key in table.keys} | {*re.findall(r'Argument\(\s*"(\w+)"', source)}

    documented = {codes(name)[0]: set(codes(arguments)) for name, _, arguments in rows("File")}
    assert documented == {path.name: declared(path) for path in (ROOT / "launch").glob("*.launch.py")}


def test_troubleshooting_quotes_real_messages():
    source = "".join(path.read_text() for path in (ROOT / "ism_perception").rglob("*.py"))
    quoted = [text for message, *_ in rows("Message", "troubleshooting.md") for text in codes(message)]
    assert [text for text in quoted if text.removesuffix(" ism_perception_msgs") not in source] == []


def test_the_parameter_file_holds_the_defaults():
    given = yaml.safe_load((ROOT / "config" / "detector.yaml").read_text())["/**"]["ros__parameters"]
    specs = NODE | CAMERA
    assert {name: specs[name].read(name, each) for name, each in given.items()} == {
        name: specs[name].default for name in given
    }


def test_rviz_shows_topics_that_exist():
    displays = yaml.safe_load((ROOT / "config" / "detector.rviz").read_text())["Visualization Manager"]["Displays"]
    assert [TYPES[each["Topic"]["Value"]].__name__ for each in displays] == [
        each["Class"].split("/")[1] for each in displays
    ]
