"""All that is known of a candidate, as the numbers from which its score is worked out."""

import math
from typing import NamedTuple

from siamtrack.core.geometry import Array, Box, iou
from siamtrack.tracking.close_up import Look


class Looks(NamedTuple):
    """How much a candidate looks like the target."""

    siamese: float  # the log odds of the network's score
    online: float  # and of the online classifier's
    first_online: float  # the score of that classifier as the first frame left it
    runner_up: float  # the network's best score elsewhere in the crop, as a share of this one
    colours: float  # how unlike the target's first or recent ones they are
    same: float  # the refiner's log odds, or 0


class Closely(NamedTuple):
    """What else the refiner made of it. All are 0 if it did not look."""

    looked: float = 0.0
    agreement: float = 0.0  # the overlap of its box with the network's
    spread: float = 0.0

    @classmethod
    def of(cls, look: Look | None, box: Box) -> Closely:
        return cls(1.0, float(iou(look.box, box)), look.spread) if look else cls()


class Whereabouts(NamedTuple):
    """Whether the target could be there."""

    step: float  # the logarithm of one more than its distance from the expected place, in its sizes
    growth: float  # the change of its area's logarithm, either way
    reshaping: float  # and of its shape's
    outside: float  # how far a lost target should by now be outside the frame, in its sizes


class Search(NamedTuple):
    """How the candidate was come by."""

    was_lost: float
    poor_frames: float  # their logarithm, since the last good match
    unexpected: float  # whether it comes from a window of the wider search
    confirming: float  # whether the first template was used, as it is to confirm such a candidate
    confirmed_same: float  # the refiner's log odds in such a pass, or 0
    cut: float  # whether there has been one since the target was seen


class Past(NamedTuple):
    """How the boxes that were accepted have looked. A swap with a look-alike shows here for long after."""

    usual_siamese: float = 1.0  # this and the next six are running averages, which start at a good match's values
    usual_online: float = 0.5
    usual_first_online: float = 0.7
    usual_same: float = 2.0
    recent_siamese: float = 1.0
    recent_first_online: float = 0.7
    recent_same: float = 2.0
    setback: float = 0.0  # how far the match has lately fallen
    crowding: float = 0.0  # how good the runners-up have lately been
    jump: float = 0.0  # how far the box has lately leapt


class Evidence(NamedTuple):
    looks: Looks
    closely: Closely
    whereabouts: Whereabouts
    search: Search
    past: Past

    def values(self) -> list[float]:
        return [value for group in self for value in group]


EVIDENCE = [name for group in (Looks, Closely, Whereabouts, Search, Past) for name in group._fields]


def log_odds(chance: float) -> float:
    chance = min(max(chance, 0.01), 0.99)
    return math.log(chance / (1 - chance))


def distance(first: Array, second: Array, size: Array) -> float:
    return min(math.log1p(math.dist(first, second) / math.sqrt(size[0] * size[1])), 3.0)


def change(before: float, after: float) -> float:
    return min(abs(math.log(after / before)), 2.0)
