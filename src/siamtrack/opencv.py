"""A stand-in for OpenCV's trackers: replace `cv2.TrackerCSRT.create()` with `siamtrack.opencv.Tracker.create()`."""

from collections.abc import Iterable
from typing import Any

from siamtrack import tracker
from siamtrack.zoo import Name


class Tracker:
    """Takes BGR frames and gives boxes of whole pixels. The arguments are those of `siamtrack.Tracker`."""

    def __init__(self, model: Name = "base", **options: Any) -> None:
        self._tracker, self._score = tracker.Tracker(model, channels="bgr", **options), 0.0

    @classmethod
    def create(cls, model: Name = "base", **options: Any) -> Tracker:
        return cls(model, **options)

    def init(self, image: Any, boundingBox: Iterable[float]) -> bool:
        """Returns true, as OpenCV's older trackers do."""
        self._score = self._tracker.init(image, boundingBox).score
        return True

    def update(self, image: Any) -> tuple[bool, tuple[int, int, int, int]]:
        """Whether the target was found, and its box. If it was not, that is the last box that was trusted."""
        (x, y, w, h), self._score, lost = self._tracker.update(image)
        return not lost, (round(x), round(y), max(round(x + w) - round(x), 1), max(round(y + h) - round(y), 1))

    def getTrackingScore(self) -> float:
        return self._score


Tracker_create = Tracker.create
