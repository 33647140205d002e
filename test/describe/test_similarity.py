import cv2
import numpy as np
import pytest
from creatures import outline, ring

from ism_perception.describe.collection import Collection, Instance
from ism_perception.describe.features import whole
from ism_perception.describe.similarity import cluster, search
from ism_perception.errors import InputError

ALL, TOP = whole([16, 16]), [np.arange(1, 8), np.arange(0)]


@pytest.fixture
def ovals(tmp_path):
    """Three narrow ovals and two wide ones. Odd ones have a red top, and the last is in another view."""
    instances = []
    for k, width in enumerate((10, 12, 15, 40, 45, 10)):
        image = np.full((100, 100, 3), 200, np.uint8)
        image[:50] = (0, 0, 250 - k) if k % 2 else (250 - k, 0, 0)
        cv2.imwrite(str(tmp_path / f"{k}.png"), image)
        instances.append(Instance(str(k), 1, 0.9, outline(ring(16, (width, 30)) + 50, view=k // 5)))
    return Collection(path=tmp_path, frames=list("012345"), instances=instances, source=tmp_path)


def frames(matches):
    return "".join(instance.frame for instance, _ in matches)


def test_search_ranks_by_shape_or_by_colour(ovals):
    assert frames(search(ovals, ovals.find("2"), ALL)) == "1034"
    assert frames(search(ovals, ovals.find("0:1"), TOP, by="colour"))[:2] == "24"
    with pytest.raises(InputError, match="lacks this part"):
        search(ovals, ovals.find("5"), TOP)


def test_groups_come_largest_first_with_the_typical_member_in_front(ovals):
    groups = [frames(group) for group in cluster(ovals, 3, ALL)]
    assert [groups[0], set(groups[1]), groups[2]] == ["102", set("34"), "5"]
    assert [set(frames(group)) for group in cluster(ovals, 2, TOP, by="colour")] == [set("024"), set("13")]
    with pytest.raises(InputError, match="fewer groups"):
        cluster(ovals, 7, ALL)


def test_a_picture_that_has_gone_is_named(ovals):
    (ovals.path / "3.png").unlink()
    with pytest.raises(InputError, match="'3' is no longer there"):
        cluster(ovals, 2, ALL, by="colour")
