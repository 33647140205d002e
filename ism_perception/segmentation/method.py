"""The method's switches."""

from dataclasses import dataclass
from typing import Literal

from ism_perception.errors import InputError
from ism_perception.transfer.neighbourhood import S_N


@dataclass(frozen=True, kw_only=True)
class Method:
    """The choices that the paper leaves open, and its steps that can be left out to measure what each adds.

    >>> Method(refinement="off", sharpen=False).mdl
    True
    """

    refinement: Literal["before", "after", "off"] = "before"
    """Whether hypotheses are refined before MDL verification, after it, or never."""
    penalty: float = 0.9
    """The factor on a vote that refinement adds."""
    mdl: bool = True
    """Whether hypotheses compete for pixels, and lose score for those that they do not win."""
    voting: bool = True
    """Whether hypotheses are the modes of the votes. If not, they are sliding windows."""
    transfer: bool = True
    """Whether the occurrences' patches are transferred. If not, the coarse mask head's answer takes their place."""
    s_n: float = S_N
    """How far an annotation patch reaches (eq. 5), in feature sizes."""
    parabola: bool = True
    """Whether a continuous channel's mode is placed between its bins by a parabola."""
    sharpen: bool = True
    """Whether to go beyond the paper, with both learned mask heads and edge-aware smoothing."""

    def __post_init__(self) -> None:
        if self.refinement not in ("before", "after", "off") or not (self.penalty > 0 and 1 <= self.s_n <= S_N):
            raise InputError(
                f"expected refinement before, after or off, a positive penalty and s_n from 1 to {S_N:g}, got {self}"
            )
