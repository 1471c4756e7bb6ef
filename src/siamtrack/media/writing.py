"""Write H.264 video that players and browsers accept."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from siamtrack.core.errors import InputError
from siamtrack.core.files import Rename, replacing
from siamtrack.core.geometry import Image

_CONTAINERS = {".mp4": "mp4", ".mov": "mov", ".mkv": "matroska"}
_TICK = Fraction(1, 90_000)


def check_video_name(path: Path) -> None:
    if path.suffix.lower() not in _CONTAINERS:
        raise InputError(f"{path}: a video's name must end in {', '.join(_CONTAINERS)}")


@contextmanager
def video_writer(path: Path, fps: float, rename: Rename | None = None) -> Iterator[Callable[[float, Image], None]]:
    """Yield a function that adds a frame at its own time. The file appears when the block succeeds."""
    check_video_name(path)
    kind = _CONTAINERS[path.suffix.lower()]
    layout = {} if kind == "matroska" else {"movflags": "faststart"}  # a browser can play it while it loads
    with replacing(path, rename) as scratch, av.open(str(scratch), "w", kind, layout) as container:
        options = {"preset": "ultrafast", "crf": "23"}
        stream = container.add_stream("h264", Fraction(max(fps, 0.001)).limit_denominator(1001), options)
        stream.codec_context.thread_type = "FRAME"  # so that encoding goes on beside tracking
        stream.codec_context.time_base = _TICK
        stream.codec_context.colorspace = 6  # BT.601, which the conversion from RGB uses; untagged HD would be misread
        last, start = -1, 0.0

        def write(time: float, image: Image) -> None:
            nonlocal last, start
            height, width = image.shape[:2]
            image = np.pad(image, [(0, height % 2), (0, width % 2), (0, 0)], "edge")
            if last < 0:
                stream.codec_context.height, stream.codec_context.width = image.shape[:2]
                start = time
            picture = av.VideoFrame.from_ndarray(image).reformat(format="yuv420p", dst_colorspace=5, dst_color_range=1)
            picture.pts = last = max(last + 1, round((time - start) / _TICK))
            picture.time_base = _TICK
            container.mux(stream.encode(picture))

        yield write
        container.mux(stream.encode())
