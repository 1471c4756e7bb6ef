"""The one path from frames and rows to video files."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from siamtrack.core.files import Rename
from siamtrack.formats.rows import Row
from siamtrack.media.footage import Footage
from siamtrack.media.originals import Original, YuvConverter, YuvFrame
from siamtrack.media.video import VideoFile
from siamtrack.media.writing import DRAFT, Quality, VideoWriter, open_writer

# Makes a clip's picture from a frame's number, pixels and rows, and leaves the pixels as they were.
Effect = Callable[[int, YuvFrame, list[Row]], YuvFrame]


class Clip(NamedTuple):
    path: Path
    effect: Effect
    quality: Quality
    frames: range | None = None  # all that are given, if None


class ClipWriter(ExitStack):
    """Writes some clips side by side, so that each frame is decoded once. They appear when its block succeeds."""

    def __init__(self, footage: Footage, clips: Sequence[Clip], rename: Rename | None = None) -> None:
        super().__init__()
        self._footage = footage
        self._clips = clips
        self._rename = rename
        self._writers: dict[Path, VideoWriter] = {}
        self._converters = {deep: YuvConverter(deep) for deep in (False, True)}

    def _open(self, clip: Clip, time: float) -> VideoWriter:
        """Not before the clip's first frame, since a live source's rate is known only then."""
        footage = self._footage
        sound = self.enter_context(footage.open_sound(time)) if isinstance(footage, VideoFile) else None
        return self.enter_context(open_writer(clip.path, footage.playback_fps, clip.quality, sound, self._rename))

    def add(self, original: Original, rows: list[Row]) -> None:
        pictures: dict[bool, YuvFrame] = {}
        for clip in self._clips:
            if clip.frames is not None and original.number not in clip.frames:
                continue
            if clip.path not in self._writers:
                self._writers[clip.path] = self._open(clip, original.time)
            deep = clip.quality != DRAFT  # browsers play only eight bits of H.264
            if deep not in pictures:
                pictures[deep] = self._converters[deep](original.pixels)
            self._writers[clip.path].write(original.time, clip.effect(original.number, pictures[deep], rows))
