"""Track all the videos of a list, side by side, and carry on where an earlier run stopped."""

import hashlib
import logging
from collections import Counter
from concurrent.futures import Executor
from dataclasses import dataclass, field
from pathlib import Path

import cv2

from siamtrack.annotation.job import describe_faults
from siamtrack.annotation.outputs import write_result
from siamtrack.annotation.passes import follow
from siamtrack.annotation.plan import BOX_COLUMNS, plan_records
from siamtrack.core.errors import InputError, reason
from siamtrack.core.files import check_writable, partial_name, write_file
from siamtrack.core.pool import as_finished
from siamtrack.formats.annotation import Annotation
from siamtrack.formats.exports import SUFFIXES
from siamtrack.formats.rows import Rows
from siamtrack.formats.tables import Record, read_records
from siamtrack.media import open_footage
from siamtrack.tracker import MultiTracker
from siamtrack.zoo.portable import PortableModel

logger = logging.getLogger(__name__)
STAMP_VERSION = 1


@dataclass
class Tally:
    tracked: int = 0
    kept: int = 0  # from an earlier run
    failed: list[str] = field(default_factory=list)


def _read_list(path: Path) -> dict[Path, list[Record]]:
    """Each video's rows. Its path is taken from the list's own folder."""
    videos: dict[Path, list[Record]] = {}
    for record in read_records(path, ("video", *BOX_COLUMNS)):
        if not (name := record.cells.get("video")):
            raise InputError(f"{record.place}: the video is missing")
        videos.setdefault((path.parent / Path(name.replace("\\", "/")).expanduser()).resolve(), []).append(record)
    return videos


def _names(videos: list[Path]) -> dict[Path, str]:
    """A result is named after its video, and where that is not enough, after its folder and its path too."""
    taken = Counter(video.stem.lower() for video in videos)
    return {
        video: video.stem
        if taken[video.stem.lower()] == 1
        else f"{video.parent.name}-{video.stem}-{hashlib.sha256(bytes(video)).hexdigest()[:6]}"
        for video in videos
    }


def _stamp(video: Path, records: list[Record], model: PortableModel, kind: str, fps: float) -> str:
    files = sorted(video.rglob("*")) if video.is_dir() else [video] * video.exists()
    inputs = [(path.name, (status := path.stat()).st_size, status.st_mtime_ns) for path in files]
    digest = hashlib.sha256(repr([inputs, [record.cells for record in records], model.fingerprint, kind, fps]).encode())
    return f"{STAMP_VERSION} {digest.hexdigest()}"


def _track(model: PortableModel, video: Path, records: list[Record], fps: float) -> tuple[Annotation | None, list[str]]:
    """One video's rows, if it gave any, and what went wrong."""
    faults: list[str] = []
    try:
        footage = open_footage(video, fps)
        if footage.live:
            raise InputError(f"{video} is a camera, which never ends")
        plan, tracker = plan_records(footage, records), MultiTracker(model.find(), threads=1, device=model.device)
        rows = [row for step in follow(tracker, footage, plan, faults.append) for row in step.rows + step.revised]
        return plan.annotate(footage, Rows.of(rows)), faults
    except (InputError, OSError, cv2.error) as error:
        return None, [reason(error)]


def track_list(
    path: Path, folder: Path, model: PortableModel, kind: str, fps: float, pool: Executor | None = None
) -> Tally:
    """Write a result for each video into `folder`. A video that fails is reported, and does not stop the rest."""
    videos, tally = _read_list(path), Tally()
    results = {video: folder / f"{name}{SUFFIXES[kind]}" for video, name in _names(list(videos)).items()}
    markers = {video: folder / ".siamtrack" / f"{result.name}.stamp" for video, result in results.items()}
    stamps = {video: _stamp(video, records, model, kind, fps) for video, records in videos.items()}
    check_writable(next(iter(markers.values())))

    def fail(video: Path, message: str) -> None:
        tally.failed.append(video.name)
        logger.warning("failed: %s", message if video.name in message else f"{video}: {message}")

    jobs = {}
    for video, result in results.items():
        if result.exists() and not markers[video].exists():
            fail(video, f"{result} is there already, and not from a batch")
        elif result.exists() and markers[video].read_text() == stamps[video]:
            tally.kept += 1
        else:
            jobs[video] = model, video, videos[video], fps
    for video, (annotation, faults) in as_finished(pool, _track, jobs):
        if faults and annotation:
            write_result(annotation, kept := partial_name(results[video]), kind)
            fail(video, f"{describe_faults(faults)}. The rows that could be tracked are in {kept}")
        elif annotation:
            write_file(markers[video], "")  # so that a kill after the next line leaves a result that is known as ours
            write_result(annotation, results[video], kind)
            write_file(markers[video], stamps[video])
            tally.tracked += 1
        else:
            fail(video, faults[0])
    return tally
