"""What every reader does with its rows: check them, tell the targets apart, and make an annotation."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from siamtrack.core.errors import InputError
from siamtrack.core.geometry import Array, Box
from siamtrack.formats.annotation import Annotation
from siamtrack.formats.boxes import LARGEST
from siamtrack.formats.rows import CHUNK, COLUMNS, Rows, State, first_repeat
from siamtrack.formats.targets import check_not_fractions, checked_label
from siamtrack.media.footage import Footage
from siamtrack.media.renumbering import current_numbers

logger = logging.getLogger(__name__)
NO_ID = -1
_NOTES = np.dtype([("place", "i8"), ("label", "i4"), ("part", "i4")])


class Entry(NamedTuple):
    """A row as a file has it. For `Collector.add_columns`, each field is a whole column."""

    place: int  # its line or its number in the file
    frame: int
    id: int  # or NO_ID
    box: Sequence[float]  # NaN if the state needs none
    label: str = ""
    score: float = 1.0
    state: int = State.GIVEN
    rle: str = ""


def state_by_score(score: float) -> State:
    return State.GIVEN if score >= 1 else State.TRACKED


class Collector:
    """`unit` is what a row's place counts, for messages."""

    def __init__(self, path: Path, footage: Footage, unit: str = "line") -> None:
        self._path = path
        self._footage = footage
        self._unit = unit
        self._codes = {"": 0}  # of labels, as the file spells them
        self._labels = {"": 0}  # and as they are kept
        self._tables: list[Array] = []
        self._notes: list[Array] = []
        self._entries: list[Entry] = []

    def _fault(self, place: int, message: str) -> InputError:
        return InputError(f"{self._path}, {self._unit} {place}: {message}")

    def add(self, entry: Entry) -> None:
        self._entries.append(entry)
        if len(self._entries) == CHUNK:
            self._flush()

    def _flush(self) -> None:
        if self._entries:
            self.add_columns(*zip(*self._entries, strict=True))
            self._entries = []

    def _code(self, label: str, place: int) -> int:
        if label not in self._codes:
            kept = checked_label(label, f"{self._path}, {self._unit} {place}")
            self._codes[label] = self._labels.setdefault(kept, len(self._labels))
        return self._codes[label]

    def add_columns(self, *columns: Sequence | Array, part: int = 0, times: Array | None = None) -> None:
        """The fields of `Entry`, for many rows. `part` tells files apart that were joined.

        `times` are those that the file states, which tell how it counted the frames.
        """
        places, frames, ids, boxes, labels, scores, states, rles = columns
        frames, ids, boxes = (np.array(column, float) for column in (frames, ids, boxes))
        usable = (boxes[:, 2:] > 0).all(1) & (np.abs(boxes) <= LARGEST).all(1)
        if (wrong := ~usable & (np.asarray(states) < State.LOST)).any():
            box = Box(*boxes[wrong.argmax()])
            cause = "is empty: its width and height must be positive" if min(box.w, box.h) <= 0 else "is not usable"
            raise self._fault(places[int(wrong.argmax())], f"box {box} {cause}")
        if (wrong := (frames < 0) | (ids < NO_ID) | (np.maximum(frames, ids) > LARGEST)).any():
            raise self._fault(places[int(wrong.argmax())], f"frames and ids must be from 0 to {LARGEST:.0f}")
        boxes[~usable] = np.nan
        table = np.zeros(len(frames), COLUMNS)
        values = {"frame": frames, "id": ids, "score": np.clip(scores, 0, 1), "state": states, "rle": rles}
        for name, column in (values | dict(zip("xywh", boxes.T, strict=True))).items():
            table[name] = column
        table["time"] = np.nan if times is None else times
        notes = np.zeros(len(frames), _NOTES)
        notes["place"] = places
        notes["label"] = list(map(self._code, labels, places, strict=True))
        notes["part"] = part
        self._tables.append(table)
        self._notes.append(notes)

    def finish(self, by_label: bool = False, empty_frames: Iterable[int] | None = None) -> Annotation:
        """With `by_label`, rows without ids are one target for each label, unless a frame has a label twice.

        `empty_frames` is given for a format in which a target without a row is absent.
        """
        self._flush()
        if not self._tables:
            raise InputError(f"{self._path} has no boxes")
        table = np.concatenate(self._tables)
        notes = np.concatenate(self._notes)
        self._tables = []
        self._notes = []
        check_not_fractions([np.fmax.reduce(table[name]) for name in "xywh"], self._path)
        stated_times = table["time"].copy()
        self._set_times(table, notes)
        stated_fps = self._other_rate(table, stated_times)
        linked = self._give_ids(table, notes, by_label)
        table, notes = self._without_repeats(table, notes)
        labels = self._labels_by_id(table, notes)
        self._fill_boxes(table)
        annotation = Annotation(
            self._footage, Rows(table), labels, linked=linked, exhaustive=not linked, stated_fps=stated_fps
        )
        if empty_frames is not None:
            return replace(annotation, exhaustive=True, empty_frames=frozenset(empty_frames))
        return annotation

    def _set_times(self, table: Array, notes: Array) -> None:
        if self._footage.live:
            return
        renumbered = self._footage.former_numbers() != range(len(self._footage.times))
        if renumbered and not np.isnan(table["time"]).any():
            table["frame"] = current_numbers(self._footage, table["frame"].tolist(), table["time"].tolist(), self._path)
        last = table["frame"].argmax()
        try:
            self._footage.check_number(int(table["frame"][last]))
        except InputError as error:
            raise self._fault(notes["place"][last], str(error)) from None
        table["time"] = np.asarray(self._footage.times)[table["frame"]]

    def _other_rate(self, table: Array, stated_times: Array) -> float | None:
        """The frame rate that the file's times imply, if they differ from the footage's by more than rounding."""
        if self._footage.live or not np.isfinite(stated_times).all():
            return None
        stated = np.ptp(stated_times)
        actual = np.ptp(table["time"])
        if not stated or not actual or abs(stated - actual) <= max(0.02 * actual, 1 / self._footage.fps):
            return None
        return float(np.ptp(table["frame"]) / stated)

    def _give_ids(self, table: Array, notes: Array, by_label: bool) -> bool:
        """Returns whether rows of one target now share an id."""
        anonymous = table["id"] == NO_ID
        if by_label and anonymous.all():
            table["id"] = notes["label"] - notes["label"].min()
            if first_repeat(table[_distinct(table)]) is None:
                self._check_spellings(notes)
                return True
            table["id"] = NO_ID
        table["id"][anonymous] = table["id"].max() + 1 + np.arange(anonymous.sum())
        return not anonymous.all()

    def _check_spellings(self, notes: Array) -> None:
        spellings: dict[str, str] = {}
        for label, code in self._labels.items():
            if (other := spellings.setdefault(label.casefold(), label)) != label:
                place = notes["place"][(notes["label"] == code).argmax()]
                raise self._fault(place, f"{label!r} may or may not be {other!r}: spell them alike, or give ids")

    def _without_repeats(self, table: Array, notes: Array) -> tuple[Array, Array]:
        """Results that were joined use the same ids. Their headers or their labels tell them apart."""
        repeats = first_repeat(table) is not None
        if repeats:
            distinct = _distinct(table, notes["label"])
            table, notes = table[distinct], notes[distinct]
            repeats = first_repeat(table) is not None
        labelled = notes["label"].all()
        renamed = (
            labelled and notes["part"].any() and len(_groups(table["id"], notes["label"])[0]) > len(set(table["id"]))
        )
        if not repeats and not renamed:
            return table, notes
        marks = (notes["part"], notes["label"]) if labelled else (notes["part"],)
        firsts, groups = _groups(table["id"], *marks)
        ids = table["id"][firsts]
        taken: set[int] = set()
        unused = int(ids.max()) + 1
        for group in np.argsort(firsts):
            if ids[group] in taken:
                ids[group] = unused
                unused += 1
            taken.add(ids[group])
        table["id"] = ids[groups]
        if (row := first_repeat(table)) is not None:
            message = f"a second box for one target in frame {table['frame'][row]}: give each an id of its own"
            raise self._fault(notes["place"][row], message)
        logger.warning("%s uses one id for several targets, so the later ones get new ids", self._path)
        return table, notes

    def _labels_by_id(self, table: Array, notes: Array) -> dict[int, str]:
        names = list(self._labels)
        labels: dict[int, str] = {}
        for row in np.sort(_groups(table["id"], notes["label"])[0]).tolist():
            target = int(table["id"][row])
            label = names[notes["label"][row]]
            if label and labels.setdefault(target, label) != label:
                raise self._fault(
                    notes["place"][row], f"target {target} is called both {labels[target]!r} and {label!r}"
                )
        return labels

    def _fill_boxes(self, table: Array) -> None:
        """A row without a box gets its target's last one, or else its first."""
        if not np.isnan(table["x"]).any():
            return
        order = np.lexsort((table["frame"], table["id"]))
        for places in np.split(order, np.flatnonzero(np.diff(table["id"][order])) + 1):
            boxed = np.flatnonzero(~np.isnan(table["x"][places]))
            if not len(boxed):
                raise InputError(f"{self._path}: target {table['id'][places[0]]} has no keyframe with a box")
            latest = np.maximum(np.searchsorted(boxed, np.arange(len(places)), "right") - 1, 0)
            for name in "xywh":
                table[name][places] = table[name][places[boxed[latest]]]


def _groups(*columns: Array) -> tuple[Array, Array]:
    """For rows that are alike in all the columns: the first of each kind, and each row's kind."""
    kinds = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        values, numbers = np.unique(column, return_inverse=True)
        _, firsts, kinds = np.unique(kinds * len(values) + numbers, return_index=True, return_inverse=True)
    return firsts, kinds


def _distinct(table: Array, *others: Array) -> Array:
    """The places of the rows that do not merely repeat an earlier one."""
    return np.sort(_groups(*(table[name] for name in ("frame", "id", "x", "y", "w", "h", "state")), *others)[0])
