"""The trackers that can be evaluated: siamtrack's models, OpenCV's trackers, and any object with `init` and `update`.

A factory is a small description that can be sent to another process, where it builds its tracker.
"""

import hashlib
import importlib
import re
import uuid
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Protocol

import cv2

from siamtrack.core.errors import InputError
from siamtrack.core.geometry import Box, Image
from siamtrack.tracker import Tracker
from siamtrack.zoo import Name, find_model
from siamtrack.zoo.portable import PortableModel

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
class TrackerFactory:
    name: str
    fingerprint: str  # equal only where the results would be
    build: Callable[[], AnyTracker]


def _digest(*parts: bytes) -> str:
    return hashlib.sha256(b"".join(hashlib.sha256(part).digest() for part in parts)).hexdigest()


def _build(model: PortableModel) -> Tracker:
    return Tracker(model.find(), threads=1, device=model.device)


def model_factory(
    name: Name, weights: Name | None = None, settings: Mapping[str, Any] | Name | None = None, device: str = "cpu"
) -> TrackerFactory:
    model = find_model(name, weights, settings)
    portable = PortableModel.of(model, device)
    return TrackerFactory(model.name, portable.fingerprint, partial(_build, portable))


class OpenCVTracker:
    """One of OpenCV's trackers, which take BGR frames and whole pixels. A failed update repeats the last box."""

    def __init__(self, kind: str, files: tuple[Path, ...] = (), bgr: bool = False) -> None:
        (name, fields), self._bgr = _OPENCV[kind], bgr
        if not hasattr(cv2, name):
            raise InputError(f"this OpenCV has no {name}: replace opencv-python-headless with its contrib build")
        self._parameters = getattr(cv2, f"{name}_Params")()
        for field, path in zip(fields, files, strict=True):
            setattr(self._parameters, field, str(path))
        self._kind = getattr(cv2, name)

    def _as_bgr(self, frame: Image) -> Image:
        return frame if self._bgr else cv2.cvtColor(frame, cv2.COLOR_RGB2BGR)

    def init(self, frame: Image, box: Box) -> None:
        x, y, w, h = map(round, box)
        self._tracker, self._box = self._kind.create(self._parameters), box
        self._tracker.init(self._as_bgr(frame), (x, y, max(w, 1), max(h, 1)))

    def update(self, frame: Image) -> tuple[bool, Box]:
        found, box = self._tracker.update(self._as_bgr(frame))
        self._box = Box(*box) if found else self._box
        return found, self._box


def parse_opencv(text: str) -> tuple[str, tuple[Path, ...]]:
    """`csrt`, or a kind with its model files: `nano=BACKBONE.onnx,HEAD.onnx`."""
    kind, _, names = text.partition("=")
    kind, files = kind.lower(), tuple(Path(name).absolute() for name in names.split(",") if name)
    if kind not in _OPENCV or len(files) != len(_OPENCV[kind][1]):
        forms = (f"{name}={','.join(fields).upper()}".rstrip("=") for name, (_, fields) in _OPENCV.items())
        raise InputError(f"unknown OpenCV tracker {text!r}: after opencv: give one of {'  '.join(forms)}")
    return kind, files


def opencv_factory(text: str) -> TrackerFactory:
    kind, files = parse_opencv(text)
    fingerprint = _digest(f"{kind} {cv2.__version__}".encode(), *(path.read_bytes() for path in files))
    return TrackerFactory(f"opencv-{kind}", fingerprint, partial(OpenCVTracker, kind, files))


def custom_factory(build: Callable[[], AnyTracker], name: str | None = None) -> TrackerFactory:
    """A class or function that makes a tracker. Its results are reused only if it has a `fingerprint` attribute."""
    own = getattr(build, "fingerprint", None)
    fingerprint = _digest(str(uuid.uuid4() if own is None else own).encode())
    return TrackerFactory(name or getattr(build, "__name__", "tracker"), fingerprint, build)


def parse_tracker(
    text: str, weights: Name | None = None, settings: Name | None = None, device: str = "cpu"
) -> TrackerFactory:
    """A model's name or path, `opencv:KIND`, or `module:callable`. The options apply to models."""
    if text.lower().startswith("opencv:"):
        return opencv_factory(text.partition(":")[2])
    if re.fullmatch(r"[\w.]{2,}:\w+", text) and not Path(text).exists():
        module, name = text.split(":")
        try:
            return custom_factory(getattr(importlib.import_module(module), name), name)
        except (ImportError, AttributeError) as error:
            raise InputError(f"cannot load the tracker {text}: {error}") from None
    return model_factory(text, weights, settings, device)
