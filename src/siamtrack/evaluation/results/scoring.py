"""Score runs, saved or not, against a data set's annotations."""

from pathlib import Path

from siamtrack.core.errors import InputError
from siamtrack.datasets.catalogue import name_key
from siamtrack.datasets.sequence import Dataset, Sequence
from siamtrack.evaluation.metrics.extended import Extended
from siamtrack.evaluation.metrics.masks import MaskScores
from siamtrack.evaluation.metrics.measure import Measure, Run
from siamtrack.evaluation.metrics.one_pass import RULES, one_pass_rule
from siamtrack.evaluation.metrics.pooled import Pooled
from siamtrack.evaluation.metrics.reset import Reset
from siamtrack.evaluation.metrics.sureness import Sureness
from siamtrack.evaluation.results.comparison import Comparison, Tallies
from siamtrack.evaluation.results.files import (
    find_results,
    read_confidences,
    read_masks,
    read_run,
    result_path,
    version_path,
)
from siamtrack.formats.boxes import read_text

_OWN_MEASURES: dict[str, Measure] = {"vot2019": Reset(), "got10k": Pooled()}


def _box_measure(dataset: Dataset, rule: str | None) -> Measure:
    own = None if dataset.two_way else _OWN_MEASURES.get(dataset.benchmark)
    choices = [own.name] if own else list(RULES)
    if rule and rule.lower() not in choices:
        raise InputError(f"rule {rule!r} does not apply to {dataset.benchmark}: use {', '.join(choices)}")
    default = "present" if dataset.two_way or dataset.benchmark in ("videos", "davis") else "matlab"
    return own or one_pass_rule((rule or default).lower(), dataset.benchmark)


def choose_measure(dataset: Dataset, rule: str | None = None, masks: bool = False) -> Measure:
    """The benchmark's official rule or another toolkit's, with the scores that two-way runs and masks add."""
    measure = _box_measure(dataset, rule)
    if dataset.two_way:
        measure = Extended(measure, Sureness())
    if masks:
        if not any(sequence.masks for sequence in dataset.sequences):
            raise InputError(f"{dataset.name} has no masks, such as clip.masks.npz or PNG files in clip.masks/")
        measure = Extended(measure, MaskScores())
    return measure


def score_runs(dataset: Dataset, runs: dict[str, dict[str, Run]], masks: bool = False) -> Comparison:
    """Score runs that were never saved, given by tracker and then by sequence, by the benchmark's own rule."""
    measure = choose_measure(dataset, masks=masks)
    tallies = {
        tracker: {each.name: measure.tally(each, [own[each.name]]) for each in dataset.sequences}
        for tracker, own in runs.items()
    }
    return Comparison(dataset, measure, tallies)


def name_folders(folders: list[Path]) -> dict[str, Path]:
    """Name each tracker after its results folder, or after the whole path where names clash."""
    names = [folder.resolve().name for folder in folders]
    return {
        name if names.count(name) == 1 else str(folder): folder for name, folder in zip(names, folders, strict=True)
    }


def _lacking(dataset: Dataset, folder: Path, found: dict[str, list[Path]]) -> list[str]:
    names = [each.name for each in dataset.sequences if name_key(each.name) not in found]
    if len(names) == len(dataset.sequences):
        example = result_path(folder, dataset.benchmark, names[0])
        raise InputError(f"{folder} holds no {dataset.benchmark} results: expected files such as {example}")
    return names


def _read_runs(dataset: Dataset, sequence: Sequence, folder: Path, files: list[Path], masks: bool) -> list[Run]:
    runs = [read_run(path, dataset.benchmark, sequence) for path in files]
    if dataset.two_way and len(runs) == 1:
        runs = [runs[0]._replace(confidences=read_confidences(folder, sequence))]
    if masks and sequence.masks:
        found = read_masks(folder, sequence)
        runs = [run._replace(masks=found) for run in runs]
    return runs


def score(dataset: Dataset, folders: dict[str, Path], rule: str | None = None, masks: bool = False) -> Comparison:
    """Score each tracker's folder, on the sequences for which all of them have results."""
    measure = choose_measure(dataset, rule, masks)
    if any(sequence.first_only for sequence in dataset.sequences):
        raise InputError("only GOT-10k's server can score its test set: make a zip for it with 'siamtrack submit'")
    files = {tracker: find_results(folder) for tracker, folder in folders.items()}
    lacking = {tracker: _lacking(dataset, folders[tracker], found) for tracker, found in files.items()}
    left_out = {name for names in lacking.values() for name in names}
    shared = [each for each in dataset.sequences if each.name not in left_out]
    if not shared:
        raise InputError("these results have no sequence in common: score them one at a time")
    tallies: dict[str, Tallies] = {tracker: {} for tracker in folders}
    for tracker, folder in folders.items():
        for sequence in shared:
            runs = _read_runs(dataset, sequence, folder, files[tracker][name_key(sequence.name)], masks)
            tallies[tracker][sequence.name] = measure.tally(sequence, runs)
    records = {tracker: version_path(folder) for tracker, folder in folders.items()}
    versions = {tracker: read_text(path) for tracker, path in records.items() if path.is_file()}
    without_results = {tracker: names for tracker, names in lacking.items() if names}
    return Comparison(dataset, measure, tallies, without_results, versions)
