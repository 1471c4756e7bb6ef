"""Text files with a row of numbers for each frame, as benchmarks ship them and as people save them."""

import csv
import gzip
import re
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

from siamtrack.core.errors import InputError
from siamtrack.core.geometry import Array

LARGEST = 1e9
_COLUMN_NAMES = (("x", "left"), ("y", "top"), ("w", "width"), ("h", "height"))
CORNER_NAMES = {"x2", "y2", "xmax", "ymax", "right", "bottom"}


class NoRows(InputError):
    """A file holds no numbers at all."""


def read_text(path: Path) -> str:
    try:
        return (gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()).decode("utf-8-sig")
    except UnicodeDecodeError, gzip.BadGzipFile, EOFError, zlib.error:
        raise InputError(f"{path} is not UTF-8 text") from None


def split_fields(line: str) -> list[str]:
    """Split at semicolons, tabs, commas or spaces. Beside the first two, a comma is a decimal mark."""
    line = line.strip(" ")
    for separator in ";\t":
        if separator in line and not re.search(r",\s|\s,|,[^;\t]*,", line):
            return [field.strip().replace(",", ".") for field in next(csv.reader([line], delimiter=separator))]
    if re.fullmatch(r"-?\d+(,\d+)?( +-?\d+(,\d+)?){3,}", line):
        return line.replace(",", ".").split()
    if "," in line:
        return [field.strip() for field in next(csv.reader([line], skipinitialspace=True))]
    return line.split()


def as_number(field: str) -> float | None:
    try:
        return float(field.replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        return None


def _lines(text: str) -> Iterator[tuple[int, list[str]]]:
    """The number and the fields of each line that is not empty or a comment."""
    for number, line in enumerate(text.splitlines(), 1):
        if line.strip(' \t,;"') and not line.lstrip().startswith("#"):
            yield number, split_fields(line.rstrip(" \t,;"))


def _numbers(path: Path, line: int, fields: list[str], widths: tuple[int, ...]) -> list[float]:
    if len(fields) not in widths:
        raise InputError(f"{path}, line {line}: expected {' or '.join(map(str, widths))} values, found {len(fields)}")
    values = []
    for field in fields:
        value = as_number(field)
        if value is None or abs(value) > LARGEST:
            raise InputError(f"{path}, line {line}: {field[:40]!r} is not a usable number")
        values.append(value)
    return values


def _named_columns(path: Path, line: int, header: list[str]) -> list[int] | None:
    names = [name.lower() for name in header]
    columns = [next((names.index(name) for name in options if name in names), -1) for options in _COLUMN_NAMES]
    if min(columns) < 0 and CORNER_NAMES.intersection(names):
        raise InputError(f"{path}, line {line}: the columns are corners, but boxes must be x, y, w, h")
    return columns if min(columns) >= 0 else None


def _is_heading(fields: list[str], widths: tuple[int, ...]) -> bool:
    """Whether a line above the data is a title or a header, and not a row with a fault in it."""
    words = [as_number(field) is None for field in fields]
    return 2 * words.count(True) > len(fields) or (words[0] and len(fields) < max(widths))


def _rows(path: Path, text: str, widths: tuple[int, ...], columns: list[int] | None) -> list[list[float]]:
    rows: list[list[float]] = []
    for line, fields in _lines(text):
        if not rows and _is_heading(fields, widths):
            columns = _named_columns(path, line, fields) or columns
            continue
        if columns and len(fields) <= max(columns):
            raise InputError(f"{path}, line {line}: expected at least {max(columns) + 1} values, found {len(fields)}")
        rows.append(_numbers(path, line, [fields[column] for column in columns] if columns else fields, widths))
    if not rows:
        raise NoRows(f"{path} has no rows of numbers")
    return rows


def read_rows(path: Path, widths: tuple[int, ...]) -> list[list[float]]:
    """Rows that may differ in length, as VOT's do."""
    return _rows(path, read_text(path), widths, None)


def _clean_boxes(text: str, columns: list[int] | None) -> Array:
    """Parse a file of nothing but numbers at the speed of a library, or raise `ValueError`."""
    if not text[:1].isdigit():
        raise ValueError("no number comes first")
    lines = text.splitlines()
    return np.loadtxt(lines, delimiter="," if "," in lines[0] else None, usecols=columns, ndmin=2, comments=None)


def read_boxes(path: Path, columns: list[int] | None = None) -> Array:
    """Rows of x, y, w, h as (N, 4). NaN marks an absent target. A header may pick those columns out of more."""
    text = read_text(path)
    with suppress(ValueError):
        boxes = np.array(_clean_boxes(text, columns), order="F")  # scoring works on whole columns
        if boxes.shape[1] == 4 and not (np.abs(boxes) > LARGEST).any():
            return boxes
    return np.array(_rows(path, text, (4,), columns))  # slower, but it takes any spelling and can name the line


def read_flags(path: Path) -> Array:
    """Single digits, one to a line or all on one line."""
    data = read_text(path).encode()
    digits = np.frombuffer(data, np.uint8) - ord("0") < 10
    flags = np.frombuffer(data.translate(None, b",; \t\r\n"), np.uint8) - ord("0")
    if (flags > 9).any() or (digits[1:] & digits[:-1]).any():
        line = next(n for n, text in enumerate(data.splitlines(), 1) if re.search(rb"[^\d,; \t]|\d\d", text))
        raise InputError(f"{path}, line {line}: expected single digits")
    return flags


def read_frame_flags(path: Path, frames: int) -> Array:
    """A digit for each frame."""
    flags = read_flags(path)
    if len(flags) != frames:
        raise InputError(f"{path} has {len(flags)} values, but the annotation has {frames} rows")
    return flags


def parse_box(text: str) -> list[float]:
    """A box as it is typed on a command line."""
    values = [as_number(field) for field in split_fields(" ".join(text.strip().strip("()[]").splitlines()))]
    if len(values) != 4 or None in values:
        raise InputError(f"a box is four numbers X,Y,W,H, got {text!r}")
    return [value for value in values if value is not None]
