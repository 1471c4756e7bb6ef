"""What is in a project file: its tables, the document of each step, and the migration from version 1."""

import sqlite3
import zlib
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from siamtrack.core.errors import InputError
from siamtrack.formats.targets import Stretch, Target
from siamtrack.media.footage import Footage
from siamtrack.media.images import ImageFiles

VERSION = 2
SAMPLE_BYTES = 16_384  # of each picture in a folder, by which it is recognised
ADD_ROW = f"REPLACE INTO boxes VALUES (?, ?, {'round(?, 3), ' * 5}?, ?, ?)"
_APPLICATION = int.from_bytes(b"SiTr", "big")
_TABLES = """
CREATE TABLE project (
    video TEXT, width INTEGER, height INTEGER, frames INTEGER,
    step INTEGER DEFAULT 0, revision INTEGER DEFAULT 0, next_id INTEGER DEFAULT 0, model TEXT DEFAULT ''
);
CREATE TABLE pictures (place INTEGER PRIMARY KEY, name TEXT, digest INTEGER);
CREATE TABLE history (step INTEGER PRIMARY KEY, document BLOB);
CREATE TABLE stretches (
    id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT UNIQUE,
    done INTEGER DEFAULT 0, mend_start INTEGER DEFAULT 0, mend_end INTEGER DEFAULT 0,
    imported INTEGER DEFAULT 0, written INTEGER DEFAULT 0
);
CREATE TABLE boxes (
    stretch INTEGER REFERENCES stretches ON DELETE CASCADE, frame INTEGER,
    x REAL, y REAL, w REAL, h REAL, score REAL, lost INTEGER, rle TEXT, written INTEGER,
    PRIMARY KEY (stretch, frame)
) WITHOUT ROWID;
CREATE INDEX by_writing ON boxes (stretch, written)
"""


class Change(msgspec.Struct, frozen=True):
    """What a step of the history did, and where."""

    summary: str = "an edit"
    target: int | None = None
    frame: int | None = None


class Document(msgspec.Struct, frozen=True):
    """All that a person has said. Everything else in a project follows from it."""

    targets: dict[int, Target] = {}
    runs: dict[int, int] = {}  # for each target that was to be tracked afresh, the revision at which that was asked
    earlier: dict[int, list[int]] = {}  # for each of those, the ids of the stretches that it had before
    imports: tuple[str, ...] = ()  # a digest of each, so that none is taken in twice
    reviewed: bool = False  # marked as done
    change: Change = Change()

    @classmethod
    def decode(cls, data: bytes) -> Document:
        return msgspec.json.decode(data, type=cls)

    def encode(self) -> bytes:
        return msgspec.json.encode(self)

    def changed(self, summary: str, target: int | None = None, frame: int | None = None, **fields: Any) -> Document:
        """The next step's document. Any change takes back the mark that it is done."""
        return replace(self, **{"reviewed": False, **fields}, change=Change(summary, target, frame))

    def stretches(self, count: int) -> Iterator[tuple[int, Stretch, str]]:
        """Each target's id with each of its stretches, and the name that its rows are stored under."""
        for number, target in self.targets.items():
            for stretch in target.stretches(count):
                yield number, stretch, msgspec.json.encode([number, self.runs.get(number), stretch]).decode()


def _pictures(footage: Footage) -> list[tuple[str, int]]:
    """The name and a digest of each file, if the footage is a folder of them."""
    pictures = []
    for path in footage.paths if len(footage.paths) > 1 else ():
        size = path.stat().st_size
        with path.open("rb") as file:
            file.seek(max(size - SAMPLE_BYTES, 0) // 2)
            digest = size << 32 | zlib.crc32(file.read(SAMPLE_BYTES))
        pictures.append((path.name.encode(errors="replace").decode(), digest % 2**63))
    return pictures


def _check_pictures(saved: list[tuple[str, int]], found: list[tuple[str, int]], path: Path) -> None:
    """Pictures may be renamed, as long as their contents show that their order stands."""
    digests = [digest for _, digest in saved]
    if saved == found or (digests == [digest for _, digest in found] and len(set(digests)) == len(digests)):
        return
    old, new = next(pair for pair in zip_longest(saved, found) if pair[0] != pair[1])
    if old and old[0] not in dict(found):
        cause = f"{old[0]} is gone"
    elif new and new[0] not in dict(saved):
        cause = f"{new[0]} is new"
    else:
        cause = f"{old[0]} has changed"
    raise InputError(
        f"the labels in {path} no longer fit the pictures, since {cause}: "
        "put the folder back as it was, or choose another --project"
    )


def _check_shape(video: str, saved: Sequence[int], found: Sequence[int], path: Path, footage: Footage) -> None:
    if tuple(saved) != tuple(found):
        shape = "{} ({}x{}, {} frames)"
        raise InputError(
            f"{path} belongs to {shape.format(video, *saved)}, "
            f"not to {shape.format(footage.name, *found)}: choose another --project"
        )


def check_footage(database: sqlite3.Connection, path: Path, footage: Footage) -> None:
    """Refuse footage other than that which the project's labels were made on."""
    pictures = database.execute("SELECT name, digest FROM pictures ORDER BY place").fetchall()
    if pictures and isinstance(footage, ImageFiles):
        _check_pictures(pictures, _pictures(footage), path)
    video, *saved = database.execute("SELECT video, width, height, frames FROM project").fetchone()
    _check_shape(video, saved, (*footage.size, len(footage.times)), path, footage)


def _create(database: sqlite3.Connection, footage: Footage) -> None:
    for statement in _TABLES.split(";"):  # executescript would end the transaction
        database.execute(statement)
    database.execute(f"PRAGMA application_id = {_APPLICATION}")
    database.execute(f"PRAGMA user_version = {VERSION}")
    shape = footage.name, *footage.size, len(footage.times)
    database.execute("INSERT INTO project (video, width, height, frames) VALUES (?, ?, ?, ?)", shape)
    database.executemany("INSERT INTO pictures (name, digest) VALUES (?, ?)", _pictures(footage))


def _renumbered(target: Target, numbers: Sequence[int]) -> Target:
    keys = {numbers[key.frame]: key._replace(frame=numbers[key.frame]) for key in target.keyframes}
    return replace(target, keyframes=tuple(keys[frame] for frame in sorted(keys)))


def _migrate(database: sqlite3.Connection, path: Path, footage: Footage) -> None:
    """Version 1 stored only targets in each step, shared stretches between targets, and may number frames otherwise."""
    numbers = footage.former_numbers()
    video, width, height, count, step = database.execute("SELECT * FROM project").fetchone()
    # siamtrack 0.2.0 stopped counting at a video's damage.
    miscounted = count < len(numbers) and video == footage.name and not isinstance(footage, ImageFiles)
    found_count = count if miscounted else len(numbers)
    _check_shape(video, (width, height, count), (*footage.size, found_count), path, footage)

    tables = "boxes", "stretches", "history", "project"
    for table in tables:
        database.execute(f"ALTER TABLE {table} RENAME TO old_{table}")
    _create(database, footage)
    next_id = 0
    for place, data in database.execute("SELECT step, document FROM old_history").fetchall():
        old_targets = msgspec.json.decode(data, type=dict[int, Target])
        document = Document({number: _renumbered(target, numbers) for number, target in old_targets.items()})
        database.execute("INSERT INTO history VALUES (?, ?)", (place, document.encode()))
        next_id = max(next_id, max(old_targets, default=-1) + 1)
        for number, stretch, name in document.stretches(len(footage.times)):
            added = database.execute("INSERT OR IGNORE INTO stretches (name) VALUES (?)", (name,))
            if not added.rowcount:
                continue
            frames = stretch.frames(len(footage.times))
            done = _copy_rows(database, old_targets[number].stretches(count), numbers[:count], frames, added.lastrowid)
            if done and not (miscounted and frames.stop > count):
                database.execute("UPDATE stretches SET done = 1 WHERE name = ?", (name,))
    database.execute("UPDATE project SET step = ?, next_id = ?", (step, next_id))
    for table in tables:
        database.execute(f"DROP TABLE old_{table}")


def _copy_rows(
    database: sqlite3.Connection, old_stretches: list[Stretch], numbers: Sequence[int], frames: range, new_id: object
) -> bool:
    """Give a new stretch those rows of version 1's tables that now lie in its frames. Returns whether they are all."""
    all_done = True
    copied = 0
    for stretch in old_stretches:
        old_frames = stretch.frames(len(numbers))
        if not any(number in frames for number in numbers[old_frames.start : old_frames.stop]):
            continue
        name = msgspec.json.encode([key and key[:2] for key in stretch]).decode()
        found = database.execute("SELECT id, done FROM old_stretches WHERE name = ?", (name,)).fetchone()
        old_id, done = found or (None, False)
        all_done = all_done and bool(done)
        rows = database.execute("SELECT frame, x, y, w, h, score, lost FROM old_boxes WHERE stretch = ?", (old_id,))
        moved = [(new_id, numbers[frame], *values, "", 1) for frame, *values in rows if numbers[frame] in frames]
        database.executemany(ADD_ROW, moved)
        copied += len(moved)
    if copied:
        database.execute("UPDATE stretches SET written = 1 WHERE id = ?", (new_id,))
    return all_done and copied > 0


def prepare_database(database: sqlite3.Connection, path: Path, footage: Footage, may_create: bool) -> None:
    """Within the caller's transaction, give an empty file the tables, or bring an older one up to date."""
    if may_create and not database.execute("SELECT 1 FROM sqlite_master").fetchone():
        _create(database, footage)
        database.execute("INSERT INTO history VALUES (0, ?)", (Document().encode(),))
    if database.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION:
        raise InputError(f"{path} is no project of siamtrack's")
    [(version,)] = database.execute("PRAGMA user_version")
    if version == 1:
        _migrate(database, path, footage)
    elif version != VERSION:
        raise InputError(f"{path} has version {version}, which needs a later siamtrack")
