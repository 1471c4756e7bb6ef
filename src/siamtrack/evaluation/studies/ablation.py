"""Rerun the papers' ablations: SiamRFL's Figure 12 and Table 4, and SiamOT's Tables 4, 5 and 6."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from siamtrack.core.pool import open_pool
from siamtrack.core.spec import ModelSpec, changed
from siamtrack.datasets.sequence import Dataset
from siamtrack.evaluation.protocols.runner import evaluate
from siamtrack.evaluation.reports.tables import Table
from siamtrack.evaluation.reports.wording import METRICS, notes
from siamtrack.evaluation.results.comparison import Comparison
from siamtrack.evaluation.results.scoring import score
from siamtrack.evaluation.trackers.factories import model_factory
from siamtrack.training.recipe import Recipe
from siamtrack.training.trainer import Resources, recipe_models, train


class Variant(NamedTuple):
    """One tracker: how its network was trained and fused, and what its online branch does."""

    fusion: str = "weighted"
    stages: tuple[int, ...] = (1, 2, 3)
    ensemble: bool = True
    features: str = "sum"
    online_weight: float = 0.0  # 0 is no online branch
    attention: str = "self spatial channel"
    template_update: str = "none"

    @property
    def run(self) -> str:
        return "ensemble" if self.ensemble else f"one-loss-{self.fusion}"

    @property
    def model(self) -> str:
        return f"{self.fusion}-{''.join(map(str, self.stages))}-{self.features}"

    @property
    def name(self) -> str:
        training = "ensemble" if self.ensemble else "one-loss"
        if not self.online_weight:
            return f"{training}-{self.model}"
        attention = "+".join(self.attention.split()) or "plain"
        return f"{training}-{self.model}-online{self.online_weight:g}-{attention}-{self.template_update}"

    def settings(self) -> dict[str, Any]:
        if not self.online_weight:
            return {}
        return {
            "online": "attention",
            "online_channels": 64,
            **{f"{kind}_attention": kind in self.attention for kind in ("self", "spatial", "channel")},
            "online_weight": self.online_weight,
            "template_update": self.template_update,
        }


class Experiment(NamedTuple):
    label: str
    variant: Variant
    published: float | None  # the paper's success AUC
    against: Variant | None = None  # what the paper compares it with


_WEIGHTED = Variant()
_RESIDUAL = Variant("residual")
_BASELINE = Variant(ensemble=False)
_ONLINE = Variant(features="weighted", online_weight=0.8)
_SUBSETS = {(1, 2): (0.475, 0.503), (2, 3): (0.482, 0.511), (1, 3): (0.466, 0.488), (1, 2, 3): (0.496, 0.520)}
_AUC_BY_ONLINE_WEIGHT = (0.693, 0.688, 0.698, 0.704, 0.705, 0.706, 0.701, 0.707, 0.701)


def _stage_experiments() -> list[Experiment]:
    experiments = []
    for stage, published in ((1, 0.464), (2, 0.475), (3, 0.452)):
        experiments.append(Experiment(f"Stage {stage}", Variant(stages=(stage,)), published, _RESIDUAL))
    for stages, (weighted, residual) in _SUBSETS.items():
        names = "+".join(map(str, stages))
        average = Variant(stages=stages)
        fused = Variant("residual", stages)
        experiments.append(Experiment(f"Stages {names}, weighted average", average, weighted))
        experiments.append(Experiment(f"Stages {names}, residual fusion", fused, residual, average))
    return experiments


STUDIES: dict[str, list[Experiment]] = {
    "SiamRFL, Figure 12: fusion and training (paper: LaSOT)": [
        Experiment("Weighted average, one loss", _BASELINE, 0.496),
        Experiment("Weighted average, ensemble training", _WEIGHTED, 0.501, _BASELINE),
        Experiment("Residual fusion, one loss", _RESIDUAL._replace(ensemble=False), 0.472, _BASELINE),
        Experiment("Residual fusion, ensemble training", _RESIDUAL, 0.520, _BASELINE),
    ],
    "SiamRFL, Table 4: stages (paper: LaSOT)": _stage_experiments(),
    "SiamOT, Table 4: feature fusion (paper: OTB-100)": [
        Experiment("Addition", _ONLINE._replace(features="sum"), 0.704, _ONLINE),
        Experiment("Concatenation", _ONLINE._replace(features="concat"), 0.706, _ONLINE),
        Experiment("Multiplication", _ONLINE._replace(features="product"), 0.704, _ONLINE),
        Experiment("Weighted sum", _ONLINE, 0.707),
    ],
    "SiamOT, Table 5: attention (paper: NFS30)": [
        Experiment("None", _ONLINE._replace(attention=""), 0.503, _ONLINE),
        Experiment("Self", _ONLINE._replace(attention="self"), 0.565, _ONLINE),
        Experiment("Self and spatial", _ONLINE._replace(attention="self spatial"), 0.589, _ONLINE),
        Experiment("Self and channel", _ONLINE._replace(attention="self channel"), 0.591, _ONLINE),
        Experiment("Self, spatial and channel", _ONLINE, 0.630),
    ],
    "SiamOT, Table 6: weight of the online branch (paper: OTB-100)": [
        Experiment("No online branch", _WEIGHTED, 0.696, _ONLINE),
        *(
            Experiment(
                f"Weight {tenths / 10:g}",
                _ONLINE._replace(online_weight=tenths / 10),
                published,
                None if tenths == 8 else _ONLINE,
            )
            for tenths, published in enumerate(_AUC_BY_ONLINE_WEIGHT, 1)
        ),
    ],
    "SiamOT, Algorithm 1: template update (not ablated in the paper)": [
        Experiment("Never updated", _ONLINE, None),
        Experiment("Overwritten every five frames", _ONLINE._replace(template_update="overwrite"), None, _ONLINE),
        Experiment("Gated by the score", _ONLINE._replace(template_update="gated"), None, _ONLINE),
    ],
}


def _train_all(recipe: Recipe, variants: list[Variant], data: Path, folder: Path, resources: Resources) -> None:
    """Three runs of equal length: two with one loss, and one with ensemble training that serves all other variants."""
    main = next(iter(recipe_models(recipe).values()))
    offline = changed(main.settings, {"online": "none", "template_update": "none"}, "ablation")
    for run in dict.fromkeys(variant.run for variant in variants):
        own = [variant for variant in variants if variant.run == run]
        models = {}
        for variant in own:
            parts = {"fusion": variant.fusion, "stages": variant.stages, "features": variant.features, "cascade": False}
            models[variant.model] = ModelSpec(network=changed(main.network, parts, "ablation"), settings=offline)
        loss = changed(recipe.loss, {"ensemble": own[0].ensemble}, "ablation")
        train(msgspec.structs.replace(recipe, loss=loss, companions=()), data, folder / run, resources, models=models)


def _table(title: str, experiments: list[Experiment], comparison: Comparison) -> Table:
    labels: dict[Variant, str] = {}
    for study in (experiments, *STUDIES.values()):  # a variant is called by this table's name for it, if it has one
        for experiment in study:
            labels.setdefault(experiment.variant, experiment.label)
    rows = []
    for label, variant, published, against in experiments:
        score = comparison.scores(variant.name)[comparison.metric]
        row = [label, "" if published is None else f"{published:.3f}", f"{score:.3f}"]
        if against is None:
            rows.append([*row, "", "", ""])
            continue
        gap = comparison.difference(variant.name, against.name)
        direction = "better" if gap.value > 0 else "worse"
        rows.append([*row, labels[against], str(gap), direction if gap.clear else gap.verdict])
    metric = METRICS[comparison.metric].label
    header = ["Variant", "Paper's AUC", f"{metric} here", "Against", "Difference [95% interval]", "Verdict"]
    return Table(title, header, rows)


def ablate(
    recipe: Recipe,
    data: Path,
    dataset: Dataset,
    folder: Path,
    resources: Resources,
    pool: Callable[[], Any] = open_pool,
) -> str:
    """Train, run and score every variant under `folder`, carrying on from earlier work. Return Markdown tables."""
    variants = list(dict.fromkeys(row.variant for rows in STUDIES.values() for row in rows))
    _train_all(recipe, variants, data, folder, resources)
    factories = [
        replace(
            model_factory(folder / each.run / "models" / each.model, None, each.settings(), resources.device),
            name=each.name,
        )
        for each in variants
    ]
    with pool() as executor:
        results = evaluate(dataset, factories, folder / "results", executor)
    comparison = score(dataset, dict(zip((each.name for each in variants), results.values(), strict=True)))
    tables = [_table(title, experiments, comparison).markdown() for title, experiments in STUDIES.items()]
    return "\n\n".join([*notes(comparison), *tables]) + "\n"
