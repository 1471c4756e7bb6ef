"""Batches of pairs. Each depends only on the seed, the step and the process, so a run can resume anywhere."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from msgspec.structs import replace
from torch.utils.data import DataLoader, Dataset, default_collate

from siamtrack.core.errors import InputError
from siamtrack.core.spec import ModelSpec
from siamtrack.training.close_ups import CloseUpMaker, CloseUps
from siamtrack.training.corpus import Corpus
from siamtrack.training.pairs import Pair, PairMaker
from siamtrack.training.recipe import Recipe

Batch = Pair | CloseUps


@dataclass
class Batches(Dataset):
    corpus: Corpus
    spec: ModelSpec
    recipe: Recipe
    rank: int = 0
    processes: int = 1

    def _maker(self, step: int) -> PairMaker | CloseUpMaker:
        rng = np.random.default_rng([self.recipe.seed, step, self.rank])
        if self.recipe.parts == "refiner":
            assert self.spec.refiner
            return CloseUpMaker(self.corpus, self.spec.refiner, self.recipe.augmentation, rng)
        sizes = self.recipe.search_sizes or [self.spec.network.search_size]
        network = replace(self.spec.network, search_size=sizes[step % len(sizes)])
        return PairMaker(self.corpus, network, self.recipe.augmentation, rng)

    def __getitem__(self, step: int) -> Batch | InputError:
        cv2.setNumThreads(0)  # crops are too small to share out, and worker processes already fill the cores
        maker = self._maker(step)
        try:
            return default_collate([maker.make() for _ in range(self.recipe.batch // self.processes)])
        except InputError as error:
            return error  # raised in a worker, it would reach the user wrapped in a traceback

    def stream(self, start: int, workers: int, device: torch.device) -> Iterator[Batch]:
        """The batches from step `start` on."""
        steps = range(start, self.recipe.steps)
        for batch in DataLoader(self, None, sampler=steps, num_workers=workers, pin_memory=device.type == "cuda"):
            if isinstance(batch, InputError):
                raise batch
            yield type(batch)(*(tensor.to(device, non_blocking=True) for tensor in batch))
