"""Run a plan on footage, from file to files. What cannot be finished is kept under other names."""

import shutil
import signal
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from tqdm import tqdm

from siamtrack.annotation.journal import Journal
from siamtrack.annotation.media_writer import MediaWriter
from siamtrack.annotation.outputs import Outputs
from siamtrack.annotation.passes import Step, expected_steps, follow
from siamtrack.annotation.pictures import encode_picture, write_pictures
from siamtrack.annotation.plan import Plan
from siamtrack.annotation.results import STANDARD_OUTPUT, WHOLE_FOLDER, Progress, open_folder, write_result
from siamtrack.core.errors import InputError, Interrupted, RunError, counted, reason
from siamtrack.core.files import is_special, partial_name, replacing
from siamtrack.formats.annotation import Annotation
from siamtrack.formats.rows import Row, RowBuffer, State
from siamtrack.formats.tabular import CsvLayout
from siamtrack.media.footage import Footage, Frame
from siamtrack.tracker import MultiTracker

OnFrame = Callable[[Frame, list[Row]], None]


class Summary(NamedTuple):
    frames: int  # a frame that was tracked in both directions counts twice
    lost: int  # rows
    seconds: float

    def __str__(self) -> str:
        rate = self.frames / self.seconds
        shown = f"{rate:.0f}" if rate >= 10 else f"{rate:.2g}"
        return f"{counted(self.frames, 'frame')} at {shown} a second, {counted(self.lost, 'box', 'boxes')} lost"


def describe_faults(faults: Sequence[str]) -> str:
    others = len(set(faults)) - 1
    return faults[0] + (f" (and {others} more such faults)" if others else "")


def _all_labels(annotation: Annotation) -> dict[int, str]:
    return {target: annotation.labels.get(target, "") for target in annotation.rows.ids}


def export(
    annotation: Annotation, outputs: Outputs, inputs: Iterable[Path] = (), progress: Progress | None = None
) -> list[str]:
    """Write rows that were tracked earlier, and return notes for the user.

    `progress` starts again for each output that takes long.
    """
    if not annotation.rows:
        raise InputError("there are no boxes to write")
    outputs.check(annotation.footage, _all_labels(annotation), annotation.rows.has_masks, inputs)
    if outputs.classes:
        annotation = annotation.with_classes(outputs.classes)
    for path in outputs.results:
        write_result(annotation, path, outputs.format_of(path), progress)
    if outputs.images:
        write_pictures(annotation, outputs.images, progress)
    with MediaWriter(outputs.media, annotation.footage, _all_labels(annotation)) as media:
        return media.finish(annotation, progress)


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Hold Ctrl-C back until the block ends. Between encoding and writing, it would cost a video its key frame."""
    caught: list[int] = []
    kinds = signal.SIGINT, signal.SIGTERM
    usual = [signal.signal(kind, lambda number, _: caught.append(number)) for kind in kinds]
    try:
        yield
    finally:
        for kind, handler in zip(kinds, usual, strict=True):
            signal.signal(kind, handler)
    if caught:
        signal.raise_signal(caught[0])


@contextmanager
def _open_live_pictures(folder: Path, footage: Footage) -> Iterator[OnFrame]:
    """A live source cannot be read again, so its pictures are kept as they come."""
    with open_folder(folder, WHOLE_FOLDER, footage) as ledger:

        def add(frame: Frame, rows: list[Row]) -> None:
            if not all(row.lost for row in rows):
                ledger.add(*encode_picture(footage, frame))

        yield add


class _Job:
    def __init__(self, footage: Footage, plan: Plan, outputs: Outputs, masks: bool) -> None:
        self.footage = footage
        self.plan = plan
        self.outputs = outputs
        self.masks = masks
        self.faults: list[str] = []
        self.frames = 0
        self.lost = 0
        files = [path for path in outputs.results if path != STANDARD_OUTPUT and not is_special(path)]
        only_csv = plan.one_pass and all(outputs.format_of(path) == "csv" for path in outputs.results)
        self.printing = only_csv and list(outputs.results) == [STANDARD_OUTPUT]
        self.journal = Journal(files[0] if files else None, CsvLayout(plan.labels, masks=masks))
        self.journalled = bool(files) or self.printing
        # Where the journal is the result, no row stays in memory, so a stream can run for ever.
        journal_is_result = self.printing or (only_csv and len(files) == len(outputs.results))
        needs_rows = outputs.media.needs_all_rows or (outputs.images and not footage.live)
        self.rows = None if journal_is_result and not needs_rows else RowBuffer()

    def rename(self, path: Path) -> Path:
        return partial_name(path) if self.faults and path != STANDARD_OUTPUT else path

    def take(self, steps: Iterator[Step], listeners: list[OnFrame]) -> None:
        total = expected_steps(self.footage, self.plan) or None
        try:
            for step in tqdm(steps, total=total, unit="frame", leave=False, disable=None):
                with _uninterrupted() if self.footage.live else nullcontext():
                    self._take_step(step, listeners)
        except KeyboardInterrupt:
            if not self.footage.live or not self.frames:  # for a camera, this is the usual way to finish
                raise

    def _take_step(self, step: Step, listeners: list[OnFrame]) -> None:
        self.frames += 1
        self.lost += len([row for row in step.rows if row.lost])
        if self.journalled:
            self.journal.add(step.rows)
        if self.rows:
            self.rows.add(step.rows + step.revised)
        for listener in listeners if step.rows else ():
            listener(step.frame, step.rows)

    def _no_frames(self) -> InputError:
        return InputError(self.faults[0] if self.faults else f"{self.footage.name} has no frames in that range")

    def _copy_journal(self) -> None:
        if not self.journal.rows:
            raise self._no_frames()
        if self.journal.path and not self.faults:
            for path in self.outputs.results:
                with replacing(path) as scratch, scratch.open("wb") as copy, self.journal.path.open("rb") as rows:
                    shutil.copyfileobj(rows, copy)

    def deliver(self, media: MediaWriter) -> list[Path]:
        """Write all that was not written on the way. Returns the paths of the results that hold all rows."""
        self.journal.close()
        if not self.rows:
            self._copy_journal()
            return []
        if not (tracked := self.rows.rows()):
            raise self._no_frames()
        outputs = self.outputs
        annotation = replace(self.plan.annotate(self.footage, tracked, self.masks), class_list=tuple(outputs.classes))
        self.lost = len(annotation.rows.where(annotation.rows.table["state"] == State.LOST))
        written = []
        for path in () if self.printing else outputs.results:
            kind = outputs.format_of(path)
            name = (self.faults and kind == "csv" and self.journal.standing_for(path)) or self.rename(path)
            write_result(annotation, name, kind)
            if name != STANDARD_OUTPUT:
                written.append(name)
        if outputs.images and not self.footage.live:
            write_pictures(annotation, self.rename(outputs.images))
        media.finish(annotation)
        return written

    def whereabouts(self, *paths: Path) -> str:
        kept = ", ".join(str(path) for path in dict.fromkeys([self.journal.path, *paths]) if path)
        return f". The run is incomplete, and the rows so far are in {kept}" if kept else ". The run is incomplete"


def track_footage(
    tracker: MultiTracker, footage: Footage, plan: Plan, outputs: Outputs, inputs: Iterable[Path] = ()
) -> Summary:
    """Earlier files of the outputs' names are replaced only by a complete run. `inputs` must not be among them.

    Without a result among the outputs, the rows go to standard output.
    """
    outputs = replace(outputs, results=outputs.results or [STANDARD_OUTPUT])
    labels = {number: target.label for number, target in plan.targets.items()}
    outputs.check(footage, labels, tracker.masks, inputs)
    job = _Job(footage, plan, outputs, tracker.masks)
    start = time.perf_counter()
    try:
        with MediaWriter(outputs.media, footage, labels, job.rename) as media:
            with ExitStack() as stack:
                listeners: list[OnFrame] = [media.add] if outputs.media and plan.one_pass else []
                if outputs.images and footage.live:
                    listeners.append(stack.enter_context(_open_live_pictures(outputs.images, footage)))
                job.take(stack.enter_context(closing(follow(tracker, footage, plan, job.faults.append))), listeners)
            written = job.deliver(media)
    except BaseException as error:
        job.journal.close()
        if isinstance(error, KeyboardInterrupt):
            raise Interrupted(f"interrupted{job.whereabouts()}") from None
        if isinstance(error, InputError | OSError) and job.frames:
            raise RunError(reason(error) + job.whereabouts()) from None
        raise
    if not job.faults or (written and job.journal.path not in written):
        job.journal.discard()
    if job.faults:
        raise RunError(describe_faults(job.faults) + job.whereabouts(*written))
    return Summary(job.frames, job.lost, time.perf_counter() - start)
