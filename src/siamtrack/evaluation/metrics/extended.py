"""A benchmark's measure with more scores beside its own."""

from typing import Protocol

import numpy as np

from siamtrack.core.geometry import Array
from siamtrack.datasets.sequence import Sequence
from siamtrack.evaluation.metrics.measure import Curve, Measure, Run


class Extension(Protocol):
    size: int  # of its tallies

    def tally(self, sequence: Sequence, run: Run) -> Array: ...

    def scores(self, tally: Array) -> dict[str, Array]: ...


class Extended:
    """Its tally is the main measure's, followed by the extension's."""

    def __init__(self, main: Measure, extension: Extension) -> None:
        self.name = main.name
        self.description = main.description
        self._main = main
        self._extension = extension

    def tally(self, sequence: Sequence, runs: list[Run]) -> dict[str, Array]:
        more = np.mean([self._extension.tally(sequence, run) for run in runs], 0)
        return {name: np.concatenate([own, more]) for name, own in self._main.tally(sequence, runs).items()}

    def scores(self, tally: Array) -> dict[str, Array]:
        own, more = np.split(tally, [-self._extension.size], -1)
        return self._main.scores(own) | self._extension.scores(more)

    def curves(self, tally: Array) -> dict[str, Curve]:
        return self._main.curves(tally[: -self._extension.size])
