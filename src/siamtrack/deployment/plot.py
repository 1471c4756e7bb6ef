"""Accuracy against speed."""

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, ScalarFormatter

from siamtrack.imaging.figures import COLOURS, STYLE, render


def draw_trade_off(points: dict[str, tuple[float, float]], suffix: str) -> bytes:
    """`points` are each tracker's updates a second and its score."""
    with matplotlib.rc_context(STYLE):
        figure = Figure((6, 3.8), layout="constrained")
        axes = figure.subplots()
        for name, point in points.items():
            colour, marker, rise = (COLOURS[1], "s", -14) if name.startswith("opencv-") else (COLOURS[0], "o", 7)
            axes.scatter(*point, 45, colour, marker=marker)
            axes.annotate(name, point, (0, rise), textcoords="offset points", ha="center")
        axes.set(xscale="log", xlabel="Updates a second, one thread", ylabel="Success AUC")
        axes.xaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), major_formatter=ScalarFormatter())
        axes.xaxis.set_minor_formatter(NullFormatter())
        axes.margins(0.14)
        axes.grid(alpha=0.25)
        return render(figure, suffix.lower()[1:])
