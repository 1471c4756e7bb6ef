"""Videos as other programs write them, and as accidents leave them."""

import av
import cv2
import numpy as np


def moving(count):
    """Small frames that all differ."""
    texture = cv2.blur(np.random.default_rng(0).integers(0, 255, (64, 96 + 2 * count, 3), np.uint8), (3, 3))
    return [np.ascontiguousarray(texture[:, 2 * number : 2 * number + 96]) for number in range(count)]


def encode(path, images, codec="h264", options=None, **tags):
    with av.open(path, "w", options={"movflags": "faststart"} if path.suffix == ".mp4" else {}) as container:
        height, width = images[0].shape[:2]
        stream = container.add_stream(codec, 25, options, width=width, height=height, **tags)
        for frame in [*map(av.VideoFrame.from_ndarray, images), None]:
            container.mux(stream.encode(frame))


def damage(path, numbers):
    """Overwrite some of the packets."""
    with av.open(path) as container:
        places = [(packet.pos, packet.size) for packet in container.demux()]
    with path.open("r+b") as file:
        for position, size in (places[number] for number in numbers):
            file.seek(position)
            file.write(b"\xff" * size)


def table(text):
    """The numbers of a result's CSV."""
    return np.loadtxt(text.splitlines(), delimiter=",", skiprows=1, usecols=range(9), ndmin=2)
