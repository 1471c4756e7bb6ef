"""One open video: its project, its tracking and its frames, which any number of tabs share."""

import hashlib
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from siamtrack.annotation.linking import link
from siamtrack.annotation.results import Progress
from siamtrack.annotation.review import Stop, find_stops
from siamtrack.core.errors import InputError, RunError, reason
from siamtrack.core.geometry import Box
from siamtrack.core.masks import Mask
from siamtrack.formats.annotation import Annotation
from siamtrack.formats.project import Part, Project
from siamtrack.formats.project_layout import Change
from siamtrack.formats.registry import read_annotation
from siamtrack.formats.targets import Click
from siamtrack.media.footage import Footage, Frame
from siamtrack.segmenter.outliner import Outliner
from siamtrack.tracker import MultiTracker, check_target_count
from siamtrack.ui.edits import Edit, Editor, Extend, Hide, Join, Place, Rename, Retrack, Unplace
from siamtrack.ui.models import OUTLINING, Models
from siamtrack.ui.previews import Previews
from siamtrack.ui.viewer import Viewer
from siamtrack.ui.worker import Worker


class Stale(InputError):
    """A tab acted on a state that another one has changed since."""


class Author(NamedTuple):
    tab: str
    seen: int  # the revision that it showed


def _digest(annotation: Annotation) -> str:
    table = annotation.rows.table
    digest = hashlib.sha256(repr(sorted(annotation.labels.items())).encode())
    for column in ("frame", "id", "x", "y", "w", "h", "state"):
        digest.update(table[column].tobytes())
    return digest.hexdigest()


def project_stops(project: Project) -> list[Stop]:
    return find_stops(project.annotation().rows, project.earlier_runs())


class Session:
    def __init__(self, footage: Footage, path: Path, models: Models) -> None:
        self._outlining = threading.Lock()
        with ExitStack() as stack:
            self.project = stack.enter_context(closing(Project(path, footage)))
            self.previews = stack.enter_context(closing(Previews(footage)))
            self.worker = Worker(self.project, self._tracker, self._tracked)
            self.viewer = stack.enter_context(closing(Viewer(footage, self.previews, self._cores_are_busy)))
            stack.callback(self.worker.stop)
            self.close = stack.pop_all().close
        self.model = models.first_choice(self.project.model)
        self._models = models
        self._editor = Editor(self.project, self._outline)
        self._changing = threading.Lock()
        self._revisions = {"": self.project.revision}  # the last that each tab made
        self._authors: dict[int, str] = {}  # the tab that made each step of the history
        self._outliner: tuple[int, Outliner] | None = None  # with its frame's number
        self._stops: tuple[object, list[Stop]] = None, []  # with the version that they are of

    def _tracker(self) -> MultiTracker:
        outlined = any(key.rle for target in self.project.targets.values() for key in target.keyframes)
        return self._models.tracker(self.model, outlined)

    def _tracked(self, frame: Frame) -> None:
        self.viewer.tracked(frame)

    def _cores_are_busy(self) -> bool:
        return self.worker.busy or self._outlining.locked()

    def _outliner_of(self, number: int) -> Outliner:
        kept = self._outliner
        if not kept or kept[0] != number:
            frame = self.viewer.frame(number)
            if frame is None:
                raise RunError("the video was closed")
            kept = self._outliner = number, self._models.tracker(OUTLINING).outliner(frame.picture)
        return kept[1]

    def aim(self, number: int) -> None:
        """Do the part of a first click's work that does not depend on where it lands."""
        if self._models.is_loaded(OUTLINING) and not self._cores_are_busy():
            with self._outlining:
                self._outliner_of(number).prepare()

    def _outline(self, number: int, box: Box | None, clicks: tuple[Click, ...]) -> Mask:
        inside = [(click.x, click.y) for click in clicks if click.inside]
        outside = [(click.x, click.y) for click in clicks if not click.inside]
        with self._outlining:
            return self._outliner_of(number).outline(box, inside, outside)

    @contextmanager
    def _change_by(self, author: Author) -> Iterator[None]:
        with self._changing:
            if any(revision > author.seen for tab, revision in self._revisions.items() if tab != author.tab):
                raise Stale("Another tab had just changed the project, so this edit was not made. Make it again.")
            before = self.project.revision
            yield
            if self.project.revision != before:
                self._revisions[author.tab] = self.project.revision

    def _carry_on(self, new: list[Part], near: int | None) -> None:
        """Go on with the tracking that is still wanted, and start on `new`."""
        in_hand = self.worker.in_hand
        wanted = {part.id for part in self.project.parts() if part.id in in_hand}
        wanted |= {part.id for part in new if not part.done}
        if wanted != in_hand:
            self.worker.start(wanted, near or 0)

    def edit(self, edit: Edit, author: Author) -> Change:
        project = self.project
        with self._change_by(author):
            document = self._editor.apply(edit)
            change = document.change
            earlier = project.document
            if document.changed("") == earlier.changed("") and document.reviewed == earlier.reviewed:
                return change
            before = project.parts(change.target)
            own_step = self._authors.get(project.step) == author.tab and earlier.change.target == change.target
            project.save(document, amend=isinstance(edit, Rename) and edit.continued and own_step)
            self._authors[project.step] = author.tab
            # A correction of a target that has been tracked is followed up at once.
            corrects = isinstance(edit, Place | Hide | Unplace | Join) and any(part.written for part in before)
            known = {part.id for part in before}
            new = [part for part in project.parts(change.target) if part.id not in known]
            self._carry_on(new if corrects or isinstance(edit, Extend | Retrack) else [], change.frame)
            return change

    def travel(self, way: int, author: Author) -> Change:
        """Undo with -1, and redo with 1. Returns the change that was undone or redone."""
        with self._change_by(author):
            earlier = self.project.document
            self.project.travel(way)
            change = (earlier if way < 0 else self.project.document).change
            self._carry_on([], change.frame)
            return change

    def mend(self, target: int, near: int) -> None:
        """Follow up the edits of an outline, if its target has been tracked."""
        with self._changing:
            parts = self.project.parts(target)
            if any(part.written for part in parts):
                self._carry_on(parts, near)

    def track(self, near: int) -> None:
        with self._changing:
            self.worker.start([part.id for part in self.project.parts()], near)

    def stop(self) -> None:
        with self._changing:
            self.worker.stop()

    def choose_model(self, name: str) -> None:
        self._models.check(name)
        with self._changing:
            self.project.choose_model(name)
            self.model = name
            self.worker.start(self.worker.in_hand, 0)

    def import_file(self, path: Path, progress: Progress | None = None) -> str:
        """Add a file's targets, as one step. Returns a line that says what was done."""
        project = self.project
        annotation = read_annotation(path, project.footage)
        digest = _digest(annotation)
        if digest in project.document.imports:
            return f"{path.name} has been imported already."
        if not annotation.linked:
            annotation = link(annotation, self._models.tracker("base"), progress)
        if not (count := len(annotation.targets())):
            raise InputError(f"{path.name} has no boxes")
        if progress:
            progress(1, 1)  # the last chance to cancel
        with self._changing:
            check_target_count(len(project.targets) + count)
            project.add(annotation, f"import {path.name}", digest)
            self._authors.pop(project.step, None)
        return f"Imported {count} target{'' if count == 1 else 's'} from {path.name}."

    def stops(self) -> list[Stop]:
        version = self._version()
        if self._stops[0] != version:
            self._stops = version, project_stops(self.project)
        return self._stops[1]

    def _version(self) -> tuple[int, int]:
        """The first rises with each edit, and the second with each row that is tracked after that."""
        with self.project.lock:
            return self.project.revision, sum(part.written for part in self.project.parts())

    def _document_state(self) -> dict[str, Any]:
        project = self.project
        stretches: dict[int, list[dict[str, int]]] = {number: [] for number in project.targets}
        for part in project.parts():
            frames = part.stretch.frames(project.count)
            stretches[part.target].append({"id": part.id, "start": frames.start, "stop": frames.stop})
        targets = [
            {
                "id": number,
                "label": target.label,
                "backward": target.backward,
                "keys": [key._asdict() for key in target.keyframes],
                "stretches": stretches[number],
            }
            for number, target in project.targets.items()
        ]
        following = project.neighbour(1)
        undo = {"summary": project.document.change.summary, "tab": self._authors.get(project.step)}
        redo = following and {"summary": following.change.summary, "tab": self._authors.get(project.step + 1)}
        return {"targets": targets, "undo": undo if project.can_travel(-1) else None, "redo": redo}

    def state(self, known: tuple[int, int]) -> dict[str, Any]:
        """What a tab needs that knows the version `known`."""
        project = self.project
        busy = self.worker.busy  # before the rows are read, so that none is missed when it is over
        frame = self.worker.frame if busy else None
        if frame:
            self.viewer.keep(frame)
        try:
            project.ensure_on_disk()
            fault = ""
        except (RunError, OSError) as error:
            fault = reason(error)
        with project.lock:
            revision, written = self._version()
            state: dict[str, Any] = {
                "revision": revision,
                "written": written,
                "reviewed": project.document.reviewed,
                "busy": busy,
                "at": frame.number if frame else None,
                "mending": self.worker.mending,
                "message": self.worker.message,
                "fault": fault,
                "model": self.model,
                "canOutline": self._models.is_loaded(OUTLINING),
                "previews": round(self.previews.progress, 2),
            }
            if revision != known[0]:
                state |= self._document_state()
            if (revision, written) != known:
                state["progress"] = [
                    {"id": part.id, "done": part.done, "final": part.final, "written": part.written}
                    for part in project.parts()
                ]
        return state
