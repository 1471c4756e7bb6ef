"""A 95% interval for the difference between two trackers, from their scores on subsets of the videos.

If each video's difference is as likely to lie above the true one as equally far below it, the differences on the
2^n - 1 subsets of n videos cut the line into 2^n parts that are equally likely to hold the true one (Hartigan's
subsample method, which inverts the paired sign-flip test). Unlike a bootstrap's, its level is exact for any n.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from siamtrack.core.geometry import Array

MOST_SUBSETS = 3999
FEWEST_VIDEOS = 6  # five that all favour one of two equal trackers come about once in 16, which is over 5%


class Difference(NamedTuple):
    """One tracker's main score minus another's. The interval's ends are NaN where the videos are too few."""

    value: float
    low: float
    high: float

    @property
    def clear(self) -> bool:
        return self.low > 0 or self.high < 0

    @property
    def verdict(self) -> str:
        if math.isnan(self.low):
            return "too few videos"
        return "clear" if self.clear else "within noise"

    def __str__(self) -> str:
        interval = "" if math.isnan(self.low) else f" [{self.low:+.3f}, {self.high:+.3f}]"
        return f"{self.value:+.3f}{interval}"


def _subsets(videos: int) -> Array:
    """Rows of 0 and 1: all subsets but the empty one, or random ones where those are too many."""
    if 2**videos - 1 <= MOST_SUBSETS:
        return (np.arange(1, 2**videos)[:, None] >> np.arange(videos)) & 1
    rows = np.random.default_rng(0).integers(0, 2, (MOST_SUBSETS, videos))
    return rows[rows.any(1)]


def paired_difference(first: Array, second: Array, score: Callable[[Array], Array]) -> Difference:
    """From two trackers' tallies (videos, D), and the function that turns summed tallies into a score."""
    value = float(score(first.sum(0)) - score(second.sum(0)))
    subsets = _subsets(len(first)).astype(float)
    gaps = score(subsets @ first) - score(subsets @ second)
    gaps = np.sort(gaps[np.isfinite(gaps)])  # a subset of short videos may have no score
    outside = (len(gaps) + 1) // 40  # parts that are left out at each end
    if not outside:
        return Difference(value, math.nan, math.nan)
    return Difference(value, float(gaps[outside - 1]), float(gaps[-outside]))
