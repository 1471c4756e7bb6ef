"""The optimizers of a run, their schedule, and the staged unfreezing of the backbone."""

import math
from typing import Any

import torch
from torch import nn

from siamtrack.training.recipe import Optimizer, Recipe
from siamtrack.training.trainee import Trainee


def rate_at(options: Optimizer, progress: float) -> float:
    """The learning rate once the share `progress` of a run is done."""
    last = 1.0
    if options.epochs:
        progress = math.floor(progress * options.epochs + 1e-9) / options.epochs
        last = 1 - 1 / options.epochs
    hold = max(options.hold, options.warmup)
    if progress < options.warmup:
        start = options.start_rate
        end = 1.0
        along = progress / options.warmup
    else:
        start = 1.0
        end = options.end_rate
        along = (progress - hold) / (last - hold) if progress > hold else 0.0
    if options.curve == "geometric":
        return options.rate * start ** (1 - along) * end**along
    return options.rate * (start + (end - start) * along)


class Optimizers:
    """Separate optimizers, clipped apart, for the Siamese network and for the fusions.

    Every parameter that will ever train is registered from the start, so a checkpoint fits on either side of the
    unfreezing.
    """

    def __init__(self, trainee: Trainee, recipe: Recipe) -> None:
        self.trainee = trainee
        self.recipe = recipe
        self.options = recipe.optimizer
        everything = recipe.parts != "fusion"
        self.unfreezing = trainee.backbone_layers()[self.options.frozen_layers :] if everything else nn.ModuleList()
        self.heads = nn.ModuleList(trainee.heads() if everything else [])
        fusion = trainee.fusion_parameters()
        siamese = [
            (list(self.heads.parameters()), 1.0),
            (list(self.unfreezing.parameters()), self.options.backbone_rate),
        ]
        self.clipped = [[each for parameters, _ in siamese for each in parameters], fusion]
        self.all = [self._build(parts) for parts in (siamese, [(fusion, 1.0)]) if any(each for each, _ in parts)]
        self.unfrozen: bool | None = None
        self.live_statistics: list[torch.Tensor] = []  # the batch norm buffers that a step changes

    def _build(self, parts: list[tuple[list[nn.Parameter], float]]) -> torch.optim.Optimizer:
        """One optimizer for some parameters, each list of them with its share of the rate."""
        options = self.options
        if options.kind == "sgd":
            groups: list[dict[str, Any]] = [{"params": parameters, "share": share} for parameters, share in parts]
            return torch.optim.SGD(groups, options.rate, momentum=0.9, weight_decay=options.weight_decay)
        groups = [
            {
                "params": [each for each in parameters if (each.ndim > 1) == decays],
                "share": share,
                "weight_decay": decay,
            }
            for parameters, share in parts
            for decays, decay in ((True, options.weight_decay), (False, 0.0))  # biases and scales do not decay
        ]
        return torch.optim.AdamW(groups, options.rate, fused=True)

    def prepare(self, step: int) -> bool:
        """Set the rates and what trains for this step. Return whether the set of trained parameters changed."""
        progress = step / self.recipe.steps
        for optimizer in self.all:
            for group in optimizer.param_groups:
                group["lr"] = group["share"] * rate_at(self.options, progress)
        unfrozen = progress >= self.options.unfreeze
        if unfrozen == self.unfrozen:
            return False
        self.unfrozen = unfrozen
        self.trainee.eval().requires_grad_(False)
        self.heads.train().requires_grad_(True)
        self.unfreezing.train(unfrozen and self.options.backbone_statistics).requires_grad_(unfrozen)
        for parameter in self.trainee.fusion_parameters():
            parameter.requires_grad_(True)
        training = (module for module in self.trainee.modules() if module.training)
        self.live_statistics = [buffer for module in training for buffer in module.buffers(recurse=False)]
        return True

    def step(self) -> bool:
        """Apply the gradients unless one is not finite, and clear them. Return whether they were applied."""
        norms = [nn.utils.clip_grad_norm_(each, self.options.clip, foreach=True) for each in self.clipped if each]
        finite = all(math.isfinite(norm) for norm in norms)
        for optimizer in self.all:
            if finite:
                optimizer.step()
            optimizer.zero_grad()
        return finite
