"""Scores as tables of text, for the terminal and the page alike."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from siamtrack.evaluation.protocols.absence import AbsenceScores, mean_scores
from siamtrack.evaluation.reports.wording import METRICS, counted, notes, verdict
from siamtrack.evaluation.results.comparison import Comparison


class Table(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]
    winners: frozenset[tuple[int, int]] = frozenset()  # the row and column of the cells to mark

    def text(self) -> str:
        lines = [list(line) for line in (self.header, *self.rows)]
        for row, column in self.winners:
            lines[row + 1][column] = f"*{lines[row + 1][column]}"
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        padded = ([line[0].ljust(widths[0]), *map(str.rjust, line[1:], widths[1:], strict=True)] for line in lines)
        title = f"{self.title} (* marks the best)" if self.winners else self.title
        return "\n".join([title, *("  ".join(line).rstrip() for line in padded)])

    def markdown(self) -> str:
        lines = (f"| {' | '.join(line)} |" for line in [self.header, ["---"] * len(self.header), *self.rows])
        return "\n".join([f"### {self.title}", "", *lines])


def _labels(comparison: Comparison) -> list[str]:
    return [METRICS[name].label for name in comparison.metrics]


def _cells(scores: dict[str, float]) -> list[str]:
    return [METRICS[name].format(value) for name, value in scores.items()]


def _best_columns(row: list[str]) -> list[int]:
    """Those with the highest score as it is shown. Where all are level, there are none."""
    scores = {column: float(cell) for column, cell in enumerate(row[1:], 1) if cell != "-"}
    best = [column for column, score in scores.items() if score == max(scores.values())]
    return best if len(best) < len(scores) else []


def _breakdown(
    comparison: Comparison, kind: str, names: list[str], scores: Callable[[str, str], dict[str, float]]
) -> Table:
    """Every score of a lone tracker, or the main score of each of several."""
    trackers = comparison.ranking()
    if len(trackers) == 1:
        rows = [[name, *_cells(scores(trackers[0], name))] for name in names]
        return Table(f"By {kind}", [kind.title(), *_labels(comparison)], rows)
    metric = METRICS[comparison.metric]
    rows = [[name, *(metric.format(scores(each, name)[comparison.metric]) for each in trackers)] for name in names]
    winners = frozenset((number, column) for number, row in enumerate(rows) for column in _best_columns(row))
    return Table(f"{metric.label} by {kind}", [kind.title(), *trackers], rows, winners)


def tables(comparison: Comparison) -> list[Table]:
    """The overall scores, the differences, the attributes and the videos. Those with no rows are left out."""
    overall = Table(
        "Overall (partial)" if comparison.partial else "Overall",
        ["Tracker", *_labels(comparison)],
        [[tracker, *_cells(comparison.scores(tracker))] for tracker in comparison.ranking()],
    )
    differences = Table(
        f"Differences in {METRICS[comparison.metric].label}",
        ["Trackers", "Difference [95% interval]", "Verdict"],
        [[f"{first} - {second}", str(gap), gap.verdict] for (first, second), gap in comparison.differences().items()],
    )
    attributes = _breakdown(comparison, "attribute", comparison.attributes, comparison.scores)
    videos = _breakdown(
        comparison, "video", comparison.sequences, lambda tracker, name: comparison.scores(tracker, sequence=name)
    )
    return [table for table in (overall, differences, attributes, videos) if table.rows]


def as_text(comparison: Comparison) -> str:
    """The most general part comes last, where a terminal leaves it in view."""
    parts = [table.text() for table in reversed(tables(comparison))]
    return "\n\n".join([*parts, "\n".join(notes(comparison)), verdict(comparison)])


def absence_table(protocol: str, results: Mapping[str, Mapping[str, AbsenceScores]]) -> Table:
    """From scores by tracker and then by sequence."""
    rows = [[name, *(f"{share:.1%}" for share in mean_scores(own))] for name, own in results.items()]
    tracks = counted(len(next(iter(results.values()))), "track")
    return Table(f"{protocol}, on {tracks}", ["Tracker", "Flagged", "False alarms", "Recovered"], rows)


def reliability_table(name: str, bands: list[dict[str, Any]]) -> Table:
    rows = []
    for band in bands:
        low, high = band["scores"]
        means = [f"{band[key]:.2f}" for key in ("mean_score", "on_target", "mean_iou")]
        rows.append([f"{low:g} to {high:g}", str(band["frames"]), *means])
    return Table(f"Reliability of {name}", ["Score", "Frames", "Mean score", "On target", "Mean IoU"], rows)
