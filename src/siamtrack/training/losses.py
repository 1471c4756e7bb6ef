"""Labels and losses. Boxes are centre x, centre y, width, height, from the search crop's centre."""

import torch
from torch import Tensor
from torch.nn import functional

from siamtrack.networks.coder import BoxCoder
from siamtrack.networks.heads import Output
from siamtrack.training.pairs import NO_OBJECT
from siamtrack.training.recipe import Loss


def overlap(first: Tensor, second: Tensor, smoothing: float = 0.0) -> Tensor:
    """Intersection over union with gradients. SiamBAN adds 1 to both areas."""
    low = torch.maximum(first[..., :2] - first[..., 2:] / 2, second[..., :2] - second[..., 2:] / 2)
    high = torch.minimum(first[..., :2] + first[..., 2:] / 2, second[..., :2] + second[..., 2:] / 2)
    sides = (high - low).clamp(min=0)
    shared = sides[..., 0] * sides[..., 1]
    union = first[..., 2] * first[..., 3] + second[..., 2] * second[..., 3] - shared
    return (shared + smoothing) / (union + smoothing)


def weighted_mean(values: Tensor, weights: Tensor) -> Tensor:
    return (values * weights).sum() / weights.sum().clamp(min=1e-6)


class Objective:
    """One batch's labels, made once and then applied to each stage's and each fusion's output."""

    def __init__(self, options: Loss, coder: BoxCoder, side: int, boxes: Tensor, present: Tensor) -> None:
        self.options = options
        self.coder = coder
        self.side = side
        self.boxes = boxes.view(-1, 1, 1, 1, 4)
        self.present = present.view(-1, 1, 1, 1)
        self.cells = coder.cells(side)
        self.offsets = self.cells - self.boxes[..., :2]  # (B, 1, H, W, 2)
        self.label()

    def label(self) -> None:
        raise NotImplementedError

    def __call__(self, output: Output) -> Tensor:
        raise NotImplementedError

    @torch.no_grad()
    def best_overlap(self, output: Output) -> Tensor:
        """The mean IoU of the top-scoring boxes, to watch while training."""
        best = self.coder.logits(output).flatten(1).argmax(1, keepdim=True)
        overlaps = overlap(self.coder.decode(output), self.boxes).flatten(1).gather(1, best)
        return weighted_mean(overlaps.flatten(), self.present.flatten())


class GaussianObjective(Objective):
    """Scores learn a Gaussian scaled by the quality of their own box. Boxes learn IoU and L1 near the centre."""

    def label(self) -> None:
        spread = (0.22 * self.boxes[..., 2:]).clamp(0.55 * self.coder.stride, 1.2 * self.coder.stride)
        distance = (self.offsets / spread).square().sum(-1)
        peak = torch.exp((distance.amin((2, 3), keepdim=True) - distance) / 2)
        # Two views of one still teach a box by matching pixels. Another object teaches it by its outline, which is
        # what is left when a real target turns.
        boxed = self.present | (self.options.impostor_boxes & (self.boxes[..., 2] > NO_OBJECT[2]))
        self.peak = peak * self.present
        self.near = peak * (peak > 0.1) * boxed

    def __call__(self, output: Output) -> Tensor:
        logits = self.coder.logits(output)
        boxes = self.coder.decode(output)
        overlaps = overlap(boxes, self.boxes)
        label = self.peak * overlaps.detach().clamp(min=0.1).sqrt()
        focus = (logits.sigmoid() - label).square()
        entropy = functional.binary_cross_entropy_with_logits(logits, label, reduction="none")
        scale = self.boxes[..., 2:].mean(-1)
        error = (boxes - self.boxes).abs().sum(-1) / scale
        box_loss = weighted_mean(2 * (1 - overlaps) + error, self.near.expand_as(error))
        return (focus * entropy).sum() / len(logits) + self.options.box_weight * box_loss


class _SampledObjective(Objective):
    """The papers' classification: cross-entropy over a few positives and negatives, each class counting half."""

    def sample(self, positive: Tensor, negative: Tensor, impostor: Tensor) -> None:
        """In a pair without the target, negatives come from `impostor`, the cells about the other object."""
        self.positive = self._some(positive & self.present, self.options.positives)
        self.negative = torch.where(
            self.present, self._some(negative, self.options.negatives), self._some(impostor, self.options.positives)
        )

    @staticmethod
    def _some(mask: Tensor, most: int) -> Tensor:
        lots = torch.rand(mask.shape, device=mask.device).add(1).mul(mask).flatten(1)
        drawn = lots.topk(min(most, lots.shape[1])).indices
        return torch.zeros_like(lots).scatter(1, drawn, 1.0).view_as(mask) * mask

    def box_loss(self, output: Output) -> Tensor:
        raise NotImplementedError

    def __call__(self, output: Output) -> Tensor:
        logits = self.coder.logits(output)
        missed = weighted_mean(functional.softplus(-logits), self.positive)
        mistaken = weighted_mean(functional.softplus(logits), self.negative)
        return (missed + mistaken) / 2 + self.options.box_weight * self.box_loss(output)


class AnchorObjective(_SampledObjective):
    """SiamRFL's equation 5: anchors labelled by their overlap with the target, and smooth L1 on their offsets."""

    def label(self) -> None:
        anchors = torch.cat(torch.broadcast_tensors(self.cells, self.coder.anchors), -1)
        overlaps = overlap(anchors, self.boxes)
        about = (self.offsets.abs().amax(-1) <= 3.5 * self.coder.stride).expand_as(overlaps)
        self.sample(overlaps > self.options.positive_overlap, overlaps < self.options.negative_overlap, about)
        self.targets = self.coder.encode(self.boxes, self.side)

    def box_loss(self, output: Output) -> Tensor:
        # The bend at 1/9 is the usual one for region proposals; at 1, these small offsets would get a squared error.
        errors = functional.smooth_l1_loss(self.coder.regression(output), self.targets, reduction="none", beta=1 / 9)
        share = self.positive / self.positive.sum((1, 2, 3), keepdim=True).clamp(min=1)
        return (errors.sum(-1) * share).sum() / len(errors)


class EllipseObjective(_SampledObjective):
    """SiamBAN's: positive inside a small ellipse, negative outside the box's own, and an IoU loss."""

    def label(self) -> None:
        radius = (2 * self.offsets / self.boxes[..., 2:]).norm(dim=-1)
        self.sample(radius < 0.5, radius > 1, radius < 0.5)

    def box_loss(self, output: Output) -> Tensor:
        return weighted_mean(1 - overlap(self.coder.decode(output), self.boxes, smoothing=1), self.positive)


OBJECTIVES = {"gaussian": GaussianObjective, "anchor": AnchorObjective, "ellipse": EllipseObjective}
