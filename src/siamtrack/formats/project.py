"""A project file: the history of its targets, and the rows of every stretch that was tracked for it, in SQLite.

Rows are stored by stretch and not by target. So a correction outdates only the stretches that it touches, and undoing
it brings their rows back without tracking.
"""

import sqlite3
import threading
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
from msgspec.structs import replace

from siamtrack.core.errors import InputError, RunError
from siamtrack.core.files import check_outputs, check_writable
from siamtrack.core.geometry import Box
from siamtrack.formats.annotation import Annotation, annotate
from siamtrack.formats.rows import Row, Rows, State
from siamtrack.formats.targets import Stretch, Target, Targets
from siamtrack.media.footage import Footage

VERSION = 1
MOST_UNDO = 200
_APPLICATION = int.from_bytes(b"SiTr", "big")
_SCHEMA = f"""
BEGIN;
CREATE TABLE project (video TEXT, width INTEGER, height INTEGER, frames INTEGER, step INTEGER);
CREATE TABLE history (step INTEGER PRIMARY KEY, document BLOB);
CREATE TABLE stretches (id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT UNIQUE, done INTEGER DEFAULT 0);
CREATE TABLE boxes (
    stretch INTEGER REFERENCES stretches ON DELETE CASCADE, frame INTEGER,
    x REAL, y REAL, w REAL, h REAL, score REAL, lost INTEGER, written INTEGER,
    PRIMARY KEY (stretch, frame)
) WITHOUT ROWID;
CREATE INDEX recent ON boxes (stretch, written);
INSERT INTO history VALUES (0, '{{}}');
PRAGMA application_id = {_APPLICATION};
PRAGMA user_version = {VERSION};
COMMIT;
"""


def _name(stretch: Stretch) -> str:
    """What a stretch's rows are stored under. A keyframe that is only a box is written without its other fields."""
    keys = [key[:2] if key and not key.rle and not key.clicks else key for key in stretch]
    return msgspec.json.encode(keys).decode()


def _decode(text: bytes) -> Targets:
    return msgspec.json.decode(text, type=dict[int, Target])


class Progress(NamedTuple):
    id: int
    done: bool
    written: int  # rises whenever the stretch's rows change


class Project:
    """Every change is on disk when its method returns. Any thread may call."""

    step: int  # in the history
    targets: Targets

    def __init__(self, path: Path, footage: Footage, read_only: bool = False) -> None:
        self.path = path
        self.footage = footage
        self.count = len(footage.times)
        self._lock = threading.RLock()
        if not read_only:
            check_outputs([path], footage.paths)
            check_writable(path)
            path.parent.mkdir(parents=True, exist_ok=True)
        # Even to read, the file is opened for writing where it may be: a killed server's last change is rolled back.
        address = f"{path.absolute().as_uri()}?mode={'rw' if read_only else 'rwc'}"
        self._database = sqlite3.connect(address, timeout=0.2, check_same_thread=False, uri=True)
        try:
            self._open(read_only)
        except (sqlite3.DatabaseError, InputError) as error:
            self._database.close()
            if isinstance(error, InputError):
                raise
            busy = "locked" in str(error)
            raise InputError(f"{path} is {'open in another page' if busy else f'no project: {error}'}") from None

    def _one(self, query: str, *values: object) -> tuple:
        with self._lock:
            return self._database.execute(query, values).fetchone()

    def _open(self, read_only: bool) -> None:
        database, shape = self._database, (*self.footage.size, self.count)
        database.executescript("PRAGMA locking_mode = EXCLUSIVE; PRAGMA foreign_keys = ON")
        if not read_only and not self._one("SELECT count(*) FROM sqlite_master")[0]:
            database.executescript(_SCHEMA)
        if self._one("PRAGMA application_id")[0] != _APPLICATION:
            raise InputError(f"{self.path} is no project of siamtrack's")
        if (version := self._one("PRAGMA user_version")[0]) != VERSION:
            raise InputError(f"{self.path} has version {version}, which needs a later siamtrack")
        with database:
            if not self._one("SELECT 1 FROM project"):
                database.execute("INSERT INTO project VALUES (?, ?, ?, ?, 0)", (self.footage.name, *shape))
            video, *saved, step = self._one("SELECT * FROM project")
            if tuple(saved) != shape:
                found = "{} ({}x{}, {} frames)"
                raise InputError(
                    f"{self.path} belongs to {found.format(video, *saved)}, "
                    f"not to {found.format(self.footage.name, *shape)}: choose another --project"
                )
            if read_only:
                self._load(step)
                return
            self._go(step)
            history = database.execute("SELECT document FROM history").fetchall()
            targets = (target for (text,) in history for target in _decode(text).values())
            needed = {_name(stretch) for target in targets for stretch in target.stretches(self.count)}
            names = database.execute("SELECT name FROM stretches").fetchall()
            database.executemany("DELETE FROM stretches WHERE name = ?", (row for row in names if row[0] not in needed))

    def close(self) -> None:
        with self._lock:
            self._database.close()

    @contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        with self._lock:
            before = self.step, self.targets
            try:
                with self._database:
                    yield self._database
            except sqlite3.OperationalError as error:
                self.step, self.targets = before
                raise RunError(f"cannot save {self.path}: {error}") from None

    def _go(self, step: int) -> None:
        self._database.execute("UPDATE project SET step = ?", (step,))
        self._load(step)

    def _load(self, step: int) -> None:
        self.step = step
        self.targets = _decode(self._one("SELECT document FROM history WHERE step = ?", step)[0])

    def save(self, targets: Targets) -> None:
        """Make these the targets, as one step that can be undone."""
        with self._writing() as database:
            if targets != self.targets:
                database.execute("DELETE FROM history WHERE step > ?1 OR step <= ?1 - ?2", (self.step, MOST_UNDO))
                database.execute("INSERT INTO history VALUES (?, ?)", (self.step + 1, msgspec.json.encode(targets)))
                self._go(self.step + 1)

    def add(self, annotation: Annotation) -> None:
        """Take in linked targets, with the rows that were tracked for them. Their ids follow any that are here."""
        offset = max(self.targets, default=-1) + 1
        targets = annotation.targets()
        tracked = annotation.rows.where(np.isin(annotation.rows.table["state"], [State.TRACKED, State.LOST]))
        for number, rows in tracked.by_target():
            for stretch in targets[number].stretches(self.count) if number in targets else ():
                frames = stretch.frames(self.count)
                start, stop = np.searchsorted(rows.table["frame"], [frames.start, frames.stop])
                if stop > start:
                    self.store([(stretch, list(rows.where(slice(start, stop))), bool(stop - start == len(frames)))])
        added = {offset + number: replace(each, label=annotation.label(number)) for number, each in targets.items()}
        self.save({**self.targets, **added})

    def can_travel(self, way: int) -> bool:
        return bool(self._one("SELECT 1 FROM history WHERE step = ?", self.step + way))

    def travel(self, way: int) -> None:
        """Undo with -1, and redo with 1."""
        with self._writing():
            if self.can_travel(way):
                self._go(self.step + way)

    def progress(self, stretch: Stretch) -> Progress | None:
        """None if tracking it has not begun."""
        last = "SELECT coalesce(max(written), 0) FROM boxes WHERE stretch = id"
        found = self._one(f"SELECT id, done, ({last}) FROM stretches WHERE name = ?", _name(stretch))
        return Progress(found[0], bool(found[1]), found[2]) if found else None

    def store(self, rows: Iterable[tuple[Stretch, list[Row], bool]]) -> None:
        """Add or replace rows of some stretches, each with whether it is now done."""
        with self._writing() as database:
            for stretch, own, done in rows:
                database.execute("INSERT OR IGNORE INTO stretches (name) VALUES (?)", (_name(stretch),))
                database.execute("UPDATE stretches SET done = ? WHERE name = ?", (done, _name(stretch)))
                progress = self.progress(stretch)
                assert progress
                database.executemany(
                    f"REPLACE INTO boxes VALUES (?, ?, {'round(?, 3), ' * 5}?, ?)",
                    ((progress.id, row.frame, *row.box, row.score, row.lost, progress.written + 1) for row in own),
                )

    def boxes(self, stretch: int, since: int = 0) -> list[tuple]:
        """Frame, x, y, w, h, score and lost, for the rows of a stretch that were written after `since`."""
        query = "SELECT frame, x, y, w, h, score, lost FROM boxes WHERE stretch = ? AND written > ? ORDER BY frame"
        with self._lock:
            return self._database.execute(query, (stretch, since)).fetchall()

    def _tracked(self, targets: Targets) -> Iterator[Row]:
        for number, target in targets.items():
            for progress in filter(None, map(self.progress, target.stretches(self.count))):
                for frame, *box, score, lost in self.boxes(progress.id):
                    state = State.LOST if lost else State.TRACKED
                    yield Row(frame, self.footage.times[frame], number, Box(*box), score, state)

    def annotation(self) -> Annotation:
        """All that is known."""
        targets = self.targets
        return annotate(self.footage, targets, Rows.of(self._tracked(targets)))


def read_project(path: Path, footage: Footage) -> Annotation:
    with closing(Project(path, footage, read_only=True)) as project:
        return project.annotation()


def write_project(annotation: Annotation, path: Path) -> None:
    """`path` is new or empty."""
    with closing(Project(path, annotation.footage)) as project:
        project.add(annotation)
