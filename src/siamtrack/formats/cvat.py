"""CVAT's XML 1.1, which is in stored pixels. Boxes are written as tracks, and masks as shapes in the tracks' groups."""

import logging
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement
from xml.sax.saxutils import quoteattr

import numpy as np

from siamtrack.core.errors import InputError
from siamtrack.core.geometry import Box, as_polygon, bounds, linear_map
from siamtrack.core.masks import Mask
from siamtrack.formats.annotation import Annotation
from siamtrack.formats.collecting import NO_ID, Collector, Entry
from siamtrack.formats.pictures import own_frames, picture_name, scale_to_shown, scale_to_stored, scaled, stem
from siamtrack.formats.polygons import filled, resized
from siamtrack.formats.rle import encode_mask, expand_runs, run_lengths
from siamtrack.formats.rows import Row, Rows, State
from siamtrack.formats.text import number
from siamtrack.media.footage import Footage

logger = logging.getLogger(__name__)
_WHY_OUTSIDE = {state.text: state for state in (State.OUT_OF_SIGHT, State.LOST, State.UNTRACKED)}
_SHAPES = "box", "polygon", "mask"
_OTHER_SHAPES = "polyline", "points", "ellipse", "cuboid", "skeleton"


def _fill(parent: Element, **texts: object) -> Element:
    for tag, text in texts.items():
        SubElement(parent, tag).text = str(text)
    return parent


def _meta(annotation: Annotation, kind: str) -> str:
    meta = Element("meta")
    name = "".join(filter(str.isprintable, annotation.footage.name))
    count = annotation.frame_count
    task = _fill(SubElement(meta, "task"), name=name, size=count, mode="interpolation")
    _fill(task, start_frame=0, stop_frame=count - 1)
    labels = SubElement(task, "labels")
    for label in annotation.classes:
        attributes = SubElement(_fill(SubElement(labels, "label"), name=label, type=kind), "attributes")
        choices = {"default_value": State.OUT_OF_SIGHT.text, "values": "\n".join(_WHY_OUTSIDE)}
        _fill(SubElement(attributes, "attribute"), name="state", mutable=True, input_type="select", **choices)
    width, height = annotation.footage.stored_size
    _fill(SubElement(task, "original_size"), width=width, height=height)
    ElementTree.indent(meta, level=1)
    return ElementTree.tostring(meta, "unicode")


def _with_endings(annotation: Annotation, rows: Rows) -> Iterator[Row]:
    """CVAT carries a box on until one says that it is outside, so such a one follows each run of frames."""
    followed = np.append(np.diff(rows.table["frame"]) == 1, rows[-1].frame + 1 == annotation.frame_count)
    known_absent = np.isin(rows.table["frame"] + 1, annotation.covered) & annotation.exhaustive
    for row, has_next, absent in zip(rows, followed.tolist(), known_absent.tolist(), strict=True):
        yield row
        if not has_next and row.state < State.OUT_OF_SIGHT:
            yield row._replace(frame=row.frame + 1, state=State.OUT_OF_SIGHT if absent else State.UNTRACKED)


def _boxes(annotation: Annotation, rows: Rows) -> Iterator[str]:
    factors = scale_to_stored(annotation.footage)
    for row in _with_endings(annotation, rows):
        seen = annotation.visible(row)
        x, y, w, h = scaled(seen or annotation.visible(row._replace(state=State.GIVEN)) or row.box, factors)
        start = (
            f'    <box frame="{row.frame}" xtl="{number(x)}" ytl="{number(y)}" xbr="{number(x + w)}" '
            f'ybr="{number(y + h)}" outside="{0 if seen else 1}" occluded="0" keyframe="1" z_order="0"'
        )
        if seen:
            yield f"{start} />\n"
        else:
            state = row.state if row.lost else State.LOST
            yield f'{start}><attribute name="state">{state.text}</attribute></box>\n'


def _masks(annotation: Annotation) -> Iterator[str]:
    width, height = size = annotation.footage.stored_size
    for frame, rows in annotation.rows.where(annotation.rows.table["rle"] != "").by_frame():
        name = quoteattr(picture_name(annotation.footage, frame))
        yield f'  <image id="{frame}" name={name} width="{width}" height="{height}">\n'
        for row in rows:
            mask = resized(row.mask or Mask.empty(size), size)
            if mask.box and annotation.visible(row):
                left, top, across, down = map(int, mask.box)
                runs = ", ".join(map(str, run_lengths(mask.pixels.ravel()).tolist()))
                yield (
                    f'    <mask label={quoteattr(annotation.label(row.id))} source="semi-auto" occluded="0" '
                    f'rle="{runs}" left="{left}" top="{top}" width="{across}" height="{down}" z_order="0" '
                    f'group_id="{row.id + 1}" />\n'
                )
        yield "  </image>\n"


def write_cvat(annotation: Annotation) -> Iterator[str]:
    masks = annotation.rows.has_masks
    yield '<?xml version="1.0" encoding="utf-8"?>\n<annotations>\n  <version>1.1</version>\n'
    yield f"  {_meta(annotation, 'any' if masks else 'rectangle')}\n"
    for target, rows in annotation.rows.by_target():
        group = f' group_id="{target + 1}"' if masks else ""
        yield f'  <track id="{target}" label={quoteattr(annotation.label(target))} source="semi-auto"{group}>\n'
        yield from _boxes(annotation, rows)
        yield "  </track>\n"
    if masks:
        yield from _masks(annotation)
    yield "</annotations>\n"


class _Shape(NamedTuple):
    box: tuple[float, ...]
    rle: str = ""


class _Reader:
    def __init__(self, path: Path, footage: Footage) -> None:
        self._path = path
        self._footage = footage
        self._collector = Collector(path, footage, "frame")
        self._size = footage.stored_size
        self._factors = scale_to_shown(self._size, footage, path)
        self._frames: dict[str, int] = {}
        self._groups: dict[tuple[str, str], list[int]] = {}  # the tracks in each group, of each label
        self._masks: dict[tuple[int, int], Entry] = {}  # of shapes in a track's group, by frame and track
        self._last: Entry | None = None  # in the track that is being read
        self._skipped: Counter[str] = Counter()

    def _set_size(self, width: str | None, height: str | None) -> None:
        if width and height:
            self._size = int(width), int(height)
            self._factors = scale_to_shown(self._size, self._footage, self._path)

    def _mask(self, values: dict[str, str]) -> Mask:
        left, top, width, height = (int(float(values[name])) for name in ("left", "top", "width", "height"))
        runs = np.array([int(run) for run in values["rle"].split(",")])
        if (
            min(left, top, width, height, int(runs.min())) < 0
            or left + width > self._size[0]
            or top + height > self._size[1]
        ):
            raise ValueError("a mask lies outside the picture")
        if runs.sum() != width * height:
            raise ValueError("a mask's runs do not fill its width and height")
        return Mask.from_window(expand_runs(runs).reshape(height, width), left, top, self._size)

    def _shape(self, element: Element) -> _Shape:
        values = element.attrib
        if element.tag == "mask":
            mask = resized(self._mask(values), self._footage.size)
            return _Shape(mask.box or (0, 0, 0, 0), encode_mask(mask))
        if element.tag == "polygon":
            points = np.array([point.split(",") for point in values["points"].split(";")], float) * self._factors
            return _Shape(bounds(points), encode_mask(filled([points], self._footage.size)))
        x, y = float(values["xtl"]), float(values["ytl"])
        box: tuple[float, ...] = x, y, float(values["xbr"]) - x, float(values["ybr"]) - y
        if angle := float(values.get("rotation", 0)):
            centre = Box(*box).centre
            box = bounds((np.reshape(as_polygon(box), (4, 2)) - centre) @ linear_map(angle).T + centre)
        return _Shape(scaled(box, self._factors))

    def _end_run(self, following: float) -> None:
        """CVAT would interpolate the frames after a box that have none, so the target is not absent from them."""
        last = self._last
        if last and last.state < State.OUT_OF_SIGHT and last.frame + 1 < min(following, len(self._footage.times)):
            self._collector.add(last._replace(frame=last.frame + 1, score=0, state=State.UNTRACKED, rle=""))

    def _in_track(self, track: dict[str, str], element: Element) -> None:
        frame = int(element.attrib["frame"])
        box, rle = self._shape(element)
        if element.get("outside") == "1":
            why = element.findtext("attribute[@name='state']", "")
            state = _WHY_OUTSIDE.get(why, State.OUT_OF_SIGHT)
            score = 0
            rle = ""
        else:
            state = State.TRACKED if element.get("keyframe") == "0" else State.GIVEN
            score = 1
        self._end_run(frame)
        self._last = Entry(frame, frame, int(track["id"]), box, track.get("label", ""), score, state, rle)
        self._collector.add(self._last)

    def _in_image(self, image: dict[str, str], element: Element) -> None:
        self._set_size(image.get("width"), image.get("height"))
        self._frames = self._frames or own_frames(self._footage)
        frame = self._frames.get(stem(image.get("name", "")), int(image["id"]))
        box, rle = self._shape(element)
        entry = Entry(frame, frame, NO_ID, box, element.get("label", ""), rle=rle)
        tracks = self._groups.get((element.get("group_id", ""), entry.label), [])
        if rle and len(tracks) == 1 and (frame, tracks[0]) not in self._masks:
            self._masks[frame, tracks[0]] = entry
        else:
            self._collector.add(entry)

    def _parse(self) -> None:
        parent = None
        with self._path.open("rb") as file:
            events = ElementTree.iterparse(file, ("start", "end"))
            root = next(events)[1]
            if root.tag != "annotations":
                raise InputError(f"{self._path} is not CVAT's XML, which starts with <annotations>")
            for event, element in events:
                if element.tag in ("track", "image"):
                    parent = element if event == "start" else None
                    self._turn(element, event)
                    root.clear()
                elif event == "start":
                    continue
                elif element.tag == "original_size":
                    self._set_size(element.findtext("width"), element.findtext("height"))
                elif parent is not None and element.tag in _SHAPES:
                    (self._in_track if parent.tag == "track" else self._in_image)(parent.attrib, element)
                    del parent[:]
                elif element.tag in _OTHER_SHAPES:
                    self._skipped[element.tag] += 1

    def _turn(self, element: Element, event: str) -> None:
        """At the start or the end of a track or an image."""
        self._end_run(np.inf)
        self._last = None
        if element.tag == "track" and event == "start" and (group := element.get("group_id")):
            self._groups.setdefault((group, element.get("label", "")), []).append(int(element.attrib["id"]))

    def read(self) -> Annotation:
        try:
            self._parse()
        except InputError:
            raise
        except KeyError as error:
            raise InputError(f"{self._path}: an element lacks the attribute {error}") from None
        except (ElementTree.ParseError, ValueError, LookupError, OverflowError) as error:
            raise InputError(f"{self._path} cannot be read as CVAT's XML: {error}") from None
        for kind, count in self._skipped.items():
            logger.warning("%s has %d shapes of the kind %s, which are left out", self._path, count, kind)
        annotation = self._collector.finish(empty_frames=())
        table = annotation.rows.table
        for row in np.flatnonzero(~annotation.rows.lost) if self._masks else ():
            if entry := self._masks.pop((table["frame"][row], table["id"][row]), None):
                table["rle"][row] = entry.rle
        if self._masks:
            logger.warning(
                "%s has %d masks where their tracks have no box, which are left out", self._path, len(self._masks)
            )
        return annotation


def read_cvat(path: Path, footage: Footage) -> Annotation:
    """For video or for images. Shapes outside tracks are not linked."""
    return _Reader(path, footage).read()
