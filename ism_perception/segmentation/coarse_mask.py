"""Beyond the paper: what the whole ROI crop suggests for each of its places.

A local feature cannot see which way a car points, or which of two cars is meant. This head can, coarsely.
"""

from dataclasses import dataclass
from functools import cached_property

from ism_perception.core.arrays import Array
from ism_perception.features.sampling import summarise
from ism_perception.nn.graph import Graph, Network
from ism_perception.nn.mlp import MLP
from ism_perception.segmentation.upsampling import enlarged
from ism_perception.transfer.channels import Channels
from ism_perception.transfer.planes import normalised, odds_of

GRID = 16
SPAN = 12.0
"""The network answers with a value's fraction of its range, less a half, times this."""


@dataclass(frozen=True, eq=False)
class CoarseMaskHead:
    """Both answer `pooled_features` for each of `GRID` x `GRID` places."""

    labels: MLP
    """A logit for each plane of the discrete channels."""
    values: dict[str, MLP]
    """The value of each real-valued channel."""

    def check(self, channels: Channels) -> None:
        self.labels.check(outputs=GRID**2 * channels.label_planes[-1])
        for network in self.values.values():
            network.check(inputs=self.labels.inputs, outputs=GRID**2)

    def probabilities(self, pooled: Array, channels: Channels, rows: int, columns: int) -> Array:
        """(rows, columns, padded planes) float32."""
        odds = self._odds(pooled[None])[0].reshape(GRID, GRID, -1)
        return enlarged(normalised(odds, channels.label_planes), rows, columns)

    def value(self, pooled: Array, channels: Channels, index: int, rows: int, columns: int) -> Array:
        """(rows, columns, 1) float32 for the continuous channel `index`, which must be among `values`."""
        channel = channels.continuous[index]
        (low,), (high,) = channel.low, channel.high
        answers = self.values[channel.name](pooled[None]).reshape(GRID, GRID, 1)
        return enlarged(answers * ((high - low) / SPAN) + (high + low) / 2, rows, columns)

    @cached_property
    def _odds(self) -> Network:
        graph, planes = Graph(), self.labels.outputs // GRID**2
        return graph.compile([odds_of(graph, self.labels, planes, graph.input(1, self.labels.inputs))])


def pooled_features(coarse: Array) -> Array:
    """What the coarse mask head is shown of an ROI crop's coarsest map."""
    return summarise(coarse, 2400)
