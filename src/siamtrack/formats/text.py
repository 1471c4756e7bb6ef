"""Numbers, times and lists of names as text."""

import re
from collections.abc import Iterable
from pathlib import Path

from siamtrack.core.errors import InputError
from siamtrack.formats.boxes import as_number, read_text, split_fields
from siamtrack.formats.rows import Row, State


def number(value: float, digits: int = 3) -> str:
    """Rounded, without trailing zeros and never as -0."""
    text = f"{value:.{digits}f}".rstrip("0").rstrip(".")
    return "0" if text == "-0" else text


def written_score(row: Row) -> float:
    """In a file, a score of 1 marks a box that was given."""
    return min(row.score, 0.999) if row.state == State.TRACKED else row.score


def parse_seconds(text: str, origin: object) -> float:
    if not (found := re.fullmatch(r"(?:(?:(\d+):)?(\d+):)?(\d+(?:\.\d*)?|\.\d+) ?s?", text.lower().replace(",", "."))):
        raise InputError(f"{origin}: give a frame such as 120, or a time such as 4.5s or 1:30, got {text[:40]!r}")
    return sum(float(part or 0) * unit for part, unit in zip(found.groups(), (3600, 60, 1), strict=True))


def parse_point(text: str) -> list[float]:
    """A point as it is typed on a command line."""
    values = [as_number(field) for field in split_fields(text.strip().strip("()[]"))]
    if len(values) != 2 or None in values:
        raise InputError(f"a point is two numbers X,Y, got {text!r}")
    return [value for value in values if value is not None]


def write_names(names: Iterable[str]) -> str:
    return "".join(f"{name}\n" for name in names)


def read_names(path: Path) -> list[str]:
    """A name on each line that is not empty."""
    return [line.strip() for line in read_text(path).splitlines() if line.strip()]
