"""Run a plan on footage, from file to files. What cannot be finished is kept under other names."""

import shutil
import signal
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext
from pathlib import Path
from typing import NamedTuple

from tqdm import tqdm

from siamtrack.annotation.clips import open_clips
from siamtrack.annotation.journal import Journal
from siamtrack.annotation.outputs import Outputs, write_result
from siamtrack.annotation.passes import Step, expected_steps, follow
from siamtrack.annotation.plan import Plan
from siamtrack.core.errors import InputError, Interrupted, RunError, reason
from siamtrack.core.files import Rename, partial_name, replacing, write_file
from siamtrack.formats.annotation import Annotation
from siamtrack.formats.exports import AS_TEXT
from siamtrack.formats.rows import Row, Rows
from siamtrack.media.footage import Footage, ignore, read_ahead
from siamtrack.tracker import MultiTracker


class Summary(NamedTuple):
    frames: int  # a frame that was tracked in both directions counts twice
    lost: int  # rows
    seconds: float

    def __str__(self) -> str:
        return f"{self.frames} frames at {self.frames / self.seconds:.0f} a second, {self.lost} boxes lost"


def describe_faults(faults: Sequence[str]) -> str:
    others = len(set(faults)) - 1
    return faults[0] + (f" (and {others} more such faults)" if others else "")


def _write_clips(footage: Footage, plan: Plan, rows: Rows, outputs: Outputs, rename: Rename | None) -> None:
    by_frame = dict(rows.by_frame())
    frames = read_ahead(footage.frames(rows[0].frame, rows[-1].frame + 1, ignore))
    with open_clips(outputs, footage, plan, rename) as add:
        for frame in tqdm(frames, "writing", len(by_frame), unit="frame", leave=False, disable=None):
            add(frame, by_frame.get(frame.number, []))


def _write_plot(footage: Footage, annotation: Annotation, path: Path) -> None:
    from siamtrack.annotation.plot import draw_plot

    first = None if footage.live else next(footage.frames(annotation.rows[0].frame, on_damage=ignore))
    write_file(path, draw_plot(annotation, first and first.image, path.suffix))


def export(annotation: Annotation, outputs: Outputs, inputs: Iterable[Path] = ()) -> None:
    """Write rows that were tracked earlier."""
    if not annotation.rows:
        raise InputError("there are no boxes to write")
    footage = annotation.footage
    plan = Plan(annotation.targets())
    outputs.check(footage, plan, inputs)
    for path in outputs.results:
        write_result(annotation, path, outputs.format_of(path))
    if outputs.needs_frames:
        _write_clips(footage, plan, annotation.rows, outputs, None)
    if outputs.plot:
        _write_plot(footage, annotation, outputs.plot)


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


class _Job:
    def __init__(self, footage: Footage, plan: Plan, outputs: Outputs) -> None:
        self.footage, self.plan, self.outputs = footage, plan, outputs
        self.faults: list[str] = []
        self.frames = self.lost = 0
        files = [path for path in outputs.results if path.is_file() or path.is_dir() or not path.exists()]
        plain = plan.one_pass and {*map(outputs.format_of, outputs.results), outputs.format_of(None)} == {"csv"}
        self.journal = Journal(files[0] if files else None, plan.labels)
        self.printing = plain and not outputs.results
        self.journalled = bool(files) or self.printing
        # Where the journal is the result, no row stays in memory, so a stream can run for ever.
        self.rows: list[Row] | None = None if plain and self.journalled and not outputs.plot else []

    def rename(self, path: Path) -> Path:
        return partial_name(path) if self.faults else path

    def take(self, steps: Iterator[Step], clip: Callable[..., None] | None) -> None:
        total = expected_steps(self.footage, self.plan) or None
        try:
            for frame, rows, revised in tqdm(steps, total=total, unit="frame", leave=False, disable=None):
                with _uninterrupted() if self.footage.live else nullcontext():
                    self.frames, self.lost = self.frames + 1, self.lost + sum(row.lost for row in rows)
                    if self.journalled:
                        self.journal.add(rows)
                    if self.rows is not None:
                        self.rows += rows + revised
                    if clip and rows:
                        clip(frame, rows)
        except KeyboardInterrupt:
            if not self.footage.live or not self.frames:  # for a camera, this is the usual way to finish
                raise

    def deliver(self) -> list[Path]:
        """Write all that was not written on the way. Returns the results' paths."""
        outputs, written = self.outputs, []
        annotation = self.plan.annotate(self.footage, Rows.of(self.rows)) if self.rows else None
        if annotation:
            self.lost = sum(row.lost for row in annotation.rows)
        for path in outputs.results:
            if annotation:
                name = (self.faults and self.journal.standing_for(path)) or self.rename(path)
                write_result(annotation, name, outputs.format_of(path))
                written.append(name)
            elif self.journal.path and not self.faults:
                with replacing(path) as scratch, scratch.open("wb") as copy, self.journal.path.open("rb") as rows:
                    shutil.copyfileobj(rows, copy)
        if annotation and not outputs.results and not self.printing:
            sys.stdout.write(AS_TEXT[outputs.format_of(None)](annotation))
        if annotation and outputs.needs_frames and not self.plan.one_pass:
            _write_clips(self.footage, self.plan, annotation.rows, outputs, self.rename)
        if annotation and outputs.plot:
            _write_plot(self.footage, annotation, self.rename(outputs.plot))
        return written

    def whereabouts(self, paths: Iterable[Path | None]) -> str:
        kept = ", ".join(str(path) for path in dict.fromkeys(paths) if path)
        return f". The run is incomplete, and the rows so far are in {kept}" if kept else ". The run is incomplete"


def track_footage(
    tracker: MultiTracker, footage: Footage, plan: Plan, outputs: Outputs, inputs: Iterable[Path] = ()
) -> Summary:
    """Earlier files of the outputs' names are replaced only by a complete run. `inputs` must not be among them."""
    outputs.check(footage, plan, inputs)
    job, start = _Job(footage, plan, outputs), time.perf_counter()
    try:
        with (
            open_clips(outputs, footage, plan, job.rename) as clip,
            closing(follow(tracker, footage, plan, job.faults.append)) as steps,
        ):
            job.take(steps, clip if outputs.needs_frames and plan.one_pass else None)
        if not job.journal.rows and not job.rows:
            raise InputError(job.faults[0] if job.faults else f"{footage.name} has no frames in that range")
        written = job.deliver()
    except BaseException as error:
        job.journal.close(keep=True)
        if isinstance(error, KeyboardInterrupt):
            raise Interrupted(f"interrupted{job.whereabouts([job.journal.path])}") from None
        if isinstance(error, InputError | OSError) and job.frames:
            raise RunError(reason(error) + job.whereabouts([job.journal.path])) from None
        raise
    job.journal.close(keep=bool(job.faults) and (not written or job.journal.path in written))
    if job.faults:
        raise RunError(describe_faults(job.faults) + job.whereabouts([job.journal.path, *written]))
    return Summary(job.frames, job.lost, time.perf_counter() - start)
