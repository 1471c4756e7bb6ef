"""Fusions: join the stages' outputs, given from shallow to deep, into one."""

import torch
from torch import Tensor, nn

from siamtrack.core.spec import NetworkSpec
from siamtrack.networks.heads import Output, output_channels


class WeightedAverage(nn.Module):
    """SiamRPN++'s and SiamBAN's mix (SiamOT, equation 1). With weights that are not learned it is the plain mean."""

    def __init__(self, stages: int, learned: bool) -> None:
        super().__init__()
        self.stages = stages
        self.weight = nn.Parameter(torch.ones(stages)) if learned and stages > 1 else None

    def forward(self, maps: list[Tensor]) -> Tensor:
        stacked = torch.stack(maps)
        if self.weight is None:
            return stacked.mean(0)
        return (stacked * self.weight.softmax(0).view(-1, 1, 1, 1, 1)).sum(0)


class ResidualCascade(nn.Module):
    """SiamRFL's equation 4: each unit corrects a deeper stage, having seen it beside the result so far."""

    def __init__(self, stages: int, channels: int, width: int) -> None:
        super().__init__()
        self.units = nn.ModuleList(_residual_unit(channels, max(channels, width)) for _ in range(stages - 1))

    def forward(self, maps: list[Tensor]) -> Tensor:
        fused = maps[0]
        for unit, deep in zip(self.units, maps[1:], strict=True):
            fused = deep + unit(torch.cat([fused, deep], 1))
        return fused


@torch.no_grad()
def _residual_unit(channels: int, width: int) -> nn.Module:
    """Equation 3's R. It starts as half of shallow minus deep, so that an untrained fusion is an average."""
    squeeze, adjust = nn.Conv2d(2 * channels, width, 1), nn.Conv2d(width, channels, 1)
    assert squeeze.bias is not None and adjust.bias is not None
    identity, lift = torch.eye(channels), 3.0  # the lift keeps the difference on the ReLU's linear side
    squeeze.weight[:channels, :, 0, 0] = torch.cat([identity, -identity], 1)
    squeeze.bias[:channels] = lift
    adjust.weight.zero_()
    adjust.weight[:, :channels, 0, 0] = identity / 2
    adjust.bias.fill_(-lift / 2)
    return nn.Sequential(squeeze, nn.ReLU(), adjust)


class Fusion(nn.Module):
    """One mixer for classification and another for regression."""

    def __init__(self, spec: NetworkSpec) -> None:
        super().__init__()
        self.stages = spec.head_stages
        self.cls, self.loc = (
            ResidualCascade(len(spec.head_stages), channels, spec.fusion_width)
            if spec.fusion == "residual"
            else WeightedAverage(len(spec.head_stages), learned=spec.fusion == "weighted")
            for channels in output_channels(spec)
        )

    def forward(self, outputs: dict[int, Output]) -> Output:
        chosen = [outputs[stage] for stage in self.stages]
        return Output(self.cls([output.cls for output in chosen]), self.loc([output.loc for output in chosen]))
