"""The trackers that can be evaluated: siamtrack's models, OpenCV's trackers, and any object with `init` and `update`.

A factory is a small description that can be sent to another process, where it builds its tracker.
"""

import hashlib
import importlib
import importlib.metadata
import re
import uuid
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Protocol

from siamtrack.core.errors import InputError
from siamtrack.evaluation.trackers.opencv import OpenCVTracker, is_opencv, parse_opencv
from siamtrack.tracker import Tracker
from siamtrack.zoo import Name, find_model
from siamtrack.zoo.portable import PortableModel


class AnyTracker(Protocol):
    """Frames are RGB. `update` gives a box, something with a `box`, or OpenCV's pair of a flag and a box."""

    def init(self, frame: Any, box: Any, /) -> Any: ...

    def update(self, frame: Any, /) -> Any: ...


@dataclass(frozen=True)
class TrackerFactory:
    name: str
    fingerprint: str  # equal only where the results would be
    build: Callable[[], AnyTracker]
    version: str = ""  # of its software, for reports


def _digest(*parts: bytes) -> str:
    return hashlib.sha256(b"".join(hashlib.sha256(part).digest() for part in parts)).hexdigest()


def _build(model: PortableModel, masks: bool) -> Tracker:
    return Tracker(model.find(), threads=1, device=model.device, masks=masks)


def model_factory(
    name: Name,
    weights: Name | None = None,
    settings: Mapping[str, Any] | Name | None = None,
    device: str = "cpu",
    masks: bool = False,
) -> TrackerFactory:
    model = find_model(name, weights, settings)
    if model.spec.segmenter:
        model.segmenter_weights()  # one download, before the workers start
    if masks and not model.spec.gives_masks:
        raise InputError(f"model {model.name} gives no masks to score")
    portable = PortableModel.of(model, device)
    fingerprint = portable.fingerprint
    if masks:  # a model may work harder for masks, which changes its boxes too
        fingerprint = _digest(fingerprint.encode(), b"masks")
    version = f"siamtrack {importlib.metadata.version('siamtrack')}, model {model.fingerprint(device)[:8]}"
    return TrackerFactory(model.name, fingerprint, partial(_build, portable, masks), version)


def opencv_factory(text: str) -> TrackerFactory:
    choice = parse_opencv(text)
    version = choice.check()
    fingerprint = _digest(f"{choice.kind} {version}".encode(), *(path.read_bytes() for path in choice.files))
    return TrackerFactory(choice.name, fingerprint, partial(OpenCVTracker, choice), f"OpenCV {version}")


def custom_factory(build: Callable[[], AnyTracker], name: str | None = None) -> TrackerFactory:
    """A class or function that makes a tracker. Its results are reused only if it has a `fingerprint` attribute."""
    own = getattr(build, "fingerprint", None)
    fingerprint = _digest(str(uuid.uuid4() if own is None else own).encode())
    return TrackerFactory(name or getattr(build, "__name__", "tracker"), fingerprint, build)


def parse_tracker(
    text: str, weights: Name | None = None, settings: Name | None = None, device: str = "cpu", masks: bool = False
) -> TrackerFactory:
    """A model's name or path, `opencv:KIND`, or `module:callable`. The options apply to models."""
    if is_opencv(text):
        return opencv_factory(text)
    if re.fullmatch(r"[\w.]{2,}:\w+", text) and not Path(text).exists():
        module, name = text.split(":")
        try:
            return custom_factory(getattr(importlib.import_module(module), name), name)
        except (ImportError, AttributeError) as error:
            raise InputError(f"cannot load the tracker {text}: {error}") from None
    return model_factory(text, weights, settings, device, masks)
