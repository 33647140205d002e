"""Subscriptions that receive from any camera, and the reason when nothing arrives."""

from collections.abc import Callable

from rclpy.event_handler import SubscriptionEventCallbacks
from rclpy.exceptions import InvalidTopicNameException
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, HistoryPolicy, QoSProfile, ReliabilityPolicy
from rclpy.subscription import Subscription
from rclpy.validate_topic_name import validate_topic_name

from ism_perception.errors import InputError
from ism_perception.msgs.messages import Message
from ism_perception.ros.parameters import Spec, declare

RAW = "sensor_msgs/msg/Image"
COMPRESSED = "sensor_msgs/msg/CompressedImage"
CALIBRATION = "sensor_msgs/msg/CameraInfo"
_AUTO = "auto"
_FOLLOWING = _AUTO, "best_available"
"""ROS's own `best_available` would follow only the publishers that are there first."""
_ANY = *_FOLLOWING, "system_default"
QOS = {
    "reliability": Spec(_AUTO, "`auto` follows the publishers.", choices=("reliable", "best_effort", *_ANY)),
    "durability": Spec(_AUTO, "`auto` follows the publishers.", choices=("volatile", "transient_local", *_ANY)),
    "history": Spec("keep_last", "`keep_all` ignores `depth`.", choices=("keep_last", "keep_all", "system_default")),
    "depth": Spec(2, "Messages that the middleware holds for us.", limits=(1, 1000)),
}


class Input:
    """A subscription that is reliable, so that large frames arrive whole, unless a publisher is best-effort.

    With `latched`, it also asks for the last message when every publisher keeps one. The node's `qos_overrides`
    parameters have the last word. `receive` gets a message and the number that were lost just before it.
    """

    def __init__(
        self, node: Node, kind: type, topic: str, receive: Callable[[Message, int], None], *, latched: bool = False
    ) -> None:
        self.topic, self.is_published = topic, False
        self._node, self._kind, self._receive, self._latched = node, kind, receive, latched
        # rclpy's own overrides would freeze the policies that the first subscription happened to have.
        values = declare(node, {f"qos_overrides.{topic}.subscription.{key}": spec for key, spec in QOS.items()})
        self._chosen = {key: value for key, value in zip(QOS, values.values(), strict=True) if value not in _FOLLOWING}
        self._policies = {"reliability": "reliable", "durability": "volatile"} | self._chosen
        self._subscription: Subscription | None = None
        self._sequence = 0

    def match(self) -> None:
        """Subscribe, or subscribe again if the topic's publishers now need other policies."""
        offers = [each.qos_profile for each in self._node.get_publishers_info_by_topic(self.topic)]
        self.is_published, policies = bool(offers), self._policies
        if offers:
            reliable = all(offer.reliability == ReliabilityPolicy.RELIABLE for offer in offers)
            kept = self._latched and all(offer.durability == DurabilityPolicy.TRANSIENT_LOCAL for offer in offers)
            policies = {
                "reliability": "reliable" if reliable else "best_effort",
                "durability": "transient_local" if kept else "volatile",
            } | self._chosen
        if self._subscription is None or policies != self._policies:
            sequence = self._sequence  # What is lost between two subscriptions is counted too.
            self.close()
            self._policies, self._sequence = policies, sequence
            qos = QoSProfile(
                history=HistoryPolicy.get_from_short_key(policies["history"]),
                depth=policies["depth"],
                reliability=ReliabilityPolicy.get_from_short_key(policies["reliability"]),
                durability=DurabilityPolicy.get_from_short_key(policies["durability"]),
            )
            events = SubscriptionEventCallbacks(incompatible_qos=lambda _: self.match() if self._subscription else None)
            self._subscription = self._node.create_subscription(
                self._kind, self.topic, self._on_message, qos, event_callbacks=events
            )

    def close(self) -> None:
        if self._subscription is not None:
            self._node.destroy_subscription(self._subscription)
            self._subscription, self._sequence = None, 0

    def _on_message(self, message: Message, info: dict) -> None:
        # A publisher numbers its messages. With several publishers the numbers say nothing.
        previous, self._sequence = self._sequence, info["publication_sequence_number"] or 0
        gap = self._sequence - previous - 1 if previous else 0
        self._receive(message, gap if gap > 0 and self._node.count_publishers(self.topic) <= 1 else 0)


def resolve(node: Node, topic: str) -> str:
    """A topic's full name, after remapping."""
    try:
        validate_topic_name(topic)
    except InvalidTopicNameException as error:
        raise InputError(f"expected a ROS topic name, got {topic!r}: {str(error).splitlines()[0]}") from None
    return node.resolve_topic_name(topic)


def compressed_topic(node: Node, topic: str) -> str:
    """Where the compressed form of an image topic is, whichever of the two names the user has remapped."""
    base, full = resolve(node, topic), resolve(node, f"{topic}/compressed")
    if full != node.resolve_topic_name(f"{topic}/compressed", only_expand=True):
        return full
    return base if base.endswith("/compressed") else f"{base}/compressed"


def published_topics(node: Node, *kinds: str) -> dict[str, str]:
    """The topics of these types that somebody publishes, with their type; detectors' own outputs are left out."""
    return {
        topic: kind
        for topic, types in node.get_topic_names_and_types()
        if not set(types).isdisjoint(kinds) and "/ism/" not in topic
        for kind in {publisher.topic_type for publisher in node.get_publishers_info_by_topic(topic)}
        if kind in kinds
    }


def explain_silence(node: Node, topic: str, transport: str) -> str:
    """Why no image may be arriving on `topic`, and what to change."""
    offers = published_topics(node, RAW, COMPRESSED)
    wanted, other, other_name = (RAW, COMPRESSED, "compressed") if transport == "raw" else (COMPRESSED, RAW, "raw")
    base = topic.removesuffix("/compressed")
    if offers.get(topic) == wanted:
        cause = "it has a publisher, so check the camera, the link and any qos_overrides"
    elif other in (offers.get(base), offers.get(f"{base}/compressed"), offers.get(topic)):
        cause = f"the camera publishes {other_name} images, so set image_transport:={other_name}"
    elif offers:
        cause = "nobody publishes it, so remap image to the camera's topic"
    else:
        cause = "nobody publishes it, so start the camera, and check that it has the same ROS_DOMAIN_ID"
    return f"no image arrives on {topic}: {cause}. Image topics: {', '.join(sorted(offers)) or 'none'}"
