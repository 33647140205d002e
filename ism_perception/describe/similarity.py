"""Search and clustering by the shape or the colour of a part."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from ism_perception.core.arrays import Array
from ism_perception.describe.collection import Collection, Instance
from ism_perception.describe.features import Part, colour_feature, shape_features
from ism_perception.errors import InputError

By = Literal["shape", "colour"]
Match = tuple[Instance, float]
"""An instance and its distance: for shape a share of the part's rms radius, for colour the CIE76 difference."""


def search(
    collection: Collection, like: Instance, part: Part, *, by: By = "shape", origin: Collection | None = None
) -> list[Match]:
    """The other instances that have the part, the most similar to `like` first. By shape, only those in its view.

    `origin` is the collection that `like` comes from, if that is another.
    """
    view = like.landmarks.view
    if not len(part[view]):
        raise InputError(f"{like} is in view {view}, which lacks this part; name the part's landmarks in that view")
    others = [
        instance
        for instance in _having(collection, part)
        if instance is not like and (by != "shape" or instance.landmarks.view == view)
    ]
    target = _features(origin or collection, [like], part, by)
    return _ranked(others, np.linalg.norm(_features(collection, others, part, by) - target, axis=1))


def cluster(collection: Collection, groups: int, part: Part, *, by: By = "shape", seed: int = 0) -> list[list[Match]]:
    """k-means of the instances that have the part: the largest group first, and in each its most typical member."""
    from sklearn.cluster import KMeans

    instances = _having(collection, part)
    features = _features(collection, instances, part, by)
    if (different := len({row.tobytes() for row in features.round(4)})) < groups:
        raise InputError(
            f"{collection.path}: expected at least {groups} different objects with this part, got {different}; "
            f"ask for fewer groups"
        )
    means = KMeans(groups, n_init=4, random_state=seed).fit(features)
    distances = np.linalg.norm(features - means.cluster_centers_[means.labels_], axis=1)
    members = (np.flatnonzero(means.labels_ == group) for group in range(groups))
    return sorted(
        (_ranked([instances[k] for k in member], distances[member]) for member in members), key=len, reverse=True
    )


def _having(collection: Collection, part: Part) -> list[Instance]:
    return [instance for instance in collection.instances if len(part[instance.landmarks.view])]


def _ranked(instances: Sequence[Instance], distances: Array) -> list[Match]:
    return [(instances[k], float(distances[k])) for k in np.argsort(distances, kind="stable")]


def _features(collection: Collection, instances: Sequence[Instance], part: Part, by: By) -> Array:
    if by == "shape":
        return shape_features([instance.landmarks for instance in instances], part)
    colours = np.empty((len(instances), 3))
    for index, image in collection.pictures(instances):
        colours[index] = colour_feature(image, instances[index].landmarks, part)
    return colours
