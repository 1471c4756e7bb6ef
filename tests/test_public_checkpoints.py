import os
import zlib
from pathlib import Path

import numpy as np
import pytest
import torch
from layouts import read_tsv

from siamtrack import InputError, Tracker
from siamtrack.core.spec import ModelSpec, changed, to_json
from siamtrack.media.writing import video_writer
from siamtrack.networks.checkpoints import load_weights, public_key, read_tensors
from siamtrack.networks.siamese import SiameseNetwork
from siamtrack.zoo import find_model

# The mean, the standard deviation and three values of cls and loc, from the original model definitions.
FINGERPRINTS = {
    "siamrpnpp-r50": [
        [-1.89066, 4.17682, -1.65475, -10.62097, -0.48578],
        [1.86504, 6.64038, -1.55992, 4.36022, -1.09074],
    ],
    "siamban-r50": [[0.31616, 2.18322, -1.05855, 2.40551, 2.38961], [76.58250, 149.62892, 86.63928, 4.80445, 0.70614]],
}


def build(name, **changes):
    return SiameseNetwork(changed(find_model(name).spec.network, changes, "test")).eval()


def synthetic(key, shape):
    if key.endswith("num_batches_tracked"):
        return torch.tensor(0)
    u = np.random.RandomState(zlib.crc32(key.encode())).uniform(-1, 1, shape)
    if len(shape) == 4:
        u *= np.sqrt(3 / np.prod(shape[1:]))
    elif not key.endswith(("cls_weight", "loc_weight")):
        u = 0.1 * u + key.endswith(("weight", "running_var", "loc_scale"))
    return torch.tensor(u, dtype=torch.float32)


@pytest.fixture(scope="module")
def public(tmp_path_factory):
    """Checkpoints with the public names and shapes, filled by the fingerprint's rule."""
    folder = tmp_path_factory.mktemp("public")
    for name in FINGERPRINTS:
        network = build(name)
        shapes = {public_key(key, network.spec): value.shape for key, value in network.state_dict().items()}
        state = {key: synthetic(key, (3,) if key.endswith("loc_scale") else shape) for key, shape in shapes.items()}
        torch.save(state, folder / f"{name}.pth", _use_new_zipfile_serialization=False)
    return {name: folder / f"{name}.pth" for name in FINGERPRINTS}


@pytest.mark.parametrize(("name", "listing"), [("siamrpnpp-r50", "siamrpnpp_r50"), ("siamban-r50", "siamban_r50")])
def test_names_and_shapes_are_the_public_ones(shared, public, name, listing):
    expected = dict(row.values() for row in read_tsv(shared / f"checkpoint-keys/{listing}.tsv"))
    found = {key: "x".join(map(str, value.shape)) or "scalar" for key, value in read_tensors(public[name]).items()}
    assert found == expected


@pytest.mark.parametrize("name", FINGERPRINTS)
@torch.no_grad()
def test_fingerprints(public, name):
    network = build(name)
    load_weights(network, public[name])
    template, search = (
        torch.tensor(np.random.RandomState(seed).uniform(0, 1, (1, 3, side, side))).flip(1).permute(0, 2, 3, 1)
        for seed, side in ((1, 127), (2, 255))  # the original networks take BGR
    )
    for output, expected in zip(network.fusion(network(template, None, search)), FINGERPRINTS[name], strict=True):
        found = [output.mean(), output.std(), output[0, 0, 0, 0], output[0, 1, 12, 12], output[0, -1, 3, 20]]
        assert list(map(float, found)) == pytest.approx(expected, rel=1e-3)


def test_the_wrapped_otb_checkpoint_loads_as_a_plain_mean(public, tmp_path):
    state = read_tensors(public["siamrpnpp-r50"])
    kept = {f"module.{k}": v for k, v in state.items() if not k.endswith(("_weight", "num_batches_tracked"))}
    torch.save({"state_dict": kept, "epoch": 19}, tmp_path / "model.pth")
    network = build("siamrpnpp-r50")
    torch.nn.init.normal_(network.fusion.cls.weight)
    load_weights(network, tmp_path / "model.pth")
    assert network.fusion.cls.weight.softmax(0).tolist() == pytest.approx([1 / 3] * 3)
    assert torch.equal(network.backbone.layers[0].conv1.weight, state["backbone.conv1.weight"])


def test_a_subset_of_stages_takes_its_own_weights(public):
    network, state = build("siamban-r50", stages=(1, 3)), read_tensors(public["siamban-r50"])
    load_weights(network, public["siamban-r50"])
    assert torch.equal(network.fusion.loc.weight, state["head.loc_weight"][[0, 2]])
    assert network.heads["3"].loc_scale == state["head.loc_scale"][2]


def test_faulty_keys_are_named(public, tmp_path):
    state = read_tensors(public["siamban-r50"])
    state["extra.weight"] = state.pop("head.box3.loc.head.3.bias")
    state["backbone.bn1.bias"] = torch.zeros(2)
    torch.save(state, tmp_path / "model.pth")
    message = "missing: head.box3.loc.head.3.bias; unexpected: extra.weight; wrong shape: backbone.bn1.bias"
    with pytest.raises(InputError, match=message):
        load_weights(build("siamban-r50"), tmp_path / "model.pth")


def test_the_old_format_gives_the_tensors_that_were_saved_and_is_refused_when_cut_off(tmp_path):
    shared = torch.arange(12.0).view(3, 4)
    state = {
        "turned": shared.T,
        "part": shared[1:],
        "count": torch.tensor(7),
        "half": torch.nn.Parameter(shared.half()),
    }
    path = tmp_path / "model.pth"
    torch.save({"state_dict": state, "epoch": 3}, path, _use_new_zipfile_serialization=False)
    torch.testing.assert_close(read_tensors(path), {"state_dict": state, "epoch": 3})
    path.write_bytes(path.read_bytes()[:-8])
    with pytest.raises(InputError, match="damaged"):
        read_tensors(path)


@pytest.mark.parametrize("zipped", [True, False])
def test_code_in_a_checkpoint_never_runs(tmp_path, zipped):
    class Maker:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save({"weight": Maker()}, tmp_path / "model.pth", _use_new_zipfile_serialization=zipped)
    with pytest.raises(InputError, match="more than plain tensors"):
        read_tensors(tmp_path / "model.pth")
    assert not (tmp_path / "ran").exists()


def test_siamot_runs_from_a_siamban_checkpoint(cli, public, clip):
    with video_writer(Path("short.mp4"), 30) as write:
        for index in range(3):
            write(index / 30, clip.frames[index])
    # Random weights saturate on real pictures, so the output layers are scaled down.
    state = read_tensors(public["siamban-r50"])
    torch.save({key: value * 1e-5 if "head.3" in key else value for key, value in state.items()}, "model.pth")
    out = cli(
        "track", "short.mp4", "--box", clip.box, "--model", "siamot-r50", "--weights", "model.pth", check=True
    ).out
    table = np.loadtxt(out.splitlines()[1:], delimiter=",")
    assert table.shape == (3, 9) and np.isfinite(table).all() and (table[1, 3:7] != table[0, 3:7]).any()


def test_one_command_trains_only_the_fusion(cli, public, videos):
    checkpoint = public["siamrpnpp-r50"]
    refused = cli("track", videos / "fish0.mp4", "--box", "1,1,9,9", "--model", "siamrfl-r50", "--weights", checkpoint)
    assert refused.refused("missing: fusion.cls.units")
    options = "--recipe", "siamrfl-r50-fusion", "--weights", checkpoint, "--steps", 2, "--batch", 2
    cli("train", videos, "-o", "run", *options, check=True)
    before, after = build("siamrfl-r50"), read_tensors(Path("run/models/siamrfl-r50/weights.safetensors"))
    load_weights(before, checkpoint, any_fusion=True)
    moved = {key for key, value in before.state_dict().items() if not torch.equal(value, after[key])}
    assert moved == {key for key in after if key.startswith("fusion.")}


def test_an_int8_export_stays_close_and_tracks(cli, public, clip):
    Path("small").mkdir()
    network = changed(find_model("siamban-r50").spec.network, {"stages": [1], "search_size": 159}, "test")
    Path("small/model.json").write_bytes(to_json(ModelSpec(network=network)))
    options = "export", "--model", "small", "--weights", public["siamban-r50"]
    cli(*options, "-o", "float", check=True)
    cli(*options, "-o", "int8", "--int8", clip.path, check=True)
    features = []
    for tracker in (Tracker("float"), Tracker("int8")):
        tracker.init(clip.frames[0], clip.boxes[0])
        tracker.update(clip.frames[1])
        features.append(tracker.candidates[0].response.features.ravel())
    assert 0.99 < np.corrcoef(*features)[0, 1] < 1
    assert Path("int8/search.onnx").stat().st_size < 0.8 * Path("float/search.onnx").stat().st_size
