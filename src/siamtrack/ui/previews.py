"""Small pictures of the frames that are slow to reach, to be shown while the full ones are decoded."""

import math
import shutil
import tempfile
import threading
from collections import Counter

import numpy as np

from siamtrack.media.footage import Footage, Frame
from siamtrack.media.stills import encode_image

QUICK_PIXELS = 70_000_000  # from one key frame to the next, up to which all are quick to reach: 33 frames of 1080p
PIXELS = 640 * 360  # of one preview
ALL_PIXELS = 5_000_000_000  # of all together, so a longer video has smaller ones
MOST_BYTES = 1_000_000_000
QUALITY = 70


class Previews:
    """They are kept in a file without a name, which goes with the process however that ends."""

    def __init__(self, footage: Footage) -> None:
        count = len(footage.times)
        pixels = math.prod(footage.size)
        entries = list(map(footage.entry, range(count)))
        lengths = Counter(entries)
        self._lacking = bytearray(lengths[entry] * pixels > QUICK_PIXELS for entry in entries)
        self._total = self._lacking.count(1)
        zoom = math.sqrt(min(PIXELS, pixels, ALL_PIXELS / max(self._total, 1)) / pixels)
        self._size = math.ceil(footage.size[0] * zoom), math.ceil(footage.size[1] * zoom)
        self._places = np.zeros((count, 2), np.int64)  # offset and length
        self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        self._lock = threading.Lock()
        self._room = min(MOST_BYTES, shutil.disk_usage(tempfile.gettempdir()).free // 4)  # the project needs room too

    @property
    def progress(self) -> float:
        """From 0 to 1, when no more will be made."""
        return 1 - self._lacking.count(1) / max(self._total, 1)

    def first_lacking(self) -> int | None:
        number = self._lacking.find(1)
        return number if number >= 0 else None

    def pass_over(self, number: int) -> None:
        self._lacking[number] = 0

    def add(self, frame: Frame) -> None:
        """Make this frame's preview, if it lacks one."""
        if frame.number >= len(self._lacking) or not self._lacking[frame.number]:
            return
        data = encode_image(frame.picture.scaled(self._size), quality=QUALITY)
        with self._lock:
            try:
                offset = self._file.seek(0, 2)
                stored = offset + len(data) <= self._room and self._file.write(data) == len(data)
            except OSError:
                stored = False
            if stored:
                self._places[frame.number] = offset, len(data)
                self._lacking[frame.number] = 0
            else:  # the other frames are only slower to show
                self._lacking = bytearray(len(self._lacking))

    def get(self, number: int) -> bytes | None:
        with self._lock:
            offset, length = self._places[number].tolist()
            self._file.seek(offset)
            return self._file.read(length) or None

    def close(self) -> None:
        self._file.close()
