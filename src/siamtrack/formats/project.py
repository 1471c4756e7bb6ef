"""A project file: the history of its targets, and the rows of every stretch that was tracked for it, in SQLite.

Rows are stored by stretch and not by target. So a correction outdates only the stretches that it touches, and undoing
it brings their rows back without tracking.
"""

import os
import sqlite3
import threading
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from siamtrack.core.errors import InputError, RunError
from siamtrack.core.files import check_outputs, check_writable
from siamtrack.core.geometry import Array, Box
from siamtrack.formats.annotation import Annotation, annotate
from siamtrack.formats.project_layout import ADD_ROW, Document, check_footage, prepare_database
from siamtrack.formats.rows import Row, Rows, State
from siamtrack.formats.targets import Keyframe, Stretch, Targets
from siamtrack.media.footage import Footage

MOST_UNDO = 200
FEWEST_UNDO = 10
HISTORY_BYTES = 30_000_000  # so a project with very many keyframes keeps fewer steps


class Part(NamedTuple):
    """A stretch of one target, and how far its tracking is.

    A stretch that a correction made starts with the rows that were there before. Those are then mended, from the
    keyframe at its start, or from the one at its end, or from both.
    """

    id: int
    target: int
    stretch: Stretch
    done: bool
    mend_start: bool
    mend_end: bool
    imported: bool  # whether its rows are a file's, which may have gaps
    written: int  # rises whenever its rows change

    @property
    def mending(self) -> bool:
        return self.mend_start or self.mend_end

    @property
    def two_passes(self) -> bool:
        return all(key and key.in_sight for key in self.stretch)

    @property
    def final(self) -> bool:
        """Whether the rows that it has so far will stand. They will not if another pass is still to come."""
        return self.done or self.imported or not (self.mending or self.two_passes)


class Project:
    """Every change is on disk when its method returns. Any thread may call."""

    document: Document
    step: int  # in the history
    revision: int  # rises with each edit, undo and redo
    next_id: int  # no target has ever had this id or a later one
    model: str  # the one last chosen for it, if any
    _parts: dict[int, Part]  # those of `document`, by id

    def __init__(self, path: Path, footage: Footage, read_only: bool = False) -> None:
        self.path = path
        self.footage = footage
        self.count = len(footage.times)
        self.lock = threading.RLock()  # hold it for several calls that must see one state
        self._tables: dict[tuple[int, int], Array] = {}  # the rows last read, by their part's id and `written`
        if not read_only:
            check_outputs([path], footage.paths)
            check_writable(path)
            path.parent.mkdir(parents=True, exist_ok=True)
        try:
            self._open(read_only)
        except sqlite3.DatabaseError as error:
            cause = "open in another page" if "locked" in str(error) else f"no project: {error}"
            raise InputError(f"{path} is {cause}") from None

    def _connect(self, mode: str) -> sqlite3.Connection:
        address = f"{self.path.absolute().as_uri()}?mode={mode}"
        database = sqlite3.connect(address, timeout=0.2, check_same_thread=False, uri=True)
        database.executescript("PRAGMA locking_mode = EXCLUSIVE; PRAGMA foreign_keys = ON")
        self._file = self.path.stat()
        return database

    def _open(self, read_only: bool) -> None:
        # Even to read, the file is opened for writing where it may be: a killed server's last change is rolled back.
        self._database = self._connect("rw" if read_only else "rwc")
        try:
            if read_only:  # a copy, since an older version has to be migrated
                with closing(self._database) as file:
                    file.execute("SELECT 1 FROM sqlite_master")  # fails if it is locked, where a backup would wait
                    self._database = sqlite3.connect("", check_same_thread=False)
                    file.backup(self._database)
            with self._database:
                self._database.execute("BEGIN IMMEDIATE")
                prepare_database(self._database, self.path, self.footage, may_create=not read_only)
                check_footage(self._database, self.path, self.footage)
                self._load()
                if not read_only:
                    self._database.execute("UPDATE project SET step = step")  # a first write takes the lock for good
                    self._drop_unused_stretches()
        except BaseException:
            self._database.close()
            raise

    def close(self) -> None:
        with self.lock:
            self._database.close()

    def _all(self, query: str, *values: object) -> list[tuple]:
        with self.lock:
            return self._database.execute(query, values).fetchall()

    def _load(self) -> None:
        """Make the attributes follow the file."""
        [settings] = self._all("SELECT step, revision, next_id, model FROM project")
        self.step, self.revision, self.next_id, self.model = settings
        self.document = Document.decode(self._all("SELECT document FROM history WHERE step = ?", self.step)[0][0])
        self._parts = {}
        for target, stretch, name in self.document.stretches(self.count):
            if not (found := self._find(target, stretch, name)):
                self._database.execute("INSERT INTO stretches (name) VALUES (?)", (name,))
                found = self._find(target, stretch, name)
            assert found
            self._parts[found.id] = found

    def _find(self, target: int, stretch: Stretch, name: str) -> Part | None:
        query = "SELECT id, done, mend_start, mend_end, imported, written FROM stretches WHERE name = ?"
        for number, *flags, written in self._all(query, name):
            done, mend_start, mend_end, imported = map(bool, flags)
            return Part(number, target, stretch, done, mend_start, mend_end, imported, written)
        return None

    def _drop_unused_stretches(self) -> None:
        documents = (Document.decode(data) for (data,) in self._database.execute("SELECT document FROM history"))
        used = {name for document in documents for _, _, name in document.stretches(self.count)}
        compared = {number for numbers in self.document.earlier.values() for number in numbers}
        unused = {number for number, name in self._all("SELECT id, name FROM stretches") if name not in used}
        self._database.executemany("DELETE FROM stretches WHERE id = ?", [(number,) for number in unused - compared])

    def ensure_on_disk(self) -> None:
        """If the file has been deleted or moved, write it again. Raises RunError if that cannot be done."""
        with self.lock:
            if self.path.exists():
                if not os.path.samestat(self.path.stat(), self._file):
                    raise RunError(f"cannot save {self.path}: another file has taken its place")
                return
            try:
                fresh = self._connect("rwc")
                self._database.backup(fresh)
            except (sqlite3.Error, OSError) as error:
                raise RunError(f"cannot save {self.path}, which is gone: {error}") from None
            self._database.close()
            self._database = fresh

    @contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        with self.lock:
            self.ensure_on_disk()
            try:
                with self._database:
                    yield self._database
            except sqlite3.OperationalError as error:
                self._load()
                raise RunError(f"cannot save {self.path}: {error}") from None

    @property
    def targets(self) -> Targets:
        return self.document.targets

    def parts(self, target: int | None = None) -> list[Part]:
        """Those of one target or of all, in order of target and frame."""
        with self.lock:
            return [part for part in self._parts.values() if target in (None, part.target)]

    def unfinished_boxes(self) -> int:
        """How many are still to be tracked, or will be changed by another pass."""
        count = 0
        for part in self.parts():
            if not part.done:
                frames = part.stretch.frames(self.count)
                count += max(len(frames) - (self._row_count(part, frames) if part.final else 0), 1)
        return count

    def _row_count(self, part: Part, frames: range) -> int:
        query = "SELECT count(*) FROM boxes WHERE stretch = ? AND frame >= ? AND frame < ?"
        return self._all(query, part.id, frames.start, frames.stop)[0][0]

    def _go(self, step: int) -> None:
        self._database.execute("UPDATE project SET step = ?, revision = revision + 1", (step,))
        self._load()

    def save(self, document: Document, amend: bool = False) -> None:
        """Make this the document, as one step that can be undone. With `amend`, it replaces the last step."""
        with self._writing():
            self._save(document, amend)

    def _save(self, document: Document, amend: bool = False) -> None:
        earlier = self.document
        earlier_parts = self._parts
        step = self.step if amend else self.step + 1
        data = document.encode()
        kept_steps = min(max(HISTORY_BYTES // len(data), FEWEST_UNDO), MOST_UNDO)
        self._database.execute("DELETE FROM history WHERE step >= ? OR step < ?", (step, step - kept_steps))
        self._database.execute("INSERT INTO history VALUES (?, ?)", (step, data))
        self._database.execute("UPDATE project SET next_id = max(next_id, ? + 1)", (max(document.targets, default=-1),))
        self._go(step)
        for part in self.parts():
            is_new = part.id not in earlier_parts and not part.written
            same_run = earlier.runs.get(part.target) == document.runs.get(part.target)
            if is_new and same_run and part.target in earlier.targets:
                own = [each for each in earlier_parts.values() if each.target == part.target]
                self._inherit(part, own, earlier.targets[part.target].keyframes)

    def _inherit(self, part: Part, earlier: list[Part], earlier_keys: tuple[Keyframe, ...]) -> None:
        """Start a new part with the rows that its frames had, if they all had one, to be mended from its new ends."""
        before, after = part.stretch
        frames = part.stretch.frames(self.count)
        source = next((each for each in earlier if _covers(each.stretch.frames(self.count), frames)), None)
        if source is None:
            return
        starts = [key for key in earlier_keys if key.in_sight]
        if len(starts) == 1 and starts[0] not in self.targets[part.target].keyframes:
            return  # the rows came from a box that has been replaced
        if not source.done and self._row_count(source, frames) < len(frames):
            return
        first_pass_only = not source.final and not source.mending
        mend_start = bool(before and before.in_sight) and (before != source.stretch.before or source.mend_start)
        mend_end = bool(after and after.in_sight) and (
            after != source.stretch.after or source.mend_end or first_pass_only
        )
        # A keyframe that stays keeps the row that holds its mask.
        first = frames.start - 1 if before == source.stretch.before else frames.start
        last = frames.stop if after == source.stretch.after else frames.stop - 1
        self._database.execute(
            "INSERT INTO boxes SELECT ?, frame, x, y, w, h, score, lost, rle, 1 "
            "FROM boxes WHERE stretch = ? AND frame BETWEEN ? AND ?",
            (part.id, source.id, first, last),
        )
        self._update(part._replace(done=not (mend_start or mend_end), mend_start=mend_start, mend_end=mend_end))

    def add(self, annotation: Annotation, summary: str = "import", digest: str = "") -> None:
        """Take in linked targets, with the rows that were tracked for them. Their ids follow any that were here."""
        tracked = annotation.rows.where(np.isin(annotation.rows.table["state"], [State.TRACKED, State.LOST]))
        with self._writing():
            offset = self.next_id
            targets = annotation.targets().items()
            added = {offset + number: replace(each, label=annotation.label(number)) for number, each in targets}
            imports = (*self.document.imports, digest) if digest else self.document.imports
            self._save(self.document.changed(summary, targets={**self.targets, **added}, imports=imports))
            rows_by_target = {offset + number: rows for number, rows in tracked.by_target()}
            for part in self.parts():
                if rows := rows_by_target.get(part.target):
                    frames = part.stretch.frames(self.count)
                    start, stop = np.searchsorted(rows.table["frame"], [frames.start, frames.stop]).tolist()
                    done = stop - start == len(frames)
                    self._store(part._replace(done=done, imported=True), rows.where(slice(start, stop)))

    def choose_model(self, name: str) -> None:
        with self._writing() as database:
            database.execute("UPDATE project SET model = ?", (name,))
            self.model = name

    def neighbour(self, way: int) -> Document | None:
        """The document that undoing (-1) or redoing (1) would bring."""
        found = self._all("SELECT document FROM history WHERE step = ?", self.step + way)
        return Document.decode(found[0][0]) if found else None

    def can_travel(self, way: int) -> bool:
        return bool(self._all("SELECT 1 FROM history WHERE step = ?", self.step + way))

    def travel(self, way: int) -> None:
        """Undo with -1, and redo with 1."""
        with self._writing():
            if self.can_travel(way):
                self._go(self.step + way)

    def _update(self, part: Part) -> int:
        """Record a part's progress, and return its new `written`."""
        changes = "done = ?, mend_start = ?, mend_end = ?, imported = ?, written = written + 1"
        values = part.done, part.mend_start, part.mend_end, part.imported, part.id
        self._database.execute(f"UPDATE stretches SET {changes} WHERE id = ?", values)
        [(written,)] = self._all("SELECT written FROM stretches WHERE id = ?", part.id)
        if part.id in self._parts:
            self._parts[part.id] = part._replace(written=written)
        return written

    def _store(self, part: Part, rows: Iterable[Row]) -> None:
        written = self._update(part)
        values = ((part.id, row.frame, *row.box, row.score, row.lost, row.rle, written) for row in rows)
        self._database.executemany(ADD_ROW, values)

    def store(self, changes: Iterable[tuple[Part, Iterable[Row]]]) -> None:
        """Record the progress of some parts, each with rows to add or replace.

        A row in the frame of one of its keyframes serves only for its mask.
        """
        with self._writing():
            for part, rows in changes:
                self._store(part, rows)

    def boxes(self, part: int, since: int = 0) -> list[tuple]:
        """Frame, x, y, w, h, score, lost and mask, for the rows of a part that were written after `since`."""
        columns = "frame, x, y, w, h, score, lost, rle"
        return self._all(f"SELECT {columns} FROM boxes WHERE stretch = ? AND written > ? ORDER BY frame", part, since)

    def rows(self, part: Part, start: int = 0) -> Iterator[Row]:
        """Those of the frames in a part's stretch, from `start` on."""
        frames = part.stretch.frames(self.count)
        return (row for row in self._stored_rows(part.id, part.target) if row.frame in frames and row.frame >= start)

    def _stored_rows(self, part: int, target: int) -> Iterator[Row]:
        times = self.footage.times
        for frame, x, y, w, h, score, lost, rle in self.boxes(part):
            state = State.LOST if lost else State.TRACKED
            yield Row(frame, times[frame], target, Box(x, y, w, h), score, state, rle)

    def earlier_runs(self) -> dict[int, Rows]:
        """For each target that has been tracked afresh, the rows that it had before."""
        return {
            target: Rows.of(row for part in parts for row in self._stored_rows(part, target))
            for target, parts in self.document.earlier.items()
        }

    def _with_masks(self, number: int) -> tuple[Keyframe, ...]:
        """A target's keyframes. One that was only a box gets the mask that tracking found in it."""
        query = "SELECT frame, rle FROM boxes WHERE stretch = ? AND frame IN (?, ?) AND rle != ''"
        masks: dict[int, str] = {}
        for part in self.parts(number):
            frames = part.stretch.frames(self.count)
            masks.update(self._all(query, part.id, frames.start - 1, frames.stop))
        keys = self.targets[number].keyframes
        return tuple(key._replace(rle=key.rle or masks.get(key.frame, "")) if key.box else key for key in keys)

    def annotation(self) -> Annotation:
        """The keyframes, and the rows that are final."""
        with self.lock:
            targets = {
                number: replace(each, keyframes=self._with_masks(number)) for number, each in self.targets.items()
            }
            final = [part for part in self.parts() if part.final]
            self._tables = {(part.id, part.written): self._table(part) for part in final}
            tracked = Rows(np.concatenate([Rows.of([]).table, *self._tables.values()]))
        return annotate(self.footage, targets, tracked)

    def _table(self, part: Part) -> Array:
        known = self._tables.get((part.id, part.written))
        return Rows.of(self.rows(part)).table if known is None else known


def _covers(outer: range, inner: range) -> bool:
    return outer.start <= inner.start and inner.stop <= outer.stop


def read_project(path: Path, footage: Footage) -> Annotation:
    with closing(Project(path, footage, read_only=True)) as project:
        return project.annotation()


def write_project(annotation: Annotation, path: Path) -> None:
    """`path` is new or empty."""
    with closing(Project(path, annotation.footage)) as project:
        project.add(annotation)
