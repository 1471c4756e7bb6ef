"""What a model is made of: its network's parts and its tracking settings, as typed values."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import msgspec
from msgspec import Meta

from siamtrack.core import part_settings as parts
from siamtrack.core.config import Config, Count, Natural, Positive, Share, Side, Weight
from siamtrack.core.errors import InputError
from siamtrack.core.files import write_file

SPEC_FILE = "model.json"
WEIGHTS_FILE = "weights.safetensors"
GRAPHS = ("template.onnx", "search.onnx")
REFINER_GRAPH = "refiner.onnx"
REFINER_WEIGHTS_FILE = "refiner.safetensors"
REFINER_FILES = REFINER_GRAPH, REFINER_WEIGHTS_FILE
SEGMENTER_GRAPHS = {step: f"{step}.onnx" for step in ("encode", "attend", "decode", "remember")}
SEGMENTER_WEIGHTS_FILE = "model.safetensors"


class BackboneTraits(NamedTuple):
    """What the rest of the code needs to know of a backbone."""

    stride: int  # crop pixels from one cell of the score map to the next
    head_padding: int  # cells, for the depthwise head. Small maps cannot afford to lose their rim
    multithreaded: bool  # whether one pass gains from more threads
    half_precision: bool  # whether its matrices are stored so
    quantisable: bool


BACKBONES = {
    "mobilenetv3": BackboneTraits(
        stride=16, head_padding=3, multithreaded=False, half_precision=True, quantisable=False
    ),
    "resnet50": BackboneTraits(stride=8, head_padding=0, multithreaded=True, half_precision=False, quantisable=True),
}


class NetworkSpec(Config, frozen=True):
    """The parts of a network. docs/models.md describes each choice."""

    backbone: Literal["mobilenetv3", "resnet50"] = "mobilenetv3"
    stages: tuple[Literal[1, 2, 3], ...] = (1, 2, 3)
    channels: Side = 64
    cascade: bool = False  # each stage's neck adds the output of the one before it
    deepest_only: bool = False  # the last stage alone has a head, and the others reach it through the cascade
    head: Literal["pixelwise", "depthwise"] = "pixelwise"
    anchors: tuple[tuple[Positive, Positive], ...] = ((48.0, 48.0),)  # none: distances to the box's four sides
    fusion: Literal["residual", "weighted", "mean"] = "residual"
    fusion_width: Natural = 0  # hidden channels of a residual unit, where more than the paper's are wanted
    features: Literal["backbone", "sum", "product", "concat", "weighted"] = "backbone"  # for the online branch
    template_size: Side = 96
    search_size: Side = 192
    longest_shape: Annotated[float, Meta(ge=1)] = 1e6  # a box's length over its thickness, past which it is squashed

    def __post_init__(self) -> None:
        if not self.stages or list(self.stages) != sorted(set(self.stages)):
            raise ValueError(f"stages must be some of 1, 2, 3 in rising order, got {list(self.stages)}")
        if self.features == "weighted" and self.fusion == "residual":
            raise ValueError("weighted features reuse the fusion's weights, and residual fusion has none")
        if self.deepest_only and (not self.cascade or self.features == "weighted"):
            raise ValueError("deepest_only needs a cascade, and features that are not weighted")
        if not 64 <= self.template_size < self.search_size:
            raise ValueError("template_size must be at least 64 and less than search_size")

    @property
    def head_stages(self) -> tuple[int, ...]:
        return self.stages[-1:] if self.deepest_only else self.stages

    @property
    def traits(self) -> BackboneTraits:
        return BACKBONES[self.backbone]

    @property
    def stride(self) -> int:
        return self.traits.stride


class SegmenterSpec(Config, frozen=True):
    """SAM 2.1 tiny, and where its weights are published."""

    side: Annotated[int, Meta(ge=128, le=960, multiple_of=64)]  # of its crop, in pixels
    repository: str
    revision: str
    bytes: Count
    sha256: str
    siamese: str = "base"  # the shipped model whose network is used, if the folder holds none


class RefinerSpec(Config, frozen=True):
    """A small network that outlines the target in a close crop."""

    side: Annotated[int, Meta(ge=96, le=256, multiple_of=16)] = 112  # of its crop, in pixels


class Settings(Config, frozen=True):
    """How a network's outputs become a track. docs/models.md describes each setting."""

    window_weight: Share = 0.3
    penalty: Weight = 0.04
    size_rate: Share = 0.6
    size_gain: Annotated[float, Meta(ge=0.5, le=2)] = 1.0
    box_voting: bool = False
    motion: bool = False
    coast: Annotated[int, Meta(ge=0, le=30)] = 0
    coast_match: Share = 0.8
    hold: bool = False

    online: Literal["none", "ridge", "attention"] = "none"
    online_weight: Share = 0.8
    online_rate: Share = 0.08
    online_interval: Count = 2
    online_memory: Side = 50
    online_channels: Side = 48
    learn_threshold: Share = 0.25
    self_attention: bool = True
    channel_attention: bool = True
    spatial_attention: bool = True

    template_update: Literal["none", "gated", "overwrite"] = "none"
    template_interval: Count = 5
    template_threshold: Share = 0.55
    template_rate: Share = 0.2

    odds_factor: Annotated[float, Meta(ge=0.01, le=100)] = 1.0
    lost_threshold: Share = 0.0
    lost_drop: Share = 0.0
    resume_threshold: Share = 0.3
    redetect: bool = False
    redetect_threshold: Share = 0.5
    search_passes: Annotated[int, Meta(ge=2, le=16)] = 3

    decision: parts.DecisionSettings = parts.DecisionSettings()
    search: parts.SearchSettings = parts.SearchSettings()
    prediction: parts.PredictionSettings = parts.PredictionSettings()
    distractors: parts.DistractorSettings = parts.DistractorSettings()
    colours: parts.ColourSettings = parts.ColourSettings()
    anchor: parts.AnchorSettings = parts.AnchorSettings()
    patch: parts.PatchSettings = parts.PatchSettings()
    segmenter: parts.SegmenterSettings = parts.SegmenterSettings()
    learning: parts.LearningSettings = parts.LearningSettings()
    refiner: parts.RefinerSettings = parts.RefinerSettings()
    judge: dict[str, Annotated[float, Meta(ge=-1e3, le=1e3)]] = msgspec.field(default_factory=dict)


class ModelSpec(Config, frozen=True):
    """The content of a model's `model.json`."""

    version: Literal[2] = 2
    network: NetworkSpec = NetworkSpec()
    refiner: RefinerSpec | None = None
    segmenter: SegmenterSpec | None = None
    settings: Settings = Settings()

    @property
    def gives_masks(self) -> bool:
        return bool(self.refiner or self.segmenter)


def _merged(values: dict[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """A table that is changed keeps the values that the change does not name."""
    merged = {**values, **changes}
    for name, change in changes.items():
        if isinstance(change, Mapping) and isinstance(values.get(name), dict):
            merged[name] = _merged(values[name], change)
    return merged


def changed[C: Config](config: C, changes: Mapping[str, Any], origin: object) -> C:
    """A checked copy of `config` with some fields replaced. Errors name `origin` as the source of the changes."""
    try:
        return msgspec.convert(_merged(msgspec.to_builtins(config), changes), type(config))
    except msgspec.ValidationError as error:
        raise InputError(f"{origin}: {error}") from None


def read_table(path: Path) -> dict[str, Any]:
    """Read a JSON file if it is named so, and otherwise TOML."""
    try:
        text = path.read_text(encoding="utf-8-sig")
        if path.suffix.lower() == ".json":
            return msgspec.json.decode(text, type=dict)
        return msgspec.toml.decode(text)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path}: {error}") from None


def to_json(value: object) -> bytes:
    return msgspec.json.format(msgspec.json.encode(value)) + b"\n"


def write_settings(path: Path, settings: Settings) -> None:
    write_file(path, to_json(settings) if path.suffix.lower() == ".json" else msgspec.toml.encode(settings))
