"""The chance that a box is on the target, a logistic model of the evidence that `siamtrack calibrate` fits."""

import math
from collections.abc import Mapping, Sequence

from siamtrack.core.errors import InputError, listed
from siamtrack.tracking.evidence import EVIDENCE, Evidence


def chance(log_odds: float) -> float:
    return 0.5 + 0.5 * math.tanh(log_odds / 2)


def logistic(weights: Sequence[float], evidence: Sequence[float]) -> float:
    return chance(math.sumprod(weights, evidence))


def with_odds(score: float, factor: float) -> float:
    """Failures are rarer in real footage than in the episodes that a score is fitted on, which scales its odds."""
    return min(factor * score / (1 + (factor - 1) * score), 1.0)


class Judge:
    def __init__(self, weights: Mapping[str, float]) -> None:
        if unknown := weights.keys() - {"constant", *EVIDENCE}:
            raise InputError(f"the judge weighs evidence that siamtrack does not have: {listed(unknown)}")
        self._constant = weights.get("constant", 0.0)
        self._weights = [weights.get(name, 0.0) for name in EVIDENCE]

    def log_odds(self, evidence: Evidence) -> float:
        return self._constant + math.sumprod(self._weights, evidence.values())
