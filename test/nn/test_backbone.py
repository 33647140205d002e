from dataclasses import replace

import cv2
import numpy as np
import pytest
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file

from ism_perception import InputError
from ism_perception.features.describer import Describer
from ism_perception.nn.backbone import MOBILENET, UNIT, WEIGHTS_FILE
from ism_perception.nn.mobilenet import fold
from ism_perception.nn.quantisation import floating_point, steps_of
from ism_perception.render.traffic import stills

BLOCKS = {4: "blocks.0.1", 8: "blocks.1.1", 16: "blocks.2.5"}


@pytest.fixture(scope="module")
def trained():
    return floating_point(fold(load_file(hf_hub_download(MOBILENET.hub_id, WEIGHTS_FILE))))


def relative_error(found, expected):
    return np.std(found - expected) / np.std(expected)


def test_the_network_gives_what_timm_gives(trained, data):
    if not (path := data.parent / "peers/backbone_reference.npz").exists():
        pytest.skip("timm's reference outputs are not beside the data sets")
    with np.load(path) as reference:
        rgb = 255 * (reference["input"][0].transpose(1, 2, 0) * (0.229, 0.224, 0.225) + (0.485, 0.456, 0.406))
        maps = trained(np.ascontiguousarray(rgb[..., ::-1], np.float32))
        for stride in BLOCKS:
            expected = reference[f"{MOBILENET.hub_id.split('/')[1]}/stride{stride}"][0]
            inner = np.s_[:, 1:, 1:]  # Our padding is a slightly different grey.
            assert relative_error(maps[BLOCKS[stride]][inner], expected[inner]) < (0.1 if stride == 16 else 1e-3)


def test_integers_stay_close_to_the_trained_network(trained, model):
    image = stills(1, size=(320, 224))[0].frame.image
    expected = trained(cv2.copyMakeBorder(image[2:, 2:], 0, 2, 0, 2, cv2.BORDER_REPLICATE))
    for stride, found in zip(BLOCKS, Describer(model.extractor, strides=list(BLOCKS))(image), strict=True):
        found *= steps_of(model.extractor.backbone.statistics, BLOCKS[stride], relu=stride < 16) / UNIT
        assert relative_error(found, expected[BLOCKS[stride]].transpose(1, 2, 0)) < 0.02 * stride


def test_summed_weights_cannot_saturate_a_16_bit_pair(car):
    layers = car.extractor.backbone.layers.values()
    assert max(abs(layer.weights.astype(int)).max() for layer in layers if layer.weights.shape[1] > 1) * 255 * 2 < 2**15


def test_a_folder_with_other_weights_is_refused(tmp_path):
    with pytest.raises(InputError, match="no such file"):
        MOBILENET.fetched(tmp_path)
    (tmp_path / WEIGHTS_FILE).write_bytes(b"something else")
    with pytest.raises(InputError, match="SHA-256"):
        MOBILENET.fetched(tmp_path)


def test_a_model_cannot_choose_what_is_downloaded():
    with pytest.raises(InputError, match="carries its backbone"):
        replace(MOBILENET, hub_id="somebody/else").fetched()
