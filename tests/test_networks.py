import numpy as np
import pytest
import timm
import torch

from siamtrack.core.spec import WEIGHTS_FILE, ModelSpec, NetworkSpec, to_json
from siamtrack.engines.onnx import OnnxEngine
from siamtrack.engines.pytorch import TorchEngine
from siamtrack.imaging.picture import ArrayPicture
from siamtrack.networks.backbones import DilatedResNet50
from siamtrack.networks.coder import BoxCoder
from siamtrack.networks.export import save_network
from siamtrack.networks.fusions import ResidualCascade
from siamtrack.networks.heads import Output
from siamtrack.networks.siamese import SiameseNetwork
from siamtrack.zoo import find_model


def assert_engines_agree(folder, frame):
    spec = find_model(folder).spec.network
    crops = [
        ArrayPicture(frame).crop(np.array([99, 99]), 1, side, (0, 0, 0))
        for side in (spec.template_size, spec.search_size)
    ]
    responses = [
        engine.search(crops[1], engine.template(crops[0], np.array([60.0, 36.0])))
        for engine in (OnnxEngine(folder, 1), TorchEngine(spec, folder / WEIGHTS_FILE, 1, torch.device("cpu")))
    ]
    for from_onnx, from_torch in zip(*responses, strict=True):
        np.testing.assert_allclose(from_onnx, from_torch, rtol=2e-3, atol=2e-3)


@pytest.mark.parametrize("name", ["base", "siamrfl", "siamot"])
def test_shipped_weights_agree_in_pytorch_and_onnx(clip, name):
    assert_engines_agree(find_model(name).folder, clip.frames[0])


@pytest.mark.parametrize(
    "spec",
    [
        NetworkSpec(head="depthwise", anchors=((60, 30), (30, 60)), stages=(1, 3), features="product"),
        NetworkSpec(head="depthwise", anchors=(), fusion="weighted", stages=(1, 2), features="weighted"),
        NetworkSpec(anchors=(), fusion="mean", stages=(2,), features="concat", search_size=224),
        NetworkSpec("resnet50", (1,), 32, head="depthwise", features="sum", template_size=127, search_size=255),
    ],
)
def test_any_choice_of_parts_exports(clip, tmp_path, spec):
    torch.manual_seed(0)
    save_network(SiameseNetwork(spec), tmp_path)
    (tmp_path / "model.json").write_bytes(to_json(ModelSpec(network=spec)))
    assert_engines_agree(tmp_path, clip.frames[0])


def test_residual_fusion_is_equation_4():
    torch.manual_seed(0)
    fusion, (shallow, middle, deep) = ResidualCascade(3, 10, 0), torch.randn(3, 2, 10, 5, 5)
    for parameter in fusion.parameters():
        torch.nn.init.normal_(parameter)
    first, second = fusion.units
    assert [tuple(layer.weight.shape[:2]) for layer in first[::2]] == [(10, 20), (10, 10)]
    expected = deep + second(torch.cat([middle + first(torch.cat([shallow, middle], 1)), deep], 1))
    torch.testing.assert_close(fusion([shallow, middle, deep]), expected)


def test_anchor_decoding_undoes_encoding():
    coder, box = BoxCoder(find_model("siamrpnpp-r50").spec.network), torch.tensor([12.0, -30, 50, 90])
    terms = coder.encode(box.view(1, 1, 1, 1, 4), 25)
    assert terms[0, 0, 12, 13].tolist() == pytest.approx([4 / 104, -30 / 32, np.log(50 / 104), np.log(90 / 32)])
    loc = terms.permute(0, 4, 1, 2, 3).flatten(1, 2)  # channel 5j + a
    torch.testing.assert_close(coder.decode(Output(None, loc)), box.expand(1, 5, 25, 25, 4))


def test_distances_decode_to_a_box():
    loc = torch.tensor([10.0, 20, 30, 40]).view(1, 4, 1, 1).expand(1, 4, 25, 25)
    boxes = BoxCoder(find_model("siamban-r50").spec.network).decode(Output(None, loc))
    assert boxes[0, 0, 12, 13].tolist() == [18, 10, 40, 60]


def test_the_dilated_resnet_starts_as_imagenets():
    torch.manual_seed(0)
    original = timm.create_model("resnet50.a1_in1k").eval()
    torch.manual_seed(0)
    ours = DilatedResNet50(1, pretrained=False).eval()
    crops = torch.rand(1, 3, 63, 63) * 255
    mean, std = (torch.tensor(original.default_cfg[name]).view(3, 1, 1) for name in ("mean", "std"))
    original.conv1.padding = (0, 0)
    stem = original.maxpool(original.bn1(original.conv1((crops / 255 - mean) / std)).relu())
    torch.testing.assert_close(ours.layers[0](ours.prepare(crops)), stem, atol=1e-4, rtol=1e-4)
    features = torch.rand(1, 256, 15, 15)
    expected = original.layer2[0].downsample(features[..., 1:-1, 1:-1])
    torch.testing.assert_close(ours.layers[2][0].downsample(features), expected, atol=1e-4, rtol=1e-4)
