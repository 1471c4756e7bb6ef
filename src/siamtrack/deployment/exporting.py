"""Write any model as a folder that tracks without PyTorch, and check its graphs against PyTorch."""

import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from siamtrack.core.errors import InputError, RunError
from siamtrack.core.files import check_outputs, check_writable, replacing, write_file
from siamtrack.core.machine import cores
from siamtrack.core.spec import GRAPHS, REFINER_FILES, SEGMENTER_GRAPHS, SPEC_FILE, WEIGHTS_FILE, NetworkSpec, to_json
from siamtrack.deployment.quantising import Sample, quantise
from siamtrack.engines.onnx import OnnxEngine
from siamtrack.imaging.picture import ArrayPicture, Picture
from siamtrack.media.demo import generate_scene
from siamtrack.media.footage import Footage, ignore
from siamtrack.networks.checkpoints import load_network
from siamtrack.networks.export import save_network
from siamtrack.zoo import Model

CALIBRATION_CROPS = 16
CHECKED_CROPS = 4
LEAST_MASK_OVERLAP = 0.93


class ExportCheck(NamedTuple):
    """The most by which the graphs differ from PyTorch."""

    score: float
    box: float  # at each crop's best cell, as a share of the box's size
    mask_overlap: float | None = None  # the least IoU of a segmenter's masks with transformers'

    def __str__(self) -> str:
        text = f"scores differ from PyTorch's by {self.score:.2g} at most, and boxes by {self.box:.2g} of their size"
        if self.mask_overlap is None:
            return text
        return f"{text}; masks overlap transformers' by {self.mask_overlap:.3f} or more"


def _samples(pictures: Iterable[Picture], spec: NetworkSpec) -> list[Sample]:
    """From each picture, a template of some part of it and a search crop that shows that part."""
    rng = np.random.default_rng(0)
    samples = []
    for picture in pictures:
        fill = picture.mean_colour()
        centre = rng.uniform(0.25, 0.75, 2) * picture.size
        zoom = spec.template_size / min(picture.size) * rng.uniform(1.5, 5)
        size = rng.uniform(0.35, 0.65, 2) * spec.template_size
        search = picture.crop(centre + rng.normal(0, 8, 2) / zoom, zoom, spec.search_size, fill)
        samples.append(Sample(picture.crop(centre, zoom, spec.template_size, fill), size, search))
    return samples


def _spread(footage: Footage, count: int) -> Iterable[Picture]:
    for number in np.linspace(0, len(footage.times) - 1, count).astype(int).tolist():
        yield from (frame.picture for frame in footage.frames(number, number + 1, ignore))


@torch.no_grad()
def _compare(folder: Path, spec: NetworkSpec, samples: list[Sample]) -> ExportCheck:
    network = load_network(spec, folder / WEIGHTS_FILE)
    engine = OnnxEngine(folder, cores())
    differences = []
    for sample in samples:
        template, size, search = (torch.from_numpy(each)[None] for each in sample)
        outputs = network.search(search, network.template(template, size.float()))
        scores, boxes = (each[0].numpy() for each in outputs[:2])
        response = engine.search(sample.search, engine.template(sample.template, sample.size))
        best = np.unravel_index(scores.argmax(), scores.shape)
        error = np.abs(response.boxes[best] - boxes[best]) / np.tile(boxes[best][2:], 2)
        differences.append((np.abs(response.scores - scores).max(), error.max()))
    return ExportCheck(*np.max(differences, 0).tolist())


def _write_siamese(model: Model, folder: Path, int8: Footage | None) -> ExportCheck:
    spec = model.spec.network
    network = load_network(spec, model.checkpoint())
    save_network(network, folder)
    if int8:
        samples = _samples(_spread(int8, CALIBRATION_CROPS + CHECKED_CROPS), spec)
        checked = samples[2::5]  # crops that it is not calibrated on
        del samples[2::5]
        quantise(network, folder, samples)
        return _compare(folder, spec, checked)
    pictures = (ArrayPicture(image) for image, _ in generate_scene(CHECKED_CROPS))
    difference = _compare(folder, spec, _samples(pictures, spec))
    if not (difference.score < 1e-3 and difference.box < 1e-2):
        raise RunError(f"the export is faulty, and nothing was written: {difference}")
    return difference


def _write_segmenter(model: Model, side: int, folder: Path) -> float:
    from siamtrack.deployment.segmenter import export_segmenter

    overlap = export_segmenter(model.segmenter_weights(), side, folder)
    if overlap < LEAST_MASK_OVERLAP:
        raise RunError(f"the export is faulty, and nothing was written: masks overlap transformers' by {overlap:.2f}")
    return overlap


def export_model(model: Model, folder: Path, int8: Footage | None = None) -> ExportCheck:
    """With `int8`, the backbone is quantised for the range of values that this footage gives."""
    segmenter = model.spec.segmenter
    if int8 and not model.spec.network.traits.quantisable:
        raise InputError("int8 is for the ResNet-50 models, and this one has the light backbone")
    files = [
        *GRAPHS,
        *(SEGMENTER_GRAPHS.values() if segmenter else ()),
        *(REFINER_FILES if model.spec.refiner else ()),
        WEIGHTS_FILE,
        SPEC_FILE,
    ]
    check_outputs([folder / name for name in files], [model.checkpoint(), *model.folder.iterdir()])
    check_writable(folder / SPEC_FILE)
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        difference = _write_siamese(model, scratch, int8)
        if segmenter:
            difference = difference._replace(mask_overlap=_write_segmenter(model, segmenter.side, scratch))
        if model.spec.refiner:
            model.copy_refiner(scratch)
        write_file(scratch / SPEC_FILE, to_json(model.spec))
        for file in files:
            with replacing(folder / file) as target:
                shutil.copyfile(scratch / file, target)
    return difference
