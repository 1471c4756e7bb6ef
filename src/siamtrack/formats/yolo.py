"""YOLO's labels as Ultralytics lays them out: a text file for each picture, in fractions of its size."""

import json
import math
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from pathlib import Path

import numpy as np

from siamtrack.core.errors import InputError, reason
from siamtrack.core.geometry import Array, Box, as_polygon, bounds
from siamtrack.formats.annotation import Annotation
from siamtrack.formats.boxes import read_text, split_fields
from siamtrack.formats.collecting import NO_ID, Collector, Entry, state_by_score
from siamtrack.formats.pictures import find_frames, picture_name, stem
from siamtrack.formats.polygons import filled, joined, outlines
from siamtrack.formats.rle import encode_mask
from siamtrack.formats.rows import Row
from siamtrack.formats.text import read_names
from siamtrack.media.footage import Footage

VALIDATION = 0.2  # the share of one video's frames, from its end
SETTINGS = "data.yaml"
_NAME_LISTS = "classes.txt", "obj.names", "labels.txt"
_NOT_LABELS = {*_NAME_LISTS, "train.txt", "val.txt", "test.txt", "valid.txt"}
_OVERHANG = 1.5  # a fraction beyond this is taken for pixels

# A line's numbers after the class, from a row, the part of its box in the picture, and the picture's size.
Shape = Callable[[Row, Box, tuple[int, int]], Iterable[float]]


def box_shape(row: Row, box: Box, size: tuple[int, int]) -> Iterable[float]:
    width, height = size
    return (box.x + box.w / 2) / width, (box.y + box.h / 2) / height, box.w / width, box.h / height


def _fractions(points: Array | None, box: Box, size: tuple[int, int]) -> list[float]:
    """A row without a mask is its box."""
    corners = np.reshape(as_polygon(box), (4, 2)) if points is None else points
    return (corners / size).clip(0, 1).ravel().tolist()


def outline_shape(row: Row, box: Box, size: tuple[int, int]) -> Iterable[float]:
    mask = row.mask
    return _fractions(joined(outlines(mask)) if mask and mask.area else None, box, size)


def rotated_shape(row: Row, box: Box, size: tuple[int, int]) -> Iterable[float]:
    mask = row.mask
    return _fractions(mask.rotated_box() if mask else None, box, size)


def label_text(annotation: Annotation, seen: Iterable[tuple[Row, Box]], shape: Shape) -> str:
    """One picture's file."""
    lines = []
    for row, box in seen:
        numbers = " ".join([f"{value:.6f}" for value in shape(row, box, annotation.size)])
        lines.append(f"{annotation.class_of(row.id)} {numbers}\n")
    return "".join(lines)


def settings_text(train: str, val: str, classes: Iterable[str]) -> str:
    names = "".join(f"  {place}: {json.dumps(name, ensure_ascii=False)}\n" for place, name in enumerate(classes))
    return f"# Written by siamtrack\ntrain: {train}\nval: {val}\nnames:\n{names}"


def write_yolo(annotation: Annotation, shape: Shape) -> Iterator[tuple[str, str]]:
    """The files by their names. Two lists of pictures keep the last frames for validation."""
    pictures = []
    for frame, seen in annotation.seen_by_frame():
        name = picture_name(annotation.footage, frame)
        pictures.append(f"./images/{name}\n")
        yield f"labels/{stem(name)}.txt", label_text(annotation, seen, shape)
    split = max(1, int(len(pictures) * (1 - VALIDATION)))
    yield "train.txt", "".join(pictures[:split])
    yield "val.txt", "".join(pictures[split:])
    yield SETTINGS, settings_text("train.txt", "val.txt", annotation.classes)


def _names_in_settings(path: Path) -> dict[int, str]:
    import yaml

    text = read_text(path)
    try:
        names = yaml.load(text, yaml.BaseLoader)["names"]  # all text, so that a class may be called "no"
        numbered = names if isinstance(names, dict) else dict(enumerate(names))
        if isinstance(names, str) or not all(isinstance(name, str) for name in numbered.values()):
            raise ValueError
        return {int(place): name for place, name in numbered.items()}
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{path} is not valid YAML: {reason(error)}") from None
    except KeyError, TypeError, ValueError:
        raise InputError(f"{path} needs 'names' with the classes' names, as a list or by their numbers") from None


def _class_names(folder: Path, settings: Path | None) -> dict[int, str] | None:
    """From the folder itself, or from the data set that it lies in."""
    folder = folder.absolute()
    above = [each.parent for each in (folder, folder.parent) if each.name.lower() in ("labels", "obj_train_data")]
    for place in (folder, *above, folder / "labels"):
        files = [*place.glob(SETTINGS), *sorted(place.glob("*.yaml")), *sorted(place.glob("*.yml"))]
        if settings or files:
            return _names_in_settings(settings or files[0])
        if listing := next((place / name for name in _NAME_LISTS if (place / name).is_file()), None):
            return dict(enumerate(read_names(listing)))
    return None


def label_files(folder: Path) -> list[Path]:
    """Those under any folder called labels, or else all text files."""
    found = [path.relative_to(folder) for path in folder.rglob("*.[tT][xX][tT]")]
    found = [path for path in found if path.name.lower() not in _NOT_LABELS]
    found = [path for path in found if not any(part.startswith((".", "__MACOSX")) for part in path.parts)]
    return [folder / path for path in sorted([path for path in found if "labels" in path.parts] or found)]


def _lines(path: Path) -> Iterator[tuple[int, list[str]]]:
    for line, text in enumerate(read_text(path).splitlines(), 1):
        if text.strip(" \t,;") and not text.lstrip().startswith("#"):
            yield line, split_fields(text.strip()) if "," in text or ";" in text else text.split()


def _entry(
    frame: int, fields: list[str], widths: Callable[[], set[int]], names: dict[int, str] | None, size: tuple[int, int]
) -> Entry:
    """Ultralytics may end a line with a score, an id or both.

    `widths` gives the counts of values on all lines, which tell such a box from a triangle.
    """
    try:
        values = list(map(float, fields))
    except ValueError:
        values = []
    if len(values) < 5 or not math.isfinite(sum(values)):
        raise ValueError(f"expected a class and four or more numbers, got {' '.join(fields)[:60]!r}")
    kind, *numbers = values
    if kind % 1 or kind < 0 or (names is not None and kind not in names):
        raise ValueError(f"there is no class {fields[0]}")
    label = f"class {kind:g}" if names is None else names[int(kind)]
    count = 4 if len(numbers) < 6 or max(widths()) <= 7 else len(numbers) // 2 * 2
    numbers, extras = numbers[:count], numbers[count:]
    if max(map(abs, numbers)) > _OVERHANG:
        raise ValueError("YOLO's numbers are fractions of the picture's size, not pixels")
    ends_in_id = len(extras) == 2 or (len(extras) == 1 and fields[-1].isdigit())
    target = int(extras.pop()) if ends_in_id else NO_ID
    score = extras[0] if extras else 1.0
    width, height = size
    if count == 4:
        x, y, w, h = numbers
        box = Box((x - w / 2) * width, (y - h / 2) * height, w * width, h * height)
        rle = ""
    else:
        points = np.reshape(numbers, (-1, 2)) * size
        rotated = widths() <= {9, 10}
        box = bounds(points)
        rle = "" if rotated else encode_mask(filled([points], size))
    return Entry(frame, frame, target, box, label, score, state_by_score(score), rle)


def read_yolo(path: Path, footage: Footage) -> Annotation:
    """From a folder or its YAML file: boxes, outlines, or rotated boxes, which become their bounds."""
    folder, settings = (path, None) if path.is_dir() else (path.parent, path)
    names = _class_names(folder, settings)
    frames = find_frames(map(str, label_files(folder)), footage, path)
    widths = cache(lambda: {len(fields) for file in frames for _, fields in _lines(Path(file))})
    collector = Collector(path, footage, "frame")
    for file, frame in frames.items():
        for line, fields in _lines(Path(file)):
            try:
                entry = _entry(frame, fields, widths, names, footage.size)
            except ValueError as error:
                raise InputError(f"{file}, line {line}: {error}") from None
            collector.add(entry)
    return collector.finish(empty_frames=frames.values())
