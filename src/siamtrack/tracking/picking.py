"""Choose one box from a network's response, with SiamRPN++'s penalties."""

from functools import cache
from typing import NamedTuple

import numpy as np

from siamtrack.engines import Response
from siamtrack.geometry import Array, cell_offsets, context_size
from siamtrack.spec import Settings


class Pick(NamedTuple):
    centre: Array  # crop pixels from the crop's centre
    size: Array
    score: float  # the Siamese and online scores mixed, without penalties
    trust: float  # the penalised Siamese score, which paces the change of size


@cache
def _window(cells: int) -> Array:
    """A Hann window that peaks on the crop's centre."""
    hann = 0.5 + 0.5 * np.cos(np.pi * cell_offsets(cells, 1) / (cells // 2))
    return np.outer(hann, hann)


def mix(siamese: Array, online: Array | None, weight: float) -> Array:
    """SiamOT's equation 15. All anchors of a cell share its online score."""
    return siamese if online is None else (1 - weight) * siamese + weight * online


def pick(response: Response, online: Array | None, size: Array, settings: Settings, windowed: bool = True) -> Pick:
    """The best box for a target whose last size in crop pixels was `size`. A window favours the crop's centre."""
    widths, heights = response.boxes[..., 2], response.boxes[..., 3]
    growth = context_size(widths, heights) / float(context_size(*size))
    reshaping = widths / heights * float(size[1] / size[0])
    change = np.maximum(growth, 1 / growth) * np.maximum(reshaping, 1 / reshaping)
    penalised = response.scores * np.exp(-settings.penalty * (change - 1))
    weight = settings.window_weight if windowed else 0.0
    ranking = (1 - weight) * mix(penalised, online, settings.online_weight) + weight * _window(widths.shape[-1])
    best = np.unravel_index(ranking.argmax(), ranking.shape)
    if settings.box_voting:
        # The window and the online map choose the object. The cells that see it then vote on its box.
        near = (slice(None), *(slice(max(index - 1, 0), index + 2) for index in best[1:]))
        boxes, chosen = response.boxes[near].reshape(-1, 4), response.boxes[best]
        agree = np.abs(boxes - chosen).sum(1) < 0.35 * (chosen[2] + chosen[3])
        votes = (np.square(response.scores[near].ravel(), dtype=float) + 1e-12) * agree
        box, siamese, trust = (
            votes @ boxes / votes.sum(),
            *((each[near].ravel() * agree).max() for each in (response.scores, penalised)),
        )
    else:
        box, siamese, trust = response.boxes[best].astype(float), response.scores[best], penalised[best]
    score = mix(siamese, None if online is None else online[best[1:]], settings.online_weight)
    return Pick(box[:2], box[2:], min(max(float(score), 0.0), 1.0), float(trust))
