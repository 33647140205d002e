"""The part of the search network that is trained, and its losses."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from ism_perception.core.arrays import Array
from ism_perception.model.model import TRAFFIC_CLASSES
from ism_perception.nn.mobilenet import WIDTHS
from ism_perception.nn.neck import NECK, walk_neck
from scripts.backbone.layers import LastStage, Layer, pointwise, weights_of
from scripts.backbone.photos import COCO_NAMES
from scripts.search_network.samples import UNKNOWN, Targets


class SearchNetwork(nn.Module):
    """The last stage of the backbone in `state`, a neck, and the head of `DenseSearch`.

    A further head only serves training: it names all of COCO's classes, which teaches what else a shape may be.
    """

    def __init__(self, state: dict[str, Array]) -> None:
        super().__init__()
        self.stage, self._named, width = LastStage(state), {}, 0
        for stride, layers in NECK.items():
            width += WIDTHS[stride]
            for index, (outputs, kernel, relu) in enumerate(layers):
                weight = nn.init.kaiming_uniform_(torch.empty(outputs, width if kernel == 1 else 1, kernel, kernel), 2)
                name, width = f"neck.{stride}.{index}", outputs
                self._named[name] = Layer({f"{name}.conv.weight": weight.numpy()}, name, 1, relu)
        self.neck = nn.ModuleList(self._named.values())
        self.head, self.names = nn.Linear(width, 4 + len(TRAFFIC_CLASSES) + 1), nn.Linear(WIDTHS[32], len(COCO_NAMES))
        with torch.no_grad():
            self.head.weight *= 0.2
            self.head.bias[:4], self.head.bias[-1], self.names.bias[0] = 3.2, -3, 5

    def forward(self, fine: Tensor, coarse: Tensor) -> tuple[Tensor, Tensor]:
        """From the maps at strides 8 and 16, the head's answers, and COCO's logits at stride 32."""

        def join(finer: Tensor, coarser: Tensor) -> Tensor:
            return torch.cat([finer, functional.interpolate(coarser, scale_factor=2)], 1)

        maps = {8: fine, 16: coarse, 32: self.stage(coarse)}
        cells = walk_neck(maps, lambda tensor, name, *_: self._named[name](tensor), join)
        return pointwise(cells, *self.head.parameters()), pointwise(maps[32], *self.names.parameters())

    def weights(self) -> dict[str, Array]:
        """The trained entries of timm's state dictionary, with the neck's and the head's beside them."""
        return weights_of(self) | {f"head.{key}": value.numpy() for key, value in self.head.state_dict().items()}


def losses(answers: Tensor, names: Tensor, targets: Targets) -> Tensor:
    """Of the figure, the sides, the class and COCO's names. A small object counts for more than its cells."""
    labels, sides, cells = targets.labels.long(), targets.sides.float(), targets.cells.float()
    classes = sum((labels == COCO_NAMES.index(name)) * (index + 1) for index, name in enumerate(TRAFFIC_CLASSES)) - 1
    searched, weights = classes >= 0, torch.where(labels > 0, (16 / cells.clamp(min=1)).sqrt().clamp(0.2, 2), 1)
    total = (weights * searched).sum().clamp(min=1)

    guess = answers[:, :4].clamp(-2, 7).exp()
    common, hull, guessed, true = (
        (each[:, 0] + each[:, 2]) * (each[:, 1] + each[:, 3])
        for each in (torch.minimum(guess, sides), torch.maximum(guess, sides), guess, sides)
    )
    union = guessed + true - common
    ious, placed = common / union, weights * torch.where(searched, 1, 0.25 * (labels > 0))
    placing = ((2 - ious - union / hull) * placed).sum() / total

    # The quality focal loss of Li et al., 2020.
    quality = ious.detach() * searched
    surprise = functional.binary_cross_entropy_with_logits(answers[:, -1], quality, reduction="none")
    focus = (answers[:, -1].sigmoid() - quality) ** 2
    figure = (surprise * focus * torch.where(searched, weights, 1) * (labels != UNKNOWN)).sum() / total

    wrong = functional.cross_entropy(answers[:, 4:-1], classes, ignore_index=-1, reduction="none", label_smoothing=0.02)
    naming = functional.cross_entropy(names, labels[:, ::4, ::4], ignore_index=UNKNOWN)
    return torch.stack([figure, placing, (wrong * weights).sum() / total, naming])
