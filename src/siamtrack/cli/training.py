"""Commands that train. They need the `train` extra and OpenCV, which are imported only when one of them runs."""

from functools import partial
from pathlib import Path
from typing import Any

import click

from siamtrack.cli import options
from siamtrack.core.errors import needs_extra
from siamtrack.core.files import write_file
from siamtrack.core.optional import require_opencv
from siamtrack.core.pool import open_pool
from siamtrack.datasets.benchmarks import open_dataset
from siamtrack.evaluation.protocols.runner import runnable
from siamtrack.evaluation.studies.validation import Validation
from siamtrack.training.recipe import Recipe, load_recipe

_run = options.together(
    click.option("-o", "--output", type=options.PATH, required=True, help="The run's folder. A run in it resumes."),
    click.option("--weights", help="A model or a checkpoint to start from, in place of the recipe's."),
    click.option("--steps", type=int, help="In place of the recipe's. The schedule stretches to fit."),
    click.option("--batch", type=int, help="Pairs in a step over all processes, in place of the recipe's."),
    click.option("--seed", type=int, help="In place of the recipe's."),
    options.device,
    click.option("--threads", type=options.COUNT, help="CPU threads for training.  [default: all]"),
    click.option("--loaders", type=click.IntRange(min=0), default=0, help="Extra processes that make pairs."),
    click.option("--checkpoint-seconds", type=click.FloatRange(min=0), default=120, help="Time between checkpoints."),
)


def _recipe(values: dict[str, Any]) -> Recipe:
    """Take the recipe and the options that change it out of `values`, which leaves the resources."""
    changes = {name: values.pop(name, None) for name in ("model", "weights", "steps", "batch", "seed")}
    given = {name: value for name, value in changes.items() if value is not None}
    return load_recipe(values.pop("recipe"), **given)


@click.command("train")
@click.argument("data", type=options.PATH)
@click.option("--recipe", help="A shipped recipe's name, or a TOML file.  [default: fine-tune the model]")
@click.option("--model", help="The model whose parts and settings are used, in place of the recipe's.")
@click.option("--validate", type=options.PATH, help="A data set to track at the start and five times in the run.")
@_run
def train_command(data: Path, output: Path, validate: Path | None, **values: Any) -> None:
    """Train a model on stills and videos with boxes."""
    with needs_extra("train", "training"):
        require_opencv("training")
        from siamtrack.training.trainer import Resources, train
    recipe = _recipe(values)
    resources = Resources(**values)
    validation = Validation(runnable(open_dataset(validate)), resources.device) if validate else None
    model = train(recipe, data, output, resources, validation)
    if model is None:  # not the main process
        return
    if validation:
        click.echo(validation.verdict())
    click.echo(f"Trained. Track with: --model {model}")


@click.command("ablate")
@click.argument("data", type=options.PATH)
@click.argument("folder", metavar="DATASET", type=options.PATH)
@click.option("--recipe", default="anchor-light", help="What every variant is trained by.")
@options.benchmark
@_run
@options.pool
def ablate_command(
    data: Path,
    folder: Path,
    benchmark: str | None,
    output: Path,
    workers: int | None,
    scheduler: str | None,
    **values: Any,
) -> None:
    """Rerun the papers' ablations: train on DATA, track on DATASET, write tables."""
    with needs_extra("train", "training"):
        require_opencv("training")
        from siamtrack.evaluation.studies.ablation import ablate
        from siamtrack.training.trainer import Resources
    recipe = _recipe(values)
    dataset = runnable(open_dataset(folder, benchmark))
    resources = Resources(**values)
    tables = ablate(recipe, data, dataset, output, resources, partial(open_pool, workers, scheduler, resources.device))
    write_file(output / "tables.md", tables)
    click.echo(tables)
