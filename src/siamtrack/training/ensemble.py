"""SiamRFL's ensemble training: each stage learns to track alone, and fusions learn only to combine the stages."""

from collections.abc import Mapping
from pathlib import Path

from torch import Tensor, nn

from siamtrack.core.spec import ModelSpec, NetworkSpec
from siamtrack.networks.export import save_network
from siamtrack.networks.fusions import Fusion
from siamtrack.networks.heads import Output
from siamtrack.networks.siamese import SiameseNetwork
from siamtrack.training.losses import OBJECTIVES
from siamtrack.training.pairs import Pair
from siamtrack.training.recipe import Loss
from siamtrack.training.trainee import Trainee


class Ensemble(Trainee):
    """A network with its losses. Its heads do not depend on the fusion, so companions' fusions train beside it."""

    def __init__(self, network: SiameseNetwork, companions: Mapping[str, NetworkSpec], options: Loss) -> None:
        super().__init__()
        self.network = network
        self.options = options
        self.companions = dict(companions)
        self.fusions = nn.ModuleList(Fusion(spec) for spec in companions.values())

    def backbone_layers(self) -> nn.ModuleList:
        return self.network.backbone.layers

    def heads(self) -> list[nn.Module]:
        return [self.network.necks, self.network.heads]

    def fusion_parameters(self) -> list[nn.Parameter]:
        return [*self.network.fusion.parameters(), *self.fusions.parameters()]

    def forward(self, pairs: Pair) -> tuple[Tensor, dict[str, Tensor]]:
        """The loss is the stages' (equation 6) and the fusions' (equation 7). The IoU is that of the best boxes."""
        with self.autocast(pairs.box.device):
            outputs = self.network(pairs.template, pairs.size, pairs.search)
        side = next(iter(outputs.values())).cls.shape[-1]
        objective = OBJECTIVES[self.options.labels](self.options, self.network.coder, side, pairs.box, pairs.present)
        detached = {stage: Output(output.cls.detach(), output.loc.detach()) for stage, output in outputs.items()}
        fused = self.network.fusion(detached if self.options.ensemble else outputs)
        zero = pairs.box.new_zeros(())
        stage_loss = sum(map(objective, outputs.values()), zero) if self.options.ensemble else zero
        fusion_loss = sum((objective(fusion(detached)) for fusion in self.fusions), objective(fused))
        measures = {"stages": stage_loss, "fusion": fusion_loss, "iou": objective.best_overlap(fused)}
        return stage_loss + fusion_loss, measures

    def save(self, models: Mapping[str, ModelSpec], folder: Path) -> None:
        for name in models:
            save_network(self.companion(name) if name in self.companions else self.network, folder / name)

    def companion(self, name: str) -> SiameseNetwork:
        """A network with this one's weights and a companion's stages and fusion."""
        network = SiameseNetwork(self.companions[name])
        fusion = self.fusions[list(self.companions).index(name)]
        weights = {**self.network.state_dict(), **fusion.state_dict(prefix="fusion.")}
        network.load_state_dict({key: weights[key] for key in network.state_dict()})
        return network
