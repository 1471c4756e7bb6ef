"""Backbones: RGB crops with values 0-255 in, the features of up to three stages out."""

from collections import OrderedDict
from typing import Any

import timm
import torch
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from timm.models._efficientnet_blocks import SqueezeExcite
from torch import Tensor, nn

from siamtrack.core.spec import NetworkSpec


def _imagenet_statistics() -> tuple[Tensor, Tensor]:
    mean, std = (255 * torch.tensor(v).view(1, 3, 1, 1) for v in (IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD))
    return mean, std


class Backbone(nn.Module):
    """A chain of layers, three of which end a stage. The layers past stage `depth` are left out."""

    taps: tuple[int, ...]  # the last layer of each stage
    channels: tuple[int, ...]
    strides: tuple[int, ...]

    def __init__(self, layers: list[nn.Module], depth: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(layers[: self.taps[depth - 1] + 1])

    def prepare(self, crops: Tensor) -> Tensor:
        raise NotImplementedError

    def forward(self, crops: Tensor) -> list[Tensor]:
        stages = []
        x = self.prepare(crops)
        for index, layer in enumerate(self.layers):
            x = layer(x)
            if index in self.taps:
                stages.append(x)
        return stages


class _SqueezeExcite(SqueezeExcite):
    """timm's, but a sum's gradient takes a quarter of the time of a mean's on a CPU."""

    def forward(self, x: Tensor) -> Tensor:
        if not x.requires_grad:
            return super().forward(x)
        mean = x.sum((2, 3), keepdim=True) / (x.shape[2] * x.shape[3])
        return x * self.gate(self.conv_expand(self.act1(self.conv_reduce(mean))))


class MobileNetV3(Backbone):
    """MobileNetV3-Large up to its 112-channel stage: the stem and twelve blocks."""

    taps: tuple[int, ...] = 6, 10, 12
    channels = 40, 80, 112
    strides = 8, 16, 16
    mean: Tensor
    variance: Tensor

    def __init__(self, depth: int, pretrained: bool) -> None:
        net: Any = timm.create_model("mobilenetv3_large_100.ra_in1k", pretrained=pretrained)
        stem = nn.Sequential(net.conv_stem, net.bn1)
        super().__init__([stem, *(block for group in net.blocks for block in group)], depth)
        for module in self.modules():
            if isinstance(module, SqueezeExcite):
                module.__class__ = _SqueezeExcite
        mean, std = (each.flatten() for each in _imagenet_statistics())
        self.register_buffer("mean", mean, persistent=False)
        self.register_buffer("variance", std.square(), persistent=False)

    def prepare(self, crops: Tensor) -> Tensor:
        return nn.functional.batch_norm(crops, self.mean, self.variance)  # far faster than broadcasting on a CPU


class DilatedResNet50(Backbone):
    """SiamRPN++'s ResNet-50, at stride 8 in all three stages. Like its public checkpoints, it works on raw BGR."""

    taps = 2, 3, 4
    channels = 512, 1024, 2048
    strides = 8, 8, 8

    def __init__(self, depth: int, pretrained: bool) -> None:
        net: Any = timm.create_model("resnet50.a1_in1k", pretrained=pretrained)
        net.conv1.padding = (0, 0)
        with torch.no_grad():
            # Absorb ImageNet's normalisation and channel order. This is exact because the convolution is unpadded.
            mean, std = _imagenet_statistics()
            scaled = net.conv1.weight / std
            net.bn1.running_mean += (scaled * mean).sum((1, 2, 3))
            net.conv1.weight.copy_(scaled.flip(1))
        for layer, stride, padding, first, later in (
            (net.layer2, 2, 0, 1, 1),
            (net.layer3, 1, 1, 1, 2),
            (net.layer4, 1, 2, 2, 4),
        ):
            shortcut = layer[0].downsample[0]
            shortcut.weight = nn.Parameter(nn.functional.pad(shortcut.weight.detach(), (1, 1, 1, 1)))
            shortcut.kernel_size = (3, 3)
            for conv in (shortcut, layer[0].conv2):
                conv.stride = stride, stride
                conv.padding = padding, padding
                conv.dilation = first, first
            for block in layer[1:]:
                block.conv2.padding = block.conv2.dilation = (later, later)
        stem = nn.Sequential(OrderedDict(conv1=net.conv1, bn1=net.bn1, act=net.act1, pool=net.maxpool))
        super().__init__([stem, net.layer1, net.layer2, net.layer3, net.layer4], depth)

    def prepare(self, crops: Tensor) -> Tensor:
        return crops.flip(1)


_BACKBONES = {"mobilenetv3": MobileNetV3, "resnet50": DilatedResNet50}


def build_backbone(spec: NetworkSpec, pretrained: bool) -> Backbone:
    return _BACKBONES[spec.backbone](max(spec.stages), pretrained)
