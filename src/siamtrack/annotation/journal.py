"""The rows so far, on disk as soon as they are made."""

import shutil
import sys
from contextlib import suppress
from io import FileIO
from pathlib import Path

from siamtrack.core.files import partial_name
from siamtrack.formats.rows import Row
from siamtrack.formats.tabular import CsvLayout


class Journal:
    """A CSV beside `result` that only ever holds whole rows. Without a result, the rows go to standard output."""

    def __init__(self, result: Path | None, layout: CsvLayout) -> None:
        self._result = result
        self._layout = layout
        self._file: FileIO | None = None
        self.path: Path | None = None  # once there are rows
        self.rows = 0
        self._size = 0

    def add(self, rows: list[Row]) -> None:
        if not rows:
            return
        text = ("" if self.rows else self._layout.header) + "".join(map(self._layout.line, rows))
        if self._result:
            self._append(self._file or self._create(self._result), text.encode())
        else:
            sys.stdout.write(text)
            sys.stdout.flush()
        self.rows += len(rows)

    def standing_for(self, result: Path) -> Path | None:
        """The journal's path, if that is where this result belongs when it is incomplete."""
        return self.path if result == self._result and result.suffix == ".csv" else None

    def _create(self, result: Path) -> FileIO:
        self.path = partial_name((result if result.name.strip(".") else result.resolve()).with_suffix(".csv"))
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self._file = FileIO(self.path, "x")
        if result.is_file():
            shutil.copymode(result, self.path)
        return self._file

    def _append(self, file: FileIO, data: bytes) -> None:
        try:
            written = 0
            while written < len(data):
                written += file.write(data[written:])
        except OSError:  # a full disk takes part of a row
            with suppress(OSError):
                file.truncate(self._size)
            raise
        self._size += len(data)

    def close(self) -> None:
        if self._file:
            self._file.close()
        if not self.rows:
            self.discard()

    def discard(self) -> None:
        """After `close`."""
        if self.path:
            self.path.unlink(missing_ok=True)
            self.path = None
