"""Batches of pairs. Each depends only on the seed, the step and the process, so a run can resume anywhere."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset, default_collate

from siamtrack.core.errors import InputError
from siamtrack.core.spec import NetworkSpec
from siamtrack.training.corpus import Corpus
from siamtrack.training.pairs import Pair, PairMaker
from siamtrack.training.recipe import Recipe


@dataclass
class Batches(Dataset):
    corpus: Corpus
    spec: NetworkSpec
    recipe: Recipe
    rank: int = 0
    processes: int = 1

    def __getitem__(self, step: int) -> Pair | InputError:
        cv2.setNumThreads(0)  # crops are too small to share out, and worker processes already fill the cores
        rng = np.random.default_rng([self.recipe.seed, step, self.rank])
        maker = PairMaker(self.corpus, self.spec, self.recipe.augmentation, rng)
        try:
            return default_collate([maker.make() for _ in range(self.recipe.batch // self.processes)])
        except InputError as error:
            return error  # raised in a worker, it would reach the user wrapped in a traceback

    def stream(self, start: int, workers: int, device: torch.device) -> Iterator[Pair]:
        """The batches from step `start` on."""
        steps = range(start, self.recipe.steps)
        for batch in DataLoader(self, None, sampler=steps, num_workers=workers, pin_memory=device.type == "cuda"):
            if isinstance(batch, InputError):
                raise batch
            yield Pair(*(tensor.to(device, non_blocking=True) for tensor in batch))
