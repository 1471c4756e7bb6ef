"""The chance that a box is on the target: a logistic model of several kinds of evidence."""

import math
from collections.abc import Sequence
from operator import mul
from typing import NamedTuple

from siamtrack.core.geometry import Array
from siamtrack.core.part_settings import ColourSettings
from siamtrack.tracking.colours import ColourModel
from siamtrack.tracking.peaks import Peak


class Evidence(NamedTuple):
    """Each is bounded, so that none can outvote all the others."""

    constant: float
    siamese: float  # the log odds of the network's score
    online: float  # and of the online classifier's
    runner_up: float  # the network's best score elsewhere in the crop, as a share of this one
    colours: float  # how unlike the target's they are
    was_lost: float
    new_scene: float  # from 0 to 1: after a cut, how unlike the scene in which the target was last seen


def log_odds(chance: float) -> float:
    chance = min(max(chance, 0.01), 0.99)
    return math.log(chance / (1 - chance))


def logistic(weights: Sequence[float], evidence: Sequence[float]) -> float:
    return 0.5 + 0.5 * math.tanh(sum(map(mul, weights, evidence)) / 2)


def with_odds(score: float, factor: float) -> float:
    """Failures are rarer in real footage than in the episodes that a score is fitted on, which scales its odds."""
    return min(factor * score / (1 + (factor - 1) * score), 1.0)


class Confidence:
    """Scores a peak, knowing the colours that the target and its scene had while it was trusted."""

    def __init__(self, colours: Array, scene: Array, calibration: Sequence[float], settings: ColourSettings) -> None:
        self._settings = settings
        self._calibration = calibration
        self._target = ColourModel(colours, settings.rate)
        self._scene = ColourModel(scene, settings.rate)

    def evidence(self, peak: Peak, colours: Array, scene_after_cut: Array | None, was_lost: bool) -> Evidence:
        new_scene = 0.0
        if scene_after_cut is not None:
            new_scene = min(max(self._scene.distance(scene_after_cut) / self._settings.same_scene - 1, 0), 1)
        return Evidence(
            constant=1,
            siamese=log_odds(peak.siamese),
            online=log_odds(min(peak.online, 0.8)),
            runner_up=min(peak.runner_up / max(peak.siamese, 1e-6), 1),
            colours=self._target.distance(colours),
            was_lost=was_lost,
            new_scene=new_scene,
        )

    def score(self, peak: Peak, evidence: Evidence) -> float:
        if not self._calibration:
            return peak.match
        return logistic((*self._calibration, -self._settings.new_scene_penalty), evidence)

    def learn(self, match: float, colours: Array, scene: Array) -> None:
        if match > self._settings.learn_threshold:
            self._target.add(colours)
        self._scene.add(scene)
