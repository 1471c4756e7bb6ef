"""Several trackers' scores on the same sequences."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np

from siamtrack.core.geometry import Array
from siamtrack.datasets.sequence import Dataset
from siamtrack.evaluation.metrics.intervals import Difference, paired_difference
from siamtrack.evaluation.metrics.measure import OVERALL, Measure

Tallies = dict[str, dict[str, Array]]  # by sequence, then by attribute


@dataclass(frozen=True)
class Comparison:
    dataset: Dataset
    measure: Measure
    trackers: dict[str, Tallies]
    without_results: dict[str, list[str]] = field(default_factory=dict)  # for each tracker, the sequences it lacks
    versions: dict[str, str] = field(default_factory=dict)  # of the trackers whose results record one

    @property
    def _any_tallies(self) -> Tallies:
        return next(iter(self.trackers.values()))

    @property
    def sequences(self) -> list[str]:
        return list(self._any_tallies)

    @cached_property
    def videos(self) -> dict[str, list[str]]:
        """The scored sequences of each video: its targets, and their directions."""
        videos = defaultdict(list)
        for sequence in self.dataset.sequences:
            if sequence.name in self._any_tallies:
                videos[sequence.video_name].append(sequence.name)
        return dict(videos)

    @property
    def attributes(self) -> list[str]:
        return sorted({name for tally in self._any_tallies.values() for name in tally} - {OVERALL})

    @property
    def partial(self) -> bool:
        return bool(self.dataset.missing or self.without_results)

    @cached_property
    def metrics(self) -> list[str]:
        """The names of the scores."""
        return list(self.scores(next(iter(self.trackers))))

    @property
    def metric(self) -> str:
        """The name of the main score."""
        return self.metrics[0]

    def total(self, tracker: str, attribute: str = OVERALL, sequence: str | None = None) -> Array:
        if sequence:
            return self.trackers[tracker][sequence][attribute]
        return np.sum([each[attribute] for each in self.trackers[tracker].values() if attribute in each], 0)

    def scores(self, tracker: str, attribute: str = OVERALL, sequence: str | None = None) -> dict[str, float]:
        scores = self.measure.scores(self.total(tracker, attribute, sequence))
        return {name: float(value) for name, value in scores.items()}

    def ranking(self) -> list[str]:
        return sorted(self.trackers, key=lambda tracker: -self.scores(tracker)[self.metric])

    def _by_video(self, tracker: str) -> Array:
        tallies = self.trackers[tracker]
        return np.stack([np.sum([tallies[name][OVERALL] for name in names], 0) for names in self.videos.values()])

    def difference(self, first: str, second: str) -> Difference:
        """Videos are the independent units, so a video's sequences stay together."""
        return paired_difference(
            self._by_video(first), self._by_video(second), lambda tally: self.measure.scores(tally)[self.metric]
        )

    def differences(self) -> dict[tuple[str, str], Difference]:
        return {pair: self.difference(*pair) for pair in combinations(self.ranking(), 2)}

    def as_dict(self) -> dict[str, Any]:
        return {
            "version": 1,
            "dataset": self.dataset.name,
            "benchmark": self.dataset.benchmark,
            "rule": self.measure.name,
            "two_way": self.dataset.two_way,
            "annotation": self.dataset.annotation,
            "videos": len(self.sequences),
            "partial": self.partial,
            "missing_annotations": self.dataset.missing,
            "missing_results": self.without_results,
            "extra": self.dataset.extra,
            "trackers": {
                tracker: {
                    "overall": self.scores(tracker),
                    "attributes": {name: self.scores(tracker, name) for name in self.attributes},
                    "videos": {name: self.scores(tracker, sequence=name) for name in self.sequences},
                }
                for tracker in self.ranking()
            },
            "differences": [
                {"first": first, "second": second, "metric": self.metric, **difference._asdict()}
                for (first, second), difference in self.differences().items()
            ],
        }
