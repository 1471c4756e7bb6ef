"""Time a ResNet-50 model's search in each of its forms, beside the same network in eager float32 PyTorch.

python benchmarks/resnet50.py MODEL VIDEO X,Y,W,H [THREADS]

MODEL is a model's folder with weights. The int8 form is calibrated on VIDEO, and all forms then track through it.
"""

import sys
import tempfile
from itertools import islice
from pathlib import Path
from statistics import median

import torch

from siamtrack import Tracker
from siamtrack.core.geometry import Box, iou
from siamtrack.deployment.exporting import export_model
from siamtrack.deployment.timing import seconds, take_turns
from siamtrack.formats.boxes import parse_box
from siamtrack.media import open_footage
from siamtrack.networks.checkpoints import load_network
from siamtrack.zoo import find_model

if __name__ == "__main__":
    model, footage, box = find_model(sys.argv[1]), open_footage(sys.argv[2]), Box(*parse_box(sys.argv[3]))
    threads, spec = int(sys.argv[4]) if sys.argv[4:] else 1, model.spec.network
    with tempfile.TemporaryDirectory() as folder:
        print("int8:", export_model(model, Path(folder), footage))
        trackers = {
            "ONNX Runtime": Tracker(model, threads=threads),
            "PyTorch, folded": Tracker(model.folder, weights=model.checkpoint(), threads=threads),
            "ONNX Runtime, int8": Tracker(folder, threads=threads),
        }
    if torch.cuda.is_available():
        trackers["CUDA"] = Tracker(model, device="cuda")
    timings = take_turns(trackers, [((frame.image for frame in islice(footage, 26)), box)])

    for device in ["cpu", "cuda"][: 1 + torch.cuda.is_available()]:
        network = load_network(spec, model.checkpoint()).to(device)
        template, search = (
            torch.rand(1, 3, side, side, device=device).permute(0, 2, 3, 1)
            for side in (spec.template_size, spec.search_size)
        )
        with torch.no_grad():
            encoded = network.template(template, torch.full((1, 2), 64.0, device=device))
            eager = median(seconds(lambda n=network, s=search, e=encoded: n.search(s, e)[0].cpu()) for _ in range(9))
        print(f"Eager float32 PyTorch on {device}, the network alone: {1e3 * eager:.0f} ms")
        for name, timing in timings.items():
            if (name == "CUDA") == (device == "cuda"):
                overlap = iou(timing.boxes[0], timings["ONNX Runtime"].boxes[0])[1:].mean()
                print(f"  {name}: {1e3 * timing.update:.0f} ms, {eager / timing.update:.2f} x, IoU {overlap:.3f}")
