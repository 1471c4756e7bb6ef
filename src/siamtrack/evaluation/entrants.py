"""The trackers that can be evaluated: siamtrack's models, OpenCV's trackers, and any object with `init` and `update`.

An entrant is a small description that can be sent to another process, where it builds its tracker.
"""

import hashlib
import importlib
import re
import uuid
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any, Protocol

import cv2
import msgspec

import siamtrack
from siamtrack.errors import InputError
from siamtrack.geometry import Box, Image
from siamtrack.tracker import Tracker
from siamtrack.zoo import SHIPPED, Model, Name, find_model

# Each OpenCV tracker's class, and the parameters that name its model files.
_OPENCV = {
    "csrt": ("TrackerCSRT", ()),
    "kcf": ("TrackerKCF", ()),
    "mil": ("TrackerMIL", ()),
    "nano": ("TrackerNano", ("backbone", "neckhead")),
    "vit": ("TrackerVit", ("net",)),
}


class AnyTracker(Protocol):
    """Frames are RGB. `update` gives a box, something with a `box`, or OpenCV's pair of a flag and a box."""

    def init(self, frame: Any, box: Any, /) -> Any: ...

    def update(self, frame: Any, /) -> Any: ...


@dataclass(frozen=True)
class Entrant:
    name: str
    fingerprint: str  # equal only where the results would be
    build: Callable[[], AnyTracker]


def _digest(*parts: bytes) -> str:
    return hashlib.sha256(b"".join(hashlib.sha256(part).digest() for part in parts)).hexdigest()


@cache
def _code() -> bytes:
    """The source that decides a model's boxes, since a change to it makes saved results stale too."""
    package = Path(siamtrack.__file__).parent
    patterns = ("geometry.py", "tracker.py", "tracking/*.py", "engines/*.py", "networks/*.py", "media/reading.py")
    return b"".join(path.read_bytes() for pattern in patterns for path in sorted(package.glob(pattern)))


def _model_fingerprint(model: Model, device: str) -> str:
    return _digest(model.fingerprint(device).encode(), _code(), device.encode())


@dataclass(frozen=True)
class _ModelBuilder:
    model: Name
    weights: Name | None
    settings: Mapping[str, Any]
    device: str
    fingerprint: str

    def __call__(self) -> Tracker:
        model = find_model(self.model, self.weights, self.settings)
        if _model_fingerprint(model, self.device) != self.fingerprint:
            raise InputError(
                f"model {self.model}, or siamtrack itself, differs from the one that this run started with"
            )
        return Tracker(model, threads=1, device=self.device)


def model_entrant(
    name: Name, weights: Name | None = None, settings: Mapping[str, Any] | Name | None = None, device: str = "cpu"
) -> Entrant:
    model = find_model(name, weights, settings)
    fingerprint = _model_fingerprint(model, device)
    # A shipped model goes by name, because another machine may have installed it elsewhere.
    place = model.name if model.folder.parent == SHIPPED else model.folder.absolute()
    values = msgspec.to_builtins(model.spec.settings)
    builder = _ModelBuilder(place, model.weights and model.weights.absolute(), values, device, fingerprint)
    return Entrant(model.name, fingerprint, builder)


class OpenCVTracker:
    """One of OpenCV's trackers, which take BGR frames and whole pixels. A failed update repeats the last box."""

    def __init__(self, kind: str, files: tuple[Path, ...] = ()) -> None:
        name, fields = _OPENCV[kind]
        if not hasattr(cv2, name):
            raise InputError(f"this OpenCV has no {name}: replace opencv-python-headless with its contrib build")
        self._parameters = getattr(cv2, f"{name}_Params")()
        for field, path in zip(fields, files, strict=True):
            setattr(self._parameters, field, str(path))
        self._kind = getattr(cv2, name)

    def init(self, frame: Image, box: Box) -> None:
        x, y, w, h = map(round, box)
        self._tracker, self._box = self._kind.create(self._parameters), box
        self._tracker.init(cv2.cvtColor(frame, cv2.COLOR_RGB2BGR), (x, y, max(w, 1), max(h, 1)))

    def update(self, frame: Image) -> tuple[bool, Box]:
        found, box = self._tracker.update(cv2.cvtColor(frame, cv2.COLOR_RGB2BGR))
        self._box = Box(*box) if found else self._box
        return found, self._box


def opencv_entrant(text: str) -> Entrant:
    """`csrt`, or a kind with its model files: `nano=BACKBONE.onnx,HEAD.onnx`."""
    kind, _, names = text.partition("=")
    kind, files = kind.lower(), tuple(Path(name).absolute() for name in names.split(",") if name)
    if kind not in _OPENCV or len(files) != len(_OPENCV[kind][1]):
        forms = (f"{name}={','.join(fields).upper()}".rstrip("=") for name, (_, fields) in _OPENCV.items())
        raise InputError(f"unknown OpenCV tracker {text!r}: after opencv: give one of {'  '.join(forms)}")
    fingerprint = _digest(f"{kind} {cv2.__version__}".encode(), *(path.read_bytes() for path in files))
    return Entrant(f"opencv-{kind}", fingerprint, partial(OpenCVTracker, kind, files))


def custom_entrant(build: Callable[[], AnyTracker], name: str | None = None) -> Entrant:
    """A class or function that makes a tracker. Its results are reused only if it has a `fingerprint` attribute."""
    own = getattr(build, "fingerprint", None)
    fingerprint = _digest(str(uuid.uuid4() if own is None else own).encode())
    return Entrant(name or getattr(build, "__name__", "tracker"), fingerprint, build)


def parse_entrant(text: str, weights: Name | None = None, settings: Name | None = None, device: str = "cpu") -> Entrant:
    """A model's name or path, `opencv:KIND`, or `module:callable`. The options apply to models."""
    if text.lower().startswith("opencv:"):
        return opencv_entrant(text.partition(":")[2])
    if re.fullmatch(r"[\w.]{2,}:\w+", text) and not Path(text).exists():
        module, name = text.split(":")
        try:
            return custom_entrant(getattr(importlib.import_module(module), name), name)
        except (ImportError, AttributeError) as error:
            raise InputError(f"cannot load the tracker {text}: {error}") from None
    return model_entrant(text, weights, settings, device)
