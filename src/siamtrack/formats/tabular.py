"""CSV and JSON Lines: a row for each frame and target, under named columns."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from itertools import batched, groupby
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from siamtrack.core.errors import InputError
from siamtrack.core.geometry import Array
from siamtrack.formats.annotation import Annotation
from siamtrack.formats.collecting import NO_ID, Collector
from siamtrack.formats.rle import decode_mask
from siamtrack.formats.rows import CHUNK, Row, Rows, State
from siamtrack.formats.tables import BOX, Block, check_columns, column_names, lacking, open_text, read_table
from siamtrack.formats.text import number, parse_seconds, written_score
from siamtrack.media.footage import Footage

_STATES = {state.text: int(state) for state in State}
_STATE_TEXTS = list(_STATES)
_FLAGS = {"0": 0, "1": 1, "0.0": 0, "1.0": 1, "false": 0, "true": 1, "no": 0, "yes": 1}


@cache
def label_cell(label: str) -> str:
    """An apostrophe keeps a spreadsheet from running a label as a formula."""
    label = f"'{label}" if re.match("'*[-=+@]", label) else label
    return '"{}"'.format(label.replace('"', '""')) if re.search('[",;]', label) else label


def labels_in(block: Block) -> list[str]:
    """Without the apostrophe that guards a formula."""
    texts = block.texts("label")
    if not block.separator:  # JSON needs no guard
        return texts
    plain = {text: re.sub("^'(?='*[-=+@])", "", text) for text in set(texts)}
    return [plain[text] for text in texts]


@dataclass(frozen=True)
class CsvLayout:
    """The last three columns are there only if they have something to say."""

    labels: Mapping[int, str]
    states: bool = False
    masks: bool = False

    @property
    def header(self) -> str:
        optional = {"label": self.labels, "state": self.states, "mask": self.masks}
        return ",".join(["frame,time,id,x,y,w,h,score,lost", *(name for name in optional if optional[name])]) + "\n"

    def line(self, row: Row) -> str:
        box = ",".join(map(number, row.box))
        line = f"{row.frame},{number(row.time, 6)},{row.id},{box},{written_score(row):.3f},{row.lost:d}"
        if self.labels:
            line += f",{label_cell(self.labels.get(row.id, ''))}"
        if self.states:
            line += f",{_STATE_TEXTS[row.state]}"
        if self.masks:
            line += f',"{row.rle}"' if row.rle else ","
        return line + "\n"


def _written_rows(annotation: Annotation) -> Rows:
    """Here, a frame that is not tracked has no row."""
    untracked = annotation.rows.table["state"] == State.UNTRACKED
    return annotation.rows.where(~untracked) if untracked.any() else annotation.rows


def write_csv(annotation: Annotation) -> Iterator[str]:
    rows = _written_rows(annotation)
    layout = CsvLayout(annotation.labels, bool((rows.table["state"] == State.OUT_OF_SIGHT).any()), rows.has_masks)
    yield layout.header
    yield from map(layout.line, rows)


def write_json_lines(annotation: Annotation) -> Iterator[str]:
    labels = {label: json.dumps(label) for label in annotation.classes}
    for row in _written_rows(annotation):
        x, y, w, h = map(number, row.box)
        mask = f', "mask": {json.dumps(row.rle)}' if row.rle else ""
        yield (
            f'{{"frame": {row.frame}, "time": {round(row.time, 6)}, "id": {row.id}, '
            f'"label": {labels[annotation.label(row.id)]}, "x": {x}, "y": {y}, "w": {w}, "h": {h}, '
            f'"score": {round(written_score(row), 3)}, "lost": {"true" if row.lost else "false"}, '
            f'"state": "{_STATE_TEXTS[row.state]}"{mask}}}\n'
        )


def _frames(block: Block, footage: Footage) -> Array:
    """NaN where neither a frame nor a time is given."""
    frames = block.wholes("frame")
    times = block.texts("time") if np.isnan(frames).any() else []
    for row in np.flatnonzero(np.isnan(frames)).tolist():
        if times[row]:
            frames[row] = footage.number_at(parse_seconds(times[row], block.place(row)), block.place(row))
    return frames


def _stated_times(block: Block) -> Array | None:
    """Those of a result, which are plain numbers beside its frames."""
    with suppress(KeyError, ValueError):
        return np.fromiter(map(float, block.cells["time"]), float) if "frame" in block.cells else None
    return None


def _states(block: Block, boxless: Array, scores: Array) -> Array:
    """`lost` is what people edit, so `state` counts only where it agrees with that."""
    flags = block.choices("lost", _FLAGS)
    said = block.choices("state", _STATES)
    lost = boxless | np.where(flags >= 0, flags == 1, said >= State.LOST)
    usual = np.select([boxless, lost, scores >= 1], [State.OUT_OF_SIGHT, State.LOST, State.GIVEN], State.TRACKED)
    return np.where((said >= 0) & ((said >= State.LOST) == lost), said, usual)


def _masks(block: Block, footage: Footage) -> list[str]:
    texts = block.texts("mask")
    for row, text in enumerate(texts):
        try:
            mask = decode_mask(text)
        except InputError as error:
            raise InputError(f"{block.place(row)}: the mask cannot be read: {error}") from None
        if mask and mask.size != footage.size:
            raise InputError(f"{block.place(row)}: the mask is not of the size of {footage.name}")
    return texts


def read_blocks(path: Path, blocks: Iterable[Block], footage: Footage, needs_frames: bool = True) -> Annotation:
    """Unless it `needs_frames`, a table may name no frames at all: each row is then a target in the first."""
    collector = Collector(path, footage)
    filled: dict[str, bool] = {}
    count = 0

    def all_or_none(block: Block, column: str, values: Array) -> bool:
        missing = np.isnan(values)
        if not missing.all() and not filled.setdefault(column, True):
            raise InputError(f"{path}: the {column} is missing from the first rows")
        if missing.any() and filled.setdefault(column, False):
            raise InputError(f"{block.place(int(missing.argmax()))}: the {column} is missing")
        return filled[column]

    for block in blocks:
        frames = _frames(block, footage)
        ids = block.wholes("id", NO_ID)
        timed = all_or_none(block, "frame", frames)
        numbered = all_or_none(block, "id", ids)
        if not timed and needs_frames:
            raise InputError(f"{path} needs a column of frames or of times")
        if not numbered:
            ids = np.full(len(block), NO_ID) if timed else count + np.arange(len(block))
        boxes = block.boxes()
        boxless = np.isnan(boxes[:, 0])
        scores = block.numbers("score")
        scores = np.where(np.isnan(scores), np.where(boxless, 0, 1), scores)
        states = _states(block, boxless, scores)
        columns = np.nan_to_num(frames), ids, boxes, labels_in(block), scores, states, _masks(block, footage)
        collector.add_columns(block.lines, *columns, part=block.part, times=_stated_times(block))
        count += len(block)
    return collector.finish(by_label=not filled.get("id"))


def read_csv(path: Path, footage: Footage, needs_frames: bool = True) -> Annotation:
    return read_blocks(path, read_table(path, BOX), footage, needs_frames)


def _json_objects(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    decoder = msgspec.json.Decoder(dict[str, Any])
    with open_text(path) as file:
        for line, text in enumerate(file, 1):
            try:
                if not text.isspace():
                    yield line, decoder.decode(text)
            except (msgspec.DecodeError, RecursionError) as error:
                raise InputError(f"{path}, line {line}: {error}") from None


def _json_cell(value: Any) -> Any:
    return value if isinstance(value, int | float | str) else "" if value is None else json.dumps(value)


def _json_blocks(path: Path) -> Iterator[Block]:
    for chunk in batched(_json_objects(path), CHUNK, strict=False):
        cells: dict[str, list[Any]] = {}
        done = 0
        for keys, group in groupby(chunk, lambda each: tuple(each[1])):
            lines, alike = zip(*group, strict=True)
            columns = column_names(keys)
            check_columns(columns, f"{path}, line {lines[0]}")
            if missing := lacking(columns, BOX):
                raise InputError(f"{path}, line {lines[0]}: the object lacks {', '.join(missing)}")
            for name, values in zip(columns, zip(*map(dict.values, alike), strict=True), strict=True):
                plain = set(map(type, values)) <= {int, float, str, bool}
                column = cells.setdefault(name, [""] * len(chunk))
                column[done : done + len(lines)] = values if plain else map(_json_cell, values)
            done += len(lines)
        yield Block(path, [line for line, _ in chunk], dict(cells))


def read_json_lines(path: Path, footage: Footage) -> Annotation:
    return read_blocks(path, _json_blocks(path), footage)
