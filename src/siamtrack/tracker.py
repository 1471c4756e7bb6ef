"""The public tracker."""

import os
from collections.abc import Iterable, Mapping
from typing import Any, Literal

import cv2
import numpy as np
from numpy.typing import ArrayLike

from siamtrack.errors import InputError
from siamtrack.geometry import Image, checked_box
from siamtrack.tracking.blas import one_thread
from siamtrack.tracking.target import Look, Result, Target
from siamtrack.zoo import Model, Name, find_model

LARGEST_SIDE = 16384
MOST_THREADS = 256


def _as_image(frame: ArrayLike) -> Image:
    """Three channels of 8 bits. Grey is repeated and alpha dropped. The caller's array is never changed."""
    image = np.asarray(frame)
    channels = image.shape[2] if image.ndim == 3 else 1
    if image.dtype != np.uint8 or image.ndim not in (2, 3) or channels not in (1, 3, 4) or not image.size:
        raise InputError(
            f"a frame is a uint8 array of height x width x 1, 3 or 4 channels, got {image.dtype} of shape {image.shape}"
        )
    if max(image.shape) > LARGEST_SIDE:
        raise InputError(f"a frame of {image.shape[1]}x{image.shape[0]} is over the limit of {LARGEST_SIDE} a side")
    if channels == 3:
        return np.ascontiguousarray(image)
    return cv2.cvtColor(image, cv2.COLOR_GRAY2RGB if channels == 1 else cv2.COLOR_RGBA2RGB)


class Tracker:
    """Follows one object through frames that the caller supplies.

    Args:
        model: A shipped model's name, or the path of a model's folder.
        threads: CPU threads for the network. The default is one, or all cores for a ResNet-50.
        weights: A checkpoint to use in place of the model's own weights. It needs PyTorch.
        device: "cpu", or "cuda" or "cuda:N" with PyTorch.
        channels: The frames' channel order. OpenCV's is "bgr".
        settings: Changes to the model's tracking settings, as a mapping or the path of a TOML or JSON file.
    """

    def __init__(
        self,
        model: Name | Model = "base",
        *,
        threads: int | None = None,
        weights: Name | None = None,
        device: str = "cpu",
        channels: Literal["rgb", "bgr"] = "rgb",
        settings: Mapping[str, Any] | Name | None = None,
    ) -> None:
        if channels not in ("rgb", "bgr"):
            raise InputError(f"channels must be 'rgb' or 'bgr', got {channels!r}")
        if threads is not None and not (isinstance(threads, int) and 1 <= threads <= MOST_THREADS):
            raise InputError(f"threads must be a whole number from 1 to {MOST_THREADS}, got {threads!r}")
        found = model if isinstance(model, Model) else find_model(model, weights, settings)
        self.spec = found.spec
        # The light networks gain little from a second thread, and lose when it competes with decoding.
        usual = (os.cpu_count() or 1) if found.spec.network.backbone == "resnet50" else 1
        self._engine = found.engine(threads or usual, device)
        self._bgr = channels == "bgr"
        self._target: Target | None = None

    def init(self, frame: ArrayLike, box: Iterable[float]) -> Result:
        """Start on the object in `box` (x, y, w, h), forgetting any earlier one. Returns that box as a result."""
        image = _as_image(frame)
        first = checked_box(box, image.shape[1], image.shape[0])
        with one_thread():
            self._target = Target(self._engine, self.spec, image, first, self._bgr)
        return Result(first, 1.0, False)

    def update(self, frame: ArrayLike) -> Result:
        """Find the object in the next frame."""
        if self._target is None:
            raise InputError("call init with a frame and a box before update")
        with one_thread():
            return self._target.update(_as_image(frame))

    @property
    def look(self) -> Look | None:
        """The last update's search crop and score maps."""
        return self._target.look if self._target else None
