"""Choose one box from a network's response, with SiamRPN++'s penalties."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from siamtrack.core.geometry import Array, cell_offsets, context_size
from siamtrack.core.spec import Settings
from siamtrack.engines import Response


class Peak(NamedTuple):
    centre: Array  # crop pixels from the crop's centre
    size: Array
    cell: tuple[int, int]  # its row and column
    siamese: float  # each branch's score from 0 to 1, without penalties
    online: float
    penalised: float  # the Siamese score with its penalty, which paces the change of size
    runner_up: float  # the best Siamese score away from the peak

    @property
    def match(self) -> float:
        """The online classifier comes to like whatever it is left on, so a good match needs both branches to agree."""
        return math.sqrt(self.siamese * self.online)


@cache
def _window(cells: int) -> Array:
    """A Hann window that peaks on the crop's centre."""
    hann = 0.5 + 0.5 * np.cos(np.pi * cell_offsets(cells, 1) / (cells // 2))
    return np.outer(hann, hann)


def _penalised_scores(response: Response, size: Array, penalty: float) -> Array:
    """Lower for each box the more its size and shape differ from `size`."""
    widths = response.boxes[..., 2]
    heights = response.boxes[..., 3]
    growth = context_size(widths, heights) / float(context_size(*size))
    reshaping = widths / heights * float(size[1] / size[0])
    change = np.maximum(growth, 1 / growth) * np.maximum(reshaping, 1 / reshaping)
    return response.scores * np.exp(-penalty * (change - 1))


def find_peak(response: Response, online: Array | None, size: Array, settings: Settings, windowed: bool = True) -> Peak:
    """The best box for a target whose last size in crop pixels was `size`. A window favours the crop's centre."""
    penalised = _penalised_scores(response, size, settings.penalty)
    ranking = penalised
    if online is not None:  # SiamOT's equation 15. All anchors of a cell share its online score
        ranking = ranking + settings.online_weight * (online - ranking)
    if windowed:
        ranking = ranking + settings.window_weight * (_window(ranking.shape[-1]) - ranking)
    anchor, row, column = map(int, np.unravel_index(ranking.argmax(), ranking.shape))
    neighbours = np.s_[:, max(row - 1, 0) : row + 2, max(column - 1, 0) : column + 2]

    # The window and the online map choose the object. With voting, the cells that see it then fix its box.
    voters = neighbours if settings.box_voting else np.s_[anchor : anchor + 1, row : row + 1, column : column + 1]
    boxes = response.boxes[voters].reshape(-1, 4)
    chosen = response.boxes[anchor, row, column]
    agree = np.abs(boxes - chosen).sum(1) < 0.35 * (chosen[2] + chosen[3])
    scores = response.scores[voters].ravel()[agree].astype(float)
    votes = scores**2 + 1e-12
    box = votes @ boxes[agree] / votes.sum()

    elsewhere = response.scores.copy()
    elsewhere[neighbours] = 0
    siamese = float(scores.max())
    return Peak(
        centre=box[:2],
        size=box[2:],
        cell=(row, column),
        siamese=siamese,
        online=siamese if online is None else min(max(float(online[row, column]), 0.0), 1.0),
        penalised=float(penalised[voters].ravel()[agree].max()),
        runner_up=float(elsewhere.max()),
    )
