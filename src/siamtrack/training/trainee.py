"""What a run trains: a network with its losses."""

from collections.abc import Mapping
from pathlib import Path

import torch
from torch import nn

from siamtrack.core.spec import ModelSpec


class Trainee(nn.Module):
    """`forward` takes a batch, and gives the loss and the measures to log, which include an `iou`."""

    precision: torch.dtype | None = None  # of the backbone and heads, if not single

    def autocast(self, device: torch.device) -> torch.autocast:
        return torch.autocast(device.type, self.precision, enabled=self.precision is not None)

    def backbone_layers(self) -> nn.ModuleList:
        raise NotImplementedError

    def heads(self) -> list[nn.Module]:
        """All that follows the backbone, but for fusions."""
        raise NotImplementedError

    def fusion_parameters(self) -> list[nn.Parameter]:
        return []

    def save(self, models: Mapping[str, ModelSpec], folder: Path) -> None:
        """Write what was trained into each model's folder under `folder`."""
        raise NotImplementedError
