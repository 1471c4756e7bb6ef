"""The command that labels videos for training."""

from pathlib import Path

import click

from siamtrack.cli import options
from siamtrack.core.errors import InputError, RunError, listed
from siamtrack.core.pool import open_pool
from siamtrack.labelling.clips import FEWEST_FRAMES
from siamtrack.zoo import find_model
from siamtrack.zoo.portable import PortableModel

LONGEST_CLIP = 100  # frames, all of which a worker holds in memory

_teacher_options = options.together(
    click.option("--weights", metavar="FILE", help="A local copy of the segmenter's weights."),
    options.device,
    options.pool,
)


def _teacher(weights: str | None, device: str) -> PortableModel:
    model = find_model("large", weights)
    model.segmenter_weights()  # so that they are fetched once, and not by every worker
    return PortableModel.of(model, device)


@click.command("label")
@click.argument("videos", nargs=-1, required=True, type=options.PATH)
@click.option("-o", "--output", type=options.PATH, required=True, help="The data's folder. A run in it resumes.")
@click.option("--clips", type=options.COUNT, default=8, help="The most clips to take from a video.")
@click.option("--length", type=click.IntRange(FEWEST_FRAMES, LONGEST_CLIP), default=10, help="Frames in a clip.")
@click.option("--objects", type=options.COUNT, default=4, help="The most objects to track in a clip.")
@_teacher_options
def label_command(
    videos: tuple[Path, ...],
    output: Path,
    clips: int,
    length: int,
    objects: int,
    weights: str | None,
    device: str,
    workers: int | None,
    scheduler: str | None,
) -> None:
    """Turn unlabelled VIDEOS, or folders of them, into training data with the model large."""
    from siamtrack.labelling.job import LabelOptions, label_videos

    wanted = LabelOptions(_teacher(weights, device), clips, length, objects)
    with open_pool(workers, scheduler, device) as pool:
        tally = label_videos(videos, output, wanted, pool)
    kept = [attempt.frames for attempt in tally.attempts if attempt.id is not None]
    click.echo(f"{tally.labelled} clips labelled and {tally.earlier} already done, in {output}", err=True)
    click.echo(f"{len(kept)} of {len(tally.attempts)} tracks came back to their start: {sum(kept)} boxes", err=True)
    if tally.failed:
        raise RunError(f"{len(tally.failed)} videos failed: {listed(video.name for video in tally.failed)}")
    if not kept:
        raise RunError("no track was kept, so there is nothing to train on: try more --clips or --objects")


@click.command("outline")
@click.argument("data", type=options.PATH)
@click.option("--recipe", help="A recipe that lists the data sets.  [default: what DATA holds]")
@_teacher_options
def outline_command(
    data: Path, recipe: str | None, weights: str | None, device: str, workers: int | None, scheduler: str | None
) -> None:
    """Give the boxes of the training data in DATA outlines, with the model large. A run resumes."""
    from siamtrack.training.outlines import FILE
    from siamtrack.training.outlining import outline_data
    from siamtrack.training.recipe import load_recipe

    wanted = load_recipe(recipe)
    if not data.is_dir():
        raise InputError(f"the data folder {data} does not exist")
    teacher = _teacher(weights, device)
    with open_pool(workers, scheduler, device) as pool:
        counts = outline_data(wanted, data, teacher, pool)
    click.echo(f"{counts.outlined} boxes of {counts.objects} more objects were outlined, in {data / FILE}", err=True)
