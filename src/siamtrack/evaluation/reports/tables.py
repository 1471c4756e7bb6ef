"""A report as tables of text, for the terminal and the page alike."""

import math
from collections.abc import Callable
from typing import NamedTuple

from siamtrack.core.errors import listed
from siamtrack.evaluation.results.scoring import Comparison

LABELS = {
    "auc": "Success AUC",
    "precision": "Precision",
    "norm_precision": "Norm. precision",
    "eao": "EAO",
    "accuracy": "Accuracy",
    "robustness": "Robustness",
    "failures": "Failures",
    "ao": "AO",
    "sr50": "SR 0.5",
    "sr75": "SR 0.75",
}


class Table(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]

    def _padded(self) -> list[list[str]]:
        lines = [self.header, *self.rows]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        return [[line[0].ljust(widths[0]), *map(str.rjust, line[1:], widths[1:])] for line in lines]

    def text(self) -> str:
        return "\n".join([self.title, *("  ".join(line).rstrip() for line in self._padded())])

    def markdown(self) -> str:
        lines = (f"| {' | '.join(line)} |" for line in [self.header, ["---"] * len(self.header), *self.rows])
        return "\n".join([f"### {self.title}", "", *lines])


def _cells(scores: dict[str, float]) -> list[str]:
    return ["-" if math.isnan(x) else f"{x:g}" if name == "failures" else f"{x:.3f}" for name, x in scores.items()]


def notes(report: Comparison) -> list[str]:
    """What was scored, by which rule, and what is missing."""
    dataset, measure = report.dataset, report.measure
    scope = f"{len(report.videos)} videos" + (f", {dataset.annotation}" if dataset.annotation else "")
    lines = [f"Benchmark: {dataset.benchmark} ({scope}). Rule: {measure.name} ({measure.description})."]
    if dataset.missing:
        lines.append(f"PARTIAL: this copy lacks {len(dataset.missing)} annotations: {listed(dataset.missing, 12)}.")
    for tracker, names in report.without_results.items():
        lines.append(f"PARTIAL: {tracker} lacks {len(names)} results, left out for all trackers: {listed(names, 12)}.")
    if dataset.extra:
        lines.append(f"Scored, but not part of {dataset.benchmark}: {listed(dataset.extra, 12)}.")
    return lines


def _breakdown(
    report: Comparison, kind: str, names: list[str], scores: Callable[[str, str], dict[str, float]]
) -> Table:
    """Every score of a lone tracker, or the main score of each of several."""
    trackers = report.ranking()
    if len(trackers) == 1:
        header = [kind.title(), *(LABELS[name] for name in report.scores(trackers[0]))]
        return Table(f"By {kind}", header, [[name, *_cells(scores(trackers[0], name))] for name in names])
    rows = [[name, *(_cells(scores(tracker, name))[0] for tracker in trackers)] for name in names]
    return Table(f"{LABELS[report.metric]} by {kind}", [kind.title(), *trackers], rows)


def tables(report: Comparison) -> list[Table]:
    """The overall scores, the differences, the attributes and the videos. Those with no rows are left out."""
    trackers = report.ranking()
    overall = Table(
        "Overall (partial)" if report.partial else "Overall",
        ["Tracker", *(LABELS[name] for name in report.scores(trackers[0]))],
        [[tracker, *_cells(report.scores(tracker))] for tracker in trackers],
    )
    differences = Table(
        f"Differences in {LABELS[report.metric]}, by paired bootstrap over videos",
        ["Trackers", "Difference [95% interval]", "Verdict"],
        [
            [f"{first} - {second}", str(gap), "clear" if gap.clear else "within noise"]
            for (first, second), gap in report.differences().items()
        ],
    )
    attributes = _breakdown(report, "attribute", report.attributes, report.scores)
    videos = _breakdown(report, "video", report.videos, lambda tracker, name: report.scores(tracker, video=name))
    return [table for table in (overall, differences, attributes, videos) if table.rows]


def as_text(report: Comparison) -> str:
    """The most general table comes last, where a terminal leaves it in view."""
    return "\n\n".join([*(table.text() for table in reversed(tables(report))), "\n".join(notes(report))])
