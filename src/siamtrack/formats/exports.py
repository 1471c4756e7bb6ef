"""The formats that other tools read. docs/formats.md says how each holds labels and lost frames."""

import json
from collections.abc import Callable
from pathlib import PurePath
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from siamtrack.formats.annotation import Annotation
from siamtrack.formats.rows import State
from siamtrack.formats.track_csv import number, to_csv

YOLO_MARK = "# Written by siamtrack\n"


def to_json_lines(annotation: Annotation) -> str:
    return "".join(
        json.dumps(
            {"frame": row.frame, "time": round(row.time, 6), "id": row.id, "label": annotation.label(row.id)}
            | {name: round(value, 3) for name, value in row.box._asdict().items()}
            | {"score": round(row.score, 3), "lost": row.lost}
        )
        + "\n"
        for row in annotation.rows
    )


def to_mot(annotation: Annotation) -> str:
    """MOTChallenge's ground truth, which counts frames, targets, classes and pixels from 1."""
    classes = annotation.classes
    return "".join(
        f"{row.frame + 1},{row.id + 1},{','.join(map(number, (row.box.x + 1, row.box.y + 1, *row.box[2:])))},"
        f"1,{classes[annotation.label(row.id)] + 1},1\n"
        for row in annotation.rows
        if not row.lost
    )


def class_list(annotation: Annotation) -> str:
    return "".join(f"{name}\n" for name in annotation.classes)


def _fill(parent: Element, **texts: object) -> Element:
    for tag, text in texts.items():
        SubElement(parent, tag).text = str(text)
    return parent


def to_cvat(annotation: Annotation) -> str:
    """CVAT for video 1.1. CVAT carries a box on until one says that it is outside, so each track ends with such."""
    root, last = _fill(Element("annotations"), version="1.1"), annotation.frame_count - 1
    task = SubElement(SubElement(root, "meta"), "task")
    name = "".join(filter(str.isprintable, annotation.footage.name))
    _fill(task, name=name, size=annotation.frame_count, mode="interpolation", start_frame=0, stop_frame=last)
    labels = SubElement(task, "labels")
    for label in annotation.classes:
        _fill(SubElement(labels, "label"), name=label, type="rectangle", attributes="")
    _fill(SubElement(task, "original_size"), width=annotation.size[0], height=annotation.size[1])
    for target, rows in annotation.rows.by_target():
        track = SubElement(root, "track", id=str(target), label=annotation.label(target), source="semi-auto")
        ending = [rows[-1]._replace(frame=rows[-1].frame + 1, state=State.LOST)] * (
            rows[-1].frame < last and not rows[-1].lost
        )
        for row in [*rows, *ending]:
            seen = annotation.visible(row)
            x, y, w, h = seen or annotation.visible(row._replace(state=State.GIVEN)) or row.box
            corners = dict(zip(("xtl", "ytl", "xbr", "ybr"), map(number, (x, y, x + w, y + h)), strict=True))
            flags = {"outside": str(int(not seen)), "occluded": "0", "keyframe": "1", "z_order": "0"}
            SubElement(track, "box", {"frame": str(row.frame), **corners, **flags})
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{ElementTree.tostring(root, "unicode")}\n'


def to_coco(annotation: Annotation) -> str:
    classes, frames, (width, height) = annotation.classes, dict(annotation.seen_by_frame()), annotation.size
    images = [
        {
            "id": frame + 1,
            "file_name": annotation.footage.frame_name(frame),
            "width": width,
            "height": height,
            "frame_id": frame,
        }
        for frame in frames
    ]
    objects = [
        {
            "id": place,
            "image_id": row.frame + 1,
            "category_id": classes[annotation.label(row.id)] + 1,
            "bbox": [round(value, 3) for value in box],
            "area": round(box.w * box.h, 3),
            "segmentation": [],
            "iscrowd": 0,
            "track_id": row.id,
            "score": round(row.score, 3),
        }
        for place, (row, box) in enumerate((each for seen in frames.values() for each in seen), 1)
    ]
    categories = [{"id": place + 1, "name": name, "supercategory": ""} for name, place in classes.items()]
    head = {"info": {"description": annotation.footage.name}, "licenses": []}
    return json.dumps(head | {"categories": categories, "images": images, "annotations": objects}) + "\n"


def to_yolo(annotation: Annotation) -> dict[str, str]:
    """A folder's files by their names, as Ultralytics lays them out."""
    classes, (width, height) = annotation.classes, annotation.size
    names = "".join(f"  {place}: {json.dumps(name, ensure_ascii=False)}\n" for name, place in classes.items())
    files = {"data.yaml": f"{YOLO_MARK}train: images\nval: images\nnames:\n{names}"}
    for frame, seen in annotation.seen_by_frame():
        files[f"labels/{PurePath(annotation.footage.frame_name(frame)).stem}.txt"] = "".join(
            f"{classes[annotation.label(row.id)]} {(x + w / 2) / width:.6f} {(y + h / 2) / height:.6f} "
            f"{w / width:.6f} {h / height:.6f}\n"
            for row, (x, y, w, h) in seen
        )
    return files


def to_mot_archive(annotation: Annotation) -> dict[str, str]:
    """The layout that CVAT imports."""
    return {"gt/gt.txt": to_mot(annotation), "gt/labels.txt": class_list(annotation)}


# Each format's usual suffix, and how it is written as one file and as many.
SUFFIXES = {"csv": ".csv", "jsonl": ".jsonl", "mot": ".txt", "cvat": ".xml", "coco": ".json", "yolo": ".zip"}
AS_TEXT: dict[str, Callable[[Annotation], str]] = {
    "csv": to_csv,
    "jsonl": to_json_lines,
    "mot": to_mot,
    "cvat": to_cvat,
    "coco": to_coco,
}
AS_FILES: dict[str, Callable[[Annotation], dict[str, str]]] = {"mot": to_mot_archive, "yolo": to_yolo}
