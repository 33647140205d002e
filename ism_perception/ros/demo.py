"""Runs player, detector and recorder as three processes, on this machine only, and ends by itself.

It is the graph of ``demo.launch.py``, for machines whose ROS 2 has no launch system.
``make demo MODEL=... TOPIC=...`` reaches the options through the environment.
"""

import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Mapping
from contextlib import ExitStack

import click

from ism_perception.ros.process import executable


def private_network() -> dict[str, str]:
    """Environment variables that keep ROS on this machine, and away from the low domain ids that robots use."""
    domain = 30 + os.getpid() % 70
    return {"ROS_DOMAIN_ID": str(domain), "ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST", "ROS_STATIC_PEERS": ""}


def command(name: str, namespace: str, parameters: Mapping[str, object]) -> list[str]:
    """The command line of one of our nodes. Values are quoted, so that a file named `1` or `a: b` stays text."""
    rules = [f"{key}:={json.dumps(value, ensure_ascii=False)}" for key, value in parameters.items()]
    words = [word for rule in rules for word in ("-p", rule)]
    return [*executable(name), "--ros-args", "-r", f"__ns:={namespace}", *words]


def _stop(process: subprocess.Popen) -> None:
    process.terminate()
    process.wait()


@click.command(
    help="Run INPUT, or rendered traffic, through a ROS graph. INPUT is a photo, folder, video, stream or bag."
)
@click.argument("source", metavar="[INPUT]", default="")
@click.option(
    "--model", envvar="MODEL", default="car", show_default=True, help="A model file or a bundled model's name."
)
@click.option("--video", default="out/demo.mp4", show_default=True, help="The annotated video to write.")
@click.option("--topic", envvar="TOPIC", default="", help="The image topic to read, in a bag that has several.")
def main(source: str, model: str, video: str, topic: str) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    nodes: dict[str, dict[str, object]] = {
        "recorder": {"video": video},
        "detector": {"model": model},
        "player": {"input": source, "topic": topic, "observed": True, "lock_step": True, "clock": True},
    }
    if not source:
        from ism_perception.render.traffic import street

        # A first run compiles the renderer. In the player, that would look to the detector like a dead camera.
        street(1, size=(64, 48))[0]
    namespace, environment = f"/demo_{os.getpid()}", os.environ | private_network()
    with ExitStack() as stack:
        processes = []
        for name, parameters in nodes.items():
            processes.append(subprocess.Popen(command(name, namespace, parameters), env=environment))
            stack.callback(_stop, processes[-1])
        while all(process.poll() is None for process in processes):
            time.sleep(0.1)
        # The player may leave a moment before the recorder has closed the video.
        if processes[-1].returncode == 0:
            processes[0].wait()
    sys.exit(any(process.returncode for process in processes))


if __name__ == "__main__":
    main()
