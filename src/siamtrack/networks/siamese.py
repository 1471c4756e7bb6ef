"""The whole network: backbone, a neck and a head for each stage, and their fusion. It holds no target's state."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from siamtrack.core.spec import NetworkSpec
from siamtrack.networks.backbones import build_backbone
from siamtrack.networks.coder import BoxCoder
from siamtrack.networks.fusions import Fusion
from siamtrack.networks.heads import Head, Output, build_head, conv_bn


class SiameseNetwork(nn.Module):
    """Crops are RGB, (B, side, side, 3), with values 0-255."""

    def __init__(self, spec: NetworkSpec, pretrained: bool = False) -> None:
        super().__init__()
        self.spec = spec
        self.backbone = build_backbone(spec, pretrained)
        self.necks = nn.ModuleDict({str(stage): self._neck(stage) for stage in spec.stages})
        self.heads = nn.ModuleDict({str(stage): build_head(spec) for stage in spec.head_stages})
        self.fusion = Fusion(spec)
        self.coder = BoxCoder(spec)

    def _neck(self, stage: int) -> nn.Module:
        channels = self.backbone.channels[stage - 1]
        step = self._step(stage)
        return nn.Sequential(*conv_bn(channels, self.spec.channels, 2 * step - 1, step, step - 1))

    def _step(self, stage: int) -> int:
        """How many of a stage's cells make one cell of the score map."""
        return self.spec.stride // self.backbone.strides[stage - 1]

    def _extract(self, crops: Tensor) -> tuple[list[Tensor], list[Tensor]]:
        """The backbone's and the necks' outputs for the stages in use."""
        every = self.backbone(crops.permute(0, 3, 1, 2).float())
        raw = [every[stage - 1] for stage in self.spec.stages]
        adjusted: list[Tensor] = []
        for neck, features in zip(self.necks.values(), raw, strict=True):
            adjusted.append(neck(features) + adjusted[-1] if self.spec.cascade and adjusted else neck(features))
        return raw, adjusted

    def _compare(self, template: Tensor, adjusted: list[Tensor]) -> dict[int, Output]:
        stages = zip(self.heads.items(), template.unbind(1), adjusted[-len(self.heads) :], strict=True)
        return {int(stage): head(encoded, features) for (stage, head), encoded, features in stages}

    def _online_features(self, raw: list[Tensor], adjusted: list[Tensor]) -> Tensor:
        """What the online branch learns from: SiamOT's equations 3-6, or the backbone's own features."""
        match self.spec.features:
            case "sum":
                return torch.stack(adjusted).sum(0)
            case "product":
                return math.prod(adjusted[1:], start=adjusted[0])
            case "concat":
                return torch.cat(adjusted, 1)
            case "weighted":
                return self.fusion.cls(adjusted)
        steps = map(self._step, self.spec.stages)
        pooled = (
            x if step == 1 else functional.avg_pool2d(x, 2 * step - 1, step, step - 1, count_include_pad=False)
            for x, step in zip(raw, steps, strict=True)
        )
        return torch.cat(list(pooled), 1)

    def template(self, crops: Tensor, size: Tensor) -> Tensor:
        """All that the heads need to know of targets whose width and height in their crops are `size` (B, 2)."""
        encoded = []
        for head, features in zip(self.heads.values(), self._extract(crops)[1][-len(self.heads) :], strict=True):
            assert isinstance(head, Head)
            encoded.append(head.encode(features, size))
        return torch.stack(encoded, 1)

    def search(self, crops: Tensor, template: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The fields of `engines.Response`, each with a batch axis."""
        raw, adjusted = self._extract(crops)
        outputs = self._compare(template, adjusted)
        fused = self.fusion(outputs)
        stages = torch.stack([self.coder.logits(output) for output in outputs.values()], 1)
        features = self._online_features(raw, adjusted).permute(0, 2, 3, 1)
        return self.coder.logits(fused).sigmoid(), self.coder.decode(fused), features, stages.sigmoid()

    def forward(self, templates: Tensor, size: Tensor, searches: Tensor) -> dict[int, Output]:
        """Each stage's own prediction for pairs of crops."""
        return self._compare(self.template(templates, size), self._extract(searches)[1])
