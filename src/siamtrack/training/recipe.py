"""A recipe: everything that decides what a training run produces, as a TOML file. docs/training.md lists the fields."""

from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta, field, to_builtins
from msgspec.structs import replace

from siamtrack.core.config import Config, Count, Natural, Positive, Share, Weight
from siamtrack.core.errors import InputError
from siamtrack.core.spec import WEIGHTS_FILE, NetworkSpec, changed, read_table
from siamtrack.zoo import find_model

RECIPES = Path(__file__).parent / "recipes"
Layout = Literal["coco", "videos", "vid", "det", "youtube-bb", "lasot", "got10k"]


class Source(Config, frozen=True):
    """A data set under the data folder, and how often pairs are drawn from it."""

    layout: Layout
    path: str  # relative to the data folder; may be a glob pattern
    weight: Positive = 1.0
    frame_range: Count = 100  # how many labelled frames apart a pair may be


class Augmentation(Config, frozen=True):
    """Shares are chances for each pair. Spreads are standard deviations."""

    shift: Share = 0.375  # the target's furthest offset, as a share of the search crop's side
    centred: Share = 0.4  # pairs whose offset is small, as it is in most frames of a video
    scale: Weight = 0.2  # spread of the logarithm
    stretch: Weight = 0.2  # spread of the logarithm of width over height
    rotation: Weight = 8.0  # spread in degrees
    mirror: Share = 0.5
    warp: Share = 0.4
    part: Share = 0.06
    margin: Share = 0.0  # stills whose box is drawn loosely or tightly, alike in both crops
    paste: Share = 0.5
    video_paste: Share = 0.0  # the same for objects in videos, where both frames have an outline
    rod: Share = 0.0  # thin strips in place of an object
    fill: Share = 0.85  # stills that are padded with another picture and not a flat colour
    distractor: Share = 0.6
    twin: Share = 0.2  # of the distractors: the target itself in other colours, if it has an outline
    neighbour: Share = 0.0  # of the distractors, and twice that of the impostors: an object from the target's picture
    occluder: Share = 0.25
    bars: Share = 0.0  # strips across the target, as posts, branches and fences make
    negative: Share = 0.1
    empty: Share = 0.0  # pairs whose search crop shows some other place, or the target wholly hidden
    leaving: Share = 0.0  # pairs in which the frame's edge cuts the target, or has left it outside
    shade: Share = 0.0  # uneven light
    colour: Weight = 1.0
    grey: Share = 0.1
    blur: Share = 0.15
    low_resolution: Share = 0.4


class Loss(Config, frozen=True):
    labels: Literal["gaussian", "anchor", "ellipse"] = "gaussian"
    ensemble: bool = True  # a loss for each stage, and a fusion loss that reaches the fusion alone
    box_weight: Weight = 1.0
    impostor_boxes: bool = False  # with gaussian labels, a negative pair still teaches the box of the object in it
    positives: Count = 16
    negatives: Count = 32
    positive_overlap: Share = 0.6
    negative_overlap: Share = 0.3


class Optimizer(Config, frozen=True):
    kind: Literal["adamw", "sgd"] = "adamw"
    rate: Positive = 2.5e-3
    weight_decay: Weight = 0.02
    clip: Positive = 10.0
    warmup: Share = 0.02  # this and the other shares of time are shares of the run
    start_rate: Share = 0.05  # times `rate`
    hold: Share = 0.3  # when the rate starts to fall
    end_rate: Share = 0.005  # times `rate`
    curve: Literal["linear", "geometric"] = "linear"
    epochs: Natural = 0  # if set, the rate changes only this many times
    unfreeze: Share = 0.05
    frozen_layers: Natural = 8  # backbone layers that never train
    backbone_rate: Share = 0.1  # times the rate of the other parts
    backbone_statistics: bool = False  # whether unfrozen layers update their batch norm statistics


class Recipe(Config, frozen=True):
    version: Literal[1] = 1
    model: str = "base"  # the name or path of the model whose parts and settings are used
    network: dict[str, Any] = field(default_factory=dict)  # changes to that model's parts
    settings: dict[str, Any] = field(default_factory=dict)  # and to its settings
    companions: tuple[str, ...] = ()  # models that share its heads and get their fusions from the same run
    weights: str = ""  # the model or checkpoint to start from; if none, the backbone starts from ImageNet's
    parts: Literal["all", "fusion", "refiner"] = "all"
    steps: Count = 1000
    batch: Annotated[int, Meta(ge=2)] = 32  # pairs in a step, over all processes
    search_sizes: tuple[Annotated[int, Meta(ge=112, le=512)], ...] = ()  # that steps take in turn, if not the network's
    seed: Natural = 0
    data: tuple[Source, ...] = ()  # if none are listed, what the data folder holds is used
    video_share: Share = 0.18  # of the pairs, if no data is listed and the folder holds both videos and stills
    augmentation: Augmentation = Augmentation()
    loss: Loss = Loss()
    optimizer: Optimizer = Optimizer()


def _read(name: str, beside: Path, depth: int = 0) -> Recipe:
    """A recipe may name another as `extends`, and then holds only what differs."""
    shipped = {path.stem: path for path in sorted(RECIPES.glob("*.toml"))}
    path = shipped.get(name.lower(), beside / name)
    if not path.is_file():
        raise InputError(f"unknown recipe {name!r}: give a TOML file or one of {', '.join(shipped)}")
    if depth > 8:
        raise InputError(f"{path} extends itself")
    own = read_table(path)
    parent = _read(str(own.pop("extends")), path.parent, depth + 1) if "extends" in own else Recipe()
    for key, inherited in to_builtins(parent).items():
        if isinstance(inherited, dict) and isinstance(own.get(key), dict):
            own[key] = inherited | own[key]
    return changed(parent, own, path)


def load_recipe(name: str | None = None, **changes: Any) -> Recipe:
    """A shipped recipe or a file. With none, a model that has weights is fine-tuned and one without is trained anew."""
    if name is not None:
        return changed(_read(name, Path()), changes, "options")
    model = find_model(changes.get("model", "base"))
    if "weights" in changes or model.spec.segmenter or (model.folder / WEIGHTS_FILE).is_file():
        return load_recipe("finetune", **{"weights": changes.get("model", "base"), **changes})
    return load_recipe(model.name, **changes)


def check_recipe(recipe: Recipe, networks: list[NetworkSpec]) -> None:
    """Refuse a recipe that does not suit its networks, the first of which is the main one."""
    main, *companions = networks
    if recipe.loss.labels == "anchor" and not main.anchors:
        raise InputError("anchor labels need a network with anchors")
    if recipe.parts == "fusion" and not recipe.weights:
        raise InputError("training only the fusion needs weights to start from: pass --weights")
    if recipe.parts == "fusion" and all(each.fusion == "mean" or len(each.head_stages) == 1 for each in networks):
        raise InputError("this network's fusion has nothing to train")
    if recipe.parts == "refiner" and (companions or not recipe.weights):
        raise InputError("a refiner is trained for one model that has weights, without companions")
    if companions and not recipe.loss.ensemble:
        raise InputError("companions need ensemble training, since otherwise the heads depend on the main fusion")
    own = ("fusion", "fusion_width", "features", "deepest_only", "search_size") + (() if main.cascade else ("stages",))
    for each in companions:
        if replace(each, **{key: getattr(main, key) for key in own}) != main or set(each.stages) - set(main.stages):
            raise InputError(f"a companion's network may differ from the main one only in {', '.join(own)}")
