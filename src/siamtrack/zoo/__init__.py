"""Model names, and the folders that hold a model's settings and weights."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import msgspec

from siamtrack.core.errors import InputError, needs_extra
from siamtrack.core.files import write_file
from siamtrack.core.migrations import current_model, current_settings
from siamtrack.core.spec import (
    GRAPHS,
    REFINER_FILES,
    REFINER_GRAPH,
    SEGMENTER_GRAPHS,
    SEGMENTER_WEIGHTS_FILE,
    SPEC_FILE,
    WEIGHTS_FILE,
    ModelSpec,
    Settings,
    changed,
    read_table,
    to_json,
)
from siamtrack.engines import Engine
from siamtrack.engines.onnx import OnnxEngine
from siamtrack.engines.refiner import RefinerEngine
from siamtrack.segmenter.model import Segmenter
from siamtrack.segmenter.steps import OnnxSteps, Steps
from siamtrack.zoo.hub import checked_copy, published_weights

SHIPPED = Path(__file__).parent
Name = str | PathLike[str]

_SIAMRPNPP = "SiamRPN++'s siamrpn_r50_l234_dwxcorr checkpoint from https://github.com/STVIR/pysot (MODEL_ZOO.md)"
_SIAMBAN = "SiamBAN's siamban_r50_l234 checkpoint from https://github.com/hqucv/siamban (MODEL_ZOO.md)"
_WHERE_TO_GET = {
    "siamrpnpp-r50": f"pass {_SIAMRPNPP} as --weights",
    "siamban-r50": f"pass {_SIAMBAN} as --weights",
    "siamot-r50": f"pass {_SIAMBAN} as --weights",
    "siamrfl-r50": f"run 'siamtrack train DATA -o RUN --recipe siamrfl-r50-fusion --weights FILE' with {_SIAMRPNPP}",
}


def model_names() -> list[str]:
    return sorted(path.parent.name for path in SHIPPED.glob(f"*/{SPEC_FILE}"))


def _folder(name: Name) -> Path:
    """A string that is a shipped model's name means that model. Anything else is a path."""
    if isinstance(name, str) and name.lower() in model_names():
        return SHIPPED / name.lower()
    path = Path(name)
    return path.parent if path.name == SPEC_FILE else path


def weights_file(weights: Name, name: str = WEIGHTS_FILE) -> Path:
    """The file meant by a model's name, a model's folder or a checkpoint's path."""
    path = _folder(weights)
    path = path / name if path.is_dir() else path
    if not path.is_file():
        raise InputError(f"the weights {path} do not exist")
    return path


@dataclass(frozen=True)
class Model:
    """A model that has been found but not loaded."""

    folder: Path
    spec: ModelSpec
    weights: Path | None = None  # in place of the folder's own or, for a model with a segmenter, of the hub's

    @property
    def name(self) -> str:
        return self.folder.resolve().name

    def with_settings(self, settings: Mapping[str, Any] | Name) -> Model:
        """This model with some settings changed, from a mapping or a TOML or JSON file."""
        changes = settings if isinstance(settings, Mapping) else read_table(Path(settings))
        origin = "settings" if isinstance(settings, Mapping) else settings
        changes = current_settings(changes, origin)
        # A judge's weights only make sense together.
        kept = msgspec.structs.replace(self.spec.settings, judge={}) if "judge" in changes else self.spec.settings
        merged: Settings = changed(kept, changes, origin)
        return replace(self, spec=msgspec.structs.replace(self.spec, settings=merged))

    def with_weights(self, weights: Name) -> Model:
        name = SEGMENTER_WEIGHTS_FILE if self.spec.segmenter else WEIGHTS_FILE
        return replace(self, weights=weights_file(weights, name))

    @property
    def _siamese(self) -> Model:
        """This model's Siamese branch alone."""
        if not self.spec.segmenter:
            return self
        own = (self.folder / GRAPHS[0]).is_file()
        folder = self.folder if own else _folder(self.spec.segmenter.siamese)
        return Model(folder, msgspec.structs.replace(self.spec, segmenter=None))

    def files(self, device: str = "cpu") -> list[Path]:
        """What the Siamese branch loads: the two ONNX graphs where they will do, and otherwise weights for PyTorch."""
        model = self._siamese
        graphs = [model.folder / name for name in GRAPHS]
        if model.weights is None and device == "cpu" and all(path.is_file() for path in graphs):
            return graphs
        return [model.checkpoint()]

    def checkpoint(self) -> Path:
        """The Siamese branch's weights for PyTorch."""
        model = self._siamese
        if model.weights is None and not (model.folder / WEIGHTS_FILE).is_file():
            advice = _WHERE_TO_GET.get(self.name, "pass some as --weights")
            raise InputError(f"model {self.name} comes without weights: {advice}")
        return model.weights or model.folder / WEIGHTS_FILE

    def refiner_file(self, name: str) -> Path:
        """The shipped models share one refiner, which lies in base's folder."""
        folder = self._siamese.folder
        return (SHIPPED / "base" if folder.parent == SHIPPED else folder) / name

    def copy_refiner(self, folder: Path) -> None:
        for name in REFINER_FILES:
            write_file(folder / name, self.refiner_file(name).read_bytes())

    def segmenter_weights(self) -> Path:
        """The published file, which is downloaded if need be."""
        assert self.spec.segmenter
        if self.weights:
            return checked_copy(self.weights, self.spec.segmenter)
        return published_weights(self.spec.segmenter)

    def fingerprint(self, device: str = "cpu") -> str:
        """Changes whenever the weights or the settings do."""
        digest = hashlib.sha256(to_json(self.spec))
        segmenter_graphs = [self.folder / name for name in SEGMENTER_GRAPHS.values()] if self.spec.segmenter else []
        refiner_graph = [self.refiner_file(REFINER_GRAPH)] if self.spec.refiner else []
        for path in self.files(device) + segmenter_graphs + refiner_graph:
            digest.update(path.read_bytes())
        return digest.hexdigest()

    def engine(self, threads: int, device: str) -> Engine:
        files = self.files(device)
        if len(files) == len(GRAPHS):
            return OnnxEngine(files[0].parent.absolute(), threads)
        with needs_extra("train", "running a checkpoint or a GPU"):
            from siamtrack.engines.gpu import DeviceEngine
            from siamtrack.engines.pytorch import TorchEngine
            from siamtrack.networks.devices import checked_device
        checked = checked_device(device)
        kind = TorchEngine if checked.type == "cpu" else DeviceEngine
        return kind(self.spec.network, files[0].absolute(), threads, checked)

    def refiner(self) -> RefinerEngine | None:
        return RefinerEngine(self.refiner_file(REFINER_GRAPH).absolute()) if self.spec.refiner else None

    def segmenter(self, threads: int, device: str) -> Segmenter | None:
        if not self.spec.segmenter:
            return None
        side = self.spec.segmenter.side
        steps: Steps
        if device == "cpu":
            steps = OnnxSteps(self.folder.absolute(), self.segmenter_weights().absolute(), threads)
        else:
            with needs_extra("train", "running the segmenter on a GPU"):
                from siamtrack.engines.sam import TorchSteps
                from siamtrack.networks.devices import checked_device
            steps = TorchSteps(self.segmenter_weights().absolute(), side, threads, checked_device(device))
        return Segmenter(steps, side, self.spec.settings.segmenter)


def _read_model(name: Name) -> Model:
    folder = _folder(name)
    path = folder / SPEC_FILE
    if not path.is_file():
        raise InputError(f"unknown model {str(name)!r}: give a model's folder or one of {', '.join(model_names())}")
    return Model(folder, changed(ModelSpec(), current_model(read_table(path), path), path))


def find_model(
    name: Name | Model, weights: Name | None = None, settings: Mapping[str, Any] | Name | None = None
) -> Model:
    """Look up a shipped model by name, or a model's folder by path, and apply any changes to it."""
    model = name if isinstance(name, Model) else _read_model(name)
    if weights:
        model = model.with_weights(weights)
    return model if settings is None else model.with_settings(settings)
