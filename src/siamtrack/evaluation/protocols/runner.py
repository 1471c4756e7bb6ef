"""Run trackers over a data set and save their results, carrying on from those that are already there."""

import hashlib
import logging
import re
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from pathlib import Path

from siamtrack.core.errors import InputError, listed
from siamtrack.core.files import write_file
from siamtrack.core.spec import to_json
from siamtrack.datasets.sequence import Dataset, MissingFrames, Sequence
from siamtrack.evaluation.protocols.jobs import run_jobs
from siamtrack.evaluation.protocols.standard import run_job
from siamtrack.evaluation.results.comparison import Comparison
from siamtrack.evaluation.results.files import (
    RECORDS,
    confidences_path,
    masks_path,
    result_path,
    version_path,
    write_run,
)
from siamtrack.evaluation.results.scoring import score_runs
from siamtrack.evaluation.trackers.factories import TrackerFactory

logger = logging.getLogger(__name__)


def runnable(dataset: Dataset) -> Dataset:
    """The data set without the sequences whose frames are incomplete, each of which is reported."""
    whole = []
    faults = {}
    for sequence in dataset.sequences:
        try:
            sequence.footage()
            whole.append(sequence)
        except MissingFrames as error:
            faults[sequence.name] = error
    if not whole:
        raise InputError(f"no video can be run: {next(iter(faults.values()))}")
    for fault in faults.values():
        logger.warning("left out: %s", fault)
    if dataset.missing:
        logger.warning("this copy lacks %d annotations: %s", len(dataset.missing), listed(dataset.missing))
    return replace(dataset, sequences=whole, missing=sorted([*dataset.missing, *faults]))


def _claim(results: Path, factory: TrackerFactory, benchmark: str) -> Path:
    """The tracker's own folder. Where its name is taken by anything else, its fingerprint is added."""
    record = to_json({"version": 1, "benchmark": benchmark, "fingerprint": factory.fingerprint})
    name = re.sub(r"[^\w.+-]", "_", factory.name).lstrip(".") or "tracker"
    for folder in (results / name, results / f"{name}-{factory.fingerprint[:8]}"):
        marker = folder / RECORDS / "tracker.json"
        if not marker.exists() and all(path.name == RECORDS for path in folder.glob("*")):
            write_file(marker, record)
            write_file(version_path(folder), factory.version)
        if marker.is_file() and marker.read_bytes() == record:
            return folder
    raise InputError(f"{folder} holds other results: choose another output folder")


def _stamp(inputs: bytes, folder: Path, benchmark: str, name: str) -> str:
    """Ties a run's files, as they were written, to the frames and labels that they came from."""
    digest = hashlib.sha256(inputs)
    for path in (result_path(folder, benchmark, name), confidences_path(folder, name), masks_path(folder, name)):
        if path.is_file():
            digest.update(path.read_bytes())
    return digest.hexdigest()


def evaluate(
    dataset: Dataset, factories: list[TrackerFactory], results: Path, pool: Executor | None = None, masks: bool = False
) -> dict[str, Path]:
    """Run what is not yet in `results`, and return each tracker's folder by name."""
    benchmark = dataset.benchmark
    folders = {_claim(results, factory, benchmark): factory for factory in factories}
    inputs = {each.name: each.fingerprint() for each in dataset.sequences}

    def done(folder: Path, sequence: Sequence) -> bool:
        if masks and sequence.masks and not masks_path(folder, sequence.name).is_file():
            return False
        stamp = folder / RECORDS / f"{sequence.name}.sha256"
        return stamp.is_file() and stamp.read_text() == _stamp(inputs[sequence.name], folder, benchmark, sequence.name)

    jobs = {
        (folder, sequence.name): (factory, sequence)
        for folder, factory in folders.items()
        for sequence in dataset.sequences
        if not done(folder, sequence)
    }
    if kept := len(folders) * len(dataset.sequences) - len(jobs):
        logger.info("%d results are already there, %d to run", kept, len(jobs))
    for (folder, name), run in run_jobs(pool, jobs, partial(run_job, masks=masks)):
        write_run(folder, benchmark, name, run)
        write_file(folder / RECORDS / f"{name}.sha256", _stamp(inputs[name], folder, benchmark, name))
    return {folder.name: folder for folder in folders}


def compare(
    dataset: Dataset, factories: dict[str, TrackerFactory], pool: Executor | None = None, masks: bool = False
) -> Comparison:
    """Run and score without saving anything."""
    runs = {}
    for name, factory in factories.items():
        jobs = {each.name: (factory, each) for each in dataset.sequences}
        runs[name] = dict(run_jobs(pool, jobs, partial(run_job, masks=masks)))
    return score_runs(dataset, runs, masks)


def main_score(dataset: Dataset, factory: TrackerFactory, pool: Executor | None = None) -> float:
    comparison = compare(dataset, {factory.name: factory}, pool)
    return comparison.scores(factory.name)[comparison.metric]
