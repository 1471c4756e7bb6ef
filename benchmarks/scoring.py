"""Time scoring beside the got10k package, on the same LaSOT files.

    python benchmarks/scoring.py LASOT RESULTS

RESULTS is one tracker's folder of `<name>.txt`. got10k has no LaSOT experiment, so its OTB one is given LaSOT's files.
"""

import contextlib
import io
import statistics
import sys
import tempfile
import time
from pathlib import Path

from got10k.datasets import LaSOT
from got10k.experiments import ExperimentOTB

from siamtrack.core.spec import to_json
from siamtrack.datasets.benchmarks import open_dataset
from siamtrack.evaluation.results.scoring import name_folders, score


def ours(root: Path, results: Path) -> None:
    to_json(score(open_dataset(root, "lasot"), name_folders([results])).as_dict())


def theirs(root: Path, results: Path) -> None:
    """Its report without the plots. Its constructors would download a data set, and are left out."""
    dataset = object.__new__(LaSOT)
    experiment = object.__new__(ExperimentOTB)
    dataset.anno_files = sorted(root.glob("*/*/groundtruth.txt"))
    dataset.seq_names = [path.parent.name for path in dataset.anno_files]
    dataset.seq_dirs = [path.parent / "img" for path in dataset.anno_files]
    dataset.return_meta = False
    with tempfile.TemporaryDirectory() as scratch, contextlib.redirect_stdout(io.StringIO()):
        vars(experiment).update(dataset=dataset, result_dir=results.parent, report_dir=scratch)
        vars(experiment).update(nbins_iou=21, nbins_ce=51, plot_curves=lambda names: None)
        experiment.report([results.name])


if __name__ == "__main__":
    seconds = {ours: [], theirs: []}
    for _ in range(9):
        for scorer, times in seconds.items():
            start = time.perf_counter()
            scorer(*map(Path, sys.argv[1:3]))
            times.append(time.perf_counter() - start)
    mine, peer = map(statistics.median, seconds.values())
    print(f"siamtrack {mine:.3f} s, got10k {peer:.3f} s, ratio {mine / peer:.2f}")
