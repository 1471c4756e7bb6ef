"""The tracker loop for one target, shared by every model."""

from typing import NamedTuple

import cv2
import numpy as np

from siamtrack.engines import Engine, Response
from siamtrack.geometry import Array, Box, Image, context_size, crop, mean_colour
from siamtrack.spec import ModelSpec
from siamtrack.tracking.attention import AttentionClassifier
from siamtrack.tracking.online import OnlineClassifier, first_samples, gaussian_label
from siamtrack.tracking.picking import Pick, pick
from siamtrack.tracking.ridge import RidgeClassifier
from siamtrack.tracking.scan import palette, widening_scan

SMALLEST_SIDE = 6.0  # pixels; a first box that is smaller sets its own limit
FIRST_TEMPLATE_SHARE = 0.75  # of what a gated update moves toward
LIKENESS = 0.85  # of colours, for a candidate far from where the target was lost
SCAN_DELAY = 3  # frames lost before the search widens, since most occlusions are shorter
SCAN_SPACING = 0.7  # between windows, as a share of their side
_CLASSIFIERS: dict[str, type[RidgeClassifier] | type[AttentionClassifier]] = {
    "ridge": RidgeClassifier,
    "attention": AttentionClassifier,
}
_UPRIGHT = np.eye(2)


class Result(NamedTuple):
    """Where the target is in one frame."""

    box: Box  # while the target is lost, the last box that was trusted
    score: float  # from 0 to 1
    lost: bool


class Look(NamedTuple):
    """What the last update saw, for heat maps."""

    crop: Image
    response: Response
    online: Array | None


class Target:
    """All that is known of one target. Frames are RGB, or BGR if `bgr` is set."""

    def __init__(self, engine: Engine, spec: ModelSpec, frame: Image, box: Box, bgr: bool = False) -> None:
        self._engine, self._network, self._settings, self._bgr = engine, spec.network, spec.settings, bgr
        self._fill = mean_colour(frame)
        self._centre, self._size = box.centre, np.maximum(box.size, 1.0)
        self._smallest = np.minimum(self._size, SMALLEST_SIDE)
        self._box, self._frames, self._frames_lost = box, 0, 0
        self._first_template = self._template = self._encode(frame)
        self._classifier = self._first_classifier(frame)
        self._palettes = [palette(frame, self._centre, self._size)] * 2  # the first, and the latest that was sure
        self.look: Look | None = None

    @property
    def _zoom(self) -> float:
        """Crop pixels for each pixel of the frame."""
        return self._network.template_size / context_size(*self._size)

    def _crop(self, frame: Image, centre: Array, side: int, pose: Array = _UPRIGHT) -> Image:
        image = crop(frame, centre, pose * self._zoom, side, self._fill)
        return cv2.cvtColor(image, cv2.COLOR_BGR2RGB) if self._bgr else image

    def _encode(self, frame: Image) -> Array:
        image = self._crop(frame, self._centre, self._network.template_size)
        return self._engine.template(image, self._size * self._zoom)

    def _first_classifier(self, frame: Image) -> OnlineClassifier | None:
        if (kind := _CLASSIFIERS.get(self._settings.online)) is None:
            return None
        side = self._network.search_size
        features, labels = first_samples(
            lambda pose, offset: self._crop(
                frame, self._centre - np.linalg.solve(pose * self._zoom, offset), side, pose
            ),
            lambda image: self._engine.search(image, self._template).features,
            kind.views,
            side,
            self._network.stride,
            self._size * self._zoom,
        )
        return kind(features, labels, self._settings)

    def _search(self, frame: Image, centre: Array, template: Array, windowed: bool = True) -> tuple[Pick, Array]:
        """The best box near `centre`, and its own centre in the frame."""
        image = self._crop(frame, centre, self._network.search_size)
        response, online = self._engine.search(image, template), None
        if self._classifier:
            rim = (len(response.features) - response.scores.shape[-1]) // 2
            online = self._classifier.score(response.features)[rim : -rim or None, rim : -rim or None]
        self.look = Look(image, response, online)
        best = pick(response, online, self._size * self._zoom, self._settings, windowed)
        return best, centre + best.centre / self._zoom

    def update(self, frame: Image) -> Result:
        settings, zoom, bounds = self._settings, self._zoom, np.array(frame.shape[1::-1])
        self._frames += 1
        best, centre = self._search(frame, self._centre, self._template, not self._frames_lost)
        if best.score < (settings.resume_threshold if self._frames_lost else settings.lost_threshold):
            if not (found := self._search_wider(frame, bounds)):
                return Result(self._box, best.score, True)
            best, centre = found
        self._frames_lost = 0

        rate = settings.size_rate * best.trust
        self._centre = np.clip(centre, 0, bounds)
        self._size = np.minimum(np.maximum(self._size + rate * (best.size / zoom - self._size), self._smallest), bounds)
        self._box = Box.around(self._centre, self._size)
        if self._classifier and self.look and best.score >= settings.learn_threshold:
            cells = len(self.look.response.features)
            self._classifier.learn(gaussian_label(cells, self._network.stride, best.centre, self._size * zoom))
        if self._frames % settings.template_interval == 0:
            self._update_template(frame, best.score)
            if settings.redetect and best.score > settings.template_threshold:
                self._palettes[1] = palette(frame, self._centre, self._size)
        return Result(self._box, best.score, False)

    def _search_wider(self, frame: Image, bounds: Array) -> tuple[Pick, Array] | None:
        """Search one more window, and confirm a candidate there against the first template."""
        settings = self._settings
        self._frames_lost += 1
        if self._frames_lost == 1:
            self._scan = widening_scan(self._centre, SCAN_SPACING * self._network.search_size / self._zoom, bounds)
        if not settings.redetect or self._frames_lost < SCAN_DELAY:
            return None
        candidate, centre = self._search(frame, next(self._scan), self._template, windowed=False)
        if candidate.score < settings.resume_threshold:
            return None
        best, centre = self._search(frame, centre, self._first_template)
        # The network pays little heed to colour, having been trained to bear changes of light.
        likeness = (np.stack(self._palettes) @ palette(frame, centre, best.size / self._zoom)).max()
        return (best, centre) if best.score >= settings.redetect_threshold and likeness >= LIKENESS else None

    def _update_template(self, frame: Image, score: float) -> None:
        settings = self._settings
        if settings.template_update == "overwrite":  # SiamOT's Algorithm 1
            self._template = self._encode(frame)
        elif settings.template_update == "gated" and score > settings.template_threshold:
            goal = FIRST_TEMPLATE_SHARE * self._first_template + (1 - FIRST_TEMPLATE_SHARE) * self._encode(frame)
            self._template = self._template + settings.template_rate * (goal - self._template)
