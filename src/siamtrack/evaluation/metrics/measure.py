"""What all ways of scoring share.

A measure reduces each sequence to a tally: a vector that can simply be added to those of other sequences. The scores
of a data set, of an attribute and of a random subset of videos are then all one function of a sum.
"""

from typing import NamedTuple, Protocol

import numpy as np

from siamtrack.core.geometry import Array
from siamtrack.core.masks import Mask
from siamtrack.datasets.sequence import Sequence

OVERALL = ""


class Run(NamedTuple):
    """One pass of one tracker over one sequence."""

    regions: Array  # (N, 4) boxes; under VOT's protocol (N, 8) corners, which are NaN in coded rows
    codes: Array | None = None  # (N,) under VOT's protocol
    seconds: Array | None = None  # (N,)
    confidences: Array | None = None  # (N,) the tracker's scores, where it gives them. NaN before its start
    masks: list[Mask] | None = None


class Curve(NamedTuple):
    title: str
    x_label: str
    y_label: str
    x: Array
    y: Array
    metric: str  # the score that sums the curve up
    span: tuple[int, int] | None = None  # the part that the score covers


class Measure(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def description(self) -> str: ...

    def tally(self, sequence: Sequence, runs: list[Run]) -> dict[str, Array]:
        """The sequence's tally for `OVERALL`, and for each attribute that it has."""

    def scores(self, tally: Array) -> dict[str, Array]:
        """The scores of tallies (..., D). The first is the one that trackers are ranked by."""

    def curves(self, tally: Array) -> dict[str, Curve]: ...


def ratio(top: Array, bottom: Array) -> Array:
    """NaN where nothing was counted."""
    return np.divide(top, bottom, out=np.full(np.broadcast(top, bottom).shape, np.nan), where=bottom > 0)


def count_within(values: Array, thresholds: Array) -> Array:
    """How many values are at or under each threshold. NaN never is."""
    return np.searchsorted(np.sort(values), thresholds, side="right")
