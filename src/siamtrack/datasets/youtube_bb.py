"""YouTube-BoundingBoxes: its CSV, and whichever of its videos were downloaded, each named by its YouTube id."""

import csv
import logging
from collections import defaultdict
from pathlib import Path

import numpy as np
from tqdm import tqdm

from siamtrack.core.errors import InputError
from siamtrack.datasets.objects import LabelledObject, Scene
from siamtrack.datasets.unpacking import unpack
from siamtrack.media.video import VIDEO_SUFFIXES, VideoFile

logger = logging.getLogger(__name__)
Objects = dict[tuple[str, str], dict[int, list[float]]]  # (category, object id) -> milliseconds -> box


def _read_labels(file: Path, videos: dict[str, Path]) -> dict[str, Objects]:
    labels: dict[str, Objects] = defaultdict(lambda: defaultdict(dict))
    gone = set()
    with file.open(encoding="utf-8-sig", newline="") as text:
        for line, row in enumerate(csv.reader(text), 1):
            if not any(row):
                continue
            try:
                video, time, _, category, identity, presence, *corners = row
                x0, x1, y0, y1 = map(float, corners)
                if video not in videos:
                    gone.add(video)
                elif presence.lower() == "present":
                    labels[video][category, identity][int(time)] = [x0, y0, x1 - x0, y1 - y0]
            except ValueError:
                raise InputError(f"{file}, line {line}: not a row of YouTube-BB's ten columns") from None
    if gone:
        logger.warning("%d of the videos that %s lists are not there, such as %s", len(gone), file, min(gone))
    return labels


def read_youtube_bb(path: Path, cache: Path) -> list[Scene]:
    """Read a CSV, or a folder's `yt_bb_detection_train.csv`. The videos may be anywhere beneath its folder."""
    file = path / "yt_bb_detection_train.csv" if path.is_dir() else path
    videos = {video.stem: video for video in file.parent.rglob("*") if video.suffix.lower() in VIDEO_SUFFIXES}
    scenes = []
    for name, objects in tqdm(_read_labels(file, videos).items(), "reading videos", leave=False, disable=None):
        times = sorted({time for boxes in objects.values() for time in boxes})
        frames = VideoFile(videos[name]).frames_at(time / 1000 for time in times)
        pictures = dict(zip(times, unpack(videos[name], frames, times, cache), strict=True))
        scene = []
        for (category, _), boxes in objects.items():
            order = sorted(boxes)
            rows = np.array([boxes[time] for time in order], np.float32)
            scene.append(
                LabelledObject([pictures[time] for time in order], rows, category, relative=True, bounds=(1, 1))
            )
        scenes.append(scene)
    return scenes
