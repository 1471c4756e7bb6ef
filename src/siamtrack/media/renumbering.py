"""Read frame numbers that siamtrack 0.2.1 stored.

It counted on past a hole in a video, took each page of a TIFF and each file of a folder for one frame, and knew fewer
kinds of times in names. `Footage.former_numbers` says which of today's frames each of its numbers means.
"""

import logging
import re
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

from siamtrack.media.folders import natural_order, unwrapped
from siamtrack.media.footage import Footage
from siamtrack.media.video import VideoFile

logger = logging.getLogger(__name__)
_ROUNDING = 1e-4  # seconds by which a stored time may differ


def former_file_order(paths: Sequence[Path]) -> list[Path]:
    ordered = []
    for _, files in groupby(paths, lambda path: path.parent):
        own = natural_order(list(files))
        names = [re.fullmatch(r"\D*(\d+\.(?:0|\d*[1-9]))\D*", path.stem) for path in own]
        times = {path: float(name[1]) for path, name in zip(own, names, strict=True) if name}
        ordered += sorted(own, key=times.__getitem__) if len(times) == len(own) else unwrapped(own)
    return ordered


def _agree(numbers: Sequence[int], times: Sequence[float], expected: Sequence[float]) -> bool:
    pairs = zip(numbers, times, strict=True)
    return all(number < len(expected) and abs(expected[number] - time) < _ROUNDING for number, time in pairs)


def current_numbers(footage: Footage, numbers: Sequence[int], times: Sequence[float], origin: object) -> list[int]:
    """Today's numbers for the rows of a file that states no version. Their times tell how they were counted."""
    former = footage.former_numbers()
    if max(numbers, default=0) >= len(former) or all(former[number] == number for number in numbers):
        return list(numbers)
    renumbered = [former[number] for number in numbers]
    if _agree(renumbered, times, footage.times):  # a video with a hole, after which only the times were right
        return renumbered
    if max(numbers) >= len(footage.times):  # the pages of a TIFF, which outnumber its frames
        return renumbered
    if not isinstance(footage, VideoFile):  # pictures had no times of their own
        message = "if siamtrack 0.2.1 or earlier wrote %s, track again: it numbered the frames of %s differently"
        logger.warning(message, origin, footage.name)
    return list(numbers)
