"""Choose one box from a network's response, with SiamRPN++'s penalties."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from siamtrack.core.geometry import Array, cell_offsets, context_size
from siamtrack.core.spec import Settings
from siamtrack.engines import Response


class Pick(NamedTuple):
    centre: Array  # crop pixels from the crop's centre
    size: Array
    siamese: float  # each branch's score from 0 to 1, without penalties
    online: float
    trust: float  # the penalised Siamese score, which paces the change of size
    rival: float

    @property
    def match(self) -> float:
        """The online classifier comes to like whatever it is left on, so a good match needs both branches to agree."""
        return math.sqrt(self.siamese * self.online)


@cache
def _window(cells: int) -> Array:
    """A Hann window that peaks on the crop's centre."""
    hann = 0.5 + 0.5 * np.cos(np.pi * cell_offsets(cells, 1) / (cells // 2))
    return np.outer(hann, hann)


def pick(response: Response, online: Array | None, size: Array, settings: Settings, windowed: bool = True) -> Pick:
    """The best box for a target whose last size in crop pixels was `size`. A window favours the crop's centre."""
    widths, heights = response.boxes[..., 2], response.boxes[..., 3]
    growth = context_size(widths, heights) / float(context_size(*size))
    reshaping = widths / heights * float(size[1] / size[0])
    change = np.maximum(growth, 1 / growth) * np.maximum(reshaping, 1 / reshaping)
    penalised = response.scores * np.exp(-settings.penalty * (change - 1))
    # SiamOT's equation 15. All anchors of a cell share its online score.
    ranking = penalised if online is None else penalised + settings.online_weight * (online - penalised)
    if windowed:
        ranking = ranking + settings.window_weight * (_window(widths.shape[-1]) - ranking)
    best = np.unravel_index(ranking.argmax(), ranking.shape)
    # The window and the online map choose the object. With voting, the cells that see it then settle its box.
    reach = int(settings.box_voting)
    near = (slice(None) if reach else best[0], *(slice(max(i - reach, 0), i + reach + 1) for i in best[1:]))
    boxes, chosen = response.boxes[near].reshape(-1, 4), response.boxes[best]
    agree = np.abs(boxes - chosen).sum(1) < 0.35 * (chosen[2] + chosen[3])
    scores = response.scores[near].ravel()[agree].astype(float)
    votes = scores**2 + 1e-12
    box, siamese, trust = votes @ boxes[agree] / votes.sum(), scores.max(), penalised[near].ravel()[agree].max()
    elsewhere = response.scores.copy()
    elsewhere[:, max(best[1] - 1, 0) : best[1] + 2, max(best[2] - 1, 0) : best[2] + 2] = 0
    rival = float(elsewhere.max())
    learned = siamese if online is None else min(max(float(online[best[1:]]), 0), 1)
    return Pick(box[:2], box[2:], float(siamese), float(learned), float(trust), rival)
