"""A zip for GOT-10k's evaluation server, which gives no feedback on a faulty one."""

import zipfile
from pathlib import Path

import numpy as np

from siamtrack.core.errors import InputError, listed
from siamtrack.core.files import check_outputs, replacing
from siamtrack.datasets.catalogue import name_key
from siamtrack.datasets.sequence import Dataset, Sequence
from siamtrack.evaluation.results.files import find_results, format_boxes, times_path
from siamtrack.formats.boxes import read_boxes, read_rows


def _members(sequence: Sequence, files: list[Path], times: Path) -> dict[str, str]:
    """One video's files in the zip, checked against its frames."""
    name = sequence.name
    frames = sequence.footage().expected_frames
    members = {}
    if len(files) not in (1, 3):
        raise InputError(f"{name} has {len(files)} runs, but the server takes 1, or 3 from a random tracker")
    for number, path in enumerate(files, 1):
        boxes = read_boxes(path)
        if len(boxes) != frames:
            raise InputError(f"{path} has {len(boxes)} rows, but {sequence.source} has {frames} frames")
        finite = np.isfinite(boxes).all(1)
        if not finite.all():
            raise InputError(f"{path}, line {finite.argmin() + 1}: the server needs a finite box for every frame")
        members[f"{name}/{name}_{number:03}.txt"] = format_boxes(boxes)
    seconds = read_rows(times, (len(files),))
    if len(seconds) != frames:
        raise InputError(f"{times} has {len(seconds)} rows, but {sequence.source} has {frames} frames")
    lines = (",".join(f"{value:.8f}" for value in row) for row in seconds)
    members[f"{name}/{name}_time.txt"] = "".join(f"{line}\n" for line in lines)
    return members


def write_submission(dataset: Dataset, results: Path, output: Path) -> None:
    if dataset.benchmark != "got10k":
        raise InputError(f"submissions are for GOT-10k, and this data set is laid out as {dataset.benchmark}")
    if dataset.missing:
        raise InputError(f"this copy of GOT-10k lacks {len(dataset.missing)} videos: {listed(dataset.missing)}")
    found = find_results(results)
    if lacking := [each.name for each in dataset.sequences if name_key(each.name) not in found]:
        raise InputError(f"{results} lacks the results of {len(lacking)} videos: {listed(lacking)}")
    check_outputs([output], [path for files in found.values() for path in files])
    with replacing(output) as scratch, zipfile.ZipFile(scratch, "w", zipfile.ZIP_DEFLATED) as archive:
        for each in dataset.sequences:
            members = _members(each, found[name_key(each.name)], times_path(results, "got10k", each.name))
            for name, text in members.items():
                archive.writestr(name, text)
