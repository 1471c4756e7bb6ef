import socket
import struct
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
from footages import damage, encode, moving, wipe

from siamtrack import InputError
from siamtrack.media import footage, open_footage, presenting
from siamtrack.media.video import VideoFile
from siamtrack.media.writing import video_writer


def marked(width=64, height=32):
    """A picture that is red in its top left corner."""
    image = np.zeros((height, width, 3), np.uint8)
    image[:16, :16, 0] = 255
    return image


def set_display_matrix(path, a, b, c, d):
    data = bytearray(path.read_bytes())
    struct.pack_into(">5i", data, data.index(b"tkhd") + 44, *(65536 * value for value in (a, b, 0, c, d)))
    path.write_bytes(data)


def test_written_video_keeps_uneven_times_colours_and_odd_sizes(tmp_path):
    times = [0, 0.04, 0.05, 0.3, 0.31]
    with video_writer(tmp_path / "a.mp4", 25) as write:
        for time in times:
            write(time, marked(63, 31))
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
        write(0, marked())
    cos, sin = (round(function(np.radians(clockwise))) for function in (np.cos, np.sin))
    set_display_matrix(path, cos, sin, -sin, cos)
    (frame,) = VideoFile(path)
    assert frame.image.shape[:2] == ((32, 64) if clockwise == 180 else (64, 32))
    assert frame.image[corner][0] > 200


def test_a_mirrored_video_is_shown_mirrored(tmp_path):
    with video_writer(path := tmp_path / "selfie.mp4", 25) as write:
        write(0, marked())
    set_display_matrix(path, -1, 0, 0, 1)
    assert next(iter(VideoFile(path))).image[5, -5, 0] > 200


@pytest.mark.parametrize(("space", "full"), [(1, False), (6, False), (6, True)])
@pytest.mark.parametrize("matrix", [(1, 0, 0, 1), (0, 1, -1, 0), (-1, 0, 0, -1), (0, 1, 1, 0)])
def test_a_large_frames_planes_give_the_crops_that_its_rgb_does(tmp_path, clip, monkeypatch, matrix, space, full):
    encode(path := tmp_path / "a.mp4", [cv2.blur(clip.frames[0], (9, 9))], colorspace=space, color_range=1 + full)
    set_display_matrix(path, *matrix)
    (whole,) = VideoFile(path)
    monkeypatch.setattr(presenting, "WHOLE_PIXELS", 0)
    (planar,) = VideoFile(path)
    assert isinstance(planar.picture, presenting.PlanarPicture) and planar.picture.size == whole.picture.size
    assert np.abs(planar.image.astype(int) - whole.image).mean() < 2
    for centre in ([150.3, 200.0], [5.0, 5.0]):
        first, second = (each.picture.crop(np.array(centre), 0.7, 96, (200, 30, 90)) for each in (whole, planar))
        assert np.abs(first.astype(int) - second).mean() < 2


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [
        ("a.mp4", "h264", {"g": "12", "bf": "3"}),
        ("a.mp4", "h264", {"x264-params": "keyint=10:open-gop=1:scenecut=0"}),
        ("a.mkv", "h264", {"g": "12", "bf": "3"}),
        ("a.ts", "h264", {"g": "12", "bf": "3"}),
        ("a.avi", "h264", {"g": "12", "bf": "3"}),
        ("a.h264", "h264", {"g": "12", "bf": "3"}),
        ("a.avi", "mpeg4", {"g": "12", "bf": "2"}),
        ("a.mpg", "mpeg2video", {"g": "12", "bf": "2"}),
        ("a.webm", "libvpx-vp9", {"g": "12"}),
        ("a.mov", "hevc", {"g": "12"}),
        ("a.mkv", "libsvtav1", {"g": "32"}),
    ],
)
def test_any_way_to_a_frame_gives_the_same_frame(tmp_path, monkeypatch, name, codec, options):
    encode(path := tmp_path / name, moving(50), codec, options)
    plain, video = [(each.number, each.time, each.image.tobytes()) for each in VideoFile(path)], VideoFile(path)
    assert [(number, time) for number, time, _ in plain] == list(enumerate(video.times)) and len(plain) == 50
    for start in (1, 11, 12, 13, 29, 49):
        assert [(each.number, each.time, each.image.tobytes()) for each in video.frames(start, start + 2)] == plain[
            start : start + 2
        ]
    monkeypatch.setattr(footage, "SPILL_BYTES", 200_000)
    assert [(each.number, each.time, each.image.tobytes()) for each in video.backwards(3, 47)] == plain[46:2:-1]


@pytest.mark.parametrize("rate", [25, 24])
def test_recordings_that_were_joined_have_all_their_frames_by_any_way(tmp_path, rate):
    images = moving(70)
    encode(first := tmp_path / "1.ts", images[:40], options={"g": "10"})
    encode(second := tmp_path / "2.ts", images[40:], options={"g": "10"}, rate=rate)
    (path := tmp_path / "a.ts").write_bytes(first.read_bytes() + second.read_bytes())
    frames, video = list(VideoFile(path)), VideoFile(path)
    assert len(frames) == len(video.times) == 70
    assert all(np.array_equal(next(video.frames(number)).image, frames[number].image) for number in (5, 35, 45, 69))


def test_two_frames_with_one_stamp_are_two_frames_by_any_way(tmp_path):
    with av.open(path := tmp_path / "a.mkv", "w") as container:
        stream = container.add_stream("h264", 25, {"g": "20", "bf": "0"}, width=96, height=64)
        packets = [
            each for frame in [*map(av.VideoFrame.from_ndarray, moving(60)), None] for each in stream.encode(frame)
        ]
        for twin in (33, 41):
            packets[twin].pts = packets[twin].dts = packets[twin - 1].pts
        container.mux(packets)
    frames, video = list(VideoFile(path)), VideoFile(path)
    assert len(frames) == len(video.times) == 60 and video.entry(59) == 40
    assert all(np.array_equal(next(video.frames(number)).image, frames[number].image) for number in range(60))


def test_a_wrong_count_in_the_header_is_only_a_hint(tmp_path):
    encode(path := tmp_path / "a.avi", moving(20), "mpeg4")
    for claimed in (0, 21):
        data = bytearray(path.read_bytes())
        struct.pack_into("<i", data, data.index(b"strh") + 40, claimed)
        path.write_bytes(data)
        assert len(list(VideoFile(path))) == 20


def test_sound_that_outlasts_the_picture_is_no_damage(tmp_path):
    with av.open(tmp_path / "a.mkv", "w") as container:
        video, sound = (
            container.add_stream("h264", 25, width=64, height=32),
            container.add_stream("pcm_s16le", 8000, layout="mono"),
        )
        samples = av.AudioFrame.from_ndarray(np.zeros((1, 24000), np.int16), "s16", "mono")
        samples.sample_rate = 8000
        container.mux(video.encode(av.VideoFrame.from_ndarray(marked())) + video.encode() + sound.encode(samples))
    assert len(list(VideoFile(tmp_path / "a.mkv"))) == 1


def test_frames_after_damage_keep_their_numbers_and_times(tmp_path):
    encode(path := tmp_path / "a.mp4", moving(40), options={"g": "10", "bf": "0"})
    whole, faults = list(VideoFile(path)), []
    damage(path, range(14, 17))
    frames = list(VideoFile(path).frames(report=faults.append))
    assert "3 frames from frame 14" in faults[0] and len(frames) == 37
    assert all(
        (each.time, each.image.tobytes()) == (whole[each.number].time, whole[each.number].image.tobytes())
        for each in frames[17:]
    )
    with pytest.raises(InputError, match="damaged"):
        list(VideoFile(path))


@pytest.mark.parametrize("start", [0, 25])
@pytest.mark.parametrize("number", [37, 38, 39])
def test_damage_among_the_last_frames_is_reported(tmp_path, number, start):
    encode(path := tmp_path / "a.mp4", moving(40), options={"g": "10", "bf": "0"})
    damage(path, [number])
    with pytest.raises(InputError, match="damaged"):
        list(VideoFile(path).frames(start))


@pytest.mark.parametrize("filler", [b"\0", b""])
@pytest.mark.parametrize(("name", "codec"), [("a.ts", "h264"), ("a.mkv", "h264"), ("a.webm", "libvpx")])
def test_a_hole_in_the_container_is_reported_and_read_past(tmp_path, name, codec, filler):
    encode(
        path := tmp_path / name,
        moving(300),
        codec,
        {"g": "5", "b": "3M"} if codec == "libvpx" else {"g": "5", "qp": "1"},
    )
    last, faults = list(VideoFile(path))[-1], []
    wipe(path, filler)
    frames = list(VideoFile(path).frames(report=faults.append))
    assert "is damaged" in faults[0] and 200 < len(frames) < 270
    assert frames[-1].time == last.time and np.array_equal(frames[-1].image, last.image)
    assert len(list(VideoFile(path).frames(0, 100))) == 100


@pytest.mark.parametrize("name", ["a.ts", "a.mkv"])
def test_a_pause_between_frames_with_sound_in_it_is_no_damage(tmp_path, name):
    with av.open(tmp_path / name, "w") as container:
        video, sound = container.add_stream("h264", 25, width=96, height=64), container.add_stream("mp2", 48000)
        samples = av.AudioFrame.from_ndarray(np.zeros((1, 6 * 48000), np.int16), "s16", "mono")
        samples.sample_rate, samples.pts = 48000, 0
        container.mux(sound.encode(samples))
        for number, image in enumerate(moving(60)):
            frame = av.VideoFrame.from_ndarray(image)
            frame.pts = number + 75 * (number >= 30)
            container.mux(video.encode(frame))
        container.mux(video.encode())
    times = [frame.time for frame in VideoFile(tmp_path / name)]
    assert len(times) == 60 and times[30] - times[29] == pytest.approx(76 / 25)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi"])
def test_a_file_that_was_cut_off_says_so(tmp_path, name):
    encode(path := tmp_path / name, moving(60), "mpeg4", {"g": "1", "qmin": "9", "qmax": "9"})
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    faults = []
    assert 10 < len(list(VideoFile(path).frames(report=faults.append))) < 55 and "cut off" in faults[-1]


def test_deep_grey_video_keeps_the_first_frames_levels(tmp_path):
    images = [
        np.full((16, 16), 7000 + 300 * number, np.uint16) + np.arange(16, dtype=np.uint16) * 30 for number in range(3)
    ]
    with av.open(tmp_path / "a.mkv", "w") as container:
        stream = container.add_stream("ffv1", 25, width=16, height=16, pix_fmt="gray16le")
        for frame in [*(av.VideoFrame.from_ndarray(image, "gray16le") for image in images), None]:
            container.mux(stream.encode(frame))
    first, _, last = VideoFile(tmp_path / "a.mkv")
    assert np.ptp(first.image) > 200 and last.image.min() > first.image.max() and np.ptp(last.image) > 3
    assert np.array_equal(next(VideoFile(tmp_path / "a.mkv").frames(2)).image, last.image)


def test_tags_in_an_old_encoding_do_not_matter(tmp_path):
    path = tmp_path / "a.mp4"
    with video_writer(path, 25) as write:
        write(0, marked())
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
