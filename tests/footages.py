"""Videos as other programs write them, and as accidents leave them."""

import os
from itertools import chain

import av
import numpy as np
from scipy.ndimage import uniform_filter


def moving(count):
    """Small frames that all differ."""
    texture = uniform_filter(np.random.default_rng(0).integers(0, 255, (64, 96 + 2 * count, 3), np.uint8), (3, 3, 1))
    return [np.ascontiguousarray(texture[:, 2 * number : 2 * number + 96]) for number in range(count)]


def encode(path, images, codec="h264", options=None, rate=25, **tags):
    with av.open(path, "w", options={"movflags": "faststart"} if path.suffix == ".mp4" else {}) as container:
        height, width = images[0].shape[:2]
        stream = container.add_stream(codec, rate, options, width=width, height=height, **tags)
        for frame in chain(map(av.VideoFrame.from_ndarray, images), [None]):
            container.mux(stream.encode(frame))
    if codec == "libsvtav1" and hasattr(os, "sched_setscheduler"):  # as root, it gives its caller real-time priority
        os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))


def shades(path):
    """Write 140 frames of 720p with one key frame, each a grey far from its neighbours', and return the greys."""
    levels = [20 + number * 37 % 211 for number in range(140)]
    options = {"preset": "ultrafast", "g": "250", "sc_threshold": "0", "qp": "5"}
    encode(path, [np.broadcast_to(np.uint8(level), (720, 1280, 3)) for level in levels], options=options)
    return levels


def damage(path, numbers):
    """Overwrite some of the packets."""
    with av.open(path) as container:
        places = [(packet.pos, packet.size) for packet in container.demux()]
    with path.open("r+b") as file:
        for position, size in (places[number] for number in numbers):
            file.seek(position)
            file.write(b"\xff" * size)


def wipe(path, filler=b"\0"):
    """Lose the third fifth of a file, container and all. An empty `filler` closes the hole."""
    data = path.read_bytes()
    fifth = len(data) // 5 // 188 * 188  # whole packets of a transport stream
    path.write_bytes(data[: 2 * fifth] + filler * fifth + data[3 * fifth :])


def table(text):
    """The numbers of a result's CSV."""
    return np.loadtxt(text.splitlines(), delimiter=",", skiprows=1, usecols=range(9), ndmin=2)
