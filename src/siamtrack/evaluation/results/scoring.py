"""Score saved results against a data set's annotations."""

from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from siamtrack.core.errors import InputError
from siamtrack.core.geometry import Array
from siamtrack.datasets.catalogue import name_key
from siamtrack.datasets.sequence import Dataset
from siamtrack.evaluation.metrics.measure import OVERALL, Measure, Run
from siamtrack.evaluation.metrics.one_pass import RULES, one_pass_rule
from siamtrack.evaluation.metrics.pooled import Pooled
from siamtrack.evaluation.metrics.reset import Reset
from siamtrack.evaluation.results.files import find_results, read_run, result_path

RESAMPLES = 2000
Tallies = dict[str, dict[str, Array]]  # by sequence, then by attribute


def choose_measure(benchmark: str, rule: str | None = None) -> Measure:
    """The benchmark's official rule, or another toolkit's."""
    measure: Measure | None = {"vot2019": Reset(), "got10k": Pooled()}.get(benchmark)  # type: ignore[assignment]
    choices = [measure.name] if measure else list(RULES)
    if rule and rule.lower() not in choices:
        raise InputError(f"rule {rule!r} does not apply to {benchmark}: use {', '.join(choices)}")
    return measure or one_pass_rule((rule or ("present" if benchmark == "videos" else "matlab")).lower(), benchmark)


class Difference(NamedTuple):
    """One tracker's main score minus another's, with a 95% interval."""

    value: float
    low: float
    high: float

    @property
    def clear(self) -> bool:
        return self.low > 0 or self.high < 0

    def __str__(self) -> str:
        return f"{self.value:+.3f} [{self.low:+.3f}, {self.high:+.3f}]"


@dataclass(frozen=True)
class Comparison:
    """Trackers scored on the same sequences."""

    dataset: Dataset
    measure: Measure
    trackers: dict[str, Tallies]
    without_results: dict[str, list[str]]  # for each tracker, the sequences that it lacks

    @property
    def videos(self) -> list[str]:
        return list(next(iter(self.trackers.values())))

    @property
    def attributes(self) -> list[str]:
        return sorted({name for tally in next(iter(self.trackers.values())).values() for name in tally} - {OVERALL})

    @property
    def partial(self) -> bool:
        return bool(self.dataset.missing or self.without_results)

    @property
    def metric(self) -> str:
        """The name of the main score."""
        return next(iter(self.scores(next(iter(self.trackers)))))

    def total(self, tracker: str, attribute: str = OVERALL, video: str | None = None) -> Array:
        if video:
            return self.trackers[tracker][video][attribute]
        return np.sum([each[attribute] for each in self.trackers[tracker].values() if attribute in each], 0)

    def scores(self, tracker: str, attribute: str = OVERALL, video: str | None = None) -> dict[str, float]:
        return {
            name: float(value) for name, value in self.measure.scores(self.total(tracker, attribute, video)).items()
        }

    def ranking(self) -> list[str]:
        return sorted(self.trackers, key=lambda tracker: -self.scores(tracker)[self.metric])

    def difference(self, first: str, second: str) -> Difference:
        """A paired bootstrap: both trackers are scored on the same random choices of videos."""
        count, metric = len(self.videos), self.metric
        draws = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), RESAMPLES)
        stacks = (np.stack([each[OVERALL] for each in self.trackers[tracker].values()]) for tracker in (first, second))
        ahead, behind = (self.measure.scores(np.vstack([np.ones(count), draws]) @ stack)[metric] for stack in stacks)
        gaps = ahead - behind
        interval = np.nanpercentile(gaps[1:], [2.5, 97.5]) if np.isfinite(gaps[0]) else [np.nan, np.nan]
        return Difference(float(gaps[0]), *map(float, interval))

    def differences(self) -> dict[tuple[str, str], Difference]:
        pairs = combinations(self.ranking(), 2) if len(self.videos) > 1 else ()
        return {pair: self.difference(*pair) for pair in pairs}

    def as_dict(self) -> dict[str, Any]:
        return {
            "version": 1,
            "benchmark": self.dataset.benchmark,
            "rule": self.measure.name,
            "annotation": self.dataset.annotation,
            "videos": len(self.videos),
            "partial": self.partial,
            "missing_annotations": self.dataset.missing,
            "missing_results": self.without_results,
            "extra": self.dataset.extra,
            "trackers": {
                tracker: {
                    "overall": self.scores(tracker),
                    "attributes": {name: self.scores(tracker, name) for name in self.attributes},
                    "videos": {name: self.scores(tracker, video=name) for name in self.videos},
                }
                for tracker in self.ranking()
            },
            "differences": [
                {"first": first, "second": second, "metric": self.metric, **difference._asdict()}
                for (first, second), difference in self.differences().items()
            ],
        }


def score_runs(dataset: Dataset, runs: dict[str, dict[str, Run]]) -> Comparison:
    """Score runs that were never saved, given by tracker and then by sequence, by the benchmark's own rule."""
    measure = choose_measure(dataset.benchmark)
    tallies = {
        tracker: {each.name: measure.tally(each, [own[each.name]]) for each in dataset.sequences}
        for tracker, own in runs.items()
    }
    return Comparison(dataset, measure, tallies, {})


def name_folders(folders: list[Path]) -> dict[str, Path]:
    """Name each tracker after its results folder, or after the whole path where names clash."""
    names = [folder.resolve().name for folder in folders]
    return {
        name if names.count(name) == 1 else str(folder): folder for name, folder in zip(names, folders, strict=True)
    }


def score(dataset: Dataset, folders: dict[str, Path], rule: str | None = None) -> Comparison:
    """Score each tracker's folder, on the sequences for which all of them have results."""
    benchmark, measure = dataset.benchmark, choose_measure(dataset.benchmark, rule)
    if any(sequence.first_only for sequence in dataset.sequences):
        raise InputError("only GOT-10k's server can score its test set: make a zip for it with 'siamtrack submit'")
    files = {tracker: find_results(folder) for tracker, folder in folders.items()}
    lacking = {
        tracker: names
        for tracker, found in files.items()
        if (names := [each.name for each in dataset.sequences if name_key(each.name) not in found])
    }
    for tracker, names in lacking.items():
        if len(names) == len(dataset.sequences):
            example = result_path(folders[tracker], benchmark, names[0])
            raise InputError(f"{folders[tracker]} holds no {benchmark} results: expected files such as {example}")
    left_out = {name for names in lacking.values() for name in names}
    if not (shared := [each for each in dataset.sequences if each.name not in left_out]):
        raise InputError("these results have no sequence in common: score them one at a time")
    tallies = {
        tracker: {
            each.name: measure.tally(each, [read_run(path, benchmark, each) for path in found[name_key(each.name)]])
            for each in shared
        }
        for tracker, found in files.items()
    }
    return Comparison(dataset, measure, tallies, lacking)
