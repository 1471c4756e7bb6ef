"""Track a project's unfinished stretches on a thread of its own."""

import threading
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import closing

from siamtrack.annotation.passes import follow
from siamtrack.annotation.plan import Plan
from siamtrack.core.errors import reason
from siamtrack.core.geometry import Box
from siamtrack.formats.project import Project
from siamtrack.formats.rows import Row
from siamtrack.formats.targets import Keyframe, Stretch, Target
from siamtrack.media.footage import Frame
from siamtrack.tracker import MOST_TARGETS, MultiTracker

SAVE_SECONDS = 0.08
SURE = 0.95  # the score of a row from which tracking that was stopped may carry on


class Worker:
    """Its methods must not be called by two threads at once."""

    def __init__(self, project: Project, tracker: MultiTracker, on_frame: Callable[[Frame], None]) -> None:
        self._project, self._tracker, self._on_frame = project, tracker, on_frame
        self._thread: threading.Thread | None = None
        self._stopping = threading.Event()
        self.frame: Frame | None = None  # the latest whose rows are saved
        self.message = ""

    @property
    def busy(self) -> bool:
        return bool(self._thread and self._thread.is_alive())

    def start(self, stretches: list[Stretch], near: int) -> None:
        """Track those that are not done, beginning with what lies ahead of the frame `near`."""
        self.stop()
        wanted = [
            each for each in dict.fromkeys(stretches) if not ((known := self._project.progress(each)) and known.done)
        ]
        groups: dict[int, list[Stretch]] = defaultdict(list)
        for each in wanted:
            groups[2 if not each.before else int(each.frames(self._project.count).stop <= near)].append(each)
        parts = [
            groups[turn][at : at + MOST_TARGETS]
            for turn in range(3)
            for at in range(0, len(groups[turn]), MOST_TARGETS)
        ]
        self.frame, self.message, self._stopping = None, "", threading.Event()
        self._thread = threading.Thread(target=self._work, args=(parts,), daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        if self._thread:
            self._thread.join()

    def _work(self, parts: list[list[Stretch]]) -> None:
        try:
            for stretches in parts:
                if not self._stopping.is_set():
                    self._track(stretches)
        except Exception as error:  # nothing above this thread could show it
            self.message = reason(error)

    def _resumed(self, stretch: Stretch) -> Stretch:
        """What is left of one that has an open end."""
        known = self._project.progress(stretch)
        sure = [row for row in self._project.boxes(known.id) if row[5] >= SURE and not row[6]] if known else []
        if not sure or (stretch.before and stretch.after):
            return stretch
        frame, *box, _, _ = sure[-1 if stretch.before else 0]
        key = Keyframe(frame, Box(*box))
        return Stretch(key, None) if stretch.before else Stretch(None, key)

    def _track(self, stretches: list[Stretch]) -> None:
        """Each stretch is a target of its own in one plan, so that all share the decoding."""
        count = self._project.count
        left = [self._resumed(stretch) for stretch in stretches]
        targets = {number: Target("", tuple(filter(None, stretch))) for number, stretch in enumerate(left)}
        ends = {number: after.frame for number, (_, after) in enumerate(left) if after}
        plan = Plan(targets, first=None if left[0].before else 0, ends=ends)
        inside = [stretch.frames(count) for stretch in left]
        pending: dict[int, list[Row]] = defaultdict(list)
        saved = time.monotonic()

        def save(finished: bool) -> None:
            numbers = range(len(stretches)) if finished else pending
            self._project.store((stretches[number], pending[number], finished) for number in numbers)
            pending.clear()

        def report(fault: str) -> None:
            self.message = fault

        with closing(follow(self._tracker, self._project.footage, plan, report)) as steps:
            for step in steps:
                self._on_frame(step.frame)
                for row in step.rows + step.revised:
                    if row.frame in inside[row.id]:
                        pending[row.id].append(row)
                if self._stopping.is_set():
                    return save(False)
                if time.monotonic() - saved > SAVE_SECONDS:
                    save(False)
                    saved, self.frame = time.monotonic(), step.frame if step.rows else self.frame
        save(True)
