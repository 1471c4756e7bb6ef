"""Write the clips and motion that `MediaOutputs` asks for. SciPy and Matplotlib are imported only when needed."""

import logging
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import numpy as np
from tqdm import tqdm

from siamtrack.annotation.clips import MediaOutputs, for_each_target
from siamtrack.annotation.results import Progress
from siamtrack.core.files import Rename, replacing, write_file
from siamtrack.formats.annotation import Annotation
from siamtrack.formats.rows import Row
from siamtrack.formats.tabular import label_cell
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
Numbered = TypeVar("Numbered", Frame, Original)
_RECORDING = Quality("ultrafast", 12)


def _counted(frames: Iterator[Numbered], span: range, task: str, progress: Progress | None) -> Iterator[Numbered]:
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
                yield Clip(stabilised[target], Stabilise(timeline, outputs.stabilise_size, fps), FINAL, timeline.frames)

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
        if not clips:
            return []
        times = {}
        with ClipWriter(footage, clips, self._rename) as writer:
            for original in _counted(footage.originals(span.start, span.stop), span, "writing", progress):
                writer.add(original, list(annotation.rows.in_frame(original.number)))
                times[original.number] = original.time
        return self._write_review(annotation, blur, times) if blur and times else []

    def _write_review(self, annotation: Annotation, blur: "Blur", times: Mapping[int, float]) -> list[str]:
        assert self._outputs.review
        path = self._rename(self._outputs.review)
        seconds = np.array(list(times.values()))
        ends = np.interp([stretch[:2] for stretch in blur.review], list(times), seconds - seconds[0]).tolist()
        lines = ["first_frame,last_frame,start,end,id,label,reason,hidden\n"]
        for (first, last, target, why, hidden), (start, end) in zip(blur.review, ends, strict=True):
            label = label_cell(annotation.label(target))
            lines.append(f"{first},{last},{start:.3f},{end:.3f},{target},{label},{why},{hidden}\n")
        write_file(path, "".join(lines))
        if not blur.review:
            return []
        shown = [
            f"{start:.1f} to {end:.1f} s ({each.reason})" for each, (start, end) in zip(blur.review, ends, strict=True)
        ]
        more = f" and {len(shown) - 3} more" if len(shown) > 3 else ""
        return [f"review the blurred clip at {', '.join(shown[:3])}{more}. The list is in {path.name}"]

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
            frames = _counted(footage.frames(span.start, span.stop, ignore), span, "camera", progress)
            camera = CameraPath(frames, footage.size, annotation.rows)
            if camera.breaks:
                notes.append(
                    f"the background could not be followed in {camera.breaks} frames, which are gaps in the motion. "
                    "Positions on the two sides of such a gap cannot be compared"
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
            from siamtrack.motion.plot import Camera, draw_plot

            kind = Camera.TAKEN_OUT if camera else (Camera.STILL if still else Camera.MOVING)
            first = None if kind == Camera.MOVING else next(footage.frames(span.start, None, ignore), None)
            figure = draw_plot(annotation, motions, outputs.scale, kind, first and first.image, outputs.plot.suffix)
            write_file(self._rename(outputs.plot), figure)
        return notes
