"""Engines run a network on NumPy arrays. They hold no target's state, so one engine can serve many targets."""

from typing import NamedTuple, Protocol

from siamtrack.geometry import Array, Image

GRAPHS = ("template.onnx", "search.onnx")


class Response(NamedTuple):
    """What a network sees in a search crop, for A anchors on a map of H x W cells."""

    scores: Array  # (A, H, W), from 0 to 1
    boxes: Array  # (A, H, W, 4): centre x, centre y, width, height, in crop pixels from the crop's centre
    features: Array  # (H', W', C) for the online branch; the score map's cells are its central ones
    stage_scores: Array  # (stages, A, H, W): the scores of each head before fusion


class Engine(Protocol):
    def template(self, crop: Image, size: Array) -> Array:
        """Encode a target whose width and height in `crop` are `size`."""

    def search(self, crop: Image, template: Array) -> Response:
        """Look for an encoded target in `crop`."""
