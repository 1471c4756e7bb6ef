"""Run a recipe: read the data, take steps, log, validate, checkpoint and write the models."""

import logging
import time
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

import torch
from torch.utils.tensorboard import SummaryWriter
from tqdm import tqdm

from siamtrack.core.errors import InputError
from siamtrack.core.spec import ModelSpec, changed
from siamtrack.training.batches import Batches
from siamtrack.training.corpus import Corpus
from siamtrack.training.learner import Learner
from siamtrack.training.optimizers import rate_at
from siamtrack.training.processes import join_group
from siamtrack.training.recipe import Recipe, check_recipe
from siamtrack.training.sources import load_pools
from siamtrack.zoo import find_model

logger = logging.getLogger(__name__)
VALIDATIONS = 5  # in a run
LOG_STEPS = 20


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
    network = changed(main.spec.network, recipe.network, "the recipe's [network]")
    settings = changed(main.spec.settings, recipe.settings, "the recipe's [settings]")
    companions = {model.name: model.spec for model in map(find_model, recipe.companions) if model.name != main.name}
    return {main.name: ModelSpec(network=network, settings=settings), **companions}


def train(
    recipe: Recipe,
    data: Path,
    run: Path,
    resources: Resources | None = None,
    validate: Callable[[Path], float] | None = None,
    models: Mapping[str, ModelSpec] | None = None,
) -> Path | None:
    """Train, or carry on from the checkpoint in `run`, and return the main model's folder in the leading process.

    `validate` scores a model's folder. `models` replaces those that the recipe names.
    """
    resources, models = resources or Resources(), models or recipe_models(recipe)
    check_recipe(recipe, [model.network for model in models.values()])
    name, main = next(iter(models.items()))
    if (run / "models").exists() and not (run / "checkpoint.pt").exists():
        raise InputError(f"{run} holds models but no checkpoint to resume from: choose another output folder")
    if resources.threads:
        torch.set_num_threads(resources.threads)
    with join_group(resources.device) as group:
        if recipe.batch % group.size:
            raise InputError(f"a batch of {recipe.batch} cannot be shared equally by {group.size} processes")
        with group.one_first():
            pools = load_pools(recipe, data, run / "frames")
            learner = Learner(recipe, models, "; ".join(pool.summary() for pool in pools), run / "checkpoint.pt", group)
        batches = Batches(Corpus(pools), main.network, recipe, group.rank, group.size)
        stream = batches.stream(learner.step, resources.loaders, group.device)
        if not group.is_main:
            for pairs in stream:
                learner.learn(pairs)
            return None

        if learner.step:
            logger.info("resuming at step %d of %d", learner.step, recipe.steps)
        recent: deque[dict[str, float]] = deque(maxlen=5 * LOG_STEPS)
        with SummaryWriter(run / "logs", purge_step=learner.step + 1) as log:
            learner.save_checkpoint()
            saved = time.monotonic()
            bar = tqdm(stream, name, recipe.steps, initial=learner.step, unit="step", smoothing=0.02, disable=None)
            for pairs in bar:
                if (measures := learner.learn(pairs)) is None:
                    continue
                recent.append(measures)
                step = learner.step
                if step % LOG_STEPS == 0 or step == recipe.steps:
                    means = {key: fmean(each[key] for each in recent) for key in measures}
                    bar.set_postfix(means, refresh=False)
                    for key, value in {**means, "rate": rate_at(recipe.optimizer, (step - 1) / recipe.steps)}.items():
                        log.add_scalar(f"train/{key}", value, step)
                if validate and step * VALIDATIONS % recipe.steps < VALIDATIONS:
                    learner.save_models(run / "models")
                    log.add_scalar("validation/score", score := validate(run / "models" / name), step)
                    logger.info("step %d: validation score %.3f", step, score)
                if time.monotonic() - saved >= resources.checkpoint_seconds:
                    learner.save_checkpoint()
                    saved = time.monotonic()
                    if bar.disable:
                        logger.info(
                            "step %d of %d: IoU %.3f", step, recipe.steps, fmean(each["iou"] for each in recent)
                        )
        learner.save_checkpoint()
        learner.save_models(run / "models")
        if learner.skipped:
            logger.warning("%d steps were skipped because their loss was not finite", learner.skipped)
    return run / "models" / name
