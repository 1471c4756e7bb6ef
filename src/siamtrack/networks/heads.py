"""Heads: compare one stage's template and search features.

`encode` turns template features (B, C, h, w) and the target's size (B, 2) into one tensor, computed once for a target.
`forward` takes that tensor and search features (B, C, H, W), and gives an `Output`.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from siamtrack.core.geometry import cell_offsets
from siamtrack.core.spec import NetworkSpec


class Output(NamedTuple):
    """What a head or a fusion predicts, for A anchors (A is 1 without anchors)."""

    cls: Tensor  # (B, 2A, H, W): background logits, then target logits
    loc: Tensor  # (B, 4A, H, W): see `BoxCoder`


def output_channels(spec: NetworkSpec) -> tuple[int, int]:
    anchors = max(1, len(spec.anchors))
    return 2 * anchors, 4 * anchors


def conv_bn(inputs: int, outputs: int, kernel: int = 1, stride: int = 1, padding: int = 0, groups: int = 1) -> list:
    return [nn.Conv2d(inputs, outputs, kernel, stride, padding, groups=groups, bias=False), nn.BatchNorm2d(outputs)]


class Head(nn.Module):
    def __init__(self, spec: NetworkSpec) -> None:
        super().__init__()
        self.loc_scale = None if spec.anchors else nn.Parameter(torch.ones(()))

    def encode(self, template: Tensor, size: Tensor) -> Tensor:
        raise NotImplementedError

    def compare(self, encoded: Tensor, search: Tensor) -> tuple[Tensor, Tensor]:
        raise NotImplementedError

    def forward(self, encoded: Tensor, search: Tensor) -> Output:
        cls, loc = (output.float() for output in self.compare(encoded, search))
        # SiamBAN makes its distances positive before the stages are fused.
        return Output(cls, loc if self.loc_scale is None else torch.exp((self.loc_scale * loc).clamp(max=15)))


class _DepthwiseBranch(nn.Module):
    def __init__(self, channels: int, outputs: int) -> None:
        super().__init__()
        self.conv_kernel = nn.Sequential(*conv_bn(channels, channels, 3), nn.ReLU(inplace=True))
        self.conv_search = nn.Sequential(*conv_bn(channels, channels, 3), nn.ReLU(inplace=True))
        self.head = nn.Sequential(*conv_bn(channels, channels), nn.ReLU(inplace=True), nn.Conv2d(channels, outputs, 1))

    def forward(self, kernel: Tensor, search: Tensor) -> Tensor:
        search = self.conv_search(search)
        batch, channels = map(int, search.shape[:2])
        with torch.autocast(search.device.type, enabled=False):  # half precision has no fast path for this on a CPU
            matched = functional.conv2d(
                search.float().flatten(0, 1)[None], kernel.float().flatten(0, 1)[:, None], groups=batch * channels
            )
        return self.head(matched[0].unflatten(0, (batch, channels)))


class DepthwiseHead(Head):
    """The papers' head: a depthwise cross-correlation for classification and another for regression."""

    def __init__(self, spec: NetworkSpec) -> None:
        super().__init__(spec)
        self.cls, self.loc = (_DepthwiseBranch(spec.channels, outputs) for outputs in output_channels(spec))
        self.padding = [spec.traits.head_padding] * 4

    def encode(self, template: Tensor, size: Tensor) -> Tensor:
        template = functional.pad(template, self.padding)
        middle = int(template.shape[-1]) // 2
        centre = template[..., middle - 3 : middle + 4, middle - 3 : middle + 4]
        return torch.cat([self.cls.conv_kernel(centre), self.loc.conv_kernel(centre)], 1)

    def compare(self, encoded: Tensor, search: Tensor) -> tuple[Tensor, Tensor]:
        search = functional.pad(search, self.padding)
        for_cls, for_loc = encoded.chunk(2, 1)
        return self.cls(for_cls, search), self.loc(for_loc, search)


class InvertedResidual(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        wide = 2 * channels
        self.body = nn.Sequential(
            nn.Conv2d(channels, wide, 1),
            nn.ReLU(inplace=True),
            *conv_bn(wide, wide, 3, padding=1, groups=wide),
            nn.ReLU(inplace=True),
            *conv_bn(wide, channels),
        )
        nn.init.constant_(self.body[-1].get_parameter("weight"), 0.3)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.body(x)


class PixelwiseHead(Head):
    """The light head: each search cell is compared with each template cell, and reads where in the box those lie."""

    cells: Tensor

    def __init__(self, spec: NetworkSpec) -> None:
        super().__init__(spec)
        channels = spec.channels
        cls, loc = output_channels(spec)
        offsets = torch.from_numpy(cell_offsets(-(-spec.template_size // spec.stride), spec.stride))
        self.register_buffer("cells", torch.cartesian_prod(offsets, offsets).flip(1), persistent=False)
        self.unit = spec.template_size / 2
        self.describe = nn.Sequential(nn.Linear(channels + 7, channels), nn.ReLU(), nn.Linear(channels, channels))
        self.sharpness = nn.Parameter(torch.tensor(2.3))  # the logarithm of the attention's inverse temperature
        self.trunk = nn.Sequential(
            *conv_bn(3 * channels + 2 * len(self.cells), channels),
            InvertedResidual(channels),
            InvertedResidual(channels),
        )
        self.cls = nn.Sequential(InvertedResidual(channels), nn.Conv2d(channels, cls, 1))
        self.loc = nn.Sequential(InvertedResidual(channels), InvertedResidual(channels), nn.Conv2d(channels, loc, 1))
        with torch.no_grad():  # start from "background everywhere" and boxes of the usual size
            self.cls[-1].get_parameter("weight").mul_(0.1)
            self.cls[-1].get_parameter("bias")[: cls // 2] = 3
            self.loc[-1].get_parameter("weight").mul_(0.1)
            self.loc[-1].get_parameter("bias").fill_(0 if spec.anchors else 3)

    def encode(self, template: Tensor, size: Tensor) -> Tensor:
        tokens = template.flatten(2).transpose(1, 2)
        within = (2 * self.cells / size[:, None]).clamp(-3, 3)  # -1 and 1 are the sides of the box
        inside = torch.sigmoid(4 * (1 - within.abs().amax(2, keepdim=True)))
        shape = torch.log(size / self.unit).clamp(-3, 3)[:, None].expand_as(within)
        place = torch.cat([within, inside, shape, (self.cells / self.unit).expand_as(within)], 2)
        values = self.describe(torch.cat([tokens, 2 * place], 2))
        pooled = (tokens * inside).sum(1, keepdim=True) / inside.sum(1, keepdim=True)
        return torch.cat([functional.normalize(tokens, dim=2), values, pooled], 1).to(template.dtype)

    def compare(self, encoded: Tensor, search: Tensor) -> tuple[Tensor, Tensor]:
        keys, values, pooled = encoded.split([len(self.cells), len(self.cells), 1], 1)
        tokens = search.flatten(2).transpose(1, 2)
        similarity = functional.normalize(tokens, dim=2).to(keys.dtype) @ keys.transpose(1, 2)
        read = torch.softmax(similarity * self.sharpness.exp(), 2) @ values
        # Telling a target from a look-alike takes knowing whether a better match exists elsewhere.
        shortfall = similarity - similarity.amax(1, keepdim=True)
        joined = torch.cat([tokens, tokens * pooled, read, 4 * similarity, 4 * shortfall], 2)
        shared = self.trunk(joined.unflatten(1, tuple(map(int, search.shape[2:]))).permute(0, 3, 1, 2))
        return self.cls(shared), self.loc(shared)


def build_head(spec: NetworkSpec) -> Head:
    return DepthwiseHead(spec) if spec.head == "depthwise" else PixelwiseHead(spec)
