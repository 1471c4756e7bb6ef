"""Label many videos, clip by clip and side by side, and carry on where an earlier run stopped."""

import logging
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import count
from pathlib import Path
from typing import NamedTuple

from siamtrack.core.errors import InputError, reason
from siamtrack.core.files import check_writable
from siamtrack.core.pool import as_finished
from siamtrack.formats.rle import encode_mask
from siamtrack.formats.rows import Row, Rows, State
from siamtrack.formats.tabular import CsvLayout
from siamtrack.imaging.picture import Picture
from siamtrack.labelling.clips import SourceClip, clips_of, find_videos
from siamtrack.labelling.store import VERSION, Attempt, ClipRecord, Request, StoredClip
from siamtrack.labelling.teacher import Teacher, Track
from siamtrack.media import open_footage
from siamtrack.media.footage import DEFAULT_FPS
from siamtrack.media.stills import encode_image
from siamtrack.zoo.portable import PortableModel

logger = logging.getLogger(__name__)
LABEL = "model-labelled"


@dataclass(frozen=True)
class LabelOptions:
    model: PortableModel
    clips: int  # the most for a video
    length: int  # of a clip, in frames
    objects: int  # the most that are tracked in a clip


@dataclass
class LabelCounts:
    labelled: int = 0  # clips
    earlier: int = 0  # clips that an earlier run labelled
    attempts: list[Attempt] = field(default_factory=list)  # in both
    failed: set[Path] = field(default_factory=set)

    def fail(self, video: Path, message: str) -> None:
        self.failed.add(video)
        logger.warning("failed: %s", message if video.name in message else f"{video}: {message}")


class _Labelled(NamedTuple):
    attempts: list[Attempt]
    frames: list[bytes]
    labels: str


def _pictures(clip: SourceClip) -> list[Picture]:
    pictures = {frame.number: frame.picture for frame in open_footage(clip.video).frames_numbered(clip.numbers)}
    if missing := [number for number in clip.numbers if number not in pictures]:
        raise InputError(f"frame {missing[0]} of {clip.video} cannot be read")
    return [pictures[number] for number in clip.numbers]


def _rows(tracks: list[Track]) -> Iterator[Row]:
    for target, track in enumerate(tracks):
        for frame, result in enumerate(track.results):
            assert result.compact_mask
            mask = encode_mask(result.compact_mask)
            yield Row(frame, frame / DEFAULT_FPS, target, result.box, result.score, State.TRACKED, mask)


@lru_cache(1)
def _teacher(model: PortableModel) -> Teacher:
    """It takes as long to load as an object takes to track."""
    return Teacher(model.find(), model.device)


def _label(clip: SourceClip, options: LabelOptions) -> _Labelled | str:
    """A worker's job. It gives the files' contents, or why it failed."""
    try:
        pictures = _pictures(clip)
        tracks = _teacher(options.model).label(pictures, options.objects)
    except (InputError, OSError) as error:
        return reason(error)
    ids = count()
    attempts = [
        Attempt(track.kind, len(track.results), round(track.overlap, 3), next(ids) if track.came_back else None)
        for track in tracks
    ]
    kept = [track for track in tracks if track.came_back]
    length = max((len(track.results) for track in kept), default=0)
    layout = CsvLayout(dict.fromkeys(range(len(kept)), LABEL), masks=True)
    labels = layout.header + "".join(map(layout.line, Rows.of(_rows(kept))))
    return _Labelled(attempts, [encode_image(picture.rgb()) for picture in pictures[:length]], labels)


def _clips(videos: list[Path], options: LabelOptions, tally: LabelCounts) -> list[SourceClip]:
    """Copies of one video count once."""
    clips: dict[str, list[SourceClip]] = {}
    for video in videos:
        try:
            own = clips_of(video, options.length, options.clips)
            clips.setdefault(own[0].signature, own)
        except (InputError, OSError) as error:
            tally.fail(video, reason(error))
    return [clip for own in clips.values() for clip in own]


def label_videos(
    sources: Sequence[Path], folder: Path, options: LabelOptions, pool: Executor | None = None
) -> LabelCounts:
    """Write labelled clips into `folder`. A video that fails is reported, and does not stop the rest."""
    if folder.resolve() in [source.resolve() for source in sources]:
        raise InputError(f"the output {folder} is also an input: give the labelled clips a folder of their own")
    videos = [video for source in sources for video in find_videos(source)]
    check_writable(folder / "clip")
    # Unlike the portable model's fingerprint, this outlasts an upgrade, which should not cost hours of labelling.
    fingerprint = options.model.find().fingerprint()
    tally = LabelCounts()
    requests = {}
    for clip in _clips(videos, options, tally):
        request = Request(clip.signature, list(clip.numbers), options.objects, fingerprint)
        stored = StoredClip(folder, clip.name)
        try:
            record = stored.record()
            if record and record.request == request:
                tally.earlier += 1
                tally.attempts += record.attempts
            else:
                stored.check()
                requests[clip] = request
        except (InputError, OSError) as error:
            tally.fail(clip.video, reason(error))
    for clip, outcome in as_finished(pool, _label, {clip: (clip, options) for clip in requests}):
        try:
            if isinstance(outcome, str):
                raise InputError(outcome)
            name = clip.video.name.encode(errors="replace").decode()
            record = ClipRecord(VERSION, name, requests[clip], outcome.attempts)
            StoredClip(folder, clip.name).save(record, outcome.frames, outcome.labels)
            tally.labelled += 1
            tally.attempts += outcome.attempts
        except (InputError, OSError) as error:
            tally.fail(clip.video, reason(error))
    return tally
