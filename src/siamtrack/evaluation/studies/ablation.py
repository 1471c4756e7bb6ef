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
from siamtrack.evaluation.reports.tables import LABELS, Table, notes
from siamtrack.evaluation.results.scoring import Comparison, score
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
        online = f"-online{self.online_weight:g}-{'+'.join(self.attention.split()) or 'plain'}-{self.template_update}"
        return f"{'ensemble' if self.ensemble else 'one-loss'}-{self.model}{online if self.online_weight else ''}"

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


_WA, _RF = Variant(), Variant("residual")
_BASELINE = Variant(ensemble=False)
_OT = Variant(features="weighted", online_weight=0.8)
_SUBSETS = {(1, 2): (0.475, 0.503), (2, 3): (0.482, 0.511), (1, 3): (0.466, 0.488), (1, 2, 3): (0.496, 0.520)}
_WEIGHTS = (0.693, 0.688, 0.698, 0.704, 0.705, 0.706, 0.701, 0.707, 0.701)

STUDIES: dict[str, list[Experiment]] = {
    "SiamRFL, Figure 12: fusion and training (paper: LaSOT)": [
        Experiment("Weighted average, one loss", _BASELINE, 0.496),
        Experiment("Weighted average, ensemble training", _WA, 0.501, _BASELINE),
        Experiment("Residual fusion, one loss", _RF._replace(ensemble=False), 0.472, _BASELINE),
        Experiment("Residual fusion, ensemble training", _RF, 0.520, _BASELINE),
    ],
    "SiamRFL, Table 4: stages (paper: LaSOT)": [
        *(
            Experiment(f"Stage {stage}", Variant(stages=(stage,)), published, _RF)
            for stage, published in ((1, 0.464), (2, 0.475), (3, 0.452))
        ),
        *(
            row
            for stages, (weighted, residual) in _SUBSETS.items()
            for names, average in [("+".join(map(str, stages)), Variant(stages=stages))]
            for row in (
                Experiment(f"Stages {names}, weighted average", average, weighted),
                Experiment(f"Stages {names}, residual fusion", Variant("residual", stages), residual, average),
            )
        ),
    ],
    "SiamOT, Table 4: feature fusion (paper: OTB-100)": [
        Experiment("Addition", _OT._replace(features="sum"), 0.704, _OT),
        Experiment("Concatenation", _OT._replace(features="concat"), 0.706, _OT),
        Experiment("Multiplication", _OT._replace(features="product"), 0.704, _OT),
        Experiment("Weighted sum", _OT, 0.707),
    ],
    "SiamOT, Table 5: attention (paper: NFS30)": [
        Experiment("None", _OT._replace(attention=""), 0.503, _OT),
        Experiment("Self", _OT._replace(attention="self"), 0.565, _OT),
        Experiment("Self and spatial", _OT._replace(attention="self spatial"), 0.589, _OT),
        Experiment("Self and channel", _OT._replace(attention="self channel"), 0.591, _OT),
        Experiment("Self, spatial and channel", _OT, 0.630),
    ],
    "SiamOT, Table 6: weight of the online branch (paper: OTB-100)": [
        Experiment("No online branch", _WA, 0.696, _OT),
        *(
            Experiment(
                f"Weight {tenths / 10:g}",
                _OT._replace(online_weight=tenths / 10),
                published,
                None if tenths == 8 else _OT,
            )
            for tenths, published in enumerate(_WEIGHTS, 1)
        ),
    ],
    "SiamOT, Algorithm 1: template update (not ablated in the paper)": [
        Experiment("Never updated", _OT, None),
        Experiment("Overwritten every five frames", _OT._replace(template_update="overwrite"), None, _OT),
        Experiment("Gated by the score", _OT._replace(template_update="gated"), None, _OT),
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


def _table(title: str, rows: list[Experiment], report: Comparison) -> Table:
    labels = {row.variant: row.label for study in reversed([rows, *STUDIES.values()]) for row in study}
    cells = []
    for row in rows:
        published = "" if row.published is None else f"{row.published:.3f}"
        cells.append([row.label, published, f"{report.scores(row.variant.name)[report.metric]:.3f}", "", "", ""])
        if row.against:
            gap = report.difference(row.variant.name, row.against.name)
            verdict = "within noise" if not gap.clear else "better" if gap.value > 0 else "worse"
            cells[-1][3:] = labels[row.against], str(gap), verdict
    header = [
        "Variant",
        "Paper's AUC",
        f"{LABELS[report.metric]} here",
        "Against",
        "Difference [95% interval]",
        "Verdict",
    ]
    return Table(title, header, cells)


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
    report = score(dataset, dict(zip((each.name for each in variants), results.values(), strict=True)))
    return "\n\n".join([*notes(report), *(_table(*study, report).markdown() for study in STUDIES.items())]) + "\n"
