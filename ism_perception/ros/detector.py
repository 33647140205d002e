"""The `detector` lifecycle node."""

import gc
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cv2
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from lifecycle_msgs.srv import ChangeState
from rcl_interfaces.msg import SetParametersResult
from rclpy.clock import Clock, ClockType
from rclpy.lifecycle import LifecycleNode, LifecycleState, TransitionCallbackReturn
from rclpy.parameter import Parameter

from ism_perception.data.threads import favour_short_turns
from ism_perception.errors import InputError
from ism_perception.model import Model
from ism_perception.msgs.messages import Message, channel_topic
from ism_perception.pipeline import Pipeline
from ism_perception.ros.health import explain
from ism_perception.ros.internals import RCLError
from ism_perception.ros.outputs import Outputs
from ism_perception.ros.parameters import warn_of_misspellings
from ism_perception.ros.process import spin
from ism_perception.ros.service import answer
from ism_perception.ros.settings import ADAPTER, camera_names, camera_settings, declare_settings
from ism_perception.ros.stream import Arrival, Compute, Stream
from ism_perception.ros.worker import Worker
from ism_perception_msgs.srv import Detect

SUCCESS = TransitionCallbackReturn.SUCCESS
Transition = Callable[["Detector", LifecycleState], TransitionCallbackReturn]


def _logging_errors(transition: Transition) -> Transition:
    """rclpy drops a transition's exception in silence. After an error, `on_error` leaves the node unconfigured."""

    def logged(node: "Detector", state: LifecycleState) -> TransitionCallbackReturn:
        try:
            return transition(node, state)
        except Exception as error:
            node.get_logger().error(explain(error))
            return TransitionCallbackReturn.ERROR

    return logged


class Detector(LifecycleNode):
    """Configuring loads the models and advertises; activating subscribes. The opposite transitions undo that.

    All callbacks run on one thread, which is also the only one that feeds the worker. So after `Worker.finish`,
    a callback has the pipeline and the publishers to itself.
    """

    def __init__(self) -> None:
        # Kilted destroys a node that fails to start, so what `destroy_node` uses comes first.
        self._worker = Worker(self._prepare)
        super().__init__("detector")
        self._specs, self._values = declare_settings(self)
        self._worker = Worker(self._prepare, self._values["threads"])
        self._pipeline: Pipeline | None = None
        self._channels: tuple[str, ...] = ()
        self._active = False
        self._streams = [
            Stream(self, camera_settings(self._values, name), self._worker.put)
            for name in camera_names(self._values["cameras"])
        ]
        # The two nodes read one parameter file.
        warn_of_misspellings(self, self._specs | ADAPTER)
        self._diagnostics = self.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self.create_service(Detect, "ism/detect", self._on_request)
        self.create_timer(1.0, self._every_second, clock=Clock(clock_type=ClockType.STEADY_TIME))
        self.add_on_set_parameters_callback(self._on_parameters)
        self._ignore_sim_clock()
        self._survive_invalid_transitions()

    @_logging_errors
    def on_configure(self, state: LifecycleState) -> TransitionCallbackReturn:
        pipeline, channels = self._load(self._values["model"])
        for stream in self._streams:
            stream.outputs = Outputs(self, stream.settings.name)
        self._use(pipeline, channels)
        return SUCCESS

    @_logging_errors
    def on_activate(self, state: LifecycleState) -> TransitionCallbackReturn:
        self._active = True
        for stream in self._streams:
            stream.open()
        self.get_logger().info(f"listening to {', '.join(stream.image.topic for stream in self._streams)}")
        return SUCCESS

    def on_deactivate(self, state: LifecycleState) -> TransitionCallbackReturn:
        self._active = False
        for stream in self._streams:
            stream.close()
        self._worker.drop_waiting()
        self._worker.finish()
        return SUCCESS

    def on_cleanup(self, state: LifecycleState) -> TransitionCallbackReturn:
        if self._pipeline is not None:
            for stream in self._streams:
                stream.outputs.close()
            self._pipeline = None
            gc.unfreeze()
            gc.collect()
        return SUCCESS

    def on_shutdown(self, state: LifecycleState) -> TransitionCallbackReturn:
        self.on_deactivate(state)
        return self.on_cleanup(state)

    on_error = on_shutdown

    def _load(self, names: tuple[str, ...]) -> tuple[Pipeline, tuple[str, ...]]:
        """A warm pipeline, and the names of its models' further channels."""
        if not names:
            raise InputError("parameter model: expected a model file or a bundled model's name, got nothing")
        backbone = Path(self._values["backbone"]).expanduser() if self._values["backbone"] else None
        models = [Model.load(name, backbone=backbone, download=False) for name in names]
        channels = tuple(dict.fromkeys(name for model in models for name in model.channel_names))
        if len(set(map(channel_topic, channels))) < len(channels):
            raise InputError(f"{', '.join(names)}: two of the channels {channels} would share a topic; rename one")
        return Pipeline(models, channels=channels), channels

    def _use(self, pipeline: Pipeline, channels: tuple[str, ...]) -> None:
        replaced, self._pipeline, self._channels = self._pipeline is not None, pipeline, channels
        self._apply_values()
        for stream in self._streams:
            stream.reset_tracks()
            stream.outputs.describe(pipeline.part_names, channels, pipeline.channel_labels)
        if replaced:
            gc.unfreeze()
            gc.collect()
        # A full collection that walked the libraries' objects would take as long as several frames.
        gc.freeze()
        self.get_logger().info(f"loaded {', '.join(self._values['model'])}")

    def _apply_values(self) -> None:
        for stream in self._streams:
            stream.settings = camera_settings(self._values, stream.settings.name)
        if self._pipeline is not None:
            self._pipeline.min_score = self._values["min_score"]
            self._pipeline.min_height = self._values["min_height"] or None

    def _prepare(self, arrival: Arrival) -> Compute:
        assert self._pipeline is not None
        return arrival.stream.prepare(arrival, self._pipeline, self._channels)

    def _on_parameters(self, parameters: list[Parameter]) -> SetParametersResult:
        """Take all of the new values or, if one cannot be used, none."""
        try:
            values = {p.name: self._specs[p.name].read(p.name, p.value) for p in parameters if p.name in self._specs}
            loaded = self._load(values["model"]) if "model" in values and self._pipeline is not None else None
        except Exception as error:
            self.get_logger().error(f"{explain(error)}; nothing has changed")
            return SetParametersResult(successful=False, reason=str(error))
        self._worker.finish()
        self._values |= values
        if loaded:
            self._use(*loaded)
        else:
            self._apply_values()
        return SetParametersResult(successful=True)

    def _on_request(self, request: Message, response: Message) -> Message:
        if self._pipeline is None or not self._active:
            response.message = "the detector is not active; activate it"
            return response
        self._worker.finish()
        return answer(request, response, self._pipeline, camera_settings(self._values, ""))

    def _every_second(self) -> None:
        self._ignore_sim_clock()
        if self._active:
            for stream in self._streams:
                stream.watch()
            statuses = [stream.status() for stream in self._streams]
        else:
            name = f"{self.get_fully_qualified_name()[1:]}: lifecycle"
            statuses = [DiagnosticStatus(level=DiagnosticStatus.WARN, name=name, message="not active")]
        if self._diagnostics.get_subscription_count():
            report = DiagnosticArray(status=statuses)
            simulated = self.get_parameter("use_sim_time").value and self._streams[0].stamp
            report.header.stamp = simulated or self.get_clock().now().to_msg()
            self._diagnostics.publish(report)

    def _ignore_sim_clock(self) -> None:
        """Frames bring their own time, and rclpy would wake its executor for every tick of a /clock at 1 kHz."""
        for subscription in list(self.subscriptions):
            if subscription.msg_type.__name__ == "Clock":
                self.destroy_subscription(subscription)

    def _survive_invalid_transitions(self) -> None:
        """Jazzy's rclpy ends the process on a request such as activating an active node."""
        service = next(each for each in self.services if each.srv_type is ChangeState)
        change_state = service.callback

        def guarded(request: Message, response: Message) -> Any:
            try:
                return change_state(request, response)
            except RCLError:
                self.get_logger().warning(f"transition {request.transition.id} is not possible from the present state")
                return response

        service.callback = guarded

    def start(self) -> None:
        """Configure and activate, unless that is left to a lifecycle manager."""
        if self._values["autostart"] and (self.trigger_configure() != SUCCESS or self.trigger_activate() != SUCCESS):
            raise SystemExit(1)

    def destroy_node(self) -> None:
        self._worker.drop_waiting()
        self._worker.finish()
        super().destroy_node()


def run() -> None:
    cv2.setNumThreads(1)
    favour_short_turns()
    node = Detector()
    node.start()
    spin(node)
