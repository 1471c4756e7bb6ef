"""Join the paths that were tracked from the two ends of a stretch between keyframes."""

from typing import NamedTuple

import numpy as np

from siamtrack.core.geometry import Array, Box, iou
from siamtrack.formats.rows import Row, State

AGREEMENT = 0.3  # the overlap at which two boxes are taken to be on one object
DOUBT = 0.5  # times the score of a frame in which the two paths are on different objects


def encoded(boxes: Array) -> Array:
    """Centres and the logarithms of sizes, in which boxes are blended."""
    return np.column_stack([boxes[:, :2] + boxes[:, 2:] / 2, np.log(boxes[:, 2:])])


def decoded(places: Array) -> Array:
    size = np.exp(places[:, 2:])
    return np.hstack([places[:, :2] - size / 2, size])


class _Path(NamedTuple):
    places: Array  # encoded boxes (N, 4)
    scores: Array
    found: Array
    trust: Array
    arrives: bool  # at the other keyframe

    def reversed(self) -> _Path:
        return _Path(self.places[::-1], self.scores[::-1], self.found[::-1], self.trust[::-1], self.arrives)


def _path(rows: list[Row], goal: Box) -> _Path:
    """From rows in the order they were tracked in. If they end on the goal, the drift that shows there is taken out."""
    places = encoded(np.array([row.box for row in rows]))
    scores = np.array([row.score for row in rows])
    found = np.array([not row.lost for row in rows])
    along = np.linspace(0, 1, len(rows))
    arrives = bool(found[-1] and iou(rows[-1].box, goal) > AGREEMENT)
    if arrives:
        drift = encoded(np.array([goal]))[0] - places[-1]
        places[:, :2] += along[:, None] * drift[:2] * np.exp(places[:, 2:] - places[-1, 2:])
        places[:, 2:] += along[:, None] * drift[2:]
    # A path that reaches the other keyframe has earned trust. One that does not is best near its own.
    weight = 2.0 if arrives else 1 - along
    return _Path(places, scores, found, np.where(found, scores * weight, 0), arrives)


def _uses_backward(ahead: _Path, behind: _Path, agree: Array) -> Array:
    """For each frame, whether the backward path is the better one."""
    lead = np.where(agree, 0, ahead.trust - behind.trust)
    switch = np.append(0, lead.cumsum()).argmax()
    after_switch = np.arange(len(agree)) >= switch
    # Where the chosen path is lost, the other stands in if it arrives.
    forward_stands_in = ~behind.found & ahead.found & ahead.arrives
    backward_stands_in = ~ahead.found & behind.found & behind.arrives
    return np.where(after_switch, ~forward_stands_in, backward_stands_in)


def merge(forward: list[Row], backward: list[Row]) -> list[Row]:
    """The rows between two keyframes. Both lists run from the first keyframe to the second, and include them.

    Where the paths agree they are blended. Where they differ, one has strayed, so the forward one is kept up to
    the frame that makes the scores' sum highest, and the backward one from there on. Masks are not blended: a frame
    gets that of the path with the greater share in its box.
    """
    shared = {row.frame for row in forward} & {row.frame for row in backward}
    forward = [row for row in forward if row.frame in shared]
    backward = [row for row in backward if row.frame in shared]
    ahead = _path(forward, backward[-1].box)
    behind = _path(backward[::-1], forward[0].box).reversed()

    both_found = ahead.found & behind.found
    agree = both_found & (iou(decoded(ahead.places), decoded(behind.places)) > AGREEMENT)
    uses_backward = _uses_backward(ahead, behind, agree)
    backward_share = np.where(agree, np.linspace(0, 1, len(forward)), np.where(uses_backward, 1.0, 0.0))
    boxes = decoded(ahead.places + backward_share[:, None] * (behind.places - ahead.places))
    scores = ahead.scores + backward_share * (behind.scores - ahead.scores)
    scores[both_found & ~agree] *= DOUBT
    found = np.where(uses_backward, behind.found, ahead.found)

    rows = [forward[0]]
    for place in range(1, len(forward) - 1):
        row = backward[place] if backward_share[place] > 0.5 else forward[place]
        row = row._replace(score=float(scores[place]))
        if found[place]:
            rows.append(row._replace(box=Box(*boxes[place].tolist()), state=State.TRACKED))
        else:
            rows.append(row._replace(box=rows[-1].box, state=State.LOST, rle=""))
    return rows[1:]
