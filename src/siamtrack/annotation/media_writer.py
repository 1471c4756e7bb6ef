"""Write the clips and motion that `MediaOutputs` asks for. SciPy and Matplotlib are imported only when needed."""

import logging
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing
from itertools import batched
from pathlib import Path
from typing import TYPE_CHECKING

from tqdm import tqdm

from siamtrack.annotation.clips import MediaOutputs, for_each_target
from siamtrack.annotation.results import Progress
from siamtrack.core.errors import counted
from siamtrack.core.files import Rename, replacing, write_file
from siamtrack.core.ledger import ledger_of
from siamtrack.formats.annotation import Annotation
from siamtrack.formats.rows import Row
from siamtrack.media.footage import Footage, Frame, ignore, read_ahead
from siamtrack.media.originals import Original
from siamtrack.media.recording import Recording
from siamtrack.media.writing import DRAFT, FINAL, Quality
from siamtrack.rendering.canvas import Canvas
from siamtrack.rendering.clip import Clip, ClipWriter
from siamtrack.rendering.preview import Preview

if TYPE_CHECKING:
    from siamtrack.rendering.blur import Blur

logger = logging.getLogger(__name__)
_RECORDING = Quality("ultrafast", 12)
MOST_CLIPS_AT_ONCE = 12  # each has an encoder of its own, which at 1080p takes hundreds of megabytes


def _with_progress[Numbered: (Frame, Original)](
    frames: Iterator[Numbered], span: range, task: str, progress: Progress | None
) -> Iterator[Numbered]:
    with closing(read_ahead(frames)) as ahead:
        for frame in tqdm(ahead, task, len(span), unit="frame", leave=False, disable=True if progress else None):
            yield frame
            if progress:
                progress(frame.number + 1 - span.start, len(span))


class MediaWriter(ExitStack):
    """In its block, a run that takes each frame once and in order may `add` them. Then `finish` writes the rest.

    The preview is made of the frames that are added, which saves decoding them again. Those of a live source are also
    recorded, if the other outputs need them. `labels` has every target.
    """

    def __init__(
        self, outputs: MediaOutputs, footage: Footage, labels: Mapping[int, str], rename: Rename | None = None
    ) -> None:
        super().__init__()
        self._outputs = outputs
        self._footage = footage
        self._rename: Rename = rename or (lambda path: path)
        self._preview = [Clip(outputs.render, Preview(labels), DRAFT)] if outputs.render else []
        self._added: list[int] = []  # the frames' numbers, if they are recorded
        self._recording: Path | None = None
        clips = list(self._preview)
        if footage.live and outputs.needs_all_rows:
            self._recording = Path(self.enter_context(tempfile.TemporaryDirectory())) / "recording.mp4"
            clips.append(Clip(self._recording, lambda _, picture, rows: Canvas.copy_of(picture).picture, _RECORDING))
        self._on_the_way = self.enter_context(ClipWriter(footage, clips, self._final_name))

    def _final_name(self, path: Path) -> Path:
        return path if path == self._recording else self._rename(path)

    def add(self, frame: Frame, rows: list[Row]) -> None:
        self._preview = []
        self._on_the_way.add(self._footage.original(frame), rows)
        if self._recording:
            self._added.append(frame.number)

    def finish(self, annotation: Annotation, progress: Progress | None = None) -> list[str]:
        """Returns what the user should be told, which is logged too."""
        self._on_the_way.close()
        footage = Recording(self._recording, self._added) if self._recording else self._footage
        span = range(annotation.rows[0].frame, annotation.rows[-1].frame + 1)
        notes = self._write_clips(annotation, footage, span, progress)
        if self._outputs.motion or self._outputs.plot:
            notes += self._write_motion(annotation, footage, span, progress)
        for note in notes:
            logger.warning("%s", note)
        return notes

    def _following_clips(self, annotation: Annotation, fps: float) -> Iterator[Clip]:
        from siamtrack.rendering.framing import Reframe, Stabilise
        from siamtrack.rendering.timeline import Timeline

        outputs = self._outputs
        reframed = for_each_target(outputs.reframe, annotation.rows.ids)
        stabilised = for_each_target(outputs.stabilise, annotation.rows.ids)
        for target, rows in annotation.rows.by_target():
            timeline = Timeline.of(rows)
            if reframed:
                reframe = Reframe(timeline, annotation.size, outputs.aspect, fps)
                yield Clip(reframed[target], reframe, FINAL, timeline.frames)
            if stabilised:
                stabilise = Stabilise(timeline, annotation.size, outputs.stabilise_size, fps)
                yield Clip(stabilised[target], stabilise, FINAL, timeline.frames)

    def _write_clips(
        self, annotation: Annotation, footage: Footage, span: range, progress: Progress | None
    ) -> list[str]:
        outputs = self._outputs
        clips = list(self._preview)
        blur = None
        if outputs.blur:
            from siamtrack.rendering.blur import Blur

            by_mask = outputs.blur_shape == "mask"
            blur = Blur(annotation, footage.playback_fps, outputs.blur_margin, by_mask, outputs.blur_lost == "frame")
            clips.append(Clip(outputs.blur, blur, FINAL))
        if outputs.reframe or outputs.stabilise:
            clips += self._following_clips(annotation, footage.playback_fps)
        times = {}
        for together in batched(clips, MOST_CLIPS_AT_ONCE, strict=False):
            times.update(self._write_together(list(together), annotation, footage, span, progress))
        return self._write_review(annotation, blur, span, times) if blur and times else []

    def _write_together(
        self, clips: list[Clip], annotation: Annotation, footage: Footage, span: range, progress: Progress | None
    ) -> dict[int, float]:
        """Returns the times of the frames that were read, by their numbers."""
        spans = [clip.frames or span for clip in clips]
        needed = range(min(each.start for each in spans), max(each.stop for each in spans))
        times = {}
        with ClipWriter(footage, clips, self._rename) as writer:
            for original in _with_progress(footage.originals(needed.start, needed.stop), needed, "writing", progress):
                writer.add(original, list(annotation.rows.in_frame(original.number)))
                times[original.number] = original.time
        self._remember([clip.path for clip in clips])
        return times

    def _remember(self, written: list[Path]) -> None:
        """So that the next run may replace those of the files that the user did not name."""
        for path in written:
            if path not in self._outputs.paths and self._rename(path) == path:
                ledger_of(path).record(path.name)

    def _write_review(self, annotation: Annotation, blur: Blur, span: range, times: Mapping[int, float]) -> list[str]:
        from siamtrack.rendering.review import ReviewList

        assert self._outputs.review
        path = self._rename(self._outputs.review)
        review = ReviewList(blur.review, dict(sorted(times.items())))
        write_file(path, review.lines(annotation))
        self._remember([self._outputs.review])
        notes = []
        if not self._footage.live and len(span) < annotation.frame_count:
            notes.append(
                f"the blurred clip has only the frames that were tracked, {span[0]} to {span[-1]} "
                f"of {self._footage.name}'s {annotation.frame_count}"
            )
        return notes + review.notes(path.name)

    def _write_motion(
        self, annotation: Annotation, footage: Footage, span: range, progress: Progress | None
    ) -> list[str]:
        from siamtrack.motion.camera import CameraPath, stands_still
        from siamtrack.motion.kinematics import measure
        from siamtrack.motion.table import motion_lines

        outputs = self._outputs
        notes = []
        camera = None
        still = False
        if outputs.moving_camera:
            frames = _with_progress(footage.frames(span.start, span.stop, ignore), span, "camera", progress)
            camera = CameraPath(frames, footage.size, annotation.rows)
            if camera.breaks:
                notes.append(
                    f"the background could not be followed in {counted(camera.breaks, 'frame')}, "
                    "so the motion has gaps. Positions on the two sides of such a gap cannot be compared"
                )
        else:
            still = stands_still(footage, annotation.rows)
            if outputs.motion and not still:
                notes.append("the camera moves, and the motion includes that: --moving-camera takes it out")
        motions = measure(annotation, outputs.smooth, outputs.scale, camera)
        if outputs.motion:
            with replacing(self._rename(outputs.motion)) as scratch, scratch.open("w", -1, "utf-8", newline="") as file:
                file.writelines(motion_lines(annotation, motions, outputs.scale.unit))
        if outputs.plot:
            from siamtrack.motion.plot import CameraMotion, draw_plot

            kind = CameraMotion.TAKEN_OUT if camera else (CameraMotion.STILL if still else CameraMotion.MOVING)
            first = None if kind == CameraMotion.MOVING else next(footage.frames(span.start, None, ignore), None)
            figure = draw_plot(annotation, motions, outputs.scale, kind, first and first.image, outputs.plot.suffix)
            write_file(self._rename(outputs.plot), figure)
        return notes
