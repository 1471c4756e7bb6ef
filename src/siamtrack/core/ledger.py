"""Folders of files that nobody named one by one. Such a file is replaced only if it is ours and unchanged."""

import hashlib
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from siamtrack.core.errors import InputError
from siamtrack.core.files import Content, as_bytes, write_file

VERSION = 1
LEDGER = ".siamtrack-files"
_STAGE = ".siamtrack-partial"


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class _Record(msgspec.Struct):
    version: int = VERSION
    source: str = ""
    files: dict[str, list[str]] = {}  # each one's digest. While it is being replaced, the old one and the new


class Ledger:
    """What siamtrack wrote under a folder, kept in a hidden file there."""

    def __init__(self, folder: Path, name: str = LEDGER) -> None:
        self.folder = folder
        self._path = folder / name
        self._record = _Record()
        if self._path.is_file():
            with suppress(msgspec.DecodeError):  # then nothing counts as ours
                self._record = msgspec.json.decode(self._path.read_bytes(), type=_Record)
        if self._record.version != VERSION:
            raise InputError(f"{self._path} has version {self._record.version}, which needs a later siamtrack")
        self._staged: dict[str, str] = {}

    @property
    def source(self) -> str:
        """What the files were made from, if any of them is left."""
        return self._record.source if any((self.folder / name).exists() for name in self._record.files) else ""

    def files_in(self, places: Iterable[str]) -> list[str]:
        """The names of the files that are at or under these places, but for hidden ones."""
        paths = [path for place in places for path in (self.folder / place, *(self.folder / place).rglob("*"))]
        names = (path.relative_to(self.folder) for path in paths if path.is_file())
        return sorted(name.as_posix() for name in names if not any(part.startswith(".") for part in name.parts))

    def check(self, names: Iterable[str]) -> None:
        """Refuse if one of these files is there, and is not ours and unchanged."""
        for name in names:
            path = self.folder / name
            if not path.exists():
                continue
            if name not in self._record.files or not path.is_file():
                raise InputError(f"{path} is in the way, and is not known as siamtrack's: move it, or write elsewhere")
            if file_digest(path) not in self._record.files[name]:
                raise InputError(f"{path} was changed since siamtrack wrote it: move it, or write elsewhere")

    def add(self, name: str, content: Content) -> None:
        """Write a file, inside `updating`."""
        path = self.folder / _STAGE / name
        path.parent.mkdir(parents=True, exist_ok=True)
        digest = hashlib.sha256()
        with path.open("wb") as file:
            for block in as_bytes(content):
                digest.update(block)
                file.write(block)
        self._staged[name] = digest.hexdigest()

    def record(self, name: str) -> None:
        """Count a file as ours that was written by other means than `add`."""
        self._record.files[name] = [file_digest(self.folder / name)]
        self._save()

    def _save(self) -> None:
        if self._record.files:
            write_file(self._path, msgspec.json.encode(self._record))
        else:
            self._path.unlink(missing_ok=True)

    def _commit(self, earlier: Iterable[str], source: str) -> None:
        files = self._record.files
        stale = set(earlier) - set(self._staged)
        self.check(sorted({*stale, *self._staged}))
        self._record.source = source
        for name, digest in self._staged.items():
            files.setdefault(name, []).append(digest)
        self._save()
        for name in stale:
            (self.folder / name).unlink(missing_ok=True)
            files.pop(name, None)
        for name, digest in self._staged.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(self.folder / _STAGE / name, self.folder / name)
            files[name] = [digest]
        self._save()

    @contextmanager
    def updating(self, earlier: Iterable[str] = (), source: str = "") -> Iterator[Ledger]:
        """If the block succeeds, the files that were added appear, and the other `earlier` ones go."""
        is_new = not self.folder.exists()
        self._staged = {}
        try:
            yield self
            self._commit(earlier, source)
        finally:
            shutil.rmtree(self.folder / _STAGE, ignore_errors=True)
            if is_new:
                with suppress(OSError):
                    self.folder.rmdir()


def ledger_of(path: Path) -> Ledger:
    """For one file that lies among the user's own."""
    return Ledger(path.parent, f".{path.name}.siamtrack")
