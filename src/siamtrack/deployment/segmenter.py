"""Export a model's segmenter, and check its graphs against transformers' own tracking."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from transformers import Sam2VideoInferenceSession

from siamtrack.core.files import write_file
from siamtrack.core.geometry import Array, Box
from siamtrack.core.machine import cores
from siamtrack.core.part_settings import SegmenterSettings
from siamtrack.core.spec import SEGMENTER_GRAPHS
from siamtrack.imaging.picture import BLACK, ArrayPicture
from siamtrack.media.demo import generate_scene
from siamtrack.networks.sam import load_sam
from siamtrack.networks.sam_export import sam_graphs
from siamtrack.segmenter.memory import PROMPTED_AGE, Memory
from siamtrack.segmenter.model import Segmenter
from siamtrack.segmenter.steps import OnnxSteps


def reference_logits(sam: Any, crops: list[Array], box: Box) -> list[Array]:
    """The masks that transformers gives for a crop with a box in it, and for a later one."""
    side = sam.image_size
    session = Sam2VideoInferenceSession(video_height=side, video_width=side, dtype=torch.float32)
    corners = torch.tensor([[box.x, box.y], [box.x + box.w, box.y + box.h]]) - 0.5  # it counts from pixels' centres
    prompt = {"point_coords": corners[None, None], "point_labels": torch.tensor([[[2, 3]]])}
    session.add_point_inputs(session.obj_id_to_idx(0), 0, prompt)
    session.obj_with_new_inputs = [0]
    masks = []
    for number, crop in zip((0, PROMPTED_AGE + 1), crops, strict=True):
        sampled = ArrayPicture(crop).scaled((side, side))  # as the segmenter gets it
        pixels = (torch.tensor(sampled) / 255 - torch.tensor(IMAGENET_DEFAULT_MEAN)) / torch.tensor(
            IMAGENET_DEFAULT_STD
        )
        masks.append(sam(session, frame_idx=number, frame=pixels.permute(2, 0, 1)).pred_masks[0, 0].numpy())
    return masks


def own_logits(segmenter: Segmenter, crops: list[Array], box: Box) -> list[Array]:
    """The same from a segmenter."""
    window = Box(0, 0, segmenter.side, segmenter.side)
    first, later = (segmenter.encode(ArrayPicture(crop), window) for crop in crops)
    prompted = segmenter.prompt(first, box).segments[0]
    memory = Memory(recent=1, spacing=1)
    memory.add_prompted(segmenter.remember(first, prompted.binary()))
    followed = max(segmenter.follow(later, memory).segments[1:], key=lambda segment: segment.quality)
    return [prompted.logits, followed.logits]


def sample_crops(side: int) -> tuple[list[Array], Box]:
    """Two crops of the demo's fish, and its box in the first."""
    (first, box), *_, (later, _) = generate_scene(4)
    zoom = side / (2 * box.w)
    crops = [ArrayPicture(image).crop(box.centre, zoom, side, BLACK) for image in (first, later)]
    return crops, Box.around((side / 2, side / 2), box.size * zoom)


def export_segmenter(weights: Path, side: int, folder: Path) -> float:
    """Write the graphs. Returns the least IoU of their masks with transformers'."""
    sam = load_sam(weights, side)
    for step, graph in sam_graphs(sam).items():
        write_file(folder / SEGMENTER_GRAPHS[step], graph)
    segmenter = Segmenter(OnnxSteps(folder, weights, cores()), side, SegmenterSettings(mask_bias=0))
    crops, box = sample_crops(side)
    ours = np.array(own_logits(segmenter, crops, box)) > 0
    theirs = np.array(reference_logits(sam, crops, box)) > 0
    return float(((ours & theirs).sum((1, 2)) / np.maximum((ours | theirs).sum((1, 2)), 1)).min())
