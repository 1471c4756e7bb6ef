"""Response heat maps of each stage, the fusion and the online branch, as in SiamRFL's Figures 1 and 5."""

from collections.abc import Iterable
from pathlib import Path

from matplotlib.figure import Figure

from siamtrack.core.errors import InputError
from siamtrack.core.files import check_figure_name, check_outputs, write_file
from siamtrack.core.geometry import Image, cell_offsets
from siamtrack.core.spec import NetworkSpec
from siamtrack.imaging.figures import render
from siamtrack.media.footage import Footage
from siamtrack.tracker import Tracker
from siamtrack.tracking.observer import Candidate

MOST_FRAMES = 24


def _figure(candidates: dict[int, tuple[Image, Candidate]], spec: NetworkSpec) -> Figure:
    _, first = next(iter(candidates.values()))
    titles = ["Search crop", *(f"Stage {stage}" for stage in spec.head_stages), "Fusion"]
    if first.online is not None:
        titles.append("Online branch")
    figure = Figure((2 * len(titles) + 0.8, 2 * len(candidates) + 0.3), layout="constrained")
    grid = figure.subplots(len(candidates), len(titles), squeeze=False)
    half = spec.search_size / 2
    for row, (index, (crop, candidate)) in zip(grid, candidates.items(), strict=True):
        cells = cell_offsets(candidate.response.scores.shape[-1], spec.stride)
        low = cells[0] - spec.stride / 2
        high = cells[-1] + spec.stride / 2
        maps = [None, *candidate.response.stage_scores.max(1), candidate.response.scores.max(0), candidate.online]
        for axes, heat in zip(row, maps, strict=False):
            axes.imshow(crop, extent=(-half, half, half, -half))
            if heat is not None:
                extent = low, high, high, low
                shown = axes.imshow(heat, "inferno", interpolation="bicubic", alpha=0.65, vmin=0, vmax=1, extent=extent)
            axes.set(xlim=(max(low, -half), high), ylim=(high, max(low, -half)), xticks=[], yticks=[])
        row[0].set_ylabel(f"Frame {index}")
    for axes, title in zip(grid[0], titles, strict=True):
        axes.set_title(title)
    figure.colorbar(shown, ax=grid, label="Score", aspect=12 * len(candidates), pad=0.01)
    return figure


def write_heatmaps(tracker: Tracker, footage: Footage, box: Iterable[float], frames: list[int], output: Path) -> None:
    """Track from frame 0, and draw a row of maps for each of `frames`."""
    check_outputs([output], footage.paths)
    check_figure_name(output)
    if not 1 <= len(frames) <= MOST_FRAMES or min(frames) < 1:
        raise InputError(f"choose 1 to {MOST_FRAMES} frames, each after frame 0")
    candidates = {}
    index = 0
    for index, frame in zip(range(max(frames) + 1), footage, strict=False):
        if index == 0:
            tracker.init(frame.picture, box)
        else:
            tracker.update(frame.picture)
        if index in frames and tracker.candidates:
            candidates[index] = tracker.candidates[0].query.crop(frame.picture), tracker.candidates[0]
    if index < max(frames):
        raise InputError(f"frame {max(frames)} is past the last frame, {index}")
    write_file(output, render(_figure(candidates, tracker.spec.network), output.suffix.lower()[1:]))
