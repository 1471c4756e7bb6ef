"""The videos that the page was opened on, and those of them that are open."""

import hashlib
import os
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from siamtrack.annotation.batch_records import batch_results
from siamtrack.annotation.review import Stop, find_stops
from siamtrack.core.errors import InputError
from siamtrack.formats.annotation import Annotation
from siamtrack.formats.project import Project, read_project
from siamtrack.formats.registry import FORMATS, read_annotation
from siamtrack.media import open_footage
from siamtrack.media.folders import IMAGE_SUFFIXES, TIFF_SUFFIXES, list_files, natural_key
from siamtrack.media.footage import Footage
from siamtrack.media.video import VIDEO_SUFFIXES
from siamtrack.ui.models import Models
from siamtrack.ui.session import Session, project_stops

IDLE_SECONDS = 5.0  # after which a video is closed, to free its memory, once another one is in use
_PROJECT = FORMATS["project"].suffix


class Video(NamedTuple):
    name: str
    source: Path
    project: Path
    result: Path | None = None  # a batch's, which a new project starts with

    @classmethod
    def of(cls, source: Path, project: Path | None = None) -> Video:
        named = source.resolve()
        return cls(named.name, source, project or named.with_name(named.name + _PROJECT))

    @property
    def key(self) -> str:
        """Its part of the page's address."""
        return hashlib.sha256(os.fsencode(self.project.absolute())).hexdigest()[:12]


class Progress(NamedTuple):
    frames: int | None = None
    targets: int = 0
    unfinished: int = 0  # boxes
    stops: int = 0
    reviewed: bool = False


def find_videos(source: Path) -> list[Video]:
    """Those of a batch's results or of a folder. Anything else, such as a folder of frames, is one video."""
    if not source.is_dir():
        return [Video.of(source)]
    if pairs := batch_results(source):
        return [Video(result.stem, video, result.with_suffix(_PROJECT), result) for video, result in pairs]
    files = list_files(source, VIDEO_SUFFIXES)
    pictures = list_files(source, IMAGE_SUFFIXES)
    if len(pictures) > len(files) and not (files and all(path.suffix.lower() in TIFF_SUFFIXES for path in pictures)):
        return [Video.of(source)]
    inner = [path for path in source.iterdir() if path.is_dir() and not path.name.startswith((".", "__MACOSX"))]
    inner = [path for path in inner if len(list_files(path, IMAGE_SUFFIXES)) > 1]
    if not files and _is_one_recording(source):
        return [Video.of(source)]
    if not files and not inner:
        raise InputError(f"{source} holds no videos, frames or results of a batch")
    return [Video.of(path) for path in sorted([*files, *inner], key=lambda path: natural_key(path.name))]


def _is_one_recording(folder: Path) -> bool:
    """Whether its subfolders are read as one piece of footage, as a camera's are."""
    try:
        open_footage(folder)
    except InputError:
        return False
    return True


def _suspects(stops: list[Stop]) -> int:
    return sum(1 for stop in stops if stop.suspect)


def _summary(project: Project, stops: list[Stop]) -> Progress:
    unfinished = project.unfinished_boxes()
    return Progress(project.count, len(project.targets), unfinished, _suspects(stops), project.document.reviewed)


@dataclass
class _Slot:
    """A video's session, while it is open."""

    lock: threading.Lock = field(default_factory=threading.Lock)
    session: Session | None = None
    users: int = 0
    used_at: float = 0.0
    summary: tuple[object, Progress] | None = None  # with the stamp of the file that it is of


class Library:
    def __init__(self, name: str, videos: list[Video], fps: float | None, models: Models) -> None:
        self.name = name
        self.videos = {video.key: video for video in videos}
        self.models = models
        self._fps = fps
        self._slots = {key: _Slot() for key in self.videos}
        self._open: set[str] = set()

    def _footage(self, video: Video) -> Footage:
        footage = open_footage(video.source, self._fps)
        if footage.live:
            raise InputError(f"{footage.name} is live: record it to a file first")
        return footage

    def _start(self, video: Video) -> Session:
        session = Session(self._footage(video), video.project, self.models)
        try:
            if video.result and not session.project.revision:
                session.import_file(video.result)
        except BaseException:
            session.close()
            raise
        return session

    @contextmanager
    def session(self, key: str) -> Iterator[Session]:
        """It stays open at least until the block ends."""
        self._close_idle(but=key)
        slot = self._slots[key]
        with slot.lock:
            slot.session = slot.session or self._start(self.videos[key])
            slot.users += 1
            self._open.add(key)
        try:
            yield slot.session
        finally:
            with slot.lock:
                slot.users -= 1
                slot.used_at = time.monotonic()

    def _close_idle(self, but: str) -> None:
        for key in self._open - {but}:
            slot = self._slots[key]
            with slot.lock:
                rested = not slot.users and time.monotonic() - slot.used_at > IDLE_SECONDS
                if slot.session and rested and not slot.session.worker.busy:
                    slot.session.close()
                    slot.session = None
                    self._open.discard(key)

    def close(self) -> None:
        for slot in self._slots.values():
            if slot.session:
                slot.session.close()

    def annotation(self, key: str) -> Annotation | None:
        """None if nothing has been done to the video."""
        video = self.videos[key]
        slot = self._slots[key]
        with slot.lock:
            if slot.session:
                return slot.session.project.annotation()
            if video.project.exists():
                return read_project(video.project, self._footage(video))
        return read_annotation(video.result, self._footage(video)) if video.result else None

    def summary(self, key: str) -> Progress:
        """It opens no session, and makes no project."""
        video = self.videos[key]
        slot = self._slots[key]
        with slot.lock:
            if slot.session:
                return _summary(slot.session.project, slot.session.stops())
            path = video.project if video.project.exists() else video.result
            if path is None:
                return Progress()
            stamp = path, path.stat().st_mtime_ns
            if not slot.summary or slot.summary[0] != stamp:
                slot.summary = stamp, self._read_summary(video, path)
            return slot.summary[1]

    def _read_summary(self, video: Video, path: Path) -> Progress:
        footage = self._footage(video)
        if path == video.project:
            with closing(Project(path, footage, read_only=True)) as project:
                return _summary(project, project_stops(project))
        annotation = read_annotation(path, footage)
        return Progress(len(footage.times), len(annotation.rows.ids), 0, _suspects(find_stops(annotation.rows)))
