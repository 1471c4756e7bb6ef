"""The command that makes a data set."""

from pathlib import Path
from typing import Any

import click

from siamtrack.annotation.dataset import DATASET_FORMATS, DatasetOptions, add_to_dataset
from siamtrack.annotation.finding import find_annotations
from siamtrack.cli import options
from siamtrack.formats.registry import read_annotation
from siamtrack.media import open_footage

_USUAL = DatasetOptions()


@click.command("dataset")
@click.argument("sources", metavar="[RESULTS]...", type=options.PATH, nargs=-1)
@click.option(
    "--video",
    "pairs",
    type=options.PATH,
    nargs=2,
    multiple=True,
    metavar="VIDEO FILE",
    help="A video and its annotations, in any format; may be repeated.",
)
@click.option("-o", "--output", type=options.PATH, required=True, help="A new folder, or a data set to add to.")
@click.option("--format", type=click.Choice(DATASET_FORMATS, case_sensitive=False), help="[default: its own, or yolo]")
@options.classes
@click.option("--step", type=options.COUNT, default=_USUAL.step, help="Take every so many frames.")
@click.option(
    "--validation",
    type=click.FloatRange(0, 1, max_open=True),
    default=_USUAL.validation,
    help="The share of pictures to validate on. A video is never split.",
)
@click.option(
    "--min-score",
    "least_score",
    type=click.FloatRange(0, 1),
    default=_USUAL.least_score,
    help="Leave out frames with a box that scores less.",
)
@click.option("--assume-absent", is_flag=True, help="A target is out of sight before its first row and after its last.")
def dataset_command(
    sources: tuple[Path, ...], pairs: tuple[tuple[Path, Path], ...], output: Path, **values: Any
) -> None:
    """Make one YOLO or COCO data set, with pictures, from many videos' results.

    RESULTS is a batch's folder, a video or a folder of videos with results or projects beside them, or a CSV with the
    columns video and result.
    """
    if not sources and not pairs:
        raise click.UsageError("give a batch's results, videos that have results beside them, or --video VIDEO FILE")
    annotations = [annotation for source in sources for annotation in find_annotations(source)]
    annotations += [read_annotation(file, open_footage(video)) for video, file in pairs]
    counts = add_to_dataset(output, annotations, DatasetOptions(**values))
    click.echo(f"{output}, from {len(annotations)} videos: {counts}", err=True)
