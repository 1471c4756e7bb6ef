"""The refiner: from a close crop and a memory of the target, its mask, its box, and whether it is the same object.

Positions and sizes are in shares of the crop's side, from its centre. A box is left, top, right, bottom.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from siamtrack.core.spec import RefinerSpec
from siamtrack.networks.backbones import MobileNetV3
from siamtrack.networks.heads import InvertedResidual, conv_bn

_KEY = 32  # channels
_MIDDLE = 48
_COARSE = 64
_FINE = 32
_PLACE = 3  # the channels that say where a cell lies in a box


class Encoded(NamedTuple):
    """A crop's features, which do not depend on the memory."""

    fine: Tensor  # at stride 4
    middle: Tensor  # 8
    coarse: Tensor  # 16
    keys: Tensor  # (B, cells, C), of unit length, at stride 8


class Refined(NamedTuple):
    mask: Tensor  # (B, side / 2, side / 2) logits
    edges: Tensor  # (B, 4, side / 4): for each side of the box, the log chance of each column or row
    same: Tensor  # (B,) the log odds that the object is the remembered one


def _centres(count: int, like: Tensor) -> Tensor:
    return (torch.arange(count, device=like.device) + 0.5) / count - 0.5


def _places(boxes: Tensor, count: int) -> Tensor:
    """(B, count * count, 3): each cell's position, with the box's sides at -1 and 1, and whether it is inside."""
    centres = _centres(count, boxes)
    cells = torch.cartesian_prod(centres, centres).flip(1)
    low, high = boxes[:, None].chunk(2, 2)
    within = ((2 * cells - low - high) / (high - low).clamp(min=0.02)).clamp(-2.5, 2.5)
    inside = torch.tanh(4 * (1 - within.abs().amax(2, keepdim=True)))
    return torch.cat([within, inside], 2)


def _separable(channels: int, stride: int = 1, outputs: int = 0) -> list:
    depthwise = conv_bn(channels, channels, 3, stride, 1, groups=channels)
    return [*depthwise, *conv_bn(channels, outputs or channels), nn.ReLU(inplace=True)]


def _doubled(maps: Tensor, like: Tensor) -> Tensor:
    return functional.interpolate(maps, tuple(map(int, like.shape[2:])))


def edge_positions(edges: Tensor) -> tuple[Tensor, Tensor]:
    """The box (B, 4), and the standard deviation of each of its sides."""
    centres = _centres(int(edges.shape[-1]), edges)
    chances = edges.exp()
    box = (chances * centres).sum(2)
    return box, (chances * (centres - box[..., None]).square()).sum(2).sqrt()


class Refiner(nn.Module):
    def __init__(self, spec: RefinerSpec, pretrained: bool = False) -> None:
        super().__init__()
        self.spec = spec
        self.cells = spec.side // 8
        self.backbone = MobileNetV3(3, pretrained)
        self.backbone.taps = 1, 3, 6, 10, 12
        self.decoder = _Decoder()

    def encode(self, crops: Tensor) -> Encoded:
        """Crops are RGB, (B, side, side, 3), with values 0-255."""
        return self.decoder.encode(*self.backbone(crops.permute(0, 3, 1, 2).float()))

    def remember(self, keys: Tensor, masks: Tensor, boxes: Tensor) -> Tensor:
        """A memory (B, cells, C). A mask (B, side / 2, side / 2) is from -1 to 1, and 0 where it is not known."""
        pooled = functional.avg_pool2d(masks[:, None], 4).flatten(1)[..., None]
        return torch.cat([keys, pooled.to(keys.dtype), _places(boxes, self.cells).to(keys.dtype)], 2)

    def decode(self, encoded: Encoded, sizes: Tensor, memory: Tensor) -> Refined:
        """`sizes` (B, 2) are those of the boxes that the crops were made for."""
        return self.decoder(encoded, _places(torch.cat([-sizes, sizes], 1) / 2, self.cells), memory)

    def refine(self, crop: Tensor, size: Tensor, keys: Tensor, masks: Tensor, boxes: Tensor) -> tuple[Tensor, ...]:
        """One crop and some remembered ones in, the fields of `engines.Refinement` out."""
        encoded = self.encode(crop)
        refined = self.decode(encoded, size, self.remember(keys, masks, boxes).flatten(0, 1)[None])
        return refined.mask, *edge_positions(refined.edges), refined.same, encoded.keys


class _Decoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.from_2 = nn.Sequential(*conv_bn(16, _FINE, 2, 2))
        self.from_4 = nn.Sequential(*conv_bn(24, _FINE))
        self.from_8 = nn.Sequential(*conv_bn(40 + 24, _MIDDLE))
        self.from_16 = nn.Sequential(*conv_bn(80 + 112, _COARSE))
        self.context = nn.Sequential(*conv_bn(_COARSE, _MIDDLE))
        self.keys = nn.Sequential(*_separable(_MIDDLE), nn.Conv2d(_MIDDLE, _KEY, 1))
        self.sharpness = nn.Parameter(torch.tensor(2.7))  # the logarithm of the attention's inverse temperature
        read = _KEY + 1 + _PLACE
        self.join = nn.Sequential(*conv_bn(_MIDDLE + read + 1 + _PLACE, _MIDDLE), InvertedResidual(_MIDDLE))
        self.down = nn.Sequential(*_separable(_MIDDLE, stride=2, outputs=_COARSE))
        self.wide = nn.Sequential(*(InvertedResidual(_COARSE) for _ in range(3)))
        self.up = nn.Sequential(*conv_bn(_COARSE, _MIDDLE))
        self.merge = nn.Sequential(InvertedResidual(_MIDDLE), *conv_bn(_MIDDLE, _FINE))
        self.finish = nn.Sequential(nn.ReLU(), *_separable(_FINE), *_separable(_FINE), nn.Conv2d(_FINE, 8, 1))
        self.judge = nn.Sequential(nn.Linear(_COARSE + 3, _COARSE), nn.ReLU(), nn.Linear(_COARSE, 1))

    def encode(self, at_2: Tensor, at_4: Tensor, at_8: Tensor, at_16: Tensor, deepest: Tensor) -> Encoded:
        coarse = self.from_16(torch.cat([at_16, deepest], 1))
        middle = self.from_8(torch.cat([at_8, functional.avg_pool2d(at_4, 2)], 1))
        middle = middle + _doubled(self.context(coarse), middle)
        keys = functional.normalize(self.keys(middle).flatten(2).transpose(1, 2), dim=2).to(middle.dtype)
        return Encoded(self.from_2(at_2) + self.from_4(at_4), middle, coarse, keys)

    def forward(self, encoded: Encoded, expected: Tensor, memory: Tensor) -> Refined:
        fine, middle, coarse, keys = encoded
        similarity = (keys * self.sharpness.exp()) @ memory[..., :_KEY].transpose(1, 2)
        read = torch.softmax(similarity, 2).to(memory.dtype) @ memory
        agreement = keys * read[..., :_KEY]
        match = agreement.sum(2, keepdim=True).to(keys.dtype)
        labels = read[..., _KEY:]
        found = torch.cat([16 * agreement, 2 * labels, 4 * match, expected.to(keys.dtype)], 2)
        found = found.unflatten(1, tuple(map(int, middle.shape[2:]))).permute(0, 3, 1, 2)
        middle = self.join(torch.cat([middle, found], 1))
        coarse = self.wide(coarse + self.down(middle))
        middle = self.merge(middle + _doubled(self.up(coarse), middle))
        # With the channels last, the gradients keep the layout that is several times as fast on a CPU.
        masks, sides = self.finish(fine + _doubled(middle, fine)).permute(0, 2, 3, 1).float().chunk(2, 3)

        across = sides[..., ::2].logsumexp(1)
        down = sides[..., 1::2].logsumexp(2)
        edges = torch.stack([across, down], 3).flatten(2).transpose(1, 2).log_softmax(2)
        inside = (expected[..., 2:] + 1) / (expected[..., 2:] + 1).sum(1, keepdim=True)
        summary = (torch.cat([4 * match, labels[..., :1], labels[..., 3:]], 2) * inside).sum(1)
        same = self.judge(torch.cat([coarse[..., 2:-2, 2:-2].mean((2, 3)), summary], 1))[:, 0].float()
        return Refined(functional.pixel_shuffle(masks.permute(0, 3, 1, 2), 2)[:, 0], edges, same)
