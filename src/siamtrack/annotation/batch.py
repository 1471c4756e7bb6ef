"""Track all the videos of a list, side by side, and carry on where an earlier run stopped."""

import hashlib
import logging
import os.path
from collections import Counter, defaultdict
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import msgspec

from siamtrack.annotation import batch_records as records
from siamtrack.annotation.job import describe_faults
from siamtrack.annotation.linking import link
from siamtrack.annotation.outputs import check_masks
from siamtrack.annotation.passes import follow
from siamtrack.annotation.plan import plan_keyframes
from siamtrack.annotation.results import write_result
from siamtrack.core.errors import InputError, listed, reason
from siamtrack.core.files import check_writable, content_signature, partial_name
from siamtrack.core.geometry import iou
from siamtrack.core.ledger import file_digest
from siamtrack.core.pool import as_finished
from siamtrack.formats.annotation import Annotation
from siamtrack.formats.registry import FORMATS, read_annotation
from siamtrack.formats.rows import RowBuffer
from siamtrack.formats.tables import BOX, Block, read_table
from siamtrack.formats.tabular import labels_in, read_blocks
from siamtrack.formats.targets import DEFAULT_LABEL, checked_label
from siamtrack.media import open_footage
from siamtrack.tracker import MultiTracker
from siamtrack.zoo.portable import PortableModel

logger = logging.getLogger(__name__)
LONGEST_STEM = 200  # bytes, which leaves room for suffixes in a file's name


@dataclass(frozen=True)
class BatchOptions:
    model: PortableModel
    format: str = "csv"
    fps: float | None = None
    masks: bool = False
    classes: Sequence[str] = ()


@dataclass
class Tally:
    tracked: int = 0
    kept: int = 0  # from an earlier run
    failed: list[str] = field(default_factory=list)


class _Tracked(NamedTuple):
    annotation: Annotation | None  # if there are any rows
    faults: list[str]


def listed_path(block: Block, row: int, text: str) -> Path:
    """A path in a list is taken from the list's own folder."""
    if not text or "\0" in text:
        raise InputError(f"{block.place(row)}: a path is missing")
    # Unlike Path's methods, these leave ~clip.mp4 and a loop of links as they are.
    expanded = os.path.expanduser(text.replace("\\", "/"))  # noqa: PTH111
    return Path(os.path.realpath(block.path.parent / expanded))


def _read_list(path: Path) -> dict[Path, list[Block]]:
    """Each video's rows."""
    videos: dict[Path, list[Block]] = defaultdict(list)
    for block in read_table(path, ("video", *BOX)):
        rows: dict[Path, list[int]] = defaultdict(list)
        for row, text in enumerate(block.texts("video")):
            rows[listed_path(block, row, text)].append(row)
        for video, own in rows.items():
            videos[video].append(block.pick(own))
    return videos


def _labels(videos: dict[Path, list[Block]]) -> set[str]:
    """All that the list uses. A row without one stands for the default, unless its target is named in another."""
    labels = set()
    for blocks in videos.values():
        by_id: dict[str, set[str]] = defaultdict(set)
        for block in blocks:
            for row, (target, label) in enumerate(zip(block.texts("id"), labels_in(block), strict=True)):
                by_id[block.place(row) if target in ("", "-1") else target].add(checked_label(label, block.place(row)))
        for names in by_id.values():
            labels |= names - {""} or {DEFAULT_LABEL}
    return labels


def _names(videos: list[Path]) -> dict[Path, str]:
    """A result is named after its video, and where that is not enough, after its folder and its path too."""
    taken = Counter(video.stem.lower() for video in videos)

    def name(video: Path) -> str:
        unique = taken[video.stem.lower()] == 1
        start = os.fsencode(video.stem if unique else f"{video.parent.name}-{video.stem}")
        if unique and len(start) <= LONGEST_STEM:
            return video.stem
        return f"{start[:LONGEST_STEM].decode(errors='ignore')}-{hashlib.sha256(bytes(video)).hexdigest()[:6]}"

    return {video: name(video) for video in videos}


def _keyframes(video: Path, blocks: list[Block], fps: float | None) -> Annotation:
    footage = open_footage(video, fps)
    if footage.live:
        raise InputError(f"{video} is a camera, which never ends")
    return read_blocks(blocks[0].path, blocks, footage, needs_frames=False).as_given()


def _track(video: Path, blocks: list[Block], options: BatchOptions) -> _Tracked:
    faults: list[str] = []
    try:
        keyframes = _keyframes(video, blocks, options.fps)
        tracker = MultiTracker(options.model.find(), threads=1, device=options.model.device, masks=options.masks)
        plan = plan_keyframes(link(keyframes, tracker))
        rows = RowBuffer()
        for step in follow(tracker, keyframes.footage, plan, faults.append):
            rows.add(step.rows + step.revised)
        return _Tracked(plan.annotate(keyframes.footage, rows.rows(), options.masks), faults)
    except (InputError, OSError) as error:
        return _Tracked(None, [reason(error)])


class _Job:
    """One video, its result, and the record that they are to have."""

    def __init__(self, video: Path, blocks: list[Block], result: Path, options: BatchOptions) -> None:
        self.video = video
        self.blocks = blocks
        self.result = result
        self._options = options
        if not video.exists():
            raise InputError(f"{video} does not exist")
        files = sorted(path for path in video.rglob("*") if path.is_file()) if video.is_dir() else [video]
        rows = [{name: block.texts(name) for name in sorted(block.cells) if name != "video"} for block in blocks]
        request = repr([rows, options.format, options.fps, options.masks, list(options.classes)])
        self._record = records.Record(
            records.VERSION,
            records.path_from(result.parent, video),
            content_signature(files),
            hashlib.sha256(request.encode()).hexdigest(),
            options.model.fingerprint,
        )

    def _starts_as_listed(self) -> bool:
        """Whether the result has the list's boxes."""
        keyframes = _keyframes(self.video, self.blocks, self._options.fps)
        rows = read_annotation(self.result, keyframes.footage).rows
        return all(
            iou(rows.where(rows.table["frame"] == key.frame).boxes, [[box], [key.box]]).max(initial=0) > 0.95
            for key in keyframes.rows
            if (box := keyframes.visible(key))
        )

    def is_done(self) -> bool:
        """Whether the result is to be kept. If it must neither be kept nor replaced, that is an error."""
        if not self.result.exists():
            return False
        earlier = records.read_record(self.result)
        record = self._record
        if earlier is None:
            raise InputError(f"{self.result} is there already, and not from a batch")
        if earlier.version == 1:  # it may have been corrected, so from now on it counts as changed
            if not self._starts_as_listed():
                raise InputError(f"{self.result} is in the way, and has other boxes than the list: move it")
            records.write_record(self.result, record)
            return True
        if earlier.video != record.video and earlier.content != record.content:
            raise InputError(f"{self.result} is the result of another video, {earlier.video}: choose another folder")
        changed = file_digest(self.result) != earlier.written
        if (earlier.content, earlier.request) == (record.content, record.request):
            if earlier.model == record.model or changed:
                if earlier.video != record.video:
                    records.write_record(self.result, msgspec.structs.replace(earlier, video=record.video))
                return True
        elif changed:
            raise InputError(
                f"{self.result} is out of date, but was changed since it was written: move it to track again"
            )
        return False

    def save(self, annotation: Annotation) -> None:
        """Wherever this is killed, the result is known as ours, and counts as done only if it is."""
        if self.is_done():  # its owner changed it meanwhile
            return
        earlier = records.read_record(self.result) if self.result.exists() else None
        records.write_record(self.result, msgspec.structs.replace(earlier or self._record, model=""))
        write_result(annotation, self.result, self._options.format)
        self._record.written = file_digest(self.result)
        records.write_record(self.result, self._record)


def track_list(path: Path, folder: Path, options: BatchOptions, pool: Executor | None = None) -> Tally:
    """Write a result for each video into `folder`. A video that fails is reported, and does not stop the rest."""
    videos = _read_list(path)
    check_writable(folder / "result")
    labels = _labels(videos)
    if options.classes and (unknown := labels - set(options.classes)):
        raise InputError(f"{path} has labels that are not among the classes: {listed(unknown)}")
    classes = tuple(options.classes or records.folder_classes(folder, labels))
    check_masks(options.format, options.masks)
    tally = Tally()

    def fail(video: Path, message: str) -> None:
        tally.failed.append(video.name)
        logger.warning("failed: %s", message if video.name in message else f"{video}: {message}")

    jobs = {}
    for video, name in _names(list(videos)).items():
        try:
            job = _Job(video, videos[video], folder / f"{name}{FORMATS[options.format].suffix}", options)
            if job.is_done():
                tally.kept += 1
            else:
                jobs[video] = job
        except (InputError, OSError) as error:
            fail(video, reason(error))
    arguments = {video: (video, job.blocks, options) for video, job in jobs.items()}
    for video, (annotation, faults) in as_finished(pool, _track, arguments):
        try:
            if annotation is None:
                raise InputError(faults[0])
            annotation = annotation.with_classes(classes)
            if faults:
                kept = partial_name(jobs[video].result)
                write_result(annotation, kept, options.format)
                raise InputError(f"{describe_faults(faults)}. The rows that could be tracked are in {kept}")
            jobs[video].save(annotation)
            tally.tracked += 1
        except (InputError, OSError) as error:
            fail(video, reason(error))
    return tally
