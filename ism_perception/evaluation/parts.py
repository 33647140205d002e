"""Errors of part labels: the paper's confusion matrix and part error, and each part's recall and precision."""

import re
from collections.abc import Sequence

import numpy as np

from ism_perception.annotation import BACKGROUND, PARTS, LabelSets
from ism_perception.core.arrays import Array, region
from ism_perception.evaluation.matching import Matching

_UNKNOWN, _GROUND = 0, 1


def in_model_words(name: str, part_names: Sequence[str], class_name: str | None = None) -> str:
    """The model's name for an annotated part: the same, or a word of it, as 'light' is of 'front_left_light'."""
    words = reversed(re.split(r"[\W_]+", name))
    prefix = f"{class_name}/"  # A scene of several classes has 'car/light'.
    return next((part for word in (name, *words) for part in (prefix + word, word) if part in part_names), name)


class PartTable:
    """One photo's pixels, counted by the set of parts that they may be and by the part that they were given.

    `found` is (H, W) booleans, the pixels of the detections that are judged. `parts` indexes `part_names`.
    """

    def __init__(self, matching: Matching, found: Array, parts: Array, part_names: Sequence[str]) -> None:
        self._names = part_names
        self.renamed: dict[str, str] = {}
        """The model's name for each of the annotation's."""
        rows = {frozenset[str](): _UNKNOWN, frozenset([BACKGROUND]): _GROUND}
        true = np.where(matching.ignored, _UNKNOWN, _GROUND)
        for item in matching.objects:
            labels, view = item.channels.get(PARTS), true[region(item.box)]
            row_of_value = np.full(256, _UNKNOWN)
            if isinstance(labels, LabelSets):
                for value, names in enumerate(labels.sets):
                    self.renamed |= {name: in_model_words(name, part_names, item.class_name) for name in names}
                    row_of_value[value] = rows.setdefault(frozenset(map(self.renamed.__getitem__, names)), len(rows))
            true_rows = row_of_value[labels.values] if isinstance(labels, LabelSets) else _UNKNOWN
            np.copyto(view, true_rows, where=True if item.mask is None else item.mask)
        self._sets = list(rows)
        self._allowed = np.array([[not names or name in names for name in part_names] for names in rows])
        cells = true * len(part_names) + parts * found
        self._counts = np.bincount(cells.ravel(), minlength=self._allowed.size).reshape(self._allowed.shape)
        self.wrong: Array = ~self._allowed.ravel()[cells] & found & (true > _GROUND)
        """(H, W) booleans: pixels of both an object and a detection that were given the wrong part."""
        self._judged = np.count_nonzero(found & (true > _GROUND))

    def confusion(self) -> dict[str, dict[str, float]]:
        """For each part in the photo, and for the background, the share of its pixels that each label got."""
        return {
            min(names): dict(zip(self._names, (counts / counts.sum()).tolist(), strict=True))
            for names, counts in zip(self._sets, self._counts, strict=True)
            if len(names) == 1 and counts.any()
        }

    def errors(self) -> dict[str, float]:
        """Part error, and each present part's recall and precision. A pixel that may be a part is never against it."""
        if not self._counts[_GROUND + 1 :].any():
            return {}
        errors = {"part_error": np.count_nonzero(self.wrong) / self._judged if self._judged else 1.0}
        mistaken = dict(zip(self._names, (self._counts * ~self._allowed).sum(axis=0).tolist(), strict=True))
        for names, counts in zip(self._sets[_GROUND + 1 :], self._counts[_GROUND + 1 :], strict=True):
            if len(names) == 1 and counts.any():
                (name,) = names
                right = int(counts[self._names.index(name)]) if name in self._names else 0
                errors[f"recall_{name}"] = right / int(counts.sum())
                errors[f"precision_{name}"] = right / (right + mistaken[name]) if right else 0.0
        return errors
