"""A report's figures."""

from itertools import cycle
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from siamtrack.evaluation.reports.tables import LABELS
from siamtrack.evaluation.results.scoring import Comparison
from siamtrack.imaging.figures import COLOURS, STYLE


def _axes(report: Comparison, title: str, height: float = 4.2) -> tuple[Figure, Any]:
    figure = Figure((6, height), layout="constrained")
    axes = figure.subplots()
    partial = ", partial" if report.partial else ""
    axes.set_title(f"{title} ({report.dataset.benchmark}{partial}, {report.measure.name} rule)")
    axes.grid(alpha=0.25)
    return figure, axes


def _looks(report: Comparison) -> dict[str, tuple[str, str, str]]:
    """A colour, a line style and a marker for each tracker."""
    looks = zip(cycle(COLOURS), cycle(("-", "--", "-.", ":")), cycle("osD^v"))
    return dict(zip(report.ranking(), looks, strict=False))


def _curve_figure(report: Comparison, name: str) -> Figure:
    curves = {tracker: report.measure.curves(report.total(tracker))[name] for tracker in report.trackers}
    first, looks = next(iter(curves.values())), _looks(report)
    figure, axes = _axes(report, first.title)
    for tracker in sorted(curves, key=lambda tracker: -report.scores(tracker)[first.metric]):
        label = f"[{report.scores(tracker)[first.metric]:.3f}] {tracker}"
        axes.plot(first.x, curves[tracker].y, color=looks[tracker][0], linestyle=looks[tracker][1], label=label)
    if first.span:
        axes.axvspan(*first.span, color="grey", alpha=0.12, label="lengths that EAO averages")
    axes.set(xlabel=first.x_label, ylabel=first.y_label, xlim=(first.x[0], first.x[-1]), ylim=(0, 1))
    axes.legend(fontsize=9)
    return figure


def _attribute_figure(report: Comparison) -> Figure:
    names, metric = report.attributes, report.metric
    figure, axes = _axes(report, f"{LABELS[metric]} by attribute", max(4.2, 1.4 + 0.22 * len(names)))
    marks = [
        axes.scatter(
            [report.scores(tracker, name)[metric] for name in names], np.arange(len(names)), 28, colour, marker=marker
        )
        for tracker, (colour, _, marker) in _looks(report).items()
    ]
    axes.set_yticks(range(len(names)), names)
    axes.set(xlabel=LABELS[metric], ylim=(len(names) - 0.5, -0.5))
    figure.legend(
        marks, [f" {tracker}" for tracker in report.ranking()], loc="outside lower center", ncols=3, fontsize=9
    )
    return figure


def figures(report: Comparison) -> dict[str, Figure]:
    with matplotlib.rc_context(STYLE):
        names = report.measure.curves(report.total(report.ranking()[0]))
        made = {name: _curve_figure(report, name) for name in names}
        return made | ({"attributes": _attribute_figure(report)} if report.attributes else {})
