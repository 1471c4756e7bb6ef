"""The chance that a box is on the target: a logistic model of several kinds of evidence."""

import math
from collections.abc import Sequence
from operator import mul
from typing import NamedTuple

from siamtrack.core.geometry import Array
from siamtrack.tracking.picking import Pick

USUAL_RATE = 0.1
SURE_MATCH = 0.4
NEW_SCENE = 3.0  # log odds against the target being in a new scene. It is a prior, which no clip can teach
SAME_SCENE = 0.15  # the distance between the palettes of two views of one scene


class Evidence(NamedTuple):
    """Each is bounded, so that none can outvote all the others."""

    constant: float
    siamese: float  # the log odds of the network's score
    online: float  # and of the online classifier's
    rival: float  # the network's best score elsewhere in the crop, as a share of this one
    colours: float  # how unlike the target's they are
    was_lost: float
    new_scene: float  # from 0 to 1: after a cut, how unlike the scene in which the target was last seen


def _log_odds(chance: float) -> float:
    chance = min(max(chance, 0.01), 0.99)
    return math.log(chance / (1 - chance))


def chance(weights: Sequence[float], evidence: Evidence) -> float:
    return 0.5 + 0.5 * math.tanh(sum(map(mul, (*weights, -NEW_SCENE), evidence)) / 2)


def with_odds(score: float, factor: float) -> float:
    """Mishaps are rarer in real footage than in the episodes that a score is fitted on, which scales its odds."""
    return min(factor * score / (1 + (factor - 1) * score), 1.0)


class _Colours:
    """The palette of something as it first was, and as it has lately been."""

    def __init__(self, first: Array) -> None:
        self._first = self._lately = first

    def distance(self, palette: Array) -> float:
        return min(math.sqrt(max(1 - max(self._first @ palette, self._lately @ palette), 0)), 0.9)

    def add(self, palette: Array) -> None:
        self._lately = ((1 - USUAL_RATE) * self._lately**2 + USUAL_RATE * palette**2) ** 0.5


class Witness:
    """Remembers the colours of a target and of its scene while it was trusted."""

    def __init__(self, colours: Array, scene: Array) -> None:
        self._colours, self._scene = _Colours(colours), _Colours(scene)

    def evidence(self, pick: Pick, colours: Array, new_scene: Array | None, was_lost: bool) -> Evidence:
        scene = 0 if new_scene is None else min(max(self._scene.distance(new_scene) / SAME_SCENE - 1, 0), 1)
        unlike = self._colours.distance(colours)
        rival, online = min(pick.rival / max(pick.siamese, 1e-6), 1), _log_odds(min(pick.online, 0.8))
        return Evidence(1, _log_odds(pick.siamese), online, rival, unlike, was_lost, scene)

    def remember(self, pick: Pick, colours: Array, scene: Array) -> None:
        if pick.match > SURE_MATCH:  # or a box that has slid off would soon find the background's colours familiar
            self._colours.add(colours)
        self._scene.add(scene)
