from threading import Event

import numpy as np
import pytest

from ism_perception.features.extractors import ClassicFeatures, LearnedFeatures
from ism_perception.ism.verification import verifier_features
from ism_perception.model.bundled import background_bank, default_backbone
from ism_perception.model.model import BUNDLED
from ism_perception.nn.fitting import Samples
from ism_perception.render.traffic import stills
from ism_perception.training.annotations import FIGURE, collect_channels
from ism_perception.training.augmentation import Augmenter
from ism_perception.training.context import TrainingContext
from ism_perception.training.everyday import Everyday
from ism_perception.training.search_samples import make_search_samples
from ism_perception.training.warping import boxes_of


@pytest.fixture(scope="module")
def taught():
    """Rendered cars under a name that the bank does not know, with the bank as it compares with them."""
    training = TrainingContext(
        extractor=LearnedFeatures(default_backbone()),
        class_names=("voiture",),
        channels=collect_channels([]),
        size=(192, 144),
        augmenter=Augmenter([list(stills(4, seed=1))], []),
        effort=0.1,
        seed=0,
        advance=lambda work: None,
        stopped=Event(),
    )
    samples, crop_features = make_search_samples(training), verifier_features(training.extractor, (128, 96))
    views = [sample.view for sample in samples if sample.subject]
    rows = np.concatenate([crop_features(view.frame.image, boxes_of(view)[:1], None) for view in views])
    return training, samples, Everyday.of(training, samples, crop_features), rows


def test_the_banks_own_cars_are_left_out_and_its_furniture_is_not(taught):
    training, samples, everyday, _ = taught
    bank, shown = everyday.bank, everyday.shows_class[0]
    assert shown[bank.labels == bank.label_names.index("car")].all()
    assert shown[np.isin(bank.labels, [bank.label_names.index(name) for name in ("couch", "chair")])].mean() < 0.02
    scenes = everyday.with_scenes(training, samples)[len(samples) :]
    assert 0 < np.mean([scene.view.ignore.mean() for scene in scenes]) < 0.2


def test_the_head_passes_the_class_and_stops_everyday_things(taught):
    *_, everyday, rows = taught
    bank, half = everyday.bank, len(rows) // 2
    head = everyday.head(Samples(rows[:half], np.full((half, 1), FIGURE), np.empty((half, 0), np.float32)))
    assert np.median(head(rows[half:, -head.inputs :].copy())) > 0
    couches = bank.codes[bank.labels == bank.label_names.index("couch")] @ np.linalg.pinv(bank.basis) + bank.mean
    assert (head(couches.astype(np.float32)) < 0).mean() > 0.98


def test_classic_features_have_a_bank_too():
    bank, extractor = background_bank(ClassicFeatures()), ClassicFeatures()
    evidence = verifier_features(extractor, (128, 96))(stills(1)[0].frame.image, np.array([[0, 0, 99, 99]]), None)
    assert abs(bank.encode(evidence)).max() < 10.0 * abs(bank.codes).max()


def test_all_that_is_bundled_stays_under_40_megabytes():
    assert sum(path.stat().st_size for path in BUNDLED.iterdir()) < 40e6
