"""ImageNet VID and DET: `Annotations/<task>/train` holds an XML file for each picture in `Data/<task>/train`."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from siamtrack.core.errors import InputError
from siamtrack.datasets.objects import ImageLocation, LabelledObject, Scene


def _objects(file: Path) -> Iterator[tuple[str, str, list[float]]]:
    """The track id, the category and the box of each object."""
    try:
        for number, element in enumerate(ElementTree.parse(file).findall("object")):
            x0, y0, x1, y1 = (float(element.findtext(f"bndbox/{key}", "")) for key in ("xmin", "ymin", "xmax", "ymax"))
            yield element.findtext("trackid", str(number)), element.findtext("name", ""), [x0, y0, x1 - x0, y1 - y0]
    except (ElementTree.ParseError, ValueError) as error:
        raise InputError(f"{file} is not an ImageNet annotation: {error}") from None


def read_imagenet(root: Path, task: str) -> list[Scene]:
    """Read the training split. In VID a folder is a scene, and in DET each picture is."""
    labels = root / "Annotations" / task / "train"
    data = root / "Data" / task / "train"
    files = sorted(labels.rglob("[!.]*.xml"))
    if not files:
        raise InputError(f"{labels} holds no XML annotations")
    scenes = []
    for _, group in groupby(files, lambda file: file.parent if task == "VID" else file):
        objects = defaultdict(list)
        for file in group:
            picture = data / file.relative_to(labels).with_suffix(".JPEG")
            if not picture.is_file():
                raise InputError(f"{picture} is missing, though {file} labels it")
            for track, category, box in _objects(file):
                objects[track, category].append((ImageLocation(str(picture)), box))
        scenes.append(
            [
                LabelledObject(
                    [picture for picture, _ in rows], np.array([box for _, box in rows], np.float32), category
                )
                for (_, category), rows in objects.items()
            ]
        )
    return scenes
