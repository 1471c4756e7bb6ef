"""Score a model as it trains, and say whether the training helped."""

from pathlib import Path

from siamtrack.core.errors import InputError
from siamtrack.datasets.sequence import Dataset
from siamtrack.evaluation.protocols.runner import compare
from siamtrack.evaluation.reports.wording import METRICS
from siamtrack.evaluation.results.comparison import Comparison
from siamtrack.evaluation.trackers.factories import model_factory


class Validation:
    def __init__(self, dataset: Dataset, device: str) -> None:
        if any(sequence.first_only for sequence in dataset.sequences):
            raise InputError(f"validation needs a true box in every frame, and {dataset.name} has only the first")
        self._dataset = dataset
        self._device = device
        self._by_step: dict[int, Comparison] = {}

    def __call__(self, model: Path, step: int) -> float:
        comparison = compare(self._dataset, {"model": model_factory(model, device=self._device)})
        self._by_step[step] = comparison
        return comparison.scores("model")[comparison.metric]

    def verdict(self) -> str:
        """The last score beside that of the starting weights."""
        last = self._by_step[max(self._by_step)]
        after = f"{METRICS[last.metric].label} {last.scores('model')[last.metric]:.3f}"
        if 0 not in self._by_step:
            return f"The run ends with {after}. It had no trained weights to start from."
        start = self._by_step[0]
        pair = Comparison(
            self._dataset, last.measure, {"start": start.trackers["model"], "end": last.trackers["model"]}
        )
        gap = pair.difference("end", "start")
        outcome = "beat" if gap.value > 0 else "did not beat"
        before = pair.scores("start")[pair.metric]
        return f"The run {outcome} its starting weights: {after} against {before:.3f}, {gap} ({gap.verdict})."
