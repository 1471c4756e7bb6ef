"""Results for the `supervision` library."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from siamtrack.formats.targets import DEFAULT_LABEL, alphabetical
from siamtrack.tracking.result import Result


def to_detections(results: Result | Mapping[int, Result], labels: Mapping[int, str] | None = None) -> Any:
    """One frame's results as `supervision.Detections`, without the targets that are lost. `labels` are by id."""
    from supervision import Detections

    every = {0: results} if isinstance(results, Result) else results
    found = {target: result for target, result in every.items() if not result.lost}
    labels = labels or {}
    names = [labels.get(target, DEFAULT_LABEL) for target in found]
    classes = alphabetical(labels.values())
    boxes = np.array([result.box for result in found.values()], float).reshape(-1, 4)
    has_masks = found and all(result.compact_mask for result in found.values())
    return Detections(
        xyxy=np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]]),
        mask=np.array([result.mask for result in found.values()]) if has_masks else None,
        confidence=np.array([result.score for result in found.values()], float),
        class_id=np.array([classes.index(name) if name in classes else len(classes) for name in names], int),
        tracker_id=np.array(list(found), int),
        data={"class_name": np.array(names, str)},
    )
