import socket
import struct
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest

from siamtrack import InputError
from siamtrack.media.reading import Frame, VideoFile, open_footage
from siamtrack.media.writing import video_writer


def marked(width=64, height=32):
    """A picture that is red in its top left corner."""
    image = np.zeros((height, width, 3), np.uint8)
    image[:16, :16, 0] = 255
    return image


def test_frames_sort_as_people_number_them(tmp_path):
    for number, name in enumerate(["Frame_2.PNG", "frame_9.png", "frame_010.bmp", "frame_100.png"]):
        cv2.imwrite(str(tmp_path / name), np.full((4, 4), number, np.uint8))
    (tmp_path / "._frame_1.png").write_text("metadata")
    (tmp_path / "notes.txt").write_text("notes")
    frames = list(open_footage(tmp_path, fps=10))
    assert [frame.image[0, 0].tolist() for frame in frames] == [[n] * 3 for n in range(4)]
    assert [frame.time for frame in frames] == pytest.approx([0, 0.1, 0.2, 0.3])


def test_a_frame_of_another_size_is_named(tmp_path):
    for name, side in (("1.png", 4), ("2.png", 6)):
        cv2.imwrite(str(tmp_path / name), np.zeros((side, side), np.uint8))
    with pytest.raises(InputError, match=r"2.png is 6x6"):
        list(open_footage(tmp_path))


def test_written_video_keeps_uneven_times_colours_and_odd_sizes(tmp_path):
    times = [0, 0.04, 0.05, 0.3, 0.31]
    with video_writer(tmp_path / "a.mp4", 25) as write:
        for time in times:
            write(Frame(time, marked(63, 31)))
    video = VideoFile(tmp_path / "a.mp4")
    frames = list(video)
    assert [frame.time for frame in frames] == pytest.approx(times)
    assert frames[0].image.shape == (32, 64, 3)
    assert frames[0].image[5, 5].tolist() == pytest.approx([255, 0, 0], abs=8)


def test_seeking_finds_the_frames_that_reading_does(clip):
    found = VideoFile(clip.path).frames_at([0.5, 0.1])
    assert all(np.array_equal(frame.image, clip.frames[index]) for frame, index in zip(found, (15, 3), strict=True))


@pytest.mark.parametrize(("clockwise", "corner"), [(90, (5, -5)), (180, (-5, -5)), (270, (-5, 5))])
def test_phone_video_is_turned_as_a_player_turns_it(tmp_path, clockwise, corner):
    path = tmp_path / "phone.mp4"
    with video_writer(path, 25) as write:
        write(Frame(0, marked()))
    data = bytearray(path.read_bytes())
    cos, sin = (round(65536 * function(np.radians(clockwise))) for function in (np.cos, np.sin))
    struct.pack_into(">5i", data, data.index(b"tkhd") + 44, cos, sin, 0, -sin, cos)  # the track's display matrix
    path.write_bytes(data)
    (frame,) = VideoFile(path)
    assert frame.image.shape[:2] == ((32, 64) if clockwise == 180 else (64, 32))
    assert frame.image[corner][0] > 200


def test_tags_in_an_old_encoding_do_not_matter(tmp_path):
    path = tmp_path / "a.mp4"
    with video_writer(path, 25) as write:
        write(Frame(0, marked()))
    path.write_bytes(path.read_bytes().replace(b"VideoHandler", b"Vid\xe9oHandler"))
    assert len(list(VideoFile(path))) == 1


def test_wide_pixels_are_made_square(tmp_path):
    with av.open(tmp_path / "wide.mp4", "w") as container:
        stream = container.add_stream("h264", 25, width=64, height=32)
        stream.codec_context.sample_aspect_ratio = Fraction(2)
        container.mux(stream.encode(av.VideoFrame.from_ndarray(marked())) + stream.encode())
    assert next(iter(VideoFile(tmp_path / "wide.mp4"))).image.shape == (32, 128, 3)


def test_a_playlist_opens_no_connection(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"http://127.0.0.1:{server.getsockname()[1]}/a.ts"
        (tmp_path / "a.m3u8").write_text(f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{address}\n#EXT-X-ENDLIST\n")
        with pytest.raises(InputError):
            list(open_footage(tmp_path / "a.m3u8"))
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
