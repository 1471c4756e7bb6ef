"""Load weights strictly: siamtrack's own, and PySOT's and SiamBAN's as they are published."""

import re
import zipfile
from pathlib import Path
from typing import Any

import msgspec
import safetensors.torch
import torch
from torch import Tensor

from siamtrack.core.errors import InputError, listed
from siamtrack.core.spec import NetworkSpec
from siamtrack.networks.legacy_files import read_legacy_file
from siamtrack.networks.refiner import Refiner
from siamtrack.networks.siamese import SiameseNetwork

State = dict[str, Tensor]


def read_tensors(path: Path) -> Any:
    """Read a safetensors or PyTorch file without running any code that it may hold."""
    try:
        if path.suffix.lower() == ".safetensors":
            return safetensors.torch.load_file(path)
        if not zipfile.is_zipfile(path):
            return read_legacy_file(path)
        return torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:  # damaged files raise all kinds
        raise InputError(f"{path} is damaged, or holds more than plain tensors ({type(error).__name__})") from None


def _read_state(path: Path) -> State:
    state = read_tensors(path)
    state = state.get("state_dict", state) if isinstance(state, dict) else None
    if not isinstance(state, dict) or not state or not all(isinstance(value, Tensor) for value in state.values()):
        raise InputError(f"{path} is not a state dict of weights")
    return {str(key).removeprefix("module."): value for key, value in state.items()}


def public_key(key: str, spec: NetworkSpec) -> str:
    """PySOT's name (with anchors) or SiamBAN's (without) for one of our entries. They number stages from 2."""
    heads, block = ("rpn_head", "rpn") if spec.anchors else ("head", "box")
    match key.split("."):
        case ["backbone", "layers", "0", *rest]:
            parts = ["backbone", *rest]
        case ["backbone", "layers", layer, *rest]:
            parts = ["backbone", f"layer{layer}", *rest]
        case ["necks", stage, *rest]:
            parts = ["neck", f"downsample{int(stage) + 1}", "downsample", *rest]
        case ["heads", _, "loc_scale"]:
            parts = [heads, "loc_scale"]
        case ["heads", stage, *rest]:
            parts = [heads, f"{block}{int(stage) + 1}", *rest]
        case ["fusion", task, "weight"]:
            parts = [heads, f"{task}_weight"]
        case _:
            return key
    return ".".join(parts)


def load_weights(network: SiameseNetwork, path: Path, any_fusion: bool = False) -> None:
    """Load a file that has exactly the network's entries, apart from those of stages that are not in use.

    With `any_fusion`, the file's fusion is loaded only if it fits, since the caller will train one.
    """
    spec = network.spec
    state = _read_state(path)
    with torch.device("meta"):
        whole = SiameseNetwork(msgspec.structs.replace(spec, stages=(1, 2, 3), deepest_only=False))
    own = {key: value for key, value in network.state_dict().items() if not key.endswith("num_batches_tracked")}
    public = "backbone.conv1.weight" in state
    name = {key: public_key(key, spec) if public else key for key in [*whole.state_dict(), *own]}

    if public and spec.anchors and not {"rpn_head.cls_weight", "rpn_head.loc_weight"} & state.keys():
        # SiamRPN++'s OTB checkpoint has no fusion weights because it takes the plain mean, as equal weights do.
        state |= {name[key]: torch.ones(3) for key in own if key in ("fusion.cls.weight", "fusion.loc.weight")}
    found = {
        key: _select(key, state[name[key]], spec) if public else state[name[key]] for key in own if name[key] in state
    }
    unexpected = state.keys() - name.values()
    if any_fusion:
        unexpected = {key for key in unexpected if not re.match(r"fusion\.|\w*head\.(cls|loc)_weight", key)}
        fusion = {key: value for key, value in own.items() if key.startswith("fusion.")}
        if any(key not in found or found[key].shape != value.shape for key, value in fusion.items()):
            found |= fusion

    faults = {
        "missing": {name[key] for key in own.keys() - found.keys()},
        "unexpected": unexpected,
        "wrong shape": {name[key] for key, value in found.items() if value.shape != own[key].shape},
        "not finite": {name[key] for key, value in found.items() if not value.isfinite().all()},
    }
    if any(faults.values()):
        details = "; ".join(f"{fault}: {listed(keys)}" for fault, keys in faults.items() if keys)
        raise InputError(f"{path} does not fit this model. {details}")
    network.load_state_dict({**network.state_dict(), **found})


def load_network(spec: NetworkSpec, path: Path) -> SiameseNetwork:
    """A network that is ready to run."""
    network = SiameseNetwork(spec)
    load_weights(network, path)
    return network.eval()


def load_refiner(network: Refiner, path: Path) -> None:
    try:
        network.load_state_dict(_read_state(path))
    except RuntimeError:
        raise InputError(f"{path} does not hold the weights of a refiner") from None


def _select(key: str, value: Tensor, spec: NetworkSpec) -> Tensor:
    """Public checkpoints keep some values of the three stages in one vector."""
    if value.shape == (3,) and key.endswith("loc_scale"):
        return value[int(key.split(".")[1]) - 1]
    if value.shape == (3,) and key.startswith("fusion."):
        return value[[stage - 1 for stage in spec.stages]]
    return value
