"""A report's figures."""

from itertools import cycle
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from siamtrack.evaluation.reports.wording import METRICS
from siamtrack.evaluation.results.comparison import Comparison
from siamtrack.imaging.figures import COLOURS, STYLE


class _Style(NamedTuple):
    colour: str
    line: str
    marker: str


def _styles(comparison: Comparison) -> dict[str, _Style]:
    """One for each tracker, the same in all figures."""
    styles = map(_Style, cycle(COLOURS), cycle(("-", "--", "-.", ":")), cycle("osD^v"))
    return dict(zip(comparison.ranking(), styles, strict=False))


def _axes(comparison: Comparison, title: str, height: float = 4.2) -> tuple[Figure, Any]:
    figure = Figure((6, height), layout="constrained")
    axes = figure.subplots()
    partial = ", partial" if comparison.partial else ""
    axes.set_title(f"{title} ({comparison.dataset.name}{partial}, {comparison.measure.name} rule)", wrap=True)
    axes.grid(alpha=0.25)
    return figure, axes


def _curve_figure(comparison: Comparison, name: str) -> Figure:
    styles = _styles(comparison)
    curves = {tracker: comparison.measure.curves(comparison.total(tracker))[name] for tracker in styles}
    first = next(iter(curves.values()))
    scores = {tracker: comparison.scores(tracker)[first.metric] for tracker in styles}
    figure, axes = _axes(comparison, first.title)
    for tracker in sorted(scores, key=lambda tracker: -scores[tracker]):
        style = styles[tracker]
        label = f"[{scores[tracker]:.3f}] {tracker}"
        axes.plot(first.x, curves[tracker].y, color=style.colour, linestyle=style.line, label=label)
    if first.span:
        axes.axvspan(*first.span, color="grey", alpha=0.12, label="lengths that EAO averages")
    axes.set(xlabel=first.x_label, ylabel=first.y_label, xlim=(first.x[0], first.x[-1]), ylim=(0, 1))
    axes.legend(fontsize=9)
    return figure


def _attribute_figure(comparison: Comparison) -> Figure:
    names = comparison.attributes
    label = METRICS[comparison.metric].label
    figure, axes = _axes(comparison, f"{label} by attribute", max(4.2, 1.4 + 0.22 * len(names)))
    marks = []
    for tracker, style in _styles(comparison).items():
        scores = [comparison.scores(tracker, name)[comparison.metric] for name in names]
        marks.append(axes.scatter(scores, np.arange(len(names)), 28, style.colour, marker=style.marker))
    axes.set_yticks(range(len(names)), names)
    axes.set(xlabel=label, ylim=(len(names) - 0.5, -0.5))
    legends = [f" {tracker}" for tracker in comparison.ranking()]  # Matplotlib hides a name that starts with _
    figure.legend(marks, legends, loc="outside lower center", ncols=3, fontsize=9)
    return figure


def figures(comparison: Comparison) -> dict[str, Figure]:
    with matplotlib.rc_context(STYLE):
        names = comparison.measure.curves(comparison.total(comparison.ranking()[0]))
        made = {name: _curve_figure(comparison, name) for name in names}
        if comparison.attributes:
            made["attributes"] = _attribute_figure(comparison)
        return made
