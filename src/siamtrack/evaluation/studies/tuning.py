"""Search a model's tracking settings with Optuna, and check the best on videos that the search never saw."""

import hashlib
import math
import sqlite3
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np
import optuna
from optuna.trial import TrialState
from sqlalchemy.pool import NullPool
from tqdm import tqdm

from siamtrack.core.errors import InputError
from siamtrack.core.spec import ModelSpec, Settings, changed, write_settings
from siamtrack.datasets.sequence import Dataset
from siamtrack.evaluation.protocols.runner import compare, main_score
from siamtrack.evaluation.results.comparison import Comparison
from siamtrack.evaluation.trackers.factories import TrackerFactory


class TuningResult(NamedTuple):
    start: float  # the main score on the tuning videos, before
    best: float  # and after
    held_out: Comparison  # the trackers "tuned" and "start" on the other videos


def search_space(model: ModelSpec) -> dict[str, tuple[float, float]]:
    """SiamBAN's three settings, and those of the other parts that the model uses. A dot leads into a table."""
    settings = model.settings
    space = {"penalty": (0.0, 0.6), "window_weight": (0.05, 0.65), "size_rate": (0.1, 1.0)}
    if settings.online != "none":
        space |= {"online_weight": (0.1, 0.95), "online_rate": (0.005, 0.2)}
    if settings.template_update == "gated":
        space |= {"template_threshold": (0.3, 0.9), "template_rate": (0.02, 0.6)}
    if model.refiner and settings.refiner.boxes:
        space |= {"refiner.centre_weight": (0.1, 1.0), "refiner.size_weight": (0.1, 1.0)}
    if model.segmenter:
        space |= {
            "segmenter.box_weight": (0.3, 1.0),
            "segmenter.context": (0.5, 2.0),
            "segmenter.continuity": (0.0, 1.0),
        }
    start = {name: attrgetter(name)(settings) for name in space}
    return {name: (min(low, start[name]), max(high, start[name])) for name, (low, high) in space.items()}


def _applied(settings: Settings, chosen: dict[str, float]) -> dict[str, Any]:
    """All of the settings, with a trial's values in place."""
    values = msgspec.to_builtins(settings)
    for name, value in chosen.items():
        table, _, key = name.rpartition(".")
        (values[table] if table else values)[key] = value
    return values


def split(dataset: Dataset, held_out: float, seed: int) -> tuple[Dataset, Dataset]:
    """Tuning videos and held-out videos. Targets in the same footage stay together."""
    sources = list(dict.fromkeys(each.source for each in dataset.sequences))
    if len(sources) < 2 or any(each.first_only for each in dataset.sequences):
        raise InputError("tuning needs at least two fully labelled videos, so that one can be held out")
    count = min(max(1, round(held_out * len(sources))), len(sources) - 1)
    apart = {sources[index] for index in np.random.default_rng(seed).permutation(len(sources))[:count]}
    tuning = [each for each in dataset.sequences if each.source not in apart]
    rest = [each for each in dataset.sequences if each.source in apart]
    return replace(dataset, sequences=tuning), replace(dataset, sequences=rest)


def _open_study(path: Path, factory: TrackerFactory, dataset: Dataset, seed: int) -> optuna.Study:
    """One file holds any number of searches, each named after all that its scores depend on."""
    digest = hashlib.sha256(f"{factory.fingerprint} {dataset.benchmark} {seed}".encode())
    for sequence in dataset.sequences:
        digest.update(sequence.fingerprint())
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    path.parent.mkdir(parents=True, exist_ok=True)
    # SQLAlchemy's versions disagree on how a path is written in a URL, so the path goes round it.
    connect = partial(sqlite3.connect, path.absolute())
    storage = optuna.storages.RDBStorage("sqlite://", engine_kwargs={"creator": connect, "poolclass": NullPool})
    return optuna.create_study(
        storage=storage, study_name=f"v1-{digest.hexdigest()[:16]}", direction="maximize", load_if_exists=True
    )


def tune(
    dataset: Dataset,
    model: ModelSpec,
    factory_for: Callable[[dict[str, Any]], TrackerFactory],
    output: Path,
    trials: int,
    pool: Executor | None = None,
    held_out: float = 1 / 3,
    seed: int = 0,
) -> TuningResult:
    """Search until `trials` are complete, earlier runs' included, and write the best settings to `output`."""
    tuning, rest = split(dataset, held_out, seed)
    start = model.settings
    space = search_space(model)
    values = msgspec.to_builtins(start)
    study = _open_study(output.with_name(f"{output.name}.trials"), factory_for(values), tuning, seed)

    def objective(trial: optuna.Trial) -> float:
        chosen = {name: trial.suggest_float(name, *limits) for name, limits in space.items()}
        score = main_score(tuning, factory_for(_applied(start, chosen)), pool)
        if math.isnan(score):
            raise InputError("the tuning videos are too short to have a score under this benchmark's rule")
        return score

    done = len(study.get_trials(states=[TrialState.COMPLETE]))
    for number in tqdm(range(done, trials), initial=done, total=trials, unit="trial", disable=None):
        if number == 0:
            study.enqueue_trial({name: attrgetter(name)(start) for name in space})
        # A seed for each trial makes a resumed search the same as an unbroken one.
        study.sampler = optuna.samplers.TPESampler(seed=(seed * 100_003 + number) % 2**32)
        trial = study.ask()
        study.tell(trial, objective(trial))

    best = _applied(start, study.best_params)
    write_settings(output, changed(start, best, output))
    comparison = compare(rest, {"tuned": factory_for(best), "start": factory_for(values)}, pool)
    first = study.get_trials(states=[TrialState.COMPLETE])[0]
    return TuningResult(first.values[0], study.best_value, comparison)
