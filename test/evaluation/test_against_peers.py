"""Average precision and IDF1 are what pycocotools and motmetrics make of the same boxes."""

import motmetrics
import numpy as np
import pytest
from planted import find, photo, scene_of, thing
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from ism_perception import Evaluation
from ism_perception.core.arrays import box_ious


def sequence(seed, lowest_score):
    """Frames of (objects, finds) with misses, loose boxes, repeats, false alarms and changes of track."""
    rng = np.random.default_rng(seed)
    scores = iter(rng.permutation(np.arange(int(100 * lowest_score) * 10, 1000)) / 1000)
    tracks = [1, 2, 3, 4]
    for _ in range(30):
        objects = [thing((50 * k + 10, 20, 50 * k + 40, 60), id=k + 1) for k in range(4) if rng.random() < 0.8]
        if rng.random() < 0.15:
            tracks[rng.integers(4)] = max(tracks) + 1
        if rng.random() < 0.1:
            tracks = rng.permutation(tracks).tolist()
        boxes = [(np.add(item.box, rng.integers(-9, 10, 4)), tracks[item.id - 1]) for item in objects]
        boxes += [(np.array([x, 65, x + 20, 95]), 100) for x in rng.integers(0, 170, rng.integers(2))]
        boxes += [(np.add(item.box, 1), 101) for item in objects[:1] if lowest_score < 0.5 and rng.random() < 0.3]
        kept = [(tuple(box.tolist()), track) for box, track in boxes if rng.random() < 0.85]
        yield objects, [find(box, float(next(scores)), track_id=track) for box, track in kept]


def our_figures(frames):
    evaluation = Evaluation()
    for objects, finds in frames:
        evaluation.add(photo(*objects), scene_of(*finds))
    return evaluation.figures()


def coco_of(frames):
    coco, annotations = COCO(), []
    for image, records in enumerate(frames):
        for (x0, y0, x1, y1), score in records:
            size = {"bbox": [x0, y0, x1 - x0, y1 - y0], "area": (x1 - x0) * (y1 - y0), "iscrowd": 0}
            annotations.append(
                {"id": len(annotations) + 1, "image_id": image, "category_id": 1, "score": score, **size}
            )
    images = [{"id": image} for image in range(len(frames))]
    coco.dataset = {"images": images, "categories": [{"id": 1}], "annotations": annotations}
    coco.createIndex()
    return coco


@pytest.mark.parametrize("seed", range(3))
def test_average_precision(seed):
    frames = list(sequence(seed, lowest_score=0.02))
    truth = coco_of([[(item.box, 1) for item in objects] for objects, _ in frames])
    found = coco_of([[(fields["box"], fields["score"]) for fields, *_ in finds] for _, finds in frames])
    peer, count = COCOeval(truth, found, "bbox"), len(truth.anns)
    # One sample in each step of recall makes COCO's mean of samples the exact area.
    peer.params.iouThrs, peer.params.recThrs = np.array([0.5]), (np.arange(count) + 0.5) / count
    peer.evaluate()
    peer.accumulate()
    expected = peer.eval["precision"][0, :, 0, 0, -1].mean()
    assert 0.2 < expected < 0.8 and our_figures(frames)["box_ap50"] == pytest.approx(expected)


@pytest.mark.filterwarnings("ignore:::motmetrics")
@pytest.mark.parametrize("seed", range(3))
def test_idf1(seed):
    frames, peer = list(sequence(seed, lowest_score=0.6)), motmetrics.MOTAccumulator(auto_id=True)
    for objects, finds in frames:
        boxes = [item.box for item in objects], [fields["box"] for fields, *_ in finds]
        overlaps = box_ious(*(np.reshape(each, (-1, 4)) for each in boxes))
        tracks = [fields["track_id"] for fields, *_ in finds]
        peer.update([item.id for item in objects], tracks, np.where(overlaps >= 0.5, 1 - overlaps, np.nan))
    expected = motmetrics.metrics.create().compute(peer, metrics=["idf1"], return_dataframe=False)["idf1"]
    assert 0.1 < expected < 0.8 and our_figures(frames)["idf1"] == pytest.approx(expected)
