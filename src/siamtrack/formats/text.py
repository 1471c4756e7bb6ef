"""Numbers, times and lists of names as text."""

import re
from collections.abc import Iterable
from pathlib import Path

from siamtrack.core.errors import InputError
from siamtrack.formats.boxes import read_text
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


def write_names(names: Iterable[str]) -> str:
    return "".join(f"{name}\n" for name in names)


def read_names(path: Path) -> list[str]:
    """A name on each line that is not empty."""
    return [line.strip() for line in read_text(path).splitlines() if line.strip()]
