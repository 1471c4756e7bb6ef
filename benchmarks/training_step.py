"""The share of a training step that goes to making pairs, on one thread, and how the loader scales.

python benchmarks/training_step.py DATA [RECIPE]
"""

import sys
import tempfile
from collections import deque
from itertools import islice
from pathlib import Path

import torch

from siamtrack.core.machine import cores
from siamtrack.deployment.timing import seconds
from siamtrack.training.batches import Batches
from siamtrack.training.corpus import Corpus
from siamtrack.training.learner import Learner
from siamtrack.training.processes import ProcessGroup
from siamtrack.training.recipe import load_recipe
from siamtrack.training.sources import load_subsets
from siamtrack.training.trainer import recipe_models

STEPS = 30

if __name__ == "__main__":
    torch.set_num_threads(1)
    recipe = load_recipe(sys.argv[2] if sys.argv[2:] else "base-4")
    cpu = torch.device("cpu")
    with tempfile.TemporaryDirectory() as folder:
        learner = Learner(recipe, recipe_models(recipe), "", Path(folder, "checkpoint.pt"), ProcessGroup(cpu))
        subsets = load_subsets(recipe, Path(sys.argv[1]), Path(folder))
        batches = Batches(Corpus(subsets), next(iter(learner.models.values())), recipe)
        first, cached = (seconds(deque, islice(batches.stream(0, 0, cpu), STEPS), 0) / STEPS for _ in range(2))
        learning = sorted(seconds(learner.learn, batches[step]) for step in range(STEPS))[STEPS // 2]
        for name, making in (("decoding each picture", first), ("from the cache", cached)):
            print(f"Pairs {name}: {1e3 * making:.0f} ms, {making / (making + learning):.0%} of a step")
        print(f"Learning: {1e3 * learning:.0f} ms for {recipe.batch} pairs")
        for workers in range(1, cores() + 1):
            stream = Batches(Corpus(subsets), batches.spec, recipe).stream(0, workers, cpu)
            next(stream)
            rate = STEPS * recipe.batch / seconds(deque, islice(stream, STEPS), 0)
            print(f"{workers} loaders, decoding each picture: {rate:.0f} pairs a second")
