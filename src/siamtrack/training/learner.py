"""The state of a training run: one step at a time, saved and restored whole."""

import io
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec
import torch

from siamtrack.core.errors import InputError, RunError
from siamtrack.core.files import write_file
from siamtrack.core.spec import REFINER_WEIGHTS_FILE, SPEC_FILE, ModelSpec, NetworkSpec, to_json
from siamtrack.networks.checkpoints import load_network, load_refiner, load_weights, read_tensors
from siamtrack.networks.devices import training_precision
from siamtrack.networks.export import save_network
from siamtrack.networks.folding import fold_on_each_pass
from siamtrack.networks.refiner import Refiner
from siamtrack.networks.siamese import SiameseNetwork
from siamtrack.training.batches import Batch
from siamtrack.training.ensemble import Ensemble
from siamtrack.training.optimizers import Optimizers
from siamtrack.training.processes import ProcessGroup
from siamtrack.training.recipe import Recipe
from siamtrack.training.refining import RefinerTrainee
from siamtrack.training.trainee import Trainee
from siamtrack.zoo import find_model, weights_file

CHECKPOINT_VERSION = 1
MOST_BAD_STEPS = 10  # in a row


def _comparable(identity: dict[str, Any]) -> dict[str, Any]:
    """A run's identity with the fields that have been added since, and without those that a release may change."""
    networks = msgspec.to_builtins(msgspec.convert(identity["networks"], dict[str, NetworkSpec]))
    for network in networks.values():  # no weight depends on these
        del network["search_size"], network["longest_shape"]
    recipe = msgspec.convert({key: identity[key] for key in identity.keys() & Recipe.__struct_fields__}, Recipe)
    return {**identity, **msgspec.to_builtins(recipe), "networks": networks}


def _new_refiner(recipe: Recipe, spec: ModelSpec, fresh: bool) -> Refiner:
    """It starts from the refiner beside the recipe's weights or, if there is none, from their backbone."""
    assert spec.refiner
    network = Refiner(spec.refiner)
    if fresh:
        weights = weights_file(recipe.weights)
        if weights.with_name(REFINER_WEIGHTS_FILE).is_file():
            load_refiner(network, weights.with_name(REFINER_WEIGHTS_FILE))
        else:
            network.backbone.load_state_dict(load_network(spec.network, weights).backbone.state_dict())
    return network


def new_trainee(recipe: Recipe, models: Mapping[str, ModelSpec], fresh: bool = True) -> Trainee:
    """As it is before a run's first step. Unless it is `fresh`, its weights are left for a checkpoint to set."""
    torch.manual_seed(recipe.seed)
    main, *companions = models
    if recipe.parts == "refiner":
        return RefinerTrainee(_new_refiner(recipe, models[main], fresh))
    network = SiameseNetwork(models[main].network, pretrained=fresh and not recipe.weights)
    if fresh and recipe.weights:
        load_weights(network, weights_file(recipe.weights), any_fusion=True)
    return Ensemble(network, {name: models[name].network for name in companions}, recipe.loss)


def save_models(trainee: Trainee, recipe: Recipe, models: Mapping[str, ModelSpec], folder: Path) -> None:
    """Each model is whole: the network that the run does not train is copied."""
    trainee.save(models, folder)
    for name, spec in models.items():
        source = find_model(name if name in recipe.companions else recipe.model)
        if recipe.parts == "refiner":
            save_network(load_network(spec.network, weights_file(recipe.weights)), folder / name)
        elif spec.refiner:
            source.copy_refiner(folder / name)
        write_file(folder / name / SPEC_FILE, to_json(spec))


class Learner:
    """Trains the first of `models`, and the fusions of the rest. It carries on from `checkpoint` if that exists."""

    def __init__(
        self, recipe: Recipe, models: Mapping[str, ModelSpec], data: str, checkpoint: Path, group: ProcessGroup
    ) -> None:
        self.recipe = recipe
        self.models = models
        self.checkpoint = checkpoint
        self.group = group
        self.step = 0
        self.skipped = 0
        self.bad_streak = 0
        networks = {name: model.network for name, model in models.items()}
        # What must not change during a run. Tracking settings may.
        fields = {key: value for key, value in msgspec.to_builtins(recipe).items() if key != "settings"}
        self._identity = {**fields, "networks": msgspec.to_builtins(networks), "training data": data}

        fresh = not checkpoint.exists()
        self.trainee = new_trainee(recipe, models, fresh)
        fold_on_each_pass(self.trainee)
        self.trainee.to(group.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.trainee.precision = training_precision(group.device)
        self.optimizers = Optimizers(self.trainee, recipe)
        self._shared: torch.nn.Module = self.trainee
        if not fresh:
            self._restore(read_tensors(checkpoint))

    def learn(self, batch: Batch) -> dict[str, float] | None:
        """Take one step and return its measures, or None if it was skipped as not finite."""
        if self.optimizers.prepare(self.step):
            self._shared = self.group.share(self.trainee)
        torch.manual_seed(hash((self.recipe.seed, self.step, self.group.rank)))  # for the sampling of labels
        statistics = [(buffer, buffer.clone()) for buffer in self.optimizers.live_statistics]
        loss, measures = self._shared(batch)
        loss.backward()
        self.step += 1
        if self.optimizers.step():
            self.bad_streak = 0
            return {name: value.item() for name, value in measures.items()}
        for buffer, before in statistics:
            buffer.copy_(before)
        self.skipped += 1
        self.bad_streak += 1
        if self.bad_streak >= min(MOST_BAD_STEPS, self.recipe.steps - 1):
            raise RunError(
                f"the loss was not finite for {self.bad_streak} steps up to step {self.step}: try a lower rate. "
                f"The last good checkpoint is {self.checkpoint}"
            )
        return None

    def save_checkpoint(self) -> None:
        state = {
            "version": CHECKPOINT_VERSION,
            "identity": self._identity,
            "step": self.step,
            "skipped": self.skipped,
            "ensemble": self.trainee.state_dict(),
            "optimizers": [optimizer.state_dict() for optimizer in self.optimizers.all],
        }
        file = io.BytesIO()  # given a path, PyTorch hides why a write failed
        torch.save(state, file)
        write_file(self.checkpoint, file.getvalue())

    def _restore(self, state: Any) -> None:
        if not isinstance(state, dict) or state.get("version") != CHECKPOINT_VERSION:
            raise InputError(f"{self.checkpoint} is not a version {CHECKPOINT_VERSION} training checkpoint")
        saved = _comparable(state["identity"])
        if differing := [key for key, value in _comparable(self._identity).items() if saved.get(key) != value]:
            raise InputError(
                f"{self.checkpoint} is from a run that differs in {', '.join(differing)}: choose another output folder"
            )
        self.step = state["step"]
        self.skipped = state["skipped"]
        self.trainee.load_state_dict(state["ensemble"])
        for optimizer, own in zip(self.optimizers.all, state["optimizers"], strict=True):
            optimizer.load_state_dict(own)
