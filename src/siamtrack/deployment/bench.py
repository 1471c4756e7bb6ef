"""The figures that `siamtrack bench` prints."""

import tempfile
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from siamtrack.core.geometry import Box, Image
from siamtrack.core.machine import cores
from siamtrack.datasets.sequence import Dataset
from siamtrack.deployment.end_to_end import opencv_loop, time_command
from siamtrack.deployment.timing import Timing, by_size, many_targets, seconds, stage_shares, take_turns
from siamtrack.evaluation.metrics.measure import Run
from siamtrack.evaluation.reports.tables import Table
from siamtrack.evaluation.reports.wording import METRICS, counted
from siamtrack.evaluation.results.comparison import Comparison
from siamtrack.evaluation.results.scoring import score_runs
from siamtrack.evaluation.trackers.factories import AnyTracker
from siamtrack.evaluation.trackers.opencv import OpenCVChoice, OpenCVTracker
from siamtrack.imaging.warps import resize
from siamtrack.media.demo import generate_scene
from siamtrack.media.video import VideoFile
from siamtrack.media.writing import video_writer
from siamtrack.tracker import MultiTracker, Tracker
from siamtrack.zoo import Model

TARGETS = 20
SCALING_FRAMES = 60
FULL_HD = 1920, 1080


def _bgr(images: Iterable[Image]) -> Iterator[Image]:
    """All trackers get the order that OpenCV's need, so that none pays for a conversion."""
    return (np.ascontiguousarray(image[..., ::-1]) for image in images)


@dataclass
class Bench:
    """Without a data set, it runs on the demo's scene, and gives no accuracy."""

    models: dict[str, Model]
    peers: list[OpenCVChoice]
    dataset: Dataset | None = None
    device: str = "cpu"
    frames: int = 150  # of the scene

    def __post_init__(self) -> None:
        self._sequences = [each for each in self.dataset.sequences if each.present[0]] if self.dataset else []
        scene = list(generate_scene(self.frames))
        self._scene = [image for image, _ in scene]
        self._scene_box = scene[0][1]
        self.points: dict[str, tuple[float, float]] = {}  # updates a second on one thread, and accuracy

    def _videos(self) -> Iterator[tuple[Iterator[Image], Box]]:
        for each in self._sequences:
            yield _bgr(frame.image for frame in each.frames()), Box(*each.boxes[0].tolist())
        if not self._sequences:
            yield _bgr(self._scene), self._scene_box

    def _tracker(self, model: Model, threads: int = 1) -> Tracker:
        return Tracker(model, threads=threads, channels="bgr", device=self.device)

    def _accuracy(self, timings: dict[str, Timing]) -> Comparison | None:
        """The scores of the timed runs, if the data set can score one pass."""
        if not self.dataset or not self._sequences:
            return None
        if any(each.polygons is not None or each.first_only for each in self._sequences):
            return None
        names = [each.name for each in self._sequences]
        runs = {name: dict(zip(names, map(Run, timing.boxes), strict=True)) for name, timing in timings.items()}
        return score_runs(Dataset(self.dataset.benchmark, self._sequences), runs)

    def updates(self, threads: int) -> Table:
        trackers: dict[str, AnyTracker] = {name: self._tracker(model, threads) for name, model in self.models.items()}
        trackers |= {peer.name: OpenCVTracker(peer, bgr=True, threads=threads) for peer in self.peers}
        timings = take_turns(trackers, self._videos())
        yardstick = self.peers[0].name if self.peers else next(iter(timings))
        header = ["Tracker", "Update (ms)", "A second", f"Times {yardstick}'s rate", "Init (ms)"]
        rows = {}
        for name, (update, init, _) in timings.items():
            relative = timings[yardstick].update / update
            rows[name] = [name, f"{1e3 * update:.2f}", f"{1 / update:.0f}", f"{relative:.2f}", f"{1e3 * init:.0f}"]
        if accuracy := self._accuracy(timings):
            header.append(METRICS[accuracy.metric].label)
            for name, row in rows.items():
                score = accuracy.scores(name)[accuracy.metric]
                row.append(f"{score:.3f}")
                self.points.setdefault(name, (1 / timings[name].update, score))
        return Table(f"Updates on {counted(threads, 'thread')}", header, list(rows.values()))

    def stages(self) -> Table:
        shares = {name: stage_shares(self._tracker(model), self._videos()) for name, model in self.models.items()}
        rows = [[name, *(f"{share:.0%}" for share in own.values())] for name, own in shares.items()]
        return Table("An update's stages", ["Model", *next(iter(shares.values()))], rows)

    def scaling(self) -> Table:
        frames = list(_bgr(self._scene[:SCALING_FRAMES]))
        rows = []
        for name, model in self.models.items():
            single = self._tracker(model)
            many = MultiTracker(model, channels="bgr", device=self.device)
            sizes = by_size(single, frames, self._scene_box)
            together = many_targets(single, many, frames, self._scene_box, TARGETS)
            rows.append([name, *(f"{1e3 * each:.2f}" for each in sizes.values()), f"{together:.2f}"])
        header = [
            "Model",
            *(f"{name} (ms)" for name in sizes),
            f"{TARGETS} targets on {counted(cores(), 'core')}, over one by one",
        ]
        return Table("Larger frames, larger boxes and more targets, on the demo's scene", header, rows)

    def _write_scene(self, video: Path) -> Box:
        """The scene in 1080p, there and back. Return its first box."""
        with video_writer(video, 30) as write:
            for number, image in enumerate(self._scene + self._scene[::-1]):
                write(number / 30, resize(image, FULL_HD))
        zoom = FULL_HD[0] / self._scene[0].shape[1]
        return Box(*(zoom * value for value in self._scene_box))

    def end_to_end(self, video: Path | None, box: Box | None) -> Table:
        """On a file, or else on the demo's scene."""
        with tempfile.TemporaryDirectory() as folder:
            if video is None or box is None:
                video = Path(folder, "scene.mp4")
                box = self._write_scene(video)
            rows = [["Decoding alone", f"{seconds(deque, VideoFile(video), 0):.2f}", "-", "-"]]
            for name, model in self.models.items():
                total, first_box, memory = time_command(model, video, box, self.device)
                rows.append([name, f"{total:.2f}", f"{first_box:.2f}", f"{memory:.0f}" if memory else "-"])
            if self.peers:
                total = seconds(opencv_loop, self.peers[0], video, box)
                rows.append([f"{self.peers[0].name} with VideoCapture", f"{total:.2f}", "-", "-"])
        return Table(f"End to end, on {video.name}", ["", "Wall time (s)", "First box (s)", "Peak memory (MB)"], rows)
