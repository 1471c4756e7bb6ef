"""Short episodes cut from labelled videos and disturbed, so that a few clips show every way to lose a target."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from siamtrack.core.geometry import Array, Box, Image, is_present
from siamtrack.evaluation.studies import disturbances
from siamtrack.evaluation.studies.disturbances import Disturbance, Props, Shot

LENGTH = 60  # frames
_FEW_FRAMES = 30  # a video with no more has been thinned out, and is not sped up
_FIRST_LOOKS = {disturbances.nothing: 1, disturbances.new_pose: 3, disturbances.new_side: 2}
_CHANGES = {disturbances.nothing: 4, disturbances.new_light: 1, disturbances.new_pose: 2, disturbances.new_side: 2}
_EVENTS = {
    disturbances.nothing: 2,
    disturbances.cut_away: 1,
    disturbances.occlusion: 3,
    disturbances.look_alike: 3,
    disturbances.looking_away: 5,
    disturbances.walking_out: 2,
}


def _drawn(rng: np.random.Generator, weights: dict[Any, int], props: Props) -> Disturbance:
    chances = np.divide(list(weights.values()), sum(weights.values()))
    return list(weights)[rng.choice(len(weights), p=chances)](rng, props)


def episode(rng: np.random.Generator, images: list[Image], boxes: Array, props: Props) -> Iterator[Shot]:
    """Frames of one video at some speed, back and forth, with changes of looks and an event.

    In a long video, a target ends up far from its first looks. So one change fades out as another sets in.
    """
    labelled = np.flatnonzero(is_present(boxes))
    course = np.concatenate([labelled, labelled[-2:0:-1]])
    start = rng.integers(len(course))
    speed = rng.choice([1, 1, 2, 4]) if len(labelled) > _FEW_FRAMES else 1
    fading_end, rising_start, event_start = rng.integers([10, 5, 5], [25, 35, 25]).tolist()
    fading, rising, event = (_drawn(rng, weights, props) for weights in (_FIRST_LOOKS, _CHANGES, _EVENTS))
    for step in range(LENGTH):
        number = course[(start + speed * step) % len(course)]
        shot = Shot(images[number], Box(*boxes[number].tolist()))
        for disturb, age in (fading, fading_end - step), (rising, step - rising_start), (event, step - event_start):
            assert shot.box
            shot = disturb(shot.image, shot.box, age)
        yield shot
