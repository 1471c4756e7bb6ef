"""The CSV that `siamtrack track` writes."""

import re
from collections.abc import Mapping
from pathlib import Path

from siamtrack.core.errors import InputError
from siamtrack.formats.annotation import Annotation
from siamtrack.formats.rows import Row, Rows, State
from siamtrack.formats.tables import read_records

COLUMNS = "frame", "time", "id", "x", "y", "w", "h", "score", "lost"


def header(labels: Mapping[int, str]) -> str:
    return ",".join(COLUMNS + ("label",) * bool(labels)) + "\n"


def number(value: float, digits: int = 3) -> str:
    return f"{round(value, digits) + 0.0:.12g}"


def _text(label: str) -> str:
    """An apostrophe keeps a spreadsheet from running a label as a formula."""
    label = f"'{label}" if re.match("'*[-=+@]", label) else label
    return '"{}"'.format(label.replace('"', '""')) if re.search('[",;]', label) else label


def format_row(row: Row, labels: Mapping[int, str]) -> str:
    label = f",{_text(labels.get(row.id, ''))}" if labels else ""
    box = ",".join(map(number, row.box))
    return f"{row.frame},{number(row.time, 6)},{row.id},{box},{row.score:.3f},{row.lost:d}{label}\n"


def to_csv(annotation: Annotation) -> str:
    return header(annotation.labels) + "".join(format_row(row, annotation.labels) for row in annotation.rows)


def read_track_csv(path: Path) -> tuple[Rows, dict[int, str]]:
    """The rows, and the targets' labels."""
    rows, labels = [], {}
    for record in read_records(path, ("frame", "x", "y", "w", "h")):
        if (box := record.box()) is None:
            raise InputError(f"{record.place}: the box is missing")
        target, score = record.whole("id", 0), record.number("score", 1.0)
        state = State.LOST if record.flag("lost") else State.TRACKED if score < 1 else State.GIVEN
        rows.append(Row(record.whole("frame"), record.number("time", 0.0), target, box, score, state))
        if label := record.label():
            labels[target] = label
    return Rows.of(rows), labels
