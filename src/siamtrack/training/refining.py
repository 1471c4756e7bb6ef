"""The refiner with its losses."""

from collections.abc import Mapping
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from siamtrack.core.spec import ModelSpec
from siamtrack.networks.export import save_refiner
from siamtrack.networks.refiner import Refined, Refiner, edge_positions
from siamtrack.training.close_ups import CloseUps
from siamtrack.training.losses import overlap, weighted_mean
from siamtrack.training.trainee import Trainee

_FORGOTTEN = 0.25  # the share of memories without a mask, as the first one is when the user gives a box


def _swapped(views: Tensor) -> Tensor:
    return views.unflatten(0, (-1, 2)).flip(1).flatten(0, 1)


def _as_remembered(masks: Tensor, outlined: Tensor) -> Tensor:
    """While tracking, the remembered masks are the refiner's own, with parts too many and too few."""
    count = len(masks)
    noise = torch.randn(count, 1, 6, 6, device=masks.device) * torch.rand(count, 1, 1, 1, device=masks.device)
    noise = functional.interpolate(noise, masks.shape[1:], mode="bilinear")[:, 0]
    blurred = functional.avg_pool2d(functional.avg_pool2d(masks[:, None], 4), 3, 1, 1)
    blurred = functional.interpolate(blurred, masks.shape[1:], mode="bilinear")[:, 0]
    known = outlined & (torch.rand(count, device=masks.device) > _FORGOTTEN)
    return torch.tanh(3 * (masks + blurred - 1 + 1.2 * noise * blurred.sqrt())) * known[:, None, None]


def _centred(boxes: Tensor) -> Tensor:
    low, high = boxes.chunk(2, 1)
    return torch.cat([(low + high) / 2, (high - low).clamp(min=1e-3)], 1)


def _box_losses(edges: Tensor, truth: Tensor) -> tuple[Tensor, Tensor]:
    """Each view's loss and IoU. A side's chances learn the two cells that it lies between."""
    count = edges.shape[-1]
    cells = ((truth + 0.5) * count - 0.5).clamp(0, count - 1)
    shares = (1 - (torch.arange(count, device=edges.device) - cells[..., None]).abs()).clamp(min=0)
    entropy = -(shares * edges).sum(2).mean(1)
    boxes, _ = edge_positions(edges)
    overlaps = overlap(_centred(boxes), _centred(truth))
    return 0.3 * entropy + 2 * (1 - overlaps), overlaps


def _mask_losses(refined: Refined, truth: Tensor) -> tuple[Tensor, Tensor]:
    """Each view's loss and IoU."""
    entropy = functional.binary_cross_entropy_with_logits(refined.mask, truth, reduction="none").mean((1, 2))
    chances = refined.mask.sigmoid()
    shared = (chances * truth).sum((1, 2))
    overlaps = (shared + 1) / ((chances + truth).sum((1, 2)) - shared + 1)
    return 4 * entropy + 1 - overlaps, overlaps


class RefinerTrainee(Trainee):
    def __init__(self, network: Refiner) -> None:
        super().__init__()
        self.network = network

    def backbone_layers(self) -> nn.ModuleList:
        return self.network.backbone.layers

    def heads(self) -> list[nn.Module]:
        return [self.network.decoder]

    def forward(self, views: CloseUps) -> tuple[Tensor, dict[str, Tensor]]:
        crops, sizes, boxes, masks, outlined = (each.flatten(0, 1) for each in views[:-1])
        same = views.same.repeat_interleave(2)
        remembered = _as_remembered(masks, outlined)
        with self.autocast(crops.device):
            encoded = self.network.encode(crops)
            memory = self.network.remember(encoded.keys, remembered, boxes)
            refined = self.network.decode(encoded, sizes, _swapped(memory))
        box_losses, box_overlaps = _box_losses(refined.edges, boxes)
        mask_losses, mask_overlaps = _mask_losses(refined, masks)
        identity_loss = functional.binary_cross_entropy_with_logits(refined.same, same.float())
        loss = weighted_mean(box_losses, same) + weighted_mean(mask_losses, same & outlined) + 0.7 * identity_loss
        return loss, {
            "iou": weighted_mean(box_overlaps, same),
            "mask iou": weighted_mean(mask_overlaps, same & outlined),
            "identity": identity_loss,
        }

    def save(self, models: Mapping[str, ModelSpec], folder: Path) -> None:
        for name in models:
            save_refiner(self.network, folder / name)
