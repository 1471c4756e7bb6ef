"""Run a refiner's graph in ONNX Runtime. It is so small that it stays on the CPU, whatever the device."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from siamtrack.core.geometry import Array, Image
from siamtrack.core.reloadable import Reloadable
from siamtrack.engines.onnx import open_graph


class Refinement(NamedTuple):
    """What the refiner sees in a close crop. Lengths are shares of the crop's side, and places are from its centre."""

    mask: Array  # (side / 2, side / 2) logits
    box: Array  # left, top, right, bottom
    spread: Array  # the standard deviation of each of those
    same: Array  # the log odds that the object is the remembered one
    keys: Array  # by which this crop can be remembered


class Remembered(NamedTuple):
    """Crops in which the target is known, each field with a leading axis for them."""

    keys: Array
    masks: Array  # from -1 to 1, and 0 where it is not known
    boxes: Array


class RefinerEngine(Reloadable):
    def __init__(self, path: Path) -> None:
        self._session = open_graph(path, 1)
        shapes = {each.name: each.shape for each in self._session.get_inputs()}
        self.side: int = shapes["crop"][1]
        keys, masks = (np.zeros((1, *shapes[name][1:]), np.float32) for name in ("keys", "masks"))
        self.blank = Remembered(keys, masks, np.zeros((1, 4), np.float32))

    def refine(self, crop: Image, size: Array, memory: Remembered) -> Refinement:
        """`size` is that of the box which the crop was made for."""
        inputs = {"crop": crop[None], "size": size[None].astype(np.float32), **memory._asdict()}
        return Refinement(*(each[0] for each in self._session.run(None, inputs)))
