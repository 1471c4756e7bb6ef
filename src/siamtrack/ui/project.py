"""A project file: the document's history, and the rows of every stretch that was tracked for it, in SQLite.

Rows are stored by stretch and not by target. So a correction outdates only the stretches that it touches, and undoing
it brings their rows back without tracking.
"""

import sqlite3
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import msgspec

from siamtrack.core.errors import InputError, RunError
from siamtrack.core.files import check_outputs, check_writable
from siamtrack.core.geometry import Box
from siamtrack.formats.rows import Row
from siamtrack.media.footage import Footage
from siamtrack.ui.document import Document, Edit, Stretch, edited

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


class Progress(NamedTuple):
    id: int
    done: bool
    written: int  # rises whenever the stretch's rows change


class Project:
    """Every change is on disk when its method returns. Any thread may call."""

    step: int  # in the history
    document: Document

    def __init__(self, path: Path, footage: Footage) -> None:
        check_outputs([path], footage.paths)
        check_writable(path)
        self.path, self.footage, self.count = path, footage, len(footage.times)
        self._lock = threading.RLock()
        path.parent.mkdir(parents=True, exist_ok=True)
        self._database = sqlite3.connect(path, timeout=0.2, check_same_thread=False)
        try:
            self._open()
        except (sqlite3.DatabaseError, InputError) as error:
            self._database.close()
            if isinstance(error, InputError):
                raise
            busy = "locked" in str(error)
            raise InputError(f"{path} is {'open in another page' if busy else f'no project: {error}'}") from None

    def _one(self, query: str, *values: object) -> tuple:
        with self._lock:
            return self._database.execute(query, values).fetchone()

    def _open(self) -> None:
        database, shape = self._database, (*self.footage.size, self.count)
        database.executescript("PRAGMA locking_mode = EXCLUSIVE; PRAGMA foreign_keys = ON")
        if not self._one("SELECT count(*) FROM sqlite_master")[0]:
            database.executescript(_SCHEMA)
        if self._one("PRAGMA application_id")[0] != _APPLICATION:
            raise InputError(f"{self.path} is no project of siamtrack's")
        if (version := self._one("PRAGMA user_version")[0]) != VERSION:
            raise InputError(f"{self.path} has version {version}, which needs a later siamtrack")
        with database:
            if not self._one("SELECT 1 FROM project"):
                database.execute("INSERT INTO project VALUES (?, ?, ?, ?, 0)", (self.footage.name, *shape))
            video, *saved, step = self._one("SELECT * FROM project")
            # siamtrack 0.2.0 counted too few frames in some videos that are not regular.
            recounted = saved[2] < self.count and video == self.footage.name and not self.footage.regular
            if (*saved[:2], self.count if recounted else saved[2]) != shape:
                found = "{} ({}x{}, {} frames)"
                raise InputError(
                    f"{self.path} belongs to {found.format(video, *saved)}, "
                    f"not to {found.format(self.footage.name, *shape)}: choose another --project"
                )
            self._go(step)
            history = database.execute("SELECT document FROM history").fetchall()
            tracks = (track for (text,) in history for track in msgspec.json.decode(text, type=Document).values())
            needed = {stretch.name for track in tracks for stretch in track.stretches(self.count)}
            names = database.execute("SELECT name FROM stretches").fetchall()
            database.executemany("DELETE FROM stretches WHERE name = ?", (row for row in names if row[0] not in needed))

    def close(self) -> None:
        with self._lock:
            self._database.close()

    @contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        with self._lock:
            before = self.step, self.document
            try:
                with self._database:
                    yield self._database
            except sqlite3.OperationalError as error:
                self.step, self.document = before
                raise RunError(f"cannot save {self.path}: {error}") from None

    def _go(self, step: int) -> None:
        self._database.execute("UPDATE project SET step = ?", (step,))
        self.step = step
        text = self._one("SELECT document FROM history WHERE step = ?", step)[0]
        self.document = msgspec.json.decode(text, type=Document)

    def edit(self, edit: Edit) -> None:
        with self._writing() as database:
            if (document := edited(self.document, edit, self.footage.size, self.count)) != self.document:
                database.execute("DELETE FROM history WHERE step > ?1 OR step <= ?1 - ?2", (self.step, MOST_UNDO))
                database.execute("INSERT INTO history VALUES (?, ?)", (self.step + 1, msgspec.json.encode(document)))
                self._go(self.step + 1)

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
        found = self._one(f"SELECT id, done, ({last}) FROM stretches WHERE name = ?", stretch.name)
        return Progress(found[0], bool(found[1]), found[2]) if found else None

    def store(self, rows: Iterable[tuple[Stretch, list[Row], bool]]) -> None:
        """Add or replace rows of some stretches, each with whether it is now done."""
        with self._writing() as database:
            for stretch, own, done in rows:
                database.execute("INSERT OR IGNORE INTO stretches (name) VALUES (?)", (stretch.name,))
                database.execute("UPDATE stretches SET done = ? WHERE name = ?", (done, stretch.name))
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

    def rows(self) -> tuple[list[Row], dict[int, str]]:
        """All that is known, and the labels."""
        document, times, rows = self.document, self.footage.times, []
        for target, track in document.items():
            own = {key.frame: (Box(*key.box), 1.0, False) for key in track.keys if key.box}
            for progress in filter(None, map(self.progress, track.stretches(self.count))):
                own |= {frame: (Box(*box), score, bool(lost)) for frame, *box, score, lost in self.boxes(progress.id)}
            for key, end in zip(track.keys, [*(key.frame for key in track.keys[1:]), self.count], strict=True):
                if not key.box and (earlier := [frame for frame in own if frame < key.frame]):
                    own |= dict.fromkeys(range(key.frame, end), (own[max(earlier)][0], 0.0, True))
            rows += [Row(frame, times[frame], target, *values) for frame, values in own.items()]
        return rows, {target: track.label for target, track in document.items()}
