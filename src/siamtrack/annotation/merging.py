"""Join the paths that were tracked from the two ends of a stretch between keyframes."""

import numpy as np

from siamtrack.core.geometry import Array, Box, iou
from siamtrack.formats.rows import Row

AGREEMENT = 0.3  # the overlap at which two boxes are taken to be on one object
DOUBT = 0.5  # times the score of a frame in which the two paths are on different objects


def _encoded(boxes: Array) -> Array:
    return np.column_stack([boxes[:, :2] + boxes[:, 2:] / 2, np.log(boxes[:, 2:])])


def _corrected(rows: list[Row], goal: Box) -> tuple[Array, bool]:
    """A path's boxes, and whether it ends on the other keyframe. If so, the drift that it shows there is taken out."""
    path, end = _encoded(np.array([row.box for row in rows])), _encoded(np.array([goal]))[0]
    arrives = not rows[-1].lost and bool(iou(rows[-1].box, goal) > AGREEMENT)
    if arrives:
        along, error = np.linspace(0, 1, len(rows))[:, None], end - path[-1]
        path[:, :2] += along * error[:2] * np.exp(path[:, 2:] - path[-1, 2:])
        path[:, 2:] += along * error[2:]
    return path, arrives


def _boxes(path: Array) -> Array:
    size = np.exp(path[:, 2:])
    return np.hstack([path[:, :2] - size / 2, size])


def merge(forward: list[Row], backward: list[Row]) -> list[Row]:
    """The rows between two keyframes. Both lists run from the first keyframe to the second, and include them.

    Where the paths agree they are blended. Where they differ, one has strayed, so the forward one is kept up to
    the frame that makes the scores' sum highest, and the backward one from there on.
    """
    shared = {row.frame for row in forward} & {row.frame for row in backward}
    forward, backward = ([row for row in rows if row.frame in shared] for rows in (forward, backward))
    (ahead, ahead_arrives), (behind, behind_arrives) = (
        _corrected(forward, backward[-1].box),
        _corrected(backward[::-1], forward[0].box),
    )
    behind, along = behind[::-1], np.linspace(0, 1, len(forward))
    scores = np.array([[row.score for row in rows] for rows in (forward, backward)])
    found = ~np.array([[row.lost for row in rows] for rows in (forward, backward)])
    agree = found.all(0) & (iou(_boxes(ahead), _boxes(behind)) > AGREEMENT)

    # A path that reaches the other keyframe has earned trust. One that does not is best near its own.
    trust = (
        scores
        * found
        * [1 + ahead_arrives - (not ahead_arrives) * along, behind_arrives + np.maximum(along, behind_arrives)]
    )
    switch = np.concatenate([[0], np.cumsum((trust[0] - trust[1]) * ~agree)]).argmax()
    second = np.arange(len(forward)) >= switch
    # Where the chosen path is lost, the other stands in if it has earned that.
    second = np.where(second, found[1] | ~(found[0] & ahead_arrives), ~found[0] & found[1] & behind_arrives)
    share = np.where(agree, along, second)
    boxes = _boxes(ahead + share[:, None] * (behind - ahead))
    score = (scores[0] + share * (scores[1] - scores[0])) * np.where(found.all(0) & ~agree, DOUBT, 1)
    lost = ~agree & ~np.where(second, found[1], found[0])

    rows = [forward[0]]
    for row, box, value, gone in list(zip(forward, boxes.tolist(), score.tolist(), lost.tolist(), strict=True))[1:-1]:
        rows.append(row._replace(box=rows[-1].box if gone else Box(*box), score=value, lost=gone))
    return rows[1:]
