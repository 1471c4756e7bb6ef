"""What a report says in words: its verdict, its scope, and the meaning of each score."""

import math
from typing import NamedTuple

from siamtrack.core.errors import listed
from siamtrack.evaluation.metrics.intervals import FEWEST_VIDEOS
from siamtrack.evaluation.results.comparison import Comparison


class Metric(NamedTuple):
    label: str
    meaning: str
    pattern: str = "{:.3f}"

    def format(self, value: float) -> str:
        return "-" if math.isnan(value) else self.pattern.format(value)


METRICS = {
    "auc": Metric("Success AUC", "About the mean overlap (IoU) with the true box. A perfect tracker gets 0.952."),
    "precision": Metric("Precision", "The share of frames whose centre is within 20 pixels of the true one."),
    "norm_precision": Metric("Norm. precision", "Precision with the distance measured in sizes of the true box."),
    "eao": Metric("EAO", "The overlap to expect on a clip of typical length, counting zero after a failure."),
    "accuracy": Metric("Accuracy", "The mean overlap while the tracker has the target."),
    "robustness": Metric("Robustness", "Failures in 100 frames. Lower is better."),
    "failures": Metric("Failures", "How often the overlap fell to zero. Lower is better.", "{:g}"),
    "ao": Metric("AO", "The mean overlap (IoU) with the true box, over all frames."),
    "sr50": Metric("SR 0.5", "The share of frames with an overlap over 0.5."),
    "sr75": Metric("SR 0.75", "The share of frames with an overlap over 0.75."),
    "sure": Metric("Sure", "The share of frames with a score of 0.75 or more.", "{:.1%}"),
    "wrong_among_sure": Metric(
        "Wrong among the sure",
        "Of the sure frames, those with the target absent or an overlap under 0.1. Lower is better.",
        "{:.1%}",
    ),
    "j": Metric("Mask J", "The mean overlap (IoU) with the true mask."),
    "f": Metric("Mask F", "How well the mask's outline matches the true one, from 0 to 1."),
}


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def verdict(comparison: Comparison) -> str:
    """Which tracker is best, and whether these videos show that."""
    leader, *others = comparison.ranking()
    metric = METRICS[comparison.metric]
    value = comparison.scores(leader)[comparison.metric]
    videos = counted(len(comparison.videos), "video")
    if math.isnan(value):
        return f"There is no {metric.label} on these videos: they are too short, or never show the target."
    score = f"{metric.label} {metric.format(value)} on {videos}"
    if not others:
        return f"{leader} scores {score}."
    if len(comparison.videos) < FEWEST_VIDEOS:
        return f"Too few videos to tell the trackers apart: that takes {FEWEST_VIDEOS}. {leader} scores {score}."
    close = [other for other in others if not comparison.difference(leader, other).clear]
    if close:
        return f"No clear winner: {leader} scores {score}, but its lead over {', '.join(close)} could be luck."
    lead = comparison.difference(leader, others[0])
    return f"{leader} is clearly best, with {score}. Its lead over {others[0]} is {lead}."


def notes(comparison: Comparison) -> list[str]:
    """What was scored, by which rule, and what is missing."""
    dataset = comparison.dataset
    measure = comparison.measure
    scope = [counted(len(comparison.videos), "video")]
    if len(comparison.sequences) > len(comparison.videos):
        scope.append(counted(len(comparison.sequences), "run"))
    if dataset.two_way:
        scope.append("forwards and backwards")
    if dataset.annotation:
        scope.append(dataset.annotation)
    lines = [
        f"Data set: {dataset.name}. Benchmark: {dataset.benchmark} ({', '.join(scope)}).",
        f"Rule: {measure.name} ({measure.description}).",
    ]
    if dataset.missing:
        lines.append(f"PARTIAL: this copy lacks {len(dataset.missing)} annotations: {listed(dataset.missing, 12)}.")
    for tracker, names in comparison.without_results.items():
        lines.append(f"PARTIAL: {tracker} lacks {len(names)} results, left out for all trackers: {listed(names, 12)}.")
    if dataset.extra:
        lines.append(f"Scored, but not part of {dataset.benchmark}: {listed(dataset.extra, 12)}.")
    return lines
