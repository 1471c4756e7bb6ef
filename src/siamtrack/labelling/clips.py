"""Find videos, and choose the short clips of each that are labelled."""

import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from siamtrack.core.errors import InputError
from siamtrack.core.files import content_signature
from siamtrack.labelling.store import RECORDS
from siamtrack.media import open_footage
from siamtrack.media.folders import IMAGE_SUFFIXES, list_files
from siamtrack.media.video import VIDEO_SUFFIXES

FEWEST_FRAMES = 4  # of a clip, and of a track
_RATE = 6  # frames a second. At a camera's own rate, neighbours cost as much and show nothing new
_GOLDEN_RATIO = (1 + math.sqrt(5)) / 2
_LONGEST_STEM = 40  # characters


class SourceClip(NamedTuple):
    video: Path
    signature: str  # of the video's content
    numbers: range  # of its frames in the video

    @property
    def name(self) -> str:
        stem = re.sub(r"[^\w-]+", "_", self.video.stem)[:_LONGEST_STEM]
        return f"{stem}-{self.signature[:6]}-{self.numbers.start:06d}"


def _videos_under(top: Path) -> Iterator[Path]:
    for folder, inner, _ in top.walk():
        if RECORDS in inner:  # clips that were labelled are not new footage
            inner.clear()
            continue
        inner[:] = sorted(each for each in inner if not each.startswith((".", "__MACOSX")))
        if videos := list_files(folder, VIDEO_SUFFIXES):
            yield from videos
        elif len(list_files(folder, IMAGE_SUFFIXES)) >= FEWEST_FRAMES:
            yield folder


def find_videos(path: Path) -> list[Path]:
    """A file itself, or the videos and the folders of frames at any depth in a folder."""
    if not path.exists():
        raise InputError(f"{path} does not exist")
    videos = [path] if path.is_file() else list(_videos_under(path))
    if not videos:
        raise InputError(f"{path} holds no videos and no folders of frames")
    return [video.resolve() for video in videos]


def spread_clips(frames: int, fps: float, length: int, most: int) -> list[range]:
    """The frame numbers of clips that do not overlap. A larger `most` gives the same clips and more."""
    step = max(1, min(round(fps / _RATE), frames // length))
    span = step * length
    # The fractions of the golden ratio's multiples are evenly spread, however many of the smallest are taken.
    places = sorted(range(max(frames // span, 1)), key=lambda place: place * _GOLDEN_RATIO % 1)[:most]
    return [range(place * span, min((place + 1) * span, frames), step) for place in sorted(places)]


def clips_of(video: Path, length: int, most: int) -> list[SourceClip]:
    footage = open_footage(video)
    frames = len(footage.times)
    if frames < FEWEST_FRAMES:
        raise InputError(f"{video} is too short: a track needs {FEWEST_FRAMES} frames, and it has {frames}")
    signature = content_signature(footage.paths)
    return [SourceClip(video, signature, numbers) for numbers in spread_clips(frames, footage.fps, length, most)]
