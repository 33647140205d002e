"""SAM 2.1: a mask from a box or from clicks. This module alone imports PyTorch, and only when `Sam` is made."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from ism_perception.core.arrays import Array, Box
from ism_perception.errors import InputError

HUB_ID = "facebook/sam2.1-hiera-tiny"
INSTALL = "run `make teach` or `pip install '.[teach]'` in the project's folder"

Click = tuple[int, int, bool]
"""A pixel's x and y, and whether it lies on the mask."""

_SIDE = 1024
_MEAN, _DEVIATION = np.array([[123.675, 116.28, 103.53], [58.395, 57.12, 57.375]], np.float32)  # RGB
_SPECK_SHARE = 0.05


def installed() -> bool:
    """Whether the libraries of the extra `teach` are there."""
    return all(map(find_spec, ("torch", "transformers")))


@dataclass(frozen=True, kw_only=True)
class Prompt:
    """What the user said about one mask, in the image's pixels."""

    box: Box | None = None
    clicks: tuple[Click, ...] = ()


@dataclass(frozen=True, eq=False)
class Embedding:
    """The encoder's feature maps of an image of (H, W) `shape`. They take 8 MB."""

    maps: list[Any]
    shape: tuple[int, int]


class Sam:
    """The network. Encoding an image takes seconds, and each prompt on it then takes milliseconds.

    The weights come from the Hugging Face cache, and are downloaded into it once. The encoder calls `between_layers`
    often, which may wait to give way to other work, or raise to end it.
    """

    def __init__(self, between_layers: Callable[[], object] = lambda: None) -> None:
        import torch
        from transformers import Sam2Model, logging

        # The weights include a memory for video, which is not loaded and would be reported.
        logging.set_verbosity_error()
        logging.disable_progress_bar()
        self._model = Sam2Model.from_pretrained(_weights()).eval()
        self._bfloat16 = bool(torch.cpu.get_capabilities().get("avx512_bf16"))  # Elsewhere it is emulated, slowly.

        def hook(*_: object) -> None:
            between_layers()

        for layer in self._model.vision_encoder.modules():
            layer.register_forward_pre_hook(hook)

    def encode(self, image: Array) -> Embedding:
        """The embedding of an (H, W, 3) uint8 BGR image."""
        import torch
        from PIL import Image

        # Unlike OpenCV's, this filter smooths along an axis that shrinks while it enlarges the other.
        square = Image.fromarray(image[..., ::-1]).resize((_SIDE, _SIDE), Image.Resampling.BILINEAR)
        pixels = torch.from_numpy((np.asarray(square) - _MEAN) / _DEVIATION).permute(2, 0, 1)[None]
        with torch.inference_mode(), torch.autocast("cpu", torch.bfloat16, self._bfloat16):
            maps = self._model.get_image_embeddings(pixels)
        return Embedding([each.half() for each in maps], (image.shape[0], image.shape[1]))

    def masks(self, embedding: Embedding, prompt: Prompt) -> list[Array]:
        """(H, W) boolean masks that fit a prompt, likeliest first. They may be empty.

        A lone click may mean a part or a whole, so it gets three.
        """
        import torch

        height, width = embedding.shape
        scale = np.array([_SIDE / width, _SIDE / height])

        def tensor(values: Any, dtype: Any = torch.float32) -> Any:
            return torch.tensor(np.asarray(values), dtype=dtype)[None, None]

        inputs = {}
        if prompt.clicks:
            inputs["input_points"] = tensor((np.array(prompt.clicks)[:, :2] + 0.5) * scale - 0.5)
            inputs["input_labels"] = tensor([on_mask for *_, on_mask in prompt.clicks], torch.int64)
        if prompt.box is not None:
            inputs["input_boxes"] = tensor(np.tile(scale, 2) * prompt.box - 0.5)
        ambiguous = len(prompt.clicks) == 1 and prompt.box is None
        with torch.inference_mode():
            maps = [each.float() for each in embedding.maps]
            output = self._model(image_embeddings=maps, multimask_output=ambiguous, **inputs)
        logits, order = output.pred_masks[0, 0].numpy(), np.argsort(-output.iou_scores[0, 0].numpy())
        return [without_specks(cv2.resize(logits[k], (width, height)) > 0, prompt.clicks) for k in order]


def without_specks(mask: Array, clicks: Sequence[Click] = ()) -> Array:
    """A mask without its tiny pieces, which would stretch its box. A piece that was clicked stays."""
    _, pieces, stats, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
    areas = stats[:, cv2.CC_STAT_AREA]
    kept = areas >= _SPECK_SHARE * areas[1:].max(initial=0)
    kept[[pieces[y, x] for x, y, on_mask in clicks if on_mask]] = True
    return kept[pieces] & mask


def _weights() -> str:
    """The folder of the weights. The network is used only if the cache lacks them."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url, try_to_load_from_cache

    files = "config.json", "model.safetensors"
    paths = [try_to_load_from_cache(HUB_ID, file) for file in files]
    if not all(isinstance(path, str) for path in paths):
        try:
            get_hf_file_metadata(hf_hub_url(HUB_ID, files[0]))  # Unlike a download, this fails at once offline.
            paths = [hf_hub_download(HUB_ID, file) for file in files]
        except Exception as error:  # The hub's client lets its HTTP library's own errors through.
            raise InputError(
                f"{HUB_ID} is not on this machine and cannot be downloaded ({type(error).__name__}); connect to a "
                "network once, or copy it from another machine's ~/.cache/huggingface/hub"
            ) from error
    return str(Path(str(paths[0])).parent)
