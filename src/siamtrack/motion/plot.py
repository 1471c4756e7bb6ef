"""A figure of each target's path, and of its speed, distance and score over time."""

from collections.abc import Mapping
from enum import Enum

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from siamtrack.core.geometry import Image
from siamtrack.formats.annotation import Annotation
from siamtrack.imaging.figures import COLOURS, STYLE, render
from siamtrack.motion.kinematics import Motion
from siamtrack.motion.scale import Scale

MOST_NAMED = 12


class CameraMotion(Enum):
    STILL = "the centre's path, from the dot"
    MOVING = "the centre's path within the picture, from the dot\nThe camera moves, and its movement is included"
    TAKEN_OUT = "the centre's path, from the dot\nThe camera's movement is taken out, and the first frame is shown"


def _draw_target(axes: list[Axes], motion: Motion, colour: str, name: str) -> None:
    paths, speeds, distances, scores = axes
    table = motion.rows.table
    # A frame with no row is a gap in the lines too.
    steps = np.diff(table["frame"])
    skips = 1 + np.flatnonzero(steps > 2 * np.median(steps)) if len(steps) else steps
    series = np.column_stack([table["time"], motion.position, motion.speed, motion.distance, table["score"]])
    times, x, y, speed, distance, score = np.insert(series, skips, np.nan, 0).T
    paths.plot(x, y, color=colour, label=name)
    paths.plot(x[np.isfinite(x)][:1], y[np.isfinite(x)][:1], "o", color=colour)
    for panel, values in [(speeds, speed), (distances, distance), (scores, score)]:
        panel.plot(times, values, color=colour, linewidth=1)
    scores.fill_between(table["time"], 0, 1, where=motion.rows.lost, color=colour, alpha=0.15, linewidth=0)


def draw_plot(
    annotation: Annotation,
    motions: Mapping[int, Motion],
    scale: Scale,
    camera: CameraMotion,
    backdrop: Image | None,
    suffix: str,
) -> bytes:
    width, height = (side * scale.per_pixel for side in annotation.size)
    with matplotlib.rc_context(STYLE):
        tall = min(8 * height / width, 7)
        figure = Figure((8.5, tall + 5.5), layout="constrained")
        axes = list(figure.subplots(4, height_ratios=[tall, 1.6, 1.2, 1.2]))
        paths, speeds, distances, scores = axes
        for place, (target, motion) in enumerate(motions.items()):
            _draw_target(axes, motion, COLOURS[place % len(COLOURS)], f"{target}: {annotation.label(target)}")
        if backdrop is not None:
            paths.imshow(backdrop, extent=(0, width, height, 0), alpha=0.45)
        corners = np.vstack([[0, 0], [width, height], *(motion.position for motion in motions.values())])
        left, top = np.nanmin(corners, 0)
        right, bottom = np.nanmax(corners, 0)
        unit = scale.unit
        paths.set(xlim=(left, right), ylim=(bottom, top), aspect=1, xlabel=f"x ({unit})", ylabel=f"y ({unit})")
        paths.set_title(f"{annotation.footage.name}: {camera.value}")
        if len(motions) <= MOST_NAMED:
            paths.legend(fontsize=9)
        for panel, label in [(speeds, f"Speed ({unit}/s)"), (distances, f"Distance ({unit})")]:
            panel.sharex(scores)
            panel.set(ylabel=label, ylim=(0, None))
            panel.tick_params(labelbottom=False)
        scores.set(ylim=(0, 1.02), xlabel="Time (s), shaded while lost", ylabel="Score")
        return render(figure, suffix.lower()[1:])
