"""Motion as a CSV."""

import math
from collections.abc import Iterator, Mapping

import numpy as np

from siamtrack.formats.annotation import Annotation
from siamtrack.formats.tabular import label_cell
from siamtrack.motion.kinematics import Motion

HEADER = "frame,time,id,label,x,y,vx,vy,speed,ax,ay,distance,unit\n"


def motion_lines(annotation: Annotation, motions: Mapping[int, Motion], unit: str) -> Iterator[str]:
    """One target after another, so that a spreadsheet can chart each as it stands. A gap has empty cells."""
    yield HEADER
    for target, motion in motions.items():
        label = label_cell(annotation.label(target))
        table = motion.rows.table
        measures = np.column_stack(
            [motion.position, motion.velocity, motion.speed, motion.acceleration, motion.distance]
        )
        for frame, time, values in zip(table["frame"].tolist(), table["time"].tolist(), measures, strict=True):
            cells = ",".join("" if math.isnan(value) else f"{value:.7g}" for value in values.tolist())
            yield f"{frame},{round(time, 6):.12g},{target},{label},{cells},{unit}\n"
