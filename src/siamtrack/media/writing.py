"""Write H.264 video that players and browsers accept."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

import av
import cv2

from siamtrack.errors import InputError
from siamtrack.files import replacing
from siamtrack.geometry import Box, Image
from siamtrack.media.reading import Frame

_CONTAINERS = {".mp4": "mp4", ".mov": "mov", ".mkv": "matroska"}
_TICK = Fraction(1, 90_000)
_TRACKED, _LOST = (40, 230, 70), (255, 60, 50)


@contextmanager
def video_writer(path: Path, fps: float) -> Iterator[Callable[[Frame], None]]:
    """Yield a function that adds a frame at its own time. The file appears when the block succeeds."""
    if path.suffix.lower() not in _CONTAINERS:
        raise InputError(f"{path}: a video's name must end in {', '.join(_CONTAINERS)}")
    with replacing(path) as scratch, av.open(str(scratch), "w", _CONTAINERS[path.suffix.lower()]) as container:
        options = {"preset": "ultrafast", "crf": "23"}
        stream = container.add_stream("h264", Fraction(max(fps, 0.001)).limit_denominator(1001), options)
        stream.codec_context.thread_type = "FRAME"  # so that encoding goes on beside tracking
        stream.codec_context.time_base = _TICK
        stream.codec_context.colorspace = 6  # BT.601, which the conversion from RGB uses; untagged HD would be misread
        last = -1

        def write(frame: Frame) -> None:
            nonlocal last
            height, width = frame.image.shape[:2]
            even = cv2.copyMakeBorder(frame.image, 0, height % 2, 0, width % 2, cv2.BORDER_REPLICATE)
            if last < 0:
                stream.codec_context.height, stream.codec_context.width = even.shape[:2]
            planes: Image = cv2.cvtColor(even, cv2.COLOR_RGB2YUV_I420)
            picture = av.VideoFrame.from_ndarray(planes, "yuv420p")
            picture.pts = last = max(last + 1, round(frame.time / _TICK))
            picture.time_base = _TICK
            container.mux(stream.encode(picture))

        yield write
        container.mux(stream.encode())


def draw_box(image: Image, box: Box, score: float, lost: bool) -> Image:
    """A copy of the picture with the box and its score on it."""
    drawn, colour = image.copy(), _LOST if lost else _TRACKED
    weight = max(1, round(max(image.shape[:2]) / 500))
    x, y, w, h = map(round, box)
    cv2.rectangle(drawn, (x, y, max(w, 1), max(h, 1)), colour, weight + 1)
    corner = max(x, 0), max(y - 4 * weight, 12 * weight)
    text = "lost" if lost else f"{score:.2f}"
    cv2.putText(drawn, text, corner, cv2.FONT_HERSHEY_SIMPLEX, 0.4 * weight, colour, weight, cv2.LINE_AA)
    return drawn
