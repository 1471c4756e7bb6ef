"""Choose a few varied objects among the proposals: things, their parts, look-alikes, and small and thin ones."""

import math
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from siamtrack.core.geometry import iou
from siamtrack.labelling.proposals import Proposal

_LEAST_SCORE = 0.2
_LEAST_SHARE = 0.4  # of the best proposal's score
_WEIGHTS = {"thing": 1.0, "look-alike": 1.0, "part": 0.8, "small": 0.9, "thin": 0.8}
_REPEAT = 0.7  # on a kind's weight, for each time that it was picked
_INSIDE = 0.8  # the share of a part that lies in its whole
_SMALL = 0.06  # of the frame's side
_THIN = 10.0  # length over mean thickness
_LIKE_COLOUR = 35.0  # the distance between mean colours
_LIKE_SIZE = 1.5  # the ratio of widths, and of heights
_NEAR = 3.0  # in the objects' longer sides


class Pick(NamedTuple):
    proposal: Proposal
    kind: str


def _share_inside(part: Proposal, whole: Proposal) -> float:
    if iou(part.box, whole.box) == 0:
        return 0.0
    return np.count_nonzero(whole.mask.to_array()[part.mask.window] & part.mask.pixels) / part.mask.area


def _look_alike(one: Proposal, other: Proposal) -> bool:
    """Whether they are two objects of about one size and colour, side by side."""
    near = np.linalg.norm(one.box.centre - other.box.centre) < _NEAR * one.box.size.max()
    like_size = np.abs(np.log(one.box.size / other.box.size)).max() < math.log(_LIKE_SIZE)
    like_colour = np.linalg.norm(one.colour - other.colour) < _LIKE_COLOUR
    return bool(near and like_size and like_colour and iou(one.box, other.box) < 0.3)


def _own_kind(proposal: Proposal, proposals: list[Proposal]) -> str:
    larger = (other for other in proposals if other.mask.area > proposal.mask.area)
    if any(_share_inside(proposal, other) > _INSIDE for other in larger):
        return "part"
    box = proposal.box
    if (box.w**2 + box.h**2) / proposal.mask.area > _THIN:
        return "thin"
    width, height = proposal.mask.size
    return "small" if box.w * box.h < _SMALL**2 * width * height else "thing"


def picks(proposals: list[Proposal]) -> Iterator[Pick]:
    """The good proposals in the order in which to try them. A kind counts for less each time that it comes."""
    best_score = max((each.score for each in proposals), default=0)
    good = [each for each in proposals if each.score >= max(_LEAST_SCORE, _LEAST_SHARE * best_score)]
    kinds = {each: _own_kind(each, good) for each in good}
    counts: Counter[str] = Counter()
    while kinds:
        chosen = max(kinds, key=lambda each: each.score * _WEIGHTS[kinds[each]] * _REPEAT ** counts[kinds[each]])
        kind = kinds.pop(chosen)
        counts[kind] += 1
        yield Pick(chosen, kind)
        for other in list(kinds):
            if iou(other.box, chosen.box) > 0.5:
                del kinds[other]
            elif _look_alike(chosen, other):
                kinds[other] = "look-alike"
