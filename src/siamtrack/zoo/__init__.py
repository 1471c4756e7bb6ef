"""Model names, and the folders that hold a model's settings and weights."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import msgspec

from siamtrack.core.errors import InputError, needs_extra
from siamtrack.core.spec import SPEC_FILE, WEIGHTS_FILE, ModelSpec, Settings, changed, read_table, to_json
from siamtrack.engines import GRAPHS, Engine
from siamtrack.engines.onnx import OnnxEngine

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


def weights_file(weights: Name) -> Path:
    """The file meant by a model's name, a model's folder or a checkpoint's path."""
    path = _folder(weights)
    path = path / WEIGHTS_FILE if path.is_dir() else path
    if not path.is_file():
        raise InputError(f"the weights {path} do not exist")
    return path


@dataclass(frozen=True)
class Model:
    """A model that has been found but not loaded."""

    folder: Path
    spec: ModelSpec
    weights: Path | None = None  # in place of the folder's own

    @property
    def name(self) -> str:
        return self.folder.resolve().name

    def with_settings(self, settings: Mapping[str, Any] | Name) -> "Model":
        """This model with some settings changed, from a mapping or a TOML or JSON file."""
        changes = settings if isinstance(settings, Mapping) else read_table(Path(settings))
        origin = "settings" if isinstance(settings, Mapping) else settings
        merged: Settings = changed(self.spec.settings, changes, origin)
        return replace(self, spec=msgspec.structs.replace(self.spec, settings=merged))

    def files(self, device: str = "cpu") -> list[Path]:
        """What tracking loads: the two ONNX graphs where they will do, and otherwise weights for PyTorch."""
        graphs = [self.folder / name for name in GRAPHS]
        if self.weights is None and device == "cpu" and all(path.is_file() for path in graphs):
            return graphs
        return [self.checkpoint()]

    def checkpoint(self) -> Path:
        """The weights for PyTorch."""
        if self.weights is None and not (self.folder / WEIGHTS_FILE).is_file():
            advice = _WHERE_TO_GET.get(self.name, "pass some as --weights")
            raise InputError(f"model {self.name} comes without weights: {advice}")
        return self.weights or self.folder / WEIGHTS_FILE

    def fingerprint(self, device: str = "cpu") -> str:
        """Changes whenever the weights or the settings do."""
        digest = hashlib.sha256(to_json(self.spec))
        for path in self.files(device):
            digest.update(path.read_bytes())
        return digest.hexdigest()

    def engine(self, threads: int, device: str) -> Engine:
        files = self.files(device)
        if len(files) == len(GRAPHS):
            return OnnxEngine(self.folder, threads)
        with needs_extra("train", "running a checkpoint or a GPU"):
            from siamtrack.engines.gpu import CudaEngine
            from siamtrack.engines.pytorch import TorchEngine
            from siamtrack.networks.devices import checked_device
        checked = checked_device(device)
        return (TorchEngine if checked.type == "cpu" else CudaEngine)(self.spec.network, files[0], threads, checked)


def find_model(name: Name, weights: Name | None = None, settings: Mapping[str, Any] | Name | None = None) -> Model:
    """Look up a shipped model by name, or a model's folder by path."""
    folder = _folder(name)
    path = folder / SPEC_FILE
    if not path.is_file():
        raise InputError(f"unknown model {str(name)!r}: give a model's folder or one of {', '.join(model_names())}")
    model = Model(folder, changed(ModelSpec(), read_table(path), path), weights_file(weights) if weights else None)
    return model if settings is None else model.with_settings(settings)
