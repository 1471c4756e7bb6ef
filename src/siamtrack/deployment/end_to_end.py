"""Time whole runs over a video file: our command, and a plain loop with one of OpenCV's trackers."""

import re
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

from siamtrack.core.errors import RunError
from siamtrack.core.geometry import Box
from siamtrack.core.machine import cores
from siamtrack.core.optional import require_opencv
from siamtrack.evaluation.trackers.opencv import OpenCVChoice, OpenCVTracker
from siamtrack.zoo import Model

_FIRST_UPDATE = 2  # the line of output after the header and the given box
_MEMORY_INTERVAL = 50  # lines


class CommandCost(NamedTuple):
    seconds: float
    first_box_seconds: float
    peak_megabytes: float | None  # where the system tells it


def _peak_megabytes(process: int) -> float | None:
    try:
        status = Path(f"/proc/{process}/status").read_text()
    except OSError:
        return None
    peak = re.search(r"VmHWM:\s*(\d+)", status)
    return int(peak[1]) * 1024 / 1e6 if peak else None


def time_command(model: Model, video: Path, box: Box, device: str) -> CommandCost:
    """The cost of `siamtrack track`, from its launch."""
    options = ["--box", str(box), "--model", str(model.folder), "--device", device]
    if model.weights:
        options += ["--weights", str(model.weights)]
    command = [sys.executable, "-m", "siamtrack", "track", *options, "--", str(video)]
    first_box = 0.0
    memory = None
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as run:
        assert run.stdout and run.stderr
        for number, _ in enumerate(run.stdout):
            if number == _FIRST_UPDATE:
                first_box = time.perf_counter() - start
            if number % _MEMORY_INTERVAL == _FIRST_UPDATE:
                memory = _peak_megabytes(run.pid) or memory
        if run.wait():
            raise RunError(run.stderr.read().removeprefix("error: "))
    return CommandCost(time.perf_counter() - start, first_box, memory)


def opencv_loop(peer: OpenCVChoice, video: Path, box: Box) -> None:
    """What a user of OpenCV would write."""
    tracker = OpenCVTracker(peer, bgr=True, threads=cores())
    capture = require_opencv(peer.name).VideoCapture(str(video))
    _, frame = capture.read()
    tracker.init(frame, box)
    while True:
        more, frame = capture.read()
        if not more:
            break
        tracker.update(frame)
    capture.release()
