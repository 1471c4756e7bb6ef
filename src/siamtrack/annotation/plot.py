"""A figure of each target's path, and of its score over time."""

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from siamtrack.core.geometry import Image
from siamtrack.formats.annotation import Annotation
from siamtrack.imaging.figures import COLOURS, STYLE, render

MOST_NAMED = 12


def draw_plot(annotation: Annotation, backdrop: Image | None, suffix: str) -> bytes:
    width, height = annotation.size
    with matplotlib.rc_context(STYLE):
        tall = min(8 * height / width, 7)
        figure = Figure((8.5, tall + 3), layout="constrained")
        paths, scores = figure.subplots(2, height_ratios=[tall, 2])
        if backdrop is not None:
            paths.imshow(backdrop, extent=(0, width, height, 0), alpha=0.45)
        for place, (target, rows) in enumerate(annotation.rows.by_target()):
            colour, lost = COLOURS[place % len(COLOURS)], np.array([row.lost for row in rows])
            centres, times = np.array([row.box.centre for row in rows]), [row.time for row in rows]
            paths.plot(*np.where(lost, np.nan, centres.T), color=colour, label=f"{target}: {annotation.label(target)}")
            paths.plot(*centres[0], "o", color=colour)
            scores.plot(times, [row.score for row in rows], color=colour, linewidth=1)
            scores.fill_between(times, 0, 1, where=lost, color=colour, alpha=0.15, linewidth=0)
        paths.set(xlim=(0, width), ylim=(height, 0), aspect=1, xlabel="x (pixels)", ylabel="y (pixels)")
        paths.set_title(f"{annotation.footage.name}: the centre's path, from the dot")
        scores.set(ylim=(0, 1.02), xlabel="Time (s), shaded while lost", ylabel="Score")
        if len(paths.lines) <= 2 * MOST_NAMED:
            paths.legend(fontsize=9)
        return render(figure, suffix.lower()[1:])
