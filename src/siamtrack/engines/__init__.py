"""Engines run a network on NumPy arrays. They hold no target's state, so one engine can serve many targets."""

from abc import ABC, abstractmethod
from typing import NamedTuple, Protocol

from siamtrack.core.geometry import Array, Image
from siamtrack.imaging.picture import Colour, Picture


class Response(NamedTuple):
    """What a network sees in a search crop, for A anchors on a map of H x W cells."""

    scores: Array  # (A, H, W), from 0 to 1
    boxes: Array  # (A, H, W, 4): centre x, centre y, width, height, in crop pixels from the crop's centre
    features: Array  # (H', W', C) for the online branch; the score map's cells are its central ones
    stage_scores: Array  # (stages, A, H, W): the scores of each head before fusion


class Query(NamedTuple):
    """A window of a frame, and an encoded target to look for in it."""

    centre: Array
    size: Array  # that the target is expected to have
    zoom: Array  # crop pixels for each pixel of the frame, across and down
    side: int
    fill: Colour
    template: Array
    first: bool = False  # whether that is the template which the user gave, and not the updated one

    @property
    def extent(self) -> Array:
        """The window's width and height in the frame."""
        return self.side / self.zoom

    def crop(self, picture: Picture) -> Image:
        return picture.crop(self.centre, self.zoom, self.side, self.fill)

    def run(self, engine: Engine, picture: Picture) -> Response:
        return engine.search(self.crop(picture), self.template)

    def centres(self, response: Response) -> Array:
        """The centres of a response's boxes in the frame."""
        return self.centre + response.boxes[..., :2] / self.zoom


class Engine(Protocol):
    def template(self, crop: Image, size: Array) -> Array:
        """Encode a target whose width and height in `crop` are `size`."""

    def search(self, crop: Image, template: Array) -> Response:
        """Look for an encoded target in `crop`."""


class BatchEngine(ABC):
    """An engine that is faster for being asked about all of a frame's targets at once."""

    @abstractmethod
    def search_all(self, picture: Picture, queries: list[Query]) -> list[Response]: ...
