"""The state of a training run: one step at a time, saved and restored whole."""

import io
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec
import torch

from siamtrack.core.errors import InputError, RunError
from siamtrack.core.files import write_file
from siamtrack.core.spec import ModelSpec, NetworkSpec
from siamtrack.networks.checkpoints import load_weights, read_tensors
from siamtrack.networks.devices import training_precision
from siamtrack.networks.export import save_model
from siamtrack.networks.folding import fold_on_each_pass
from siamtrack.networks.siamese import SiameseNetwork
from siamtrack.training.ensemble import Ensemble
from siamtrack.training.optimizers import Optimizers
from siamtrack.training.pairs import Pair
from siamtrack.training.processes import ProcessGroup
from siamtrack.training.recipe import Recipe
from siamtrack.zoo import weights_file

CHECKPOINT_VERSION = 1
MOST_BAD_STEPS = 10  # in a row


def _with_defaults(identity: dict[str, Any]) -> dict[str, Any]:
    """A checkpoint's identity, with the fields that have been added since it was saved."""
    networks = msgspec.convert(identity["networks"], dict[str, NetworkSpec])
    recipe = msgspec.convert({key: identity[key] for key in identity.keys() & Recipe.__struct_fields__}, Recipe)
    return {**identity, **msgspec.to_builtins(recipe), "networks": msgspec.to_builtins(networks)}


def starting_network(recipe: Recipe, spec: NetworkSpec) -> SiameseNetwork:
    """The network before a run's first step."""
    torch.manual_seed(recipe.seed)
    network = SiameseNetwork(spec, pretrained=not recipe.weights)
    if recipe.weights:
        load_weights(network, weights_file(recipe.weights), any_fusion=True)
    return network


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
        main, *companions = networks
        network = starting_network(recipe, networks[main]) if fresh else SiameseNetwork(networks[main])
        fold_on_each_pass(network)
        self.ensemble = Ensemble(network, {name: networks[name] for name in companions}, recipe.loss)
        self.ensemble.to(group.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.ensemble.precision = training_precision(group.device)
        self.optimizers = Optimizers(self.ensemble, recipe)
        self._shared: torch.nn.Module = self.ensemble
        if not fresh:
            self._restore(read_tensors(checkpoint))

    def learn(self, pairs: Pair) -> dict[str, float] | None:
        """Take one step and return its measures, or None if it was skipped as not finite."""
        if self.optimizers.prepare(self.step):
            self._shared = self.group.share(self.ensemble)
        torch.manual_seed(hash((self.recipe.seed, self.step, self.group.rank)))  # for the sampling of labels
        statistics = [(buffer, buffer.clone()) for buffer in self.optimizers.live_statistics]
        stage_loss, fusion_loss, overlap = self._shared(pairs)
        (stage_loss + fusion_loss).backward()
        self.step += 1
        if self.optimizers.step():
            self.bad_streak = 0
            return {"stages": stage_loss.item(), "fusion": fusion_loss.item(), "iou": overlap.item()}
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
            "ensemble": self.ensemble.state_dict(),
            "optimizers": [optimizer.state_dict() for optimizer in self.optimizers.all],
        }
        file = io.BytesIO()  # given a path, PyTorch hides why a write failed
        torch.save(state, file)
        write_file(self.checkpoint, file.getvalue())

    def _restore(self, state: Any) -> None:
        if not isinstance(state, dict) or state.get("version") != CHECKPOINT_VERSION:
            raise InputError(f"{self.checkpoint} is not a version {CHECKPOINT_VERSION} training checkpoint")
        saved = _with_defaults(state["identity"])
        if differing := [key for key, value in self._identity.items() if saved.get(key) != value]:
            raise InputError(
                f"{self.checkpoint} is from a run that differs in {', '.join(differing)}: choose another output folder"
            )
        self.step = state["step"]
        self.skipped = state["skipped"]
        self.ensemble.load_state_dict(state["ensemble"])
        for optimizer, own in zip(self.optimizers.all, state["optimizers"], strict=True):
            optimizer.load_state_dict(own)

    def save_models(self, folder: Path) -> None:
        for name, model in self.models.items():
            network = self.ensemble.companion(name) if name in self.ensemble.companions else self.ensemble.network
            save_model(network, model.settings, folder / name)
