"""Write any model as a folder that tracks without PyTorch, and check its graphs against PyTorch."""

import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from siamtrack.core.errors import InputError, RunError
from siamtrack.core.files import check_outputs, check_writable, replacing
from siamtrack.core.machine import cores
from siamtrack.core.spec import GRAPHS, SPEC_FILE, WEIGHTS_FILE, NetworkSpec
from siamtrack.deployment.quantising import Sample, quantise
from siamtrack.engines.onnx import OnnxEngine
from siamtrack.imaging.picture import ArrayPicture, Picture
from siamtrack.media.demo import generate_scene
from siamtrack.media.footage import Footage, ignore
from siamtrack.networks.checkpoints import load_network
from siamtrack.networks.export import save_model
from siamtrack.zoo import Model

CALIBRATION_CROPS = 16
CHECKED_CROPS = 4
_FILES = *GRAPHS, WEIGHTS_FILE, SPEC_FILE


class Difference(NamedTuple):
    """The most by which the graphs differ from PyTorch."""

    score: float
    box: float  # at each crop's best cell, as a share of the box's size

    def __str__(self) -> str:
        return f"scores differ from PyTorch's by {self.score:.2g} at most, and boxes by {self.box:.2g} of their size"


def _samples(pictures: Iterable[Picture], spec: NetworkSpec) -> list[Sample]:
    """From each picture, a template of some part of it and a search crop that shows that part."""
    rng, samples = np.random.default_rng(0), []
    for picture in pictures:
        centre, fill = rng.uniform(0.25, 0.75, 2) * picture.size, picture.mean_colour()
        zoom, size = spec.template_size / min(picture.size) * rng.uniform(1.5, 5), rng.uniform(0.35, 0.65, 2)
        search = picture.crop(centre + rng.normal(0, 8, 2) / zoom, zoom, spec.search_size, fill)
        samples.append(Sample(picture.crop(centre, zoom, spec.template_size, fill), size * spec.template_size, search))
    return samples


def _spread(footage: Footage, count: int) -> Iterable[Picture]:
    for number in np.linspace(0, len(footage.times) - 1, count).astype(int).tolist():
        yield from (frame.picture for frame in footage.frames(number, number + 1, ignore))


@torch.no_grad()
def _compare(folder: Path, spec: NetworkSpec, samples: list[Sample]) -> Difference:
    network, engine, differences = load_network(spec, folder / WEIGHTS_FILE), OnnxEngine(folder, cores()), []
    for sample in samples:
        template, size, search = (torch.from_numpy(each)[None] for each in sample)
        scores, boxes = (
            each[0].numpy() for each in network.search(search, network.template(template, size.float()))[:2]
        )
        response = engine.search(sample.search, engine.template(sample.template, sample.size))
        best = np.unravel_index(scores.argmax(), scores.shape)
        error = np.abs(response.boxes[best] - boxes[best]) / np.tile(boxes[best][2:], 2)
        differences.append((np.abs(response.scores - scores).max(), error.max()))
    return Difference(*np.max(differences, 0).tolist())


def export_model(model: Model, folder: Path, int8: Footage | None = None) -> Difference:
    """With `int8`, the backbone is quantised for the range of values that this footage gives."""
    spec, weights = model.spec.network, model.checkpoint()
    if int8 and not spec.traits.quantisable:
        raise InputError("int8 is for the ResNet-50 models, and this one has the light backbone")
    check_outputs([folder / name for name in _FILES], [weights, *model.folder.iterdir()])
    check_writable(folder / SPEC_FILE)
    if int8:
        samples = _samples(_spread(int8, CALIBRATION_CROPS + CHECKED_CROPS), spec)
    else:
        samples = _samples((ArrayPicture(image) for image, _ in generate_scene(CHECKED_CROPS)), spec)
    with tempfile.TemporaryDirectory() as name:
        scratch, network = Path(name), load_network(spec, weights)
        save_model(network, model.spec.settings, scratch)
        if int8:  # it is checked on crops that it was not calibrated on
            quantise(network, scratch, [sample for place, sample in enumerate(samples) if place % 5 != 2])
        difference = _compare(scratch, spec, samples[2::5] if int8 else samples)
        if not int8 and not (difference.score < 1e-3 and difference.box < 1e-2):
            raise RunError(f"the export is faulty, and nothing was written: {difference}")
        for file in _FILES:
            with replacing(folder / file) as target:
                shutil.copyfile(scratch / file, target)
    return difference
