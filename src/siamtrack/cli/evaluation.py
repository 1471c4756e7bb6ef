"""Commands that work on a data set."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from siamtrack.cli import options
from siamtrack.core.errors import needs_extra
from siamtrack.core.files import check_outputs
from siamtrack.core.pool import open_pool
from siamtrack.core.spec import to_json, write_settings
from siamtrack.datasets.benchmarks import open_dataset
from siamtrack.datasets.sequence import Dataset
from siamtrack.evaluation.protocols.cut_away import cut_away, cut_away_dict, cut_away_table
from siamtrack.evaluation.protocols.runner import evaluate, runnable
from siamtrack.evaluation.reports.tables import LABELS, as_text
from siamtrack.evaluation.results.scoring import Comparison, choose_measure, name_folders, score
from siamtrack.evaluation.results.submission import write_submission
from siamtrack.evaluation.studies.calibration import calibrate, reliability, reliability_table
from siamtrack.evaluation.trackers.factories import model_factory, parse_tracker
from siamtrack.zoo import Model, find_model

_dataset = options.together(click.argument("folder", metavar="DATASET", type=options.PATH), options.benchmark)
_reporting = options.together(
    click.option("--rule", help="present, matlab, pysot, got10k or pytracking.  [default: the benchmark's own]"),
    click.option("--json", "as_json", is_flag=True, help="Print JSON in place of tables."),
    click.option("--report", "page", type=options.PATH, help="A folder for an HTML page and its plots."),
)


def _json(value: dict[str, Any]) -> str:
    return to_json(value).decode().rstrip()


def _reporter(as_json: bool, page: Path | None) -> Callable[[Comparison], None]:
    """What shows a report. A missing extra is found here, before any long run."""
    if page:
        with needs_extra("eval", "an HTML report"):
            from siamtrack.evaluation.reports.page import write_report

    def show(report: Comparison) -> None:
        click.echo(_json(report.as_dict()) if as_json else as_text(report))
        if page:
            click.echo(f"Report: {write_report(report, page)}", err=True)

    return show


@click.command("eval")
@_dataset
@click.option(
    "--model",
    "models",
    multiple=True,
    help="A model, opencv:KIND or module:callable. More may follow it.  [default: base]",
)
@click.argument("more", metavar="", nargs=-1)
@click.option("-o", "--output", type=options.PATH, help="The results folder.  [default: results/<data set's name>]")
@click.option("--cut-away", "cut", is_flag=True, help="Test the lost signal instead, by cutting to other videos.")
@click.option("--reliability", "reliable", is_flag=True, help="Compare the score with how often the box is right.")
@options.model_changes
@options.pool
@_reporting
def eval_command(
    folder: Path,
    benchmark: str | None,
    models: tuple[str, ...],
    more: tuple[str, ...],
    output: Path | None,
    cut: bool,
    reliable: bool,
    workers: int | None,
    scheduler: str | None,
    rule: str | None,
    as_json: bool,
    page: Path | None,
    **changes: Any,
) -> None:
    """Run trackers on a data set, save their results and score them."""
    if more and not models:
        raise click.UsageError(f"got the unexpected argument {more[0]!r}: trackers follow --model")
    if (cut or reliable) and (output or rule or page or (cut and reliable)):
        raise click.UsageError("--cut-away and --reliability each run alone, with no --output, --rule or --report")
    show, dataset = _reporter(as_json, page), runnable(open_dataset(folder, benchmark))
    choose_measure(dataset.benchmark, rule)
    sys.path.append(str(Path.cwd()))  # for module:callable
    factories = {text: parse_tracker(text, **changes) for text in models + more or ["base"]}
    with open_pool(workers, scheduler) as pool:
        if cut:
            shares = {text: cut_away(dataset, factory, pool) for text, factory in factories.items()}
            click.echo(_json(cut_away_dict(shares)) if as_json else cut_away_table(shares).text())
            return
        if reliable:
            bands = {text: reliability(dataset, factory, pool) for text, factory in factories.items()}
            tables = "\n\n".join(reliability_table(*each).text() for each in bands.items())
            click.echo(_json({"version": 1, "trackers": bands}) if as_json else tables)
            return
        results = evaluate(dataset, list(factories.values()), output or Path("results", folder.resolve().name), pool)
    click.echo(f"Results: {', '.join(map(str, results.values()))}", err=True)
    if any(sequence.first_only for sequence in dataset.sequences):
        click.echo("Only GOT-10k's server can score its test set: make a zip for it with 'siamtrack submit'.", err=True)
    else:
        show(score(dataset, results, rule))


@click.command("score")
@_dataset
@click.argument("results", nargs=-1, required=True, type=options.PATH)
@_reporting
def score_command(
    folder: Path, benchmark: str | None, results: tuple[Path, ...], rule: str | None, as_json: bool, page: Path | None
) -> None:
    """Score saved results, one folder for each tracker. No frames are needed."""
    _reporter(as_json, page)(score(open_dataset(folder, benchmark), name_folders(list(results)), rule))


@click.command("submit")
@click.argument("folder", metavar="DATASET", type=options.PATH)
@click.argument("results", type=options.PATH)
@click.option("-o", "--output", type=options.PATH, required=True, help="The zip to write.")
def submit_command(folder: Path, results: Path, output: Path) -> None:
    """Check one tracker's GOT-10k results and zip them for the server."""
    write_submission(open_dataset(folder / "test" if (folder / "test").is_dir() else folder), results, output)
    click.echo(f"Wrote {output}")


def _check_settings_output(output: Path, dataset: Dataset, model: Model, settings: Path | None) -> None:
    labelled = (path for each in dataset.sequences for path in (each.labels, each.source))
    check_outputs([output], [*model.folder.iterdir(), *labelled, *filter(None, [model.weights, settings])])


@click.command("calibrate")
@_dataset
@click.option("-o", "--output", type=options.PATH, required=True, help="The settings file to write.")
@click.option("--episodes", type=options.COUNT, default=600, help="Of 36 frames each, with cuts and occlusions added.")
@options.model
@options.model_changes
@options.pool
def calibrate_command(
    folder: Path,
    benchmark: str | None,
    output: Path,
    episodes: int,
    model: str,
    workers: int | None,
    scheduler: str | None,
    **changes: Any,
) -> None:
    """Fit a model's score to the chance that its box is on the target."""
    dataset, start = (
        runnable(open_dataset(folder, benchmark)),
        find_model(model, changes["weights"], changes["settings"]),
    )
    _check_settings_output(output, dataset, start, changes["settings"])
    with open_pool(workers, scheduler) as pool:
        weights = calibrate(dataset, model_factory(model, **changes), episodes, pool)
    write_settings(output, start.with_settings({"calibration": weights}).spec.settings)
    click.echo(f"Wrote {output}: pass it as --settings.")


@click.command("tune")
@_dataset
@click.option("-o", "--output", type=options.PATH, required=True, help="The settings file to write.")
@click.option("--trials", type=options.COUNT, default=50, help="In all, with those of earlier runs.")
@click.option("--held-out", type=click.FloatRange(0, 1), default=0.33, help="The share of videos not tuned on.")
@click.option("--seed", type=click.IntRange(min=0), default=0)
@options.model
@options.model_changes
@options.pool
def tune_command(
    folder: Path,
    benchmark: str | None,
    output: Path,
    model: str,
    weights: str | None,
    settings: Path | None,
    device: str,
    workers: int | None,
    scheduler: str | None,
    **search: Any,
) -> None:
    """Search a model's tracking settings, and test them on held-out videos."""
    with needs_extra("eval", "tuning"):
        from siamtrack.evaluation.studies.tuning import tune
    dataset, start = runnable(open_dataset(folder, benchmark)), find_model(model, weights, settings)
    _check_settings_output(output, dataset, start, settings)
    with open_pool(workers, scheduler) as pool:
        outcome = tune(
            dataset,
            start.spec.settings,
            lambda values: model_factory(model, weights, values, device),
            output,
            pool=pool,
            **search,
        )
    click.echo(f"On the held-out videos:\n\n{as_text(outcome.held_out)}\n")
    click.echo(
        f"{LABELS[outcome.held_out.metric]} on the tuning videos: {outcome.start:.3f} before, {outcome.best:.3f} after."
    )
    click.echo(f"Wrote {output}: pass it as --settings.")
