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
    name, frames, members = sequence.name, sequence.footage().expected_frames, {}
    if len(files) not in (1, 3):
        raise InputError(f"{name} has {len(files)} runs, but the server takes 1, or 3 from a random tracker")
    for number, path in enumerate(files, 1):
        if len(boxes := read_boxes(path)) != frames:
            raise InputError(f"{path} has {len(boxes)} rows, but {sequence.source} has {frames} frames")
        if not (finite := np.isfinite(boxes).all(1)).all():
            raise InputError(f"{path}, line {finite.argmin() + 1}: the server needs a finite box for every frame")
        members[f"{name}/{name}_{number:03}.txt"] = format_boxes(boxes)
    if len(seconds := read_rows(times, (len(files),))) != frames:
        raise InputError(f"{times} has {len(seconds)} rows, but {sequence.source} has {frames} frames")
    return members | {f"{name}/{name}_time.txt": "".join(",".join(f"{x:.8f}" for x in row) + "\n" for row in seconds)}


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
            for name, text in _members(
                each, found[name_key(each.name)], times_path(results, "got10k", each.name)
            ).items():
                archive.writestr(name, text)
