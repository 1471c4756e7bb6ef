"""What a target's track so far says of the next candidate."""

import numpy as np

from siamtrack.core.geometry import Array, Box, edge_margin
from siamtrack.tracking.evidence import Evidence, Past

_EDGE = 0.1  # in sizes of the target: the margin under which its box may be cut
_EDGE_RATE = 0.02  # at which its whole size is forgotten while it stays there
_FIRST_MATCH = 0.85  # that is expected before there is any
_USUAL_RATE = 0.03
_RECENT_RATE = 0.25
_FADING = 0.985  # of a setback, a crowd or a jump, in each pass


def _toward(average: float, value: float, rate: float) -> float:
    return average + rate * (value - average)


class History:
    def __init__(self, box: Box, bounds: tuple[int, int]) -> None:
        self.past = Past()
        self.recent_match = _FIRST_MATCH
        self._accepted = 1  # the starting values count as one candidate
        self._whole_size = box.size
        self.see(box, bounds)

    def see(self, box: Box, bounds: tuple[int, int]) -> None:
        """The target has been seen in this box. If the frame's edge cuts that, the target goes on beyond it."""
        self.at_edge = edge_margin(box, bounds) < _EDGE
        if self.at_edge:
            size = np.maximum(box.size, self._whole_size)
            outward = np.sign(box.centre - np.divide(bounds, 2))
            self._whole_size = size + _EDGE_RATE * (box.size - size)
            box = Box.around(box.centre + outward * (size - box.size) / 2, size)
        else:
            self._whole_size = box.size
        self.last_box = box

    def correct(self, box: Box, bounds: tuple[int, int]) -> None:
        """Whatever went before, this box is right."""
        self.past = self.past._replace(setback=0.0, crowding=0.0, jump=0.0)
        self._whole_size = box.size
        self.see(box, bounds)

    def shift(self, camera: Array | None) -> None:
        """Call once a frame. The place may go outside the picture."""
        if camera is not None:
            x, y, w, h = self.last_box
            self.last_box = Box(x + float(camera[0]), y + float(camera[1]), w, h)

    def accept(self, evidence: Evidence, match: float) -> None:
        looks = evidence.looks
        past = self.past
        self._accepted += 1
        slow = max(1 / self._accepted, _USUAL_RATE)
        fast = max(slow, _RECENT_RATE)
        self.recent_match = _toward(self.recent_match, match, fast)
        self.past = Past(
            _toward(past.usual_siamese, looks.siamese, slow),
            _toward(past.usual_online, looks.online, slow),
            _toward(past.usual_first_online, looks.first_online, slow),
            _toward(past.usual_same, looks.same, slow),
            _toward(past.recent_siamese, looks.siamese, fast),
            _toward(past.recent_first_online, looks.first_online, fast),
            _toward(past.recent_same, looks.same, fast),
            max(_FADING * past.setback, 1 - match, evidence.search.was_lost),
            max(_FADING * past.crowding, looks.runner_up),
            max(_FADING * past.jump, evidence.whereabouts.step),
        )
