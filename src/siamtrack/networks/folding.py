"""Fold each batch norm that has fixed statistics into the convolution before it, which saves a pass over its maps."""

from collections.abc import Iterator
from functools import partial
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional


def _pairs(network: nn.Module) -> Iterator[tuple[nn.Module, nn.Conv2d, str, nn.BatchNorm2d]]:
    """In every module used here, a batch norm that is declared next after a convolution also runs next."""
    for parent in list(network.modules()):
        for (_, conv), (name, norm) in pairwise(list(parent.named_children())):
            if isinstance(conv, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
                yield parent, conv, name, norm


def _folded(conv: nn.Conv2d, norm: nn.BatchNorm2d) -> tuple[Tensor, Tensor]:
    assert conv.bias is None and norm.running_mean is not None and norm.running_var is not None
    scale = norm.weight * torch.rsqrt(norm.running_var + norm.eps)
    return conv.weight * scale.view(-1, 1, 1, 1), norm.bias - norm.running_mean * scale


def _activation(norm: nn.Module) -> nn.Module:
    """timm's batch norms include the activation that follows them."""
    return getattr(norm, "act", nn.Identity())


@torch.no_grad()
def fold_for_good(network: nn.Module) -> None:
    """For inference. The network's weights can no longer be saved in their usual form."""
    for parent, conv, name, norm in _pairs(network):
        conv.weight, conv.bias = map(nn.Parameter, _folded(conv, norm))
        setattr(parent, name, _activation(norm))


def _convolve(conv: nn.Conv2d, norm: nn.BatchNorm2d, x: Tensor) -> Tensor:
    weight, bias = (conv.weight, None) if norm.training else _folded(conv, norm)
    return functional.conv2d(x, weight, bias, conv.stride, conv.padding, conv.dilation, conv.groups)


def _normalise(norm: nn.BatchNorm2d, x: Tensor) -> Tensor:
    return type(norm).forward(norm, x) if norm.training else _activation(norm)(x)


def fold_on_each_pass(network: nn.Module) -> None:
    """For training. The weights keep their names and their gradients."""
    for _, conv, _, norm in _pairs(network):
        conv.forward, norm.forward = partial(_convolve, conv, norm), partial(_normalise, norm)  # type: ignore[method-assign]
