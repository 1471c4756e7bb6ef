"""Run a recipe: read the data, take steps, log, validate, checkpoint and write the models."""

import errno
import logging
import tempfile
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

import torch
from tqdm import tqdm

from siamtrack.core.errors import InputError, RunError
from siamtrack.core.spec import ModelSpec, RefinerSpec, changed
from siamtrack.training.batches import Batch, Batches
from siamtrack.training.corpus import Corpus
from siamtrack.training.learner import Learner, new_trainee, save_models
from siamtrack.training.log import Log, open_log
from siamtrack.training.optimizers import rate_at
from siamtrack.training.processes import join_group
from siamtrack.training.recipe import Recipe, check_recipe
from siamtrack.training.sources import load_subsets
from siamtrack.zoo import find_model

logger = logging.getLogger(__name__)
VALIDATIONS = 5  # in a run
LOG_STEPS = 20
Validate = Callable[[Path, int], float]  # scores a model's folder, as it is after this many steps


@dataclass(frozen=True)
class Resources:
    """How a run uses the machine."""

    device: str = "cpu"
    threads: int | None = None
    loaders: int = 0  # processes that make pairs, for each training process
    checkpoint_seconds: float = 120


def recipe_models(recipe: Recipe) -> dict[str, ModelSpec]:
    """The models that a recipe trains, the main one first."""
    main = find_model(recipe.model)
    if main.spec.segmenter:
        branch = main.spec.segmenter.siamese
        raise InputError(f"the segmenter of {main.name} cannot be trained: train its Siamese branch, {branch}")
    network = changed(main.spec.network, recipe.network, "the recipe's [network]")
    settings = main.with_settings(recipe.settings).spec.settings
    companions = {model.name: model.spec for model in map(find_model, recipe.companions) if model.name != main.name}
    refiner = main.spec.refiner or (RefinerSpec() if recipe.parts == "refiner" else None)
    return {main.name: ModelSpec(network=network, refiner=refiner, settings=settings), **companions}


@contextmanager
def _full_disk_explained(run: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise RunError(f"cannot write to {run}: {error.strerror}. Make room, and the same command carries on") from None


class _Supervisor:
    """The main process's work round the steps: it logs, validates and saves."""

    def __init__(self, learner: Learner, run: Path, log: Log, validate: Validate | None) -> None:
        self._learner = learner
        self._recipe = learner.recipe
        self._models = run / "models"
        self._log = log
        self._validate = validate
        self._name = next(iter(learner.models))
        self._recent: deque[dict[str, float]] = deque(maxlen=5 * LOG_STEPS)

    def _score(self, folder: Path, step: int) -> None:
        if self._validate:
            score = self._validate(folder, step)
            self._log.add("validation/score", score, step)
            logger.info("step %d: validation score %.3f", step, score)

    def _score_start(self) -> None:
        """The starting weights are loaded afresh, since a resumed run no longer holds them."""
        models = self._learner.models
        with tempfile.TemporaryDirectory() as scratch:
            save_models(new_trainee(self._recipe, models), self._recipe, models, Path(scratch))
            self._score(Path(scratch, self._name), 0)

    def _save_and_score(self) -> None:
        save_models(self._learner.trainee, self._recipe, self._learner.models, self._models)
        self._score(self._models / self._name, self._learner.step)

    def _means(self) -> dict[str, float]:
        return {key: fmean(each[key] for each in self._recent) for key in self._recent[0]}

    def _log_means(self) -> None:
        step = self._learner.step
        rate = rate_at(self._recipe.optimizer, (step - 1) / self._recipe.steps)
        for key, value in {**self._means(), "rate": rate}.items():
            self._log.add(f"train/{key}", value, step)

    def run(self, stream: Iterator[Batch], checkpoint_seconds: float) -> None:
        learner = self._learner
        steps = self._recipe.steps
        learner.save_checkpoint()
        if self._validate and self._recipe.weights:
            self._score_start()
        saved = time.monotonic()
        bar = tqdm(stream, self._name, steps, initial=learner.step, unit="step", smoothing=0.02, disable=None)
        for pairs in bar:
            measures = learner.learn(pairs)
            if measures is None:
                continue
            self._recent.append(measures)
            step = learner.step
            if step % LOG_STEPS == 0 or step == steps:
                self._log_means()
                bar.set_postfix(self._means(), refresh=False)
            ends_a_part = step * VALIDATIONS // steps > (step - 1) * VALIDATIONS // steps
            if self._validate and ends_a_part and step < steps:
                self._save_and_score()
            if time.monotonic() - saved >= checkpoint_seconds:
                learner.save_checkpoint()
                saved = time.monotonic()
                if bar.disable:
                    means = ", ".join(f"{name} {value:.3f}" for name, value in self._means().items())
                    logger.info("step %d of %d: %s", step, steps, means)
        learner.save_checkpoint()
        self._save_and_score()
        if learner.skipped:
            logger.warning("%d steps were skipped because their loss was not finite", learner.skipped)


def train(
    recipe: Recipe,
    data: Path,
    run: Path,
    resources: Resources | None = None,
    validate: Validate | None = None,
    models: Mapping[str, ModelSpec] | None = None,
) -> Path | None:
    """Train, or carry on from the checkpoint in `run`. The main process returns the main model's folder.

    `models` replaces those that the recipe names.
    """
    resources = resources or Resources()
    models = models or recipe_models(recipe)
    check_recipe(recipe, [model.network for model in models.values()])
    name, main = next(iter(models.items()))
    if (run / "models").exists() and not (run / "checkpoint.pt").exists():
        raise InputError(f"{run} holds models but no checkpoint to resume from: choose another output folder")
    if resources.threads:
        torch.set_num_threads(resources.threads)
    with _full_disk_explained(run), join_group(resources.device) as group:
        if recipe.batch % group.size:
            raise InputError(f"a batch of {recipe.batch} cannot be shared equally by {group.size} processes")
        with group.one_first():
            subsets = load_subsets(recipe, data, run / "frames")
            summary = "; ".join(subset.summary() for subset in subsets)
            learner = Learner(recipe, models, summary, run / "checkpoint.pt", group)
        batches = Batches(Corpus(subsets), main, recipe, group.rank, group.size)
        stream = batches.stream(learner.step, resources.loaders, group.device)
        if not group.is_main:
            for pairs in stream:
                learner.learn(pairs)
            return None
        if learner.step:
            logger.info("resuming at step %d of %d", learner.step, recipe.steps)
        with open_log(run / "logs", learner.step + 1) as log:
            _Supervisor(learner, run, log, validate).run(stream, resources.checkpoint_seconds)
    return run / "models" / name
