"""Look further afield for a target that matches poorly where it was expected."""

import math

import numpy as np

from siamtrack.core.geometry import Array, Box, clamp
from siamtrack.core.spec import Settings
from siamtrack.engines import Query
from siamtrack.imaging.picture import Picture
from siamtrack.tracking.decision import Status, TrackingState
from siamtrack.tracking.observer import Candidate, Observer, Prior
from siamtrack.tracking.scan import Scan
from siamtrack.tracking.scene import Scene


class Redetector:
    def __init__(self, observer: Observer, smallest: Array, settings: Settings) -> None:
        self._observer = observer
        self._smallest = smallest
        self._settings = settings
        self._scan: Scan | None = None

    def reset(self) -> None:
        self._scan = None

    def first_query(self, picture: Picture, expected: Array) -> Query | None:
        """For a target that is gone: a window to search in place of the one where it is expected, if one is due."""
        if self._scan and self._scan.takes_first_pass():
            return self._scan.next(picture, expected)
        return None

    def search(self, scene: Scene, status: Status, prior: Prior, last: Box, doubted: bool) -> Candidate | None:
        """Use the frame's other passes on further windows, and confirm a candidate against the first template.

        `last` is the last trusted box. With `doubted`, the frame's first candidate will be taken if none beats it.
        """
        settings = self._settings
        candidates = self._observer.candidates
        needed = settings.redetect_threshold
        if doubted:
            needed = max(needed, candidates[0].score + settings.search.margin)
        promising = needed * settings.search.confirm_share
        if not self._scan and status.poor_frames >= settings.search.delay:
            appearance = self._observer.appearance
            self._scan = Scan(appearance, prior.centre, last.size, scene.picture.size, settings.search)

        def awaits_confirmation() -> bool:
            unjudged = status.state is TrackingState.GONE or len(candidates) > 1
            return unjudged and not candidates[-1].query.first and candidates[-1].score >= promising

        while len(candidates) < settings.search_passes:
            if awaits_confirmation():
                if confirmed := self._confirm(scene, candidates[-1].box, prior, needed):
                    return confirmed
            elif query := self._next_query(scene.picture, prior, last):
                self._observer.observe(scene, query, prior, windowed=False)
            else:
                return None
        if self._scan and not doubted and awaits_confirmation():
            self._scan.put_first(candidates[-1].box.centre, candidates[-1].query.size)
        return None

    def _confirm(self, scene: Scene, box: Box, prior: Prior, needed: float) -> Candidate | None:
        size = clamp(box.size, self._smallest, np.array(scene.picture.size))
        query = self._observer.appearance.query(box.centre, size, first=True)
        candidate = self._observer.observe(scene, query, prior, windowed=True)
        return candidate if candidate.score >= needed else None

    def _next_query(self, picture: Picture, prior: Prior, last: Box) -> Query | None:
        if self._scan:
            return None if self._scan.slowed else self._scan.next(picture, prior.centre)
        # Until the scan starts, only allow for a prediction that overshot.
        first, *others = self._observer.candidates
        if not others and math.hypot(*(last.centre - prior.centre) / first.query.extent) > 0.2:
            return self._observer.appearance.query(last.centre, prior.size)
        return None
