import pickle

import numpy as np
import pytest
import tifffile
from PIL import Image

from siamtrack import InputError
from siamtrack.media import open_footage
from siamtrack.media.renumbering import current_numbers


def stack(*shape):
    """Pages of 8 x 12 that are each one grey: 0, 1, 2 and so on."""
    return np.arange(np.prod(shape), dtype=np.uint8).reshape(*shape, 1, 1) * np.ones((8, 12), np.uint8)


def colours(footage):
    return [frame.image[0, 0].tolist() for frame in footage]


def greys(footage):
    return [red for red, _, _ in colours(footage)]


@pytest.mark.parametrize("compression", [None, "lzw", "zlib", "packbits", "zstd", "jpeg"])
@pytest.mark.parametrize("options", [{"metadata": None}, {}, {"bigtiff": True, "byteorder": ">", "tile": (16, 16)}])
def test_stacks_are_read_however_they_are_packed(tmp_path, compression, options):
    tifffile.imwrite(path := tmp_path / "a.tif", stack(6), compression=compression, **options)
    assert greys(pickle.loads(pickle.dumps(open_footage(path)))) == list(range(6))


@pytest.mark.parametrize("mode", ["1", "L", "LA", "P", "RGB", "RGBA", "CMYK", "YCbCr"])
def test_pages_of_any_kind_of_colour(tmp_path, mode):
    page = Image.new("RGB", (12, 8), "white" if mode == "1" else (204, 102, 51)).convert(mode)
    page.save(path := tmp_path / "a.tif", save_all=True, append_images=[page])
    assert np.abs(np.array(colours(open_footage(path))) - [page.convert("RGB").getpixel((0, 0))] * 2).max() <= 1


def test_separate_planes_and_inverted_grey(tmp_path):
    tifffile.imwrite(path := tmp_path / "a.tif", stack(2, 3), photometric="rgb", planarconfig="separate")
    assert colours(open_footage(path)) == [[0, 1, 2], [3, 4, 5]]
    tifffile.imwrite(path, stack(2), photometric="miniswhite")
    assert greys(open_footage(path)) == [255, 254]


@pytest.mark.parametrize(
    ("kind", "stated"),
    [
        ("imagej", {"finterval": 0.25}),
        ("imagej", {"finterval": 250, "tunit": "ms"}),
        ("imagej", {"fps": 4}),
        ("ome", {"TimeIncrement": 250, "TimeIncrementUnit": "ms"}),
        ("ome", {"Plane": {"DeltaT": np.repeat([1, 1.25, 1.5], 4).tolist()}}),
    ],
)
def test_a_microscopes_stack_is_read_by_its_axes_at_its_interval(tmp_path, kind, stated):
    tifffile.imwrite(path := tmp_path / "a.tif", stack(3, 2, 2), metadata={"axes": "TZCYX", **stated}, **{kind: True})
    footage = open_footage(path)
    assert colours(footage) == [[2, 3, 0], [6, 7, 0], [10, 11, 0]]
    assert footage.times == [0, 0.25, 0.5] and open_footage(path, 10).times == [0, 0.1, 0.2]
    assert current_numbers(footage, [0, 5, 11], [0, 5 / 30, 11 / 30], "") == [0, 1, 2]


def test_time_need_not_be_the_first_axis(tmp_path):
    tifffile.imwrite(path := tmp_path / "a.tif", stack(2, 5), metadata={"axes": "CTYX"}, ome=True)
    assert colours(open_footage(path)) == [[number, 5 + number, 0] for number in range(5)]


@pytest.mark.parametrize("axes", ["ZYX", "CYX", "TYX"])
@pytest.mark.parametrize("truncate", [False, True])
def test_a_plain_imagej_stack_is_frames_whatever_it_calls_them(tmp_path, axes, truncate):
    tifffile.imwrite(path := tmp_path / "a.tif", stack(7), imagej=True, metadata={"axes": axes}, truncate=truncate)
    assert greys(open_footage(path)) == list(range(7))


def test_a_stack_that_was_written_frame_by_frame_with_a_thumbnail(tmp_path):
    with tifffile.TiffWriter(path := tmp_path / "a.tif") as file:
        for page in stack(5):
            file.write(page)
        file.write(page[::2, ::2], subfiletype=1)
    assert greys(open_footage(path)) == list(range(5))


def test_one_recording_in_several_files(tmp_path):
    for number, part in enumerate(np.split(stack(12), [5, 11])):
        tifffile.imwrite(tmp_path / f"part{9 + number}.tif", part, metadata=None)
    footage = open_footage(tmp_path)
    assert greys(footage) == list(range(12)) and footage.former_numbers() == [0, 5, 11]
    assert len({footage.frame_name(number) for number in range(12)}) == 12


def test_files_that_describe_each_other_give_each_frame_once(tmp_path):
    parts = "".join(
        f'<TiffData FirstT="{2 * n}" IFD="0" PlaneCount="2"><UUID FileName="{n}.ome.tif">urn:uuid:{n}</UUID></TiffData>'
        for n in range(2)
    )
    sizes = 'DimensionOrder="XYZCT" Type="uint8" SizeX="12" SizeY="8" SizeZ="1" SizeC="1" SizeT="4"'
    for number, part in enumerate(stack(2, 2)):
        text = (
            f'<?xml version="1.0"?><OME UUID="urn:uuid:{number}"><Image><Pixels {sizes}>{parts}</Pixels></Image></OME>'
        )
        tifffile.imwrite(tmp_path / f"{number}.ome.tif", part, description=text, metadata=None)
    assert greys(open_footage(tmp_path)) == [0, 1, 2, 3]


def test_a_damaged_page_is_named_and_the_others_are_read(tmp_path):
    tifffile.imwrite(path := tmp_path / "a.tif", stack(5), compression="zlib")
    with tifffile.TiffFile(path) as file:
        place = file.pages[2].dataoffsets[0]
    data = path.read_bytes()
    path.write_bytes(data[:place] + b"spoilt" + data[place + 6 :])
    faults = []
    assert greys(open_footage(path).frames(on_damage=faults.append)) == [0, 1, 3, 4] and "a.tif, page 3," in faults[0]
    path.write_bytes(data[:12])
    with pytest.raises(InputError, match=r"a\.tif"):
        list(open_footage(path))


@pytest.mark.parametrize(
    ("kind", "axes", "shape"), [("imagej", "CYX", (2,)), ("ome", "CZYX", (2, 1)), ("ome", "ZYX", (2,))]
)
def test_a_folder_with_a_file_for_each_moment(tmp_path, kind, axes, shape):
    for number, moment in enumerate(stack(3, *shape)):
        tifffile.imwrite(tmp_path / f"t{number}.tif", moment, metadata={"axes": axes}, **{kind: True})
    expected = [[2 * n, 2 * n + 1, 0] if "C" in axes else [2 * n + 1] * 3 for n in range(3)]
    assert colours(open_footage(tmp_path)) == expected


def test_a_stack_among_single_pictures_is_not_taken_for_one(tmp_path):
    tifffile.imwrite(tmp_path / "1.tif", stack(1)[0])
    tifffile.imwrite(tmp_path / "2.tif", stack(5))
    with pytest.raises(InputError, match=r"2\.tif has several pages"):
        list(open_footage(tmp_path))
