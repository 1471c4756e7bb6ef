"""The figures that `siamtrack bench` prints."""

import re
import subprocess
import sys
import tempfile
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import cv2

from siamtrack.core.errors import RunError
from siamtrack.core.geometry import Box, Image
from siamtrack.core.machine import cores
from siamtrack.datasets.sequence import Dataset, Sequence
from siamtrack.deployment.timing import by_size, many_targets, seconds, stage_shares, take_turns
from siamtrack.evaluation.metrics.measure import Run
from siamtrack.evaluation.reports.tables import LABELS, Table
from siamtrack.evaluation.results.scoring import score_runs
from siamtrack.evaluation.trackers.factories import AnyTracker, OpenCVTracker, parse_opencv
from siamtrack.media.demo import generate_scene
from siamtrack.media.video import VideoFile
from siamtrack.media.writing import video_writer
from siamtrack.tracker import MultiTracker, Tracker
from siamtrack.zoo import Model

TARGETS = 20


def _bgr(images: Iterator[Image]) -> Iterator[Image]:
    return (cv2.cvtColor(image, cv2.COLOR_RGB2BGR) for image in images)


@dataclass
class Bench:
    """Without a data set, it runs on the demo's scene, and gives no accuracy."""

    models: dict[str, Model]
    peers: list[str]  # as they follow "opencv:"
    dataset: Dataset | None = None
    device: str = "cpu"
    frames: int = 150  # of the scene

    def __post_init__(self) -> None:
        self._peers = {f"opencv-{kind}": (kind, files) for kind, files in map(parse_opencv, self.peers)}
        self._sequences: list[Sequence] = (
            [each for each in self.dataset.sequences if each.present[0]] if self.dataset else []
        )
        self._scene = list(generate_scene(self.frames))
        self.points: dict[str, tuple[float, float]] = {}  # updates a second on one thread, and accuracy

    def _videos(self) -> Iterator[tuple[Iterator[Image], Box]]:
        for each in self._sequences:
            yield _bgr(frame.image for frame in each.frames()), Box(*each.boxes[0].tolist())
        if not self._sequences:
            yield _bgr(image for image, _ in self._scene), self._scene[0][1]

    def _tracker(self, model: Model, threads: int = 1) -> Tracker:
        return Tracker(model, threads=threads, channels="bgr", device=self.device)

    def updates(self, threads: int) -> Table:
        cv2.setNumThreads(threads)
        trackers: dict[str, AnyTracker] = {name: self._tracker(model, threads) for name, model in self.models.items()}
        trackers |= {name: OpenCVTracker(*peer, bgr=True) for name, peer in self._peers.items()}
        timings = take_turns(trackers, self._videos())
        yardstick = next(iter(self._peers or timings))
        header = ["Tracker", "Update (ms)", "A second", f"Times {yardstick}'s rate", "Init (ms)"]
        rows = {
            name: [
                name,
                f"{1e3 * update:.2f}",
                f"{1 / update:.0f}",
                f"{timings[yardstick].update / update:.2f}",
                f"{1e3 * init:.0f}",
            ]
            for name, (update, init, _) in timings.items()
        }
        if self.dataset and all(each.polygons is None and not each.first_only for each in self._sequences):
            names = [each.name for each in self._sequences]
            runs = {name: dict(zip(names, map(Run, each.boxes), strict=True)) for name, each in timings.items()}
            report = score_runs(Dataset(self.dataset.benchmark, self._sequences), runs)
            header.append(LABELS[report.metric])
            for name, row in rows.items():
                row.append(f"{(score := report.scores(name)[report.metric]):.3f}")
                self.points.setdefault(name, (1 / timings[name].update, score))
        return Table(f"Updates on {threads} thread{'s' * (threads > 1)}", header, list(rows.values()))

    def stages(self) -> Table:
        shares = {name: stage_shares(self._tracker(model), self._videos()) for name, model in self.models.items()}
        rows = [[name, *(f"{share:.0%}" for share in own.values())] for name, own in shares.items()]
        return Table("An update's stages", ["Model", *next(iter(shares.values()))], rows)

    def scaling(self) -> Table:
        cv2.setNumThreads(1)
        frames, box, rows = list(_bgr(image for image, _ in islice(self._scene, 60))), self._scene[0][1], []
        for name, model in self.models.items():
            single, many = self._tracker(model), MultiTracker(model, channels="bgr", device=self.device)
            sizes = by_size(single, frames, box)
            rows.append([name, *(f"{1e3 * each:.2f}" for each in sizes.values())])
            rows[-1].append(f"{many_targets(single, many, frames, box, TARGETS):.2f}")
        header = [
            "Model",
            *(f"{name} (ms)" for name in sizes),
            f"{TARGETS} targets on {cores()} cores, over one by one",
        ]
        return Table("Larger frames, larger boxes and more targets, on the demo's scene", header, rows)

    def end_to_end(self, video: Path | None, box: Box | None) -> Table:
        """On a file, or else on the demo's scene in 1080p."""
        cv2.setNumThreads(cores())
        with tempfile.TemporaryDirectory() as folder:
            if video is None or box is None:
                video, box = Path(folder, "scene.mp4"), Box(*(3 * value for value in self._scene[0][1]))
                with video_writer(video, 30) as write:
                    for number, (image, _) in enumerate(self._scene + self._scene[::-1]):
                        write(number / 30, cv2.resize(image, None, fx=3, fy=3))
            rows = [["Decoding alone", f"{seconds(deque, VideoFile(video), 0):.2f}", "-", "-"]]
            rows += [[name, *_run_command(model, video, box, self.device)] for name, model in self.models.items()]
            for name, peer in islice(self._peers.items(), 1):
                rows.append([f"{name} with VideoCapture", f"{seconds(_plain_loop, peer, video, box):.2f}", "-", "-"])
        return Table(f"End to end, on {video.name}", ["", "Wall time (s)", "First box (s)", "Peak memory (MB)"], rows)


def _plain_loop(peer: tuple[str, tuple[Path, ...]], video: Path, box: Box) -> None:
    capture, tracker = cv2.VideoCapture(str(video)), OpenCVTracker(*peer, bgr=True)
    tracker.init(capture.read()[1], box)
    while (read := capture.read())[0]:
        tracker.update(read[1])


def _run_command(model: Model, video: Path, box: Box, device: str) -> list[str]:
    """The times of `siamtrack track` from its launch, and where the system tells it, its memory."""
    options = ["--box", str(box), "--model", str(model.folder), "--device", device]
    options += ["--weights", str(model.weights)] * bool(model.weights)
    start, first, memory = time.perf_counter(), 0.0, "-"
    command = [sys.executable, "-m", "siamtrack", "track", *options, "--", str(video)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as run:
        assert run.stdout and run.stderr
        for number, _ in enumerate(run.stdout):
            first = time.perf_counter() - start if number == 2 else first  # after the header and the given box
            with suppress(OSError):
                if number % 50 == 2 and (
                    peak := re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{run.pid}/status").read_text())
                ):
                    memory = f"{int(peak[1]) * 1024 / 1e6:.0f}"
        if run.wait():
            raise RunError(run.stderr.read().removeprefix("error: "))
    return [f"{time.perf_counter() - start:.2f}", f"{first:.2f}", memory]
