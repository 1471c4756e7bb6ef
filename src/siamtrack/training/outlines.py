"""The outlines that `siamtrack outline` gave a data folder's boxes. They are kept in one SQLite file in that folder."""

import hashlib
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path, PurePath

import msgspec
import numpy as np

from siamtrack.core.errors import InputError
from siamtrack.core.geometry import Array
from siamtrack.datasets.objects import LabelledObject, Scene

FILE = "model-labelled-outlines.sqlite"
VERSION = 1
Outlines = Sequence[Array | None]  # for each box of an object


def _key(track: LabelledObject) -> bytes:
    """It outlasts a move of the data, and changes when a box does."""
    first = track.pictures[0]
    name = PurePath(first.member or first.file).name
    return hashlib.sha256(name.encode(errors="replace") + track.boxes.astype("<f4").tobytes()).digest()[:16]


class OutlineStore:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def get(self, track: LabelledObject) -> Outlines | None:
        row = self._database.execute("select points from outlines where object = ?", [_key(track)]).fetchone()
        if row is None:
            return None
        stored = msgspec.msgpack.decode(row[0], type=list[bytes])
        return [np.frombuffer(points, "<f4").reshape(-1, 2) if points else None for points in stored]

    def put(self, scene: Scene, outlines: list[Outlines]) -> None:
        with self._database:
            for track, own in zip(scene, outlines, strict=True):
                points = [b"" if each is None else each.astype("<f4").tobytes() for each in own]
                row = _key(track), msgspec.msgpack.encode(points)
                self._database.execute("insert or replace into outlines values (?, ?)", row)


@contextmanager
def open_outlines(folder: Path) -> Iterator[OutlineStore]:
    """The file is made if it is not there."""
    path = folder / FILE
    try:
        with closing(sqlite3.connect(path)) as database:
            (version,) = database.execute("pragma user_version").fetchone()
            if version > VERSION:
                raise InputError(f"{path} has version {version}, which needs a later siamtrack")
            if not version:
                database.execute("create table if not exists outlines (object blob primary key, points blob)")
                database.execute(f"pragma user_version = {VERSION}")
            yield OutlineStore(database)
    except sqlite3.Error as error:
        raise InputError(f"{path}: {error}") from None


def with_outlines(scenes: list[Scene], folder: Path) -> list[Scene]:
    """Each object that has no outlines of its own gets those that are stored for it."""
    if not (folder / FILE).is_file():
        return scenes
    with open_outlines(folder) as store:
        return [
            [track if track.outlines else replace(track, outlines=store.get(track) or ()) for track in scene]
            for scene in scenes
        ]
