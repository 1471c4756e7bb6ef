"""Tables as people type them and as spreadsheets save them, read in blocks so that long ones take little memory."""

import csv
import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from siamtrack.core.errors import InputError
from siamtrack.core.geometry import Array
from siamtrack.formats.boxes import LARGEST, as_number
from siamtrack.formats.rows import CHUNK

BOX = "x", "y", "w", "h"
CORNERS = "x", "y", "right", "bottom"
_OTHER_NAMES = {
    "x": "left x0 x1 xmin xtl",
    "y": "top y0 y1 ymin ytl",
    "w": "width",
    "h": "height",
    "right": "x2 xmax xbr",
    "bottom": "y2 ymax ybr",
    "id": "target track trackid trackerid targetid objectid",
    "frame": "framenumber frameid frameindex",
    "time": "seconds",
    "label": "class classname name",
    "score": "confidence conf",
    "video": "source path file",
    "result": "annotations",
}
_MEANINGS = {other: name for name, others in _OTHER_NAMES.items() for other in others.split()}
_KNOWN = {*_OTHER_NAMES, "lost", "state", "mask"}
_ABSENT = {"", "nan", "na", "n/a", "-", "null", "none"}
_SEPARATORS = ",;\t| "
_LINES_ABOVE = 100  # the most before the header
csv.field_size_limit(max(csv.field_size_limit(), 2**24))  # a mask is one cell


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            yield file
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text") from None


@lru_cache(256)
def column_names(header: tuple[str, ...]) -> tuple[str, ...]:
    """What each cell of a header means. "Width (px)" and "track_id" count by their letters."""
    names = [re.sub(r"\(.*\)|\[.*\]|[\W_]", "", cell.lower()) for cell in header]
    meanings = _MEANINGS | {"x1": "right", "y1": "bottom"} if "x0" in names else _MEANINGS
    return tuple(meanings.get(name, name) for name in names)


@dataclass(frozen=True)
class Block:
    """Some rows of a table, by column. A whole column is converted at once if it can be, and else cell by cell."""

    path: Path
    lines: Sequence[int]
    cells: dict[str, Sequence[Any]]
    separator: str = ""
    part: int = 0  # how many files came before these rows' own, where several were joined

    def __len__(self) -> int:
        return len(self.lines)

    def place(self, row: int) -> str:
        return f"{self.path}, line {self.lines[row]}"

    def pick(self, rows: Sequence[int]) -> Block:
        cells: dict[str, Sequence[Any]] = {name: [column[row] for row in rows] for name, column in self.cells.items()}
        return replace(self, lines=[self.lines[row] for row in rows], cells=cells)

    def texts(self, column: str) -> list[str]:
        return [str(cell).strip() for cell in self.cells[column]] if column in self.cells else [""] * len(self)

    def _number(self, row: int, column: str, text: str, whole: bool) -> float:
        if text.lower() in _ABSENT:
            return math.nan
        if whole and re.fullmatch(r"[1-9]\d{0,2},\d{3}", text):
            text = text.replace(",", "")  # a whole number, so its comma groups thousands
        dot_may_group = whole and re.fullmatch(r"[1-9]\d{0,2}\.000", text)
        comma_may_group = self.separator == "," and re.fullmatch(r"[1-9],\d{3}", text)
        if dot_may_group or comma_may_group:
            raise InputError(f"{self.place(row)}: {column} is {text}, whose mark may be for thousands or for decimals")
        value = as_number(text.replace(",", "."))
        if value is None or not abs(value) <= LARGEST:
            raise InputError(f"{self.place(row)}: {column} must be a number, got {text[:40]!r}")
        return value

    def numbers(self, column: str, whole: bool = False) -> Array:
        """NaN where a cell is empty, or the column is missing."""
        if column not in self.cells:
            return np.full(len(self), np.nan)
        with suppress(ValueError, OverflowError):
            cells = self.cells[column]
            values = np.fromiter(map(int, map(str, cells)) if whole else map(float, cells), float)
            if not (np.abs(values) > LARGEST).any():
                return values
        return np.array([self._number(row, column, text, whole) for row, text in enumerate(self.texts(column))])

    def wholes(self, column: str, least: int = 0) -> Array:
        values = self.numbers(column, whole=True)
        self.refuse((values < least) | (values % 1 > 0), column, f"must be a whole number from {max(least, 0)}")
        return values

    def refuse(self, wrong: Array, column: str, rule: str) -> None:
        """Report the first row that is `wrong`, if any."""
        if wrong.any():
            row = int(wrong.argmax())
            raise InputError(f"{self.place(row)}: {column} {rule}, got {self.texts(column)[row][:40]!r}")

    def choices(self, column: str, meanings: dict[str, int]) -> Array:
        """What each cell means, whatever its letter case, and -1 where it is empty."""
        texts = self.texts(column)
        known = {text: meanings.get(re.sub("[ _]", "-", text.lower()), -2) for text in set(texts)} | {"": -1}
        values = np.array([known[text] for text in texts])
        self.refuse(values == -2, column, f"must be one of {', '.join(meanings)}")
        return values

    def boxes(self) -> Array:
        """Left, top, width and height (N, 4). NaN where all four cells are empty."""
        # Beside corners, a width and a height may be the picture's.
        columns = CORNERS if set(CORNERS) <= set(self.cells) else BOX
        boxes = np.column_stack([self.numbers(column) for column in columns])
        missing = np.isnan(boxes)
        for place, column in enumerate(columns):
            self.refuse(missing[:, place] & ~missing.all(1), column, "must be a number")
        if columns == CORNERS:
            boxes[:, 2:] -= boxes[:, :2]
        return boxes


def lacking(columns: Iterable[str], needed: Sequence[str]) -> list[str]:
    """Corners stand in for a width and a height."""
    present = set(columns)
    if set(CORNERS) <= present:
        present.update(BOX)
    return [name for name in needed if name not in present]


def _splits(lines: Sequence[str]) -> Iterator[tuple[int, str, list[str]]]:
    """Each line's place and cells, with each separator."""
    for place, line in enumerate(lines):
        for separator in _SEPARATORS:
            with suppress(csv.Error):
                yield (
                    place,
                    separator,
                    next(csv.reader([line.strip("\r\n")], delimiter=separator, skipinitialspace=True)),
                )


def _find_header(path: Path, lines: Sequence[str], needed: Sequence[str]) -> tuple[int, str, tuple[str, ...]]:
    nearest: tuple[str, ...] = ()
    for place, separator, cells in _splits(lines):
        columns = column_names(tuple(cells))
        if not lacking(columns, needed):
            return place, separator, columns
        nearest = max(nearest, columns, key=lambda names: len(_KNOWN.intersection(names)))
    missing = ", ".join(lacking(nearest, needed))
    raise InputError(f"{path} needs a header with the columns {', '.join(needed)}, but lacks {missing}")


def _find_numbers(lines: Sequence[str], least: int) -> tuple[int, str] | None:
    """The place and the separator of the first line with at least so many numbers."""
    for place, line in enumerate(lines):
        counts = {
            separator: sum(as_number(cell.replace(",", ".")) is not None for cell in cells)
            for _, separator, cells in _splits([line])
        }
        if counts and max(counts.values()) >= least:
            return place, max(counts, key=lambda separator: counts[separator])
    return None


def first_lines(path: Path) -> list[str]:
    with open_text(path) as file:
        return list(islice(file, _LINES_ABOVE))


def header_of(path: Path) -> set[str]:
    """The columns that the likeliest header among a file's first lines names."""
    headers = (set(column_names(tuple(cells))) for _, _, cells in _splits(first_lines(path)))
    return max(headers, key=lambda names: len(names & _KNOWN), default=set())


def starts_with_numbers(path: Path, least: int) -> bool:
    return _find_numbers(first_lines(path), least) is not None


def check_columns(columns: Sequence[str], place: str) -> None:
    if twice := {name for name in _KNOWN if columns.count(name) > 1}:
        raise InputError(f"{place}: two columns mean {min(twice)}")


def _is_comment(cells: list[str]) -> bool:
    return cells[0].lstrip().startswith("#") and all(as_number(cell) is None for cell in cells)


def _blocks(
    path: Path,
    lines: Iterator[str],
    above: int,
    separator: str,
    columns: Sequence[str],
    is_header: Callable[[list[str]], bool],
) -> Iterator[Block]:
    """`above` lines came before `lines`."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    numbers: list[int] = []
    rows: list[list[str]] = []
    part = 0

    def flush() -> Iterator[Block]:
        if rows:
            cells = dict(zip(columns, zip_longest(*rows, fillvalue=""), strict=False))
            blank = dict.fromkeys(columns, ("",) * len(rows))
            yield Block(path, numbers.copy(), {**blank, **cells}, separator, part)
        numbers.clear()
        rows.clear()

    try:
        for cells in reader:
            line = above + reader.line_num
            if not (cells and cells[0].isdigit()):
                if not "".join(cells).strip() or _is_comment(cells):
                    continue
                if is_header(cells):  # of another file that was joined on
                    yield from flush()
                    columns = column_names(tuple(cells))
                    part += 1
                    continue
            if len(cells) > len(columns) and "".join(cells[len(columns) :]).strip():
                raise InputError(f"{path}, line {line}: {len(cells)} values under {len(columns)} columns")
            numbers.append(line)
            rows.append(cells)
            if len(rows) == CHUNK:
                yield from flush()
    except csv.Error as error:
        raise InputError(f"{path}, line {above + reader.line_num}: {error}") from None
    yield from flush()


def read_table(path: Path, needed: Sequence[str]) -> Iterator[Block]:
    """The rows under the first line that names the `needed` columns."""

    def is_header(cells: list[str]) -> bool:
        return not any(map(as_number, reversed(cells))) and not lacking(column_names(tuple(cells)), needed)

    with open_text(path) as file:
        start = list(islice(file, _LINES_ABOVE))
        place, separator, columns = _find_header(path, start, needed)
        check_columns(columns, f"{path}, line {place + 1}")
        blocks = _blocks(path, chain(start[place + 1 :], file), place + 1, separator, columns, is_header)
        if (first := next(blocks, None)) is None:
            raise InputError(f"{path} has no rows under its header")
        yield first
        yield from blocks


def read_numbers(path: Path, columns: Sequence[str]) -> Iterator[Block]:
    """The rows of a table whose columns are fixed. A line above them with hardly any numbers is a title."""
    with open_text(path) as file:
        start = list(islice(file, _LINES_ABOVE))
        if (found := _find_numbers(start, 3)) is None:
            raise InputError(f"{path} has no rows of numbers")
        place, separator = found
        yield from _blocks(path, chain(start[place:], file), place, separator, columns, lambda cells: False)
