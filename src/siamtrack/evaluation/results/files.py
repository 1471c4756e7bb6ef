"""Result files, in each benchmark's own format."""

import logging
import re
from collections import defaultdict
from pathlib import Path

import numpy as np

from siamtrack.core.errors import InputError
from siamtrack.core.files import write_file
from siamtrack.core.geometry import Array, as_polygon
from siamtrack.core.masks import Mask
from siamtrack.datasets.catalogue import file_name, name_key
from siamtrack.datasets.masks import MaskSource, write_masks
from siamtrack.datasets.sequence import Sequence
from siamtrack.evaluation.metrics.measure import Run
from siamtrack.evaluation.metrics.reset import FAILURE, SKIPPED, START, TRACKED
from siamtrack.formats.boxes import read_boxes, read_rows

logger = logging.getLogger(__name__)
RECORDS = ".siamtrack"  # in a tracker's results folder: what made each result


def result_path(folder: Path, benchmark: str, name: str) -> Path:
    if benchmark == "vot2019":
        return folder / "baseline" / name / f"{name}_001.txt"
    if benchmark == "got10k":
        return folder / name / f"{name}_001.txt"
    return folder / f"{name}.txt"


def times_path(folder: Path, benchmark: str, name: str) -> Path:
    if benchmark == "vot2019":
        return folder / "baseline" / name / f"{name}_001_time.value"
    return folder / (name if benchmark == "got10k" else "times") / f"{name}_time.txt"


def confidences_path(folder: Path, name: str) -> Path:
    return folder / "scores" / f"{name}_score.txt"


def masks_path(folder: Path, name: str) -> Path:
    return folder / "masks" / f"{name}.npz"


def version_path(folder: Path) -> Path:
    return folder / RECORDS / "version.txt"


def format_boxes(boxes: Array) -> str:
    return "".join("{:.3f},{:.3f},{:.3f},{:.3f}\n".format(*box) for box in boxes.tolist())


def write_run(folder: Path, benchmark: str, name: str, run: Run) -> None:
    if run.codes is None:
        text = format_boxes(run.regions)
    else:
        boxes = format_boxes(np.hstack([run.regions[:, :2], run.regions[:, 4:6] - run.regions[:, :2]])).splitlines()
        text = "".join(f"{box if code == TRACKED else code}\n" for box, code in zip(boxes, run.codes, strict=True))
    write_file(result_path(folder, benchmark, name), text)
    if run.seconds is not None:
        write_file(times_path(folder, benchmark, name), "".join(f"{each:.6f}\n" for each in run.seconds))
    if run.confidences is None:
        confidences_path(folder, name).unlink(missing_ok=True)  # an earlier run's would pass for this one's
    else:
        write_file(confidences_path(folder, name), "".join(f"{each!r}\n" for each in run.confidences.tolist()))
    if run.masks is None:
        masks_path(folder, name).unlink(missing_ok=True)
    else:
        write_masks(masks_path(folder, name), run.masks)


def find_results(folder: Path) -> dict[str, list[Path]]:
    """One tracker's files by `name_key`: `<name>.txt`, or a `<name>/<name>_001.txt` for each run."""
    if not folder.is_dir():
        raise InputError(f"the results folder {folder} does not exist")
    found: dict[str, list[Path]] = defaultdict(list)
    top = folder / "baseline" if (folder / "baseline").is_dir() else folder
    for path in sorted([*top.glob("*.*"), *top.glob("*/*_[0-9][0-9][0-9].*")]):
        name = file_name(path)
        if name == path.name or name.startswith("."):
            continue
        if path.parent == top:
            same = found[name_key(name)]
            if same:
                raise InputError(f"{path} and {same[0]} are results for the same sequence: remove one")
            same.append(path)
        elif name_key(re.sub(r"_\d{3}$", "", name)) == name_key(path.parent.name):
            found[name_key(path.parent.name)].append(path)
    return dict(found)


def _read_coded(path: Path) -> Run:
    rows = read_rows(path, (1, 4, 8))
    for number, row in enumerate(rows, 1):
        if len(row) == 1 and row[0] not in (SKIPPED, START, FAILURE):
            raise InputError(f"{path}, line {number}: {row[0]:g} is not one of VOT's codes 0, 1 and 2")
    if rows[0] != [START]:
        raise InputError(f"{path}, line 1: a run of VOT's reset protocol starts with the code 1")
    regions = np.array([as_polygon(row) if len(row) > 1 else [np.nan] * 8 for row in rows])
    return Run(regions, np.array([row[0] if len(row) == 1 else TRACKED for row in rows], int))


def read_run(path: Path, benchmark: str, sequence: Sequence) -> Run:
    run = _read_coded(path) if benchmark == "vot2019" else Run(read_boxes(path))
    rows = len(run.regions)
    expected = len(sequence.boxes)
    if benchmark == "lasot" and sequence.name == "monkey-17" and rows > expected:
        logger.warning(
            "%s is too long, as many published results for it are: scoring its first %d rows", path, expected
        )
        return Run(run.regions[:expected])
    if rows != expected:
        raise InputError(
            f"{path}, line {min(rows, expected) + 1}: the file has {rows} rows, but {sequence.labels} has {expected}"
        )
    return run


def _check_count(path: Path, count: int, sequence: Sequence) -> None:
    if count != len(sequence.boxes):
        raise InputError(f"{path} covers {count} frames, but {sequence.name} has {len(sequence.boxes)}")


def read_confidences(folder: Path, sequence: Sequence) -> Array | None:
    """A tracker's score in each frame, if it gave any."""
    path = confidences_path(folder, sequence.name)
    if not path.is_file():
        return None
    confidences = np.array(read_rows(path, (1,)))[:, 0]
    _check_count(path, len(confidences), sequence)
    return confidences


def read_masks(folder: Path, sequence: Sequence) -> list[Mask]:
    """From `masks/<name>.npz`, or the PNG files in `masks/<name>/`."""
    archive = masks_path(folder, sequence.name)
    path = archive if archive.is_file() else archive.with_suffix("")
    if not path.exists():
        raise InputError(f"{folder} has no masks for {sequence.name}: expected {archive}, or PNG files in {path}")
    masks = MaskSource(path).read()
    _check_count(path, len(masks), sequence)
    return masks
