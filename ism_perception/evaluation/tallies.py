"""Statistics of a stream, in memory that does not grow with its length."""

from collections import Counter

import numpy as np

from ism_perception.core.arrays import Array

SCORE_DECIMALS = 4


class Tally:
    """The exact mean of a stream of numbers, and their distribution to three digits."""

    def __init__(self) -> None:
        self.count, self._total = 0, 0.0
        self.values = Counter[float]()

    def add(self, value: float) -> None:
        self.count += 1
        self._total += float(value)
        self.values[float(f"{round(float(value), 5):.3g}")] += 1

    @property
    def mean(self) -> float:
        return self._total / self.count

    @property
    def median(self) -> float:
        values, counts = np.transpose(sorted(self.values.items()))
        middle = np.searchsorted(counts.cumsum(), [self.count / 2, (self.count + 1) / 2])
        return float(values[middle].mean())


class Ranking:
    """Right and wrong detections by score."""

    def __init__(self) -> None:
        self._counts = np.zeros((2, 10**SCORE_DECIMALS + 1), np.int64)

    def add(self, score: float, right: bool) -> None:
        self._counts[int(right), round(score * 10**SCORE_DECIMALS)] += 1

    def levels(self) -> tuple[Array, Array, Array]:
        """The scores that occurred, falling, and how many wrong and how many right detections had each."""
        seen = np.flatnonzero(self._counts.any(axis=0))[::-1]
        return seen / 10**SCORE_DECIMALS, self._counts[0, seen], self._counts[1, seen]

    def curve(self, objects: int) -> tuple[Array, Array, Array]:
        """Each score that occurred, with the precision and the recall of keeping all from that score up."""
        scores, wrong, right = self.levels()
        return scores, right.cumsum() / (right + wrong).cumsum(), right.cumsum() / objects

    def average_precision(self, objects: int) -> float:
        """The area under the precision envelope, over every point, as in Pascal VOC since 2010."""
        _, precision, recall = self.curve(objects)
        return float(np.maximum.accumulate(precision[::-1])[::-1] @ np.diff(recall, prepend=0))


class Identities:
    """How well track ids follow the annotated objects. It holds a number for each pair of ids that ever met."""

    def __init__(self) -> None:
        self._together = Counter[tuple[int, int]]()
        self.tracked = 0

    def add(self, track: int | None, true_track: int | None) -> None:
        """Count one detection. `true_track` is None for a false alarm."""
        if track:
            self.tracked += 1
            if true_track is not None:
                self._together[true_track, track] += 1

    def f1(self, objects: int) -> float:
        """IDF1: the F-measure of detections, when each true track may keep only one of ours."""
        from scipy.sparse import coo_matrix, eye, hstack
        from scipy.sparse.csgraph import min_weight_full_bipartite_matching

        if not self._together:
            return 0.0
        pairs = tuple(np.unique(ids, return_inverse=True)[1] for ids in zip(*self._together, strict=True))
        frames = coo_matrix((np.fromiter(self._together.values(), float) + 1, pairs))
        # Every true track must be matched, so each has a spare partner worth no frame. Weights are frames + 1.
        table = hstack([frames, eye(frames.shape[0])], format="csr")
        rows, columns = min_weight_full_bipartite_matching(table, maximize=True)
        return 2 * float(table[rows, columns].sum() - len(rows)) / (objects + self.tracked)
