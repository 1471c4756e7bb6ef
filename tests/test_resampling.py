import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from siamtrack.core.geometry import Box
from siamtrack.imaging import matching
from siamtrack.imaging.resampling import GRAPH, resample

RESIZE = """
<ir_version: 8, opset_import: ["" : 17]>
resize (uint8[1, H, W, C] image, float[8] roi, int64[4] sizes) => (uint8[1, h, w, C] resized) {
    resized = Resize<mode = "linear", coordinate_transformation_mode = "tf_crop_and_resize">(image, roi, , sizes)
}
"""
LAYOUTS = {
    "packed": lambda array: array,
    "part of a wider array": lambda array: np.pad(array, ((0, 0), (2, 3), (0, 0)))[:, 2:-3],
    "turned": lambda array: np.ascontiguousarray(array.swapaxes(0, 1)[::-1])[::-1].swapaxes(0, 1),
}


def test_the_shipped_graph_is_this_one():
    onnx = pytest.importorskip("onnx")
    assert onnx.load_from_string(GRAPH.read_bytes()) == onnx.parser.parse_model(RESIZE)


def plain_bilinear(array, window, size, fill):
    result = array.astype(float)
    outside = []
    for axis, (start, extent, count) in enumerate([(window.y, window.h, size[1]), (window.x, window.w, size[0])]):
        places = start + (np.arange(count) + 0.5) * extent / count - 0.5
        known = np.arange(array.shape[axis])
        weights = np.stack([np.interp(places, known, row) for row in np.eye(len(known))], 1)
        result = np.moveaxis(np.tensordot(weights, result, (1, axis)), 0, axis)
        outside.append((places < -2e-3) | (places > known[-1] + 2e-3))
    result[outside[0]] = result[:, outside[1]] = fill
    return result


@given(
    st.tuples(st.floats(-30, 30), st.floats(-30, 30), st.floats(1, 60), st.floats(1, 60)),
    st.tuples(st.sampled_from([1, 7, 20, 24]), st.sampled_from([1, 7, 20, 24])),
    st.sampled_from([1, 3, 4]),
    st.sampled_from(list(LAYOUTS)),
)
def test_any_window_is_sampled_bilinearly(window, size, channels, layout):
    array = np.random.default_rng(0).integers(0, 256, (20, 24, channels), np.uint8)
    fill = (9, 8, 7, 6)[:channels]
    result = resample(LAYOUTS[layout](array), Box(*window), size, fill)
    assert np.abs(result - plain_bilinear(array, Box(*window), size, fill)).max() < 2.5


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("window", [(0, 0, 24, 20), (5.3, 2.1, 9, 9)])
def test_a_result_of_the_arrays_own_size(window, layout):
    array = np.random.default_rng(0).integers(0, 256, (20, 24, 3), np.uint8)
    result = resample(LAYOUTS[layout](array), Box(*window), (24, 20), (0, 0, 0))
    assert np.abs(result - plain_bilinear(array, Box(*window), (24, 20), 0)).max() < 2.5


def test_the_matchers_find_a_known_shift():
    scene = np.random.default_rng(0).integers(0, 256, (70, 90, 3), np.uint8)
    patch = scene[13:33, 25:45]
    errors = matching.squared_differences(scene, patch)
    assert np.unravel_index(errors.argmin(), errors.shape) == (13, 25)
    assert errors[2, 3] == pytest.approx(np.square(scene[2:22, 3:23] - patch.astype(float)).sum(), rel=1e-4)
    grey = scene[..., 0].astype(np.float32)
    matches = matching.Pattern(3 * grey[13:33, 25:45] + 9).correlations(grey[10:38, 20:48])
    assert matches[3, 5] == pytest.approx(1, abs=1e-4) and np.sort(matches, None)[-2] < 0.3
    spectra = [matching.phase_spectrum(each) for each in (grey[5:53, 9:73], grey[7:55, 4:68])]
    assert matching.phase_correlation(*spectra)[0] == pytest.approx([5, -2], abs=0.3)
