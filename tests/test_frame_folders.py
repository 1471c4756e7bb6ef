import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from siamtrack import InputError
from siamtrack.imaging.picture import Levels
from siamtrack.media import open_footage


def fill(folder, names):
    for number, name in enumerate(names):
        (folder / name).parent.mkdir(exist_ok=True)
        cv2.imwrite(str(folder / name), np.full((4, 4), 10 * number, np.uint8))


@pytest.mark.parametrize(
    "names",
    [
        ["Frame_2.PNG", "frame_9.png", "frame_010.bmp", "frame_100.png"],
        ["t0.1.png", "t0.15.png", "t0.2.png", "t1.0.png"],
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
    cv2.imwrite(str(tmp_path / "2.png"), np.zeros((6, 6), np.uint8))
    faults = []
    assert [frame.number for frame in open_footage(tmp_path).frames(report=faults.append)] == [0, 3]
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
    cv2.imwritemulti(str(stack := tmp_path / "stack.tif"), pages)
    (folder := tmp_path / "frames").mkdir()
    for number, page in enumerate(pages):
        cv2.imwrite(str(folder / f"{number}.tif"), page)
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
