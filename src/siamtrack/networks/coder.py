"""What a head's numbers mean. Boxes here are centre x, centre y, width, height, in pixels from the crop's centre."""

import torch
from torch import Tensor, nn

from siamtrack.core.geometry import cell_offsets
from siamtrack.core.spec import NetworkSpec
from siamtrack.networks.heads import Output


class BoxCoder(nn.Module):
    """Regression is relative to anchors (SiamRPN++) or, without any, the distances to a box's sides (SiamBAN)."""

    anchors: Tensor
    offsets: Tensor  # of more cells than any map has. A CUDA graph could not copy them to the device as it runs

    def __init__(self, spec: NetworkSpec) -> None:
        super().__init__()
        self.stride = spec.stride
        self.anchor_free = not spec.anchors
        self.register_buffer("anchors", torch.tensor(spec.anchors).view(-1, 1, 1, 2), persistent=False)
        self.register_buffer("offsets", torch.from_numpy(cell_offsets(256, spec.stride)), persistent=False)

    def cells(self, side: int) -> Tensor:
        """The position of each cell, (H, W, 2)."""
        start = len(self.offsets) // 2 - int(side) // 2
        offsets = self.offsets[start : start + int(side)]
        return torch.stack(torch.meshgrid(offsets, offsets, indexing="xy"), -1)

    @staticmethod
    def logits(output: Output) -> Tensor:
        """The log odds of the target, (B, A, H, W)."""
        background, target = output.cls.chunk(2, 1)
        return target - background

    @staticmethod
    def regression(output: Output) -> Tensor:
        """The raw regression terms, (B, A, H, W, 4)."""
        return torch.stack(output.loc.chunk(4, 1), -1)

    def decode(self, output: Output) -> Tensor:
        """The predicted boxes, (B, A, H, W, 4)."""
        first, second = self.regression(output).chunk(2, -1)
        cells = self.cells(output.loc.shape[-1])
        if self.anchor_free:
            return torch.cat([cells + (second - first) / 2, (first + second).clamp(min=1e-2)], -1)
        return torch.cat([cells + first * self.anchors, second.clamp(-5, 5).exp() * self.anchors], -1)

    def encode(self, boxes: Tensor, side: int) -> Tensor:
        """The regression terms (B, A, H, W, 4) with which every anchor would predict the boxes (B, 1, 1, 1, 4)."""
        shift = (boxes[..., :2] - self.cells(side)) / self.anchors
        return torch.cat([shift, torch.log(boxes[..., 2:] / self.anchors).expand_as(shift)], -1)
