"""Track and mend a project's unfinished stretches on a thread of its own."""

import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from itertools import batched

from siamtrack.annotation.mending import mend, track_away
from siamtrack.annotation.passes import follow
from siamtrack.annotation.plan import Plan
from siamtrack.core.errors import reason
from siamtrack.formats.project import Part, Project
from siamtrack.formats.rows import Row, State
from siamtrack.formats.targets import Keyframe, Stretch, Target
from siamtrack.media.footage import Frame
from siamtrack.tracker import MOST_TARGETS, MultiTracker

SAVE_SECONDS = 0.08
RESUME_SCORE = 0.9  # of a row from which tracking that was stopped may carry on


class _Stopped(Exception):
    pass


class Worker:
    """Its methods must not be called by two threads at once."""

    def __init__(
        self, project: Project, make_tracker: Callable[[], MultiTracker], on_frame: Callable[[Frame], None]
    ) -> None:
        self._project = project
        self._make_tracker = make_tracker
        self._on_frame = on_frame
        self._thread: threading.Thread | None = None
        self._stopping = threading.Event()
        self._asked: set[int] = set()
        self.frame: Frame | None = None  # the latest whose rows are saved
        self.mending: int | None = None  # the frame that a correction has reached
        self.message = ""

    @property
    def busy(self) -> bool:
        return bool(self._thread and self._thread.is_alive())

    @property
    def in_hand(self) -> set[int]:
        """The ids of the parts that it has been asked for, while it is at work."""
        return self._asked if self.busy else set()

    def start(self, ids: Iterable[int], near: int) -> None:
        """Do the parts that are not done: corrections first, and then what lies ahead of the frame `near`."""
        self.stop()
        self._asked = set(ids)
        parts = [part for part in self._project.parts() if part.id in self._asked and not part.done]
        self.frame = None
        self.message = ""
        self._stopping.clear()
        if parts:
            self._thread = threading.Thread(target=self._work, args=(parts, near), daemon=True)
            self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        if self._thread:
            self._thread.join()

    def wait(self) -> None:
        if self._thread:
            self._thread.join()

    def _batches(self, parts: list[Part], near: int) -> Iterator[list[Part]]:
        """Parts that are tracked together."""
        forwards = [part for part in parts if part.stretch.before]
        ahead = [part for part in forwards if part.stretch.frames(self._project.count).stop > near]
        behind = [part for part in forwards if part.stretch.frames(self._project.count).stop <= near]
        backwards = [part for part in parts if not part.stretch.before]
        for group in (ahead, behind, backwards):
            yield from map(list, batched(group, MOST_TARGETS, strict=False))

    def _work(self, parts: list[Part], near: int) -> None:
        try:
            tracker = self._make_tracker()
            for part in parts:
                if part.mending:
                    self._mend(tracker, part)
            self.mending = None
            for batch in self._batches([part for part in parts if not part.mending], near):
                self._track(tracker, batch)
        except _Stopped:
            pass
        except Exception as error:  # nothing above this thread could show it
            self.message = reason(error)
        self.mending = None

    def _report(self, fault: str) -> None:
        self.message = fault

    def _mend(self, tracker: MultiTracker, part: Part) -> None:
        before, after = part.stretch
        if part.mend_end:
            assert after
            part = part._replace(mend_end=False, done=not part.mend_start)
            self._project.store([(part, self._mended(tracker, part, after, before))])
        if part.mend_start:
            assert before
            part = part._replace(mend_start=False, done=True)
            self._project.store([(part, self._mended(tracker, part, before, after))])

    def _mended(self, tracker: MultiTracker, part: Part, key: Keyframe, far_end: Keyframe | None) -> list[Row]:
        """The rows that a new keyframe at one end of a part changes, after that keyframe's own."""
        project = self._project
        old = list(project.rows(part))
        reference = self._first_other(part.target, key)
        frames = part.stretch.frames(project.count)
        with closing(track_away(tracker, project.footage, part.target, key, frames, reference)) as steps:
            new = self._watched(steps)
            return [next(new), *mend(old, new, anchored=bool(far_end and far_end.in_sight))]

    def _first_other(self, number: int, key: Keyframe) -> Keyframe | None:
        """Later keyframes are made where tracking was hard, so the first is likeliest to show the target well."""
        target = self._project.targets.get(number)
        keys = target.keyframes if target else ()
        return next((each for each in keys if each.box and each.frame != key.frame), None)

    def _watched(self, steps: Iterator[tuple[Frame, Row]]) -> Iterator[Row]:
        for frame, row in steps:
            self.mending = frame.number
            self._on_frame(frame)
            if self._stopping.is_set():
                raise _Stopped
            yield row

    def _remaining(self, part: Part) -> Stretch:
        """A stretch with an open end carries on from its last sure box."""
        before, after = part.stretch
        if part.two_passes or not part.written:
            return part.stretch
        sure = [row for row in self._project.rows(part) if row.score >= RESUME_SCORE and not row.lost]
        if not sure:
            return part.stretch
        row = sure[-1] if before else sure[0]
        key = Keyframe(row.frame, row.box, row.rle)
        return Stretch(key, after) if before else Stretch(None, key)

    def _track(self, tracker: MultiTracker, parts: list[Part]) -> None:
        """Each part is a target of its own in one plan, so that all share the decoding."""
        count = self._project.count
        parts = [part._replace(imported=False) for part in parts]
        stretches = [self._remaining(part) for part in parts]
        targets = {place: Target("", tuple(filter(None, stretch))) for place, stretch in enumerate(stretches)}
        ends = {place: after.frame for place, (_, after) in enumerate(stretches) if after}
        plan = Plan(targets, first=None if stretches[0].before else 0, ends=ends)
        pending: dict[int, list[Row]] = defaultdict(list)  # by their part's place

        def is_wanted(row: Row) -> bool:
            if row.state == State.GIVEN:
                return bool(row.rle)
            return row.frame in stretches[row.id].frames(count)

        def save() -> None:
            self._project.store((parts[place], rows) for place, rows in pending.items())
            pending.clear()

        saved_at = time.monotonic()
        with closing(follow(tracker, self._project.footage, plan, self._report)) as steps:
            for step in steps:
                self._on_frame(step.frame)
                for row in filter(is_wanted, step.rows + step.revised):
                    pending[row.id].append(row)
                if self._stopping.is_set():
                    save()
                    raise _Stopped
                if time.monotonic() - saved_at > SAVE_SECONDS:
                    save()
                    saved_at = time.monotonic()
                    if step.rows:
                        self.frame = step.frame
        self._project.store((part._replace(done=True), pending[place]) for place, part in enumerate(parts))
