"""Tables with named columns, as people type them and as spreadsheets save them."""

import csv
import io
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from siamtrack.core.errors import InputError
from siamtrack.core.geometry import Box
from siamtrack.formats.boxes import CORNER_NAMES, LARGEST, as_number, read_text
from siamtrack.formats.targets import checked_label

_OTHER_NAMES = {
    "left": "x",
    "top": "y",
    "width": "w",
    "height": "h",
    "target": "id",
    "track": "id",
    "trackid": "id",
    "targetid": "id",
    "objectid": "id",
    "framenumber": "frame",
    "frameid": "frame",
    "seconds": "time",
    "class": "label",
    "name": "label",
    "source": "video",
    "path": "video",
    "file": "video",
}
_KNOWN = {*_OTHER_NAMES.values(), "score", "lost"}
_ABSENT = {"", "nan", "na", "n/a", "-", "null", "none"}


@dataclass(frozen=True)
class Record:
    place: str  # the file and the line, for messages
    cells: dict[str, str]  # without the empty ones
    separator: str

    def number(self, column: str, default: float | None = None) -> float:
        if column not in self.cells and default is not None:
            return default
        text = self.cells.get(column, "")
        if re.fullmatch(r"[1-9]\d{0,2},\d{3}", text) and column in ("frame", "id"):
            text = text.replace(",", "")  # a whole number, so its comma groups thousands
        doubtful = (
            r"[1-9]\d{0,2}\.000" if column in ("frame", "id") else r"[1-9],\d{3}" if self.separator == "," else ""
        )
        if text and re.fullmatch(doubtful, text):
            raise InputError(f"{self.place}: {column} is {text}, whose mark may be for thousands or for decimals")
        if (value := as_number(text.replace(",", "."))) is None or not math.isfinite(value) or abs(value) > LARGEST:
            raise InputError(f"{self.place}: {column} must be a number, got {text[:40]!r}")
        return value

    def whole(self, column: str, default: int | None = None) -> int:
        if (value := self.number(column, default)) < 0 or value % 1:
            raise InputError(f"{self.place}: {column} must be a whole number from 0, got {self.cells[column]!r}")
        return int(value)

    def flag(self, column: str) -> bool:
        text = self.cells.get(column, "0").lower()
        return text in ("true", "yes") or (text not in ("false", "no") and bool(self.whole(column, 0)))

    def box(self) -> Box | None:
        """None if all four cells are empty."""
        if all(self.cells.get(column, "").lower() in _ABSENT for column in "xywh"):
            return None
        box = Box(*map(self.number, "xywh"))
        if min(box.w, box.h) <= 0:
            raise InputError(f"{self.place}: box {box} is empty: its width and height must be positive")
        return box

    def label(self) -> str:
        return checked_label(re.sub("^'(?='*[-=+@])", "", self.cells.get("label", "")), self.place)


def _column(cell: str) -> str:
    name = re.sub(r"\(.*\)|\[.*\]|[\W_]", "", cell.lower())  # "Width (px)" and "track_id" lose all but their letters
    return _OTHER_NAMES.get(name, name)


def _cells(path: Path, lines: list[str], first: int, separator: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(lines[first:], delimiter=separator, skipinitialspace=True, strict=False)
    try:
        yield from ((first + reader.line_num, [cell.strip() for cell in row]) for row in reader)
    except csv.Error as error:
        raise InputError(f"{path}, line {first + reader.line_num}: {error}") from None


def _find_header(path: Path, lines: list[str], needed: tuple[str, ...]) -> tuple[int, str, list[str]]:
    """The header's place among the first lines, its separator and its columns."""
    nearest: list[str] = []
    for place, line in enumerate(lines[:100]):
        for separator in ",;\t| ":
            columns = list(map(_column, next(_cells(path, [line.strip("\r\n")], 0, separator))[1]))
            if set(needed) <= set(columns):
                return place, separator, columns
            nearest = max(nearest, columns, key=lambda names: len((_KNOWN | CORNER_NAMES).intersection(names)))
    if CORNER_NAMES.intersection(nearest):
        raise InputError(f"{path}: the columns are corners, but boxes must be x, y, w, h")
    lacking = ", ".join(name for name in needed if name not in nearest)
    raise InputError(f"{path} needs a header with the columns {', '.join(needed)}, but lacks {lacking}")


def read_records(path: Path, needed: tuple[str, ...]) -> list[Record]:
    """The rows under the first line that names the `needed` columns."""
    lines = list(io.StringIO(read_text(path), newline=""))
    first, separator, columns = _find_header(path, lines, needed)
    if twice := {name for name in _KNOWN if columns.count(name) > 1}:
        raise InputError(f"{path}, line {first + 1}: two columns mean {min(twice)}")
    records = []
    for line, cells in _cells(path, lines, first + 1, separator):
        if not any(cells) or (cells[0].startswith("#") and not any(map(as_number, cells))):
            continue
        if any(cells[len(columns) :]):
            raise InputError(f"{path}, line {line}: {len(cells)} values under {len(columns)} columns")
        if list(map(_column, cells[:4])) != columns[:4]:  # files that were joined repeat their header
            named = {name: cell for name, cell in zip(columns, cells, strict=False) if cell}
            records.append(Record(f"{path}, line {line}", named, separator))
    if not records:
        raise InputError(f"{path} has no rows under its header")
    return records
