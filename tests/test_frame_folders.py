import imagecodecs
import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps

from siamtrack import InputError
from siamtrack.imaging.levels import Levels
from siamtrack.media import open_footage
from siamtrack.media.folders import IMAGE_SUFFIXES
from siamtrack.media.stills import decode_image, decode_pixels, encode_image


def fill(folder, names):
    for number, name in enumerate(names):
        (folder / name).parent.mkdir(exist_ok=True)
        Image.new("L", (4, 4), 10 * number).save(folder / name)


@pytest.mark.parametrize(
    "names",
    [
        ["Frame_2.PNG", "frame_9.png", "frame_010.bmp", "frame_100.png"],
        ["t0.1.png", "t0.15.png", "t0.2.png", "t1.0.png"],
        ["cam1_100.png", "cam1_100.05.png", "cam1_100.1.png", "cam1_100.15.png"],
        ["2_9.5s.png", "2_9.75s.png", "2_10.0s.png", "2_10.25s.png"],
        ["12.59.59.25.png", "12.59.59.5.png", "12.59.59.75.png", "13.00.00.0.png"],
        ["1.8.png", "1.9.png", "1.10.png", "2.1.png"],
        ["shot.png", "shot (1).png", "shot (2).png", "shot (10).png"],
        ["IMG_9998.png", "IMG_9999.png", "IMG_0001.png", "IMG_0002.png"],
        ["100CANON/IMG_9998.png", "100CANON/IMG_9999.png", "101CANON/IMG_0001.png", "101CANON/IMG_0002.png"],
        ["img/1.png", "img/2.png", "img/3.png", "img/10.png"],
    ],
)
def test_frames_come_in_the_order_in_which_they_were_taken(tmp_path, names):
    fill(tmp_path, names)
    for stray in ("._frame_1.png", "notes.txt", "Thumbs.db", "IMG_9998.CR2"):
        (tmp_path / stray).write_text("something else")
    frames = list(open_footage(tmp_path, fps=10))
    assert [frame.image[0, 0].tolist() for frame in frames] == [[10 * n] * 3 for n in range(4)]
    assert [frame.time for frame in frames] == pytest.approx([0, 0.1, 0.2, 0.3])


def test_a_cover_picture_is_no_frame(tmp_path):
    fill(tmp_path, ["img1.png", "img2.png", "cover.png"])
    assert [path.name for path in open_footage(tmp_path).paths] == ["img1.png", "img2.png"]


@pytest.mark.parametrize(
    ("names", "message"), [(["1.jpg", "1.png"], "both 1.jpg and 1.png"), (["rgb/1.png", "depth/1.png"], "depth, rgb")]
)
def test_an_ambiguous_folder_is_refused(tmp_path, names, message):
    fill(tmp_path, names)
    with pytest.raises(InputError, match=message):
        open_footage(tmp_path)


def test_bad_frames_are_named_and_the_others_keep_their_numbers(tmp_path):
    fill(tmp_path, ["0.png", "3.png"])
    (tmp_path / "1.png").touch()
    Image.new("L", (6, 6)).save(tmp_path / "2.png")
    faults = []
    assert [frame.number for frame in open_footage(tmp_path).frames(on_damage=faults.append)] == [0, 3]
    assert "1.png is not a readable picture" in faults[0] and "2.png is 6x6" in faults[1]


def test_photographs_are_turned_by_their_tags_and_alpha_is_dropped(tmp_path):
    image, tags = np.zeros((16, 32, 3), np.uint8), Image.Exif()
    image[:8, :8, 0], tags[0x112] = 255, 6
    Image.fromarray(image).save(tmp_path / "1.jpg", exif=tags)
    Image.fromarray(np.rot90(image, -1)).convert("RGBA").save(tmp_path / "2.png")
    assert [(frame.image.shape, frame.image[3, -3, 0] > 200) for frame in open_footage(tmp_path)] == [
        ((32, 16, 3), True)
    ] * 2


@pytest.mark.parametrize("stacked", [False, True])
def test_sixteen_bits_keep_one_mapping_wherever_reading_starts(tmp_path, stacked):
    pages = [(7000 + 8 * number + 40 * np.arange(16).reshape(4, 4)).astype(np.uint16) for number in range(40)]
    tifffile.imwrite(stack := tmp_path / "stack.tif", np.stack(pages), photometric="minisblack")
    (folder := tmp_path / "frames").mkdir()
    for number, page in enumerate(pages):
        tifffile.imwrite(folder / f"{number}.tif", page)
    frames = list(open_footage(stack if stacked else folder))
    assert len(frames) == 40 and np.ptp(frames[0].image) > 200 and frames[39].image.mean() > frames[0].image.mean() + 50
    late = list(open_footage(stack if stacked else folder).backwards(2, 40))
    assert all(
        np.array_equal(frame.image, frames[number].image) for frame, number in zip(late, range(39, 1, -1), strict=True)
    )


@given(st.lists(st.integers(0, 65535), min_size=1, max_size=5))
def test_levels_keep_the_order_of_all_values(first):
    mapped = Levels(np.array(first, np.uint16))(np.arange(65536, dtype=np.uint16))
    assert (np.diff(mapped.astype(int)) >= 0).all() and mapped[-1] > mapped[0]


@pytest.mark.parametrize("spoilt", [np.s_[3, 9], np.s_[:, 20], np.s_[:2], np.s_[8:11, 8:11]])
@pytest.mark.parametrize("value", [0, 65535])
def test_stuck_pixels_do_not_decide_the_levels_but_a_small_target_does(spoilt, value):
    frame = np.random.default_rng(0).integers(7490, 7510, (96, 160)).astype(np.uint16)
    frame[50:53, 60:63] = 7900
    frame[spoilt] = value
    low, high, target = Levels(frame)(np.array([7490, 7509, 7900], np.uint16)).tolist()
    assert high - low < 15 and target - high > 180


def test_the_former_order_of_timed_names_is_known(tmp_path):
    fill(tmp_path, ["cam1_100.png", "cam1_100.05.png", "cam1_100.1.png", "cam1_100.15.png", "cam1_100.2.png"])
    assert open_footage(tmp_path).former_numbers() == [0, 2, 4, 1, 3]


@pytest.mark.parametrize("suffix", sorted(IMAGE_SUFFIXES))
def test_each_kind_of_frame_can_be_written_and_read(suffix):
    image = np.full((8, 12, 3), 90 if suffix == ".pgm" else (200, 90, 30), np.uint8)
    assert np.abs(decode_image(encode_image(image, suffix.upper()), "").astype(int) - image).max() <= 2


DEEP = (7000 + np.arange(8 * 12 * 3).reshape(8, 12, 3)).astype(np.uint16)


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (imagecodecs.png_encode(DEEP), DEEP),
        (imagecodecs.png_encode(DEEP[..., 0].copy()), DEEP[..., 0]),
        (imagecodecs.png_encode(DEEP[..., [0, 1, 2, 0]].copy()), DEEP),
        (imagecodecs.png_encode(DEEP[..., :2].copy()), DEEP[..., [0, 0, 0]]),
        (b"P5 12 8 65535 " + DEEP[..., 0].astype(">u2").tobytes(), DEEP[..., 0]),
        (b"P6 12 8 65535 " + DEEP.astype(">u2").tobytes(), DEEP),
        (b"P5 12 8 16383 " + DEEP[..., 0].astype(">u2").tobytes(), 4 * DEEP[..., 0] + 1),
    ],
    ids=["rgb png", "grey png", "rgba png", "grey and alpha png", "pgm", "ppm", "14-bit pgm"],
)
def test_deep_pictures_keep_all_their_bits(data, expected):
    assert np.abs(decode_pixels(data, "").astype(int) - expected).max() <= 1


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("name", ["1.png", "1.tif"])
def test_every_orientation_is_applied(tmp_path, name, orientation):
    picture, tags = Image.fromarray(DEEP.astype(np.uint8)), Image.Exif()
    tags[0x112] = orientation
    picture.save(tmp_path / name, exif=tags)
    picture.getexif()[0x112] = orientation
    assert np.array_equal(next(iter(open_footage(tmp_path))).image, ImageOps.exif_transpose(picture))
