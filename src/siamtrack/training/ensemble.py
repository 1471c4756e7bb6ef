"""SiamRFL's ensemble training: each stage learns to track alone, and fusions learn only to combine the stages."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from siamtrack.core.spec import NetworkSpec
from siamtrack.networks.fusions import Fusion
from siamtrack.networks.heads import Output
from siamtrack.networks.siamese import SiameseNetwork
from siamtrack.training.losses import OBJECTIVES
from siamtrack.training.pairs import Pair
from siamtrack.training.recipe import Loss


class Ensemble(nn.Module):
    """A network with its losses. Its heads do not depend on the fusion, so companions' fusions train beside it."""

    def __init__(self, network: SiameseNetwork, companions: Mapping[str, NetworkSpec], options: Loss) -> None:
        super().__init__()
        self.network = network
        self.options = options
        self.companions = dict(companions)
        self.fusions = nn.ModuleList(Fusion(spec) for spec in companions.values())
        self.precision: torch.dtype | None = None  # of the backbone and heads, if not single

    def fusion_parameters(self) -> list[nn.Parameter]:
        return [*self.network.fusion.parameters(), *self.fusions.parameters()]

    def forward(self, pairs: Pair) -> tuple[Tensor, Tensor, Tensor]:
        """The stages' loss (equation 6), the fusions' loss (equation 7), and the IoU of the network's best boxes."""
        with torch.autocast(pairs.box.device.type, self.precision, enabled=self.precision is not None):
            outputs = self.network(pairs.template, pairs.size, pairs.search)
        side = next(iter(outputs.values())).cls.shape[-1]
        objective = OBJECTIVES[self.options.labels](self.options, self.network.coder, side, pairs.box, pairs.present)
        detached = {stage: Output(output.cls.detach(), output.loc.detach()) for stage, output in outputs.items()}
        fused = self.network.fusion(detached if self.options.ensemble else outputs)
        zero = pairs.box.new_zeros(())
        stage_loss = sum(map(objective, outputs.values()), zero) if self.options.ensemble else zero
        fusion_loss = sum((objective(fusion(detached)) for fusion in self.fusions), objective(fused))
        return stage_loss, fusion_loss, objective.best_overlap(fused)

    def companion(self, name: str) -> SiameseNetwork:
        """A network with this one's weights and a companion's stages and fusion."""
        network = SiameseNetwork(self.companions[name])
        fusion = self.fusions[list(self.companions).index(name)]
        weights = {**self.network.state_dict(), **fusion.state_dict(prefix="fusion.")}
        network.load_state_dict({key: weights[key] for key in network.state_dict()})
        return network
