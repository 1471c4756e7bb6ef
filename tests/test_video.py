import pickle
import socket
import struct
from fractions import Fraction

import av
import numpy as np
import pytest
from footages import damage, encode, moving, wipe
from scipy.ndimage import uniform_filter

from siamtrack import InputError
from siamtrack.media import footage, open_footage, presenting
from siamtrack.media.planes import planes_of
from siamtrack.media.renumbering import current_numbers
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
    encode(
        path := tmp_path / "a.mp4",
        [uniform_filter(clip.frames[0][:, :600], (9, 9, 1))],
        colorspace=space,
        color_range=1 + full,
    )
    set_display_matrix(path, *matrix)
    (whole,) = VideoFile(path)
    monkeypatch.setattr(presenting, "WHOLE_PIXELS", 0)
    (planar,) = VideoFile(path)
    assert isinstance(planar.picture, presenting.PlanarPicture) and planar.picture.size == whole.picture.size
    assert np.abs(planar.image.astype(int) - whole.image).mean() < 2
    assert np.abs(planar.picture.overview.astype(int) - whole.picture.overview).mean() < 2
    for centre in ([150.3, 200.0], [5.0, 5.0], np.array(whole.picture.size) - 9):
        for side, tolerance in (64, 2), (95, 2.5):  # the larger crop has coarser colour
            first, second = (each.picture.crop(np.array(centre), 0.7, side, (200, 30, 90)) for each in (whole, planar))
            assert np.abs(first.astype(int) - second).mean() < tolerance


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
    frames = list(VideoFile(path).frames(on_damage=faults.append))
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
    video = VideoFile(path)
    frames = list(video.frames(on_damage=faults.append))
    assert frames[-1].number == 299 and len(video.times) == 300
    assert all(frame.time == pytest.approx(frame.number / 25) for frame in frames)
    assert np.array_equal(next(VideoFile(path).frames(299)).image, last.image)
    # Release 0.2.1 counted on past the hole, and its rows are known by their times.
    counted = len(video.former_numbers()) - 1
    assert counted < 270 and current_numbers(video, [3, counted], [3 / 25, last.time], "") == [3, 299]
    assert current_numbers(video, [3, counted], [3 / 25, counted / 25], "") == [3, counted]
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
    assert 10 < len(list(VideoFile(path).frames(on_damage=faults.append))) < 55 and "cut off" in faults[-1]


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
    assert VideoFile(tmp_path / "wide.mp4").stored_size == (64, 32)
    set_display_matrix(tmp_path / "wide.mp4", 0, 1, -1, 0)
    assert (VideoFile(tmp_path / "wide.mp4").size, VideoFile(tmp_path / "wide.mp4").stored_size) == (
        (32, 128),
        (32, 64),
    )


@pytest.mark.parametrize(("name", "codec"), [("a.h264", "h264"), ("a.hevc", "hevc")])
def test_a_bare_stream_has_the_rate_that_it_states(tmp_path, name, codec):
    encode(tmp_path / name, moving(61), codec, rate=60)
    video = open_footage(tmp_path / name)
    assert video.fps == 60 and video.times[60] == pytest.approx(1) and list(video)[60].time == pytest.approx(1)


def test_a_given_rate_retimes_a_video(tmp_path):
    encode(path := tmp_path / "slow.mp4", moving(30))
    video = pickle.loads(pickle.dumps(open_footage(path, 240)))
    assert [frame.time for frame in video] == video.times == [number / 240 for number in range(30)]
    assert next(video.frames(24)).time == 0.1 and video.number_at(0.1, "") == 24


def flat_video(path, yuv, size=(64, 32), layout="yuv420p", **tags):
    frame = av.VideoFrame(*size, layout)
    for plane, value in zip(planes_of(frame), yuv, strict=True):
        plane[:] = value
    with av.open(path, "w") as container:
        options = {"qp": "0", "preset": "ultrafast"}
        stream = container.add_stream("h264", 25, options, width=size[0], height=size[1], pix_fmt=layout)
        for name, value in tags.items():
            setattr(stream.codec_context, name, value)
        container.mux(stream.encode(frame) + stream.encode())
    return path


@pytest.mark.parametrize(
    ("size", "green"), [((720, 576), (145, 54, 34)), ((1280, 720), (173, 42, 26)), ((1920, 1080), (173, 42, 26))]
)
def test_untagged_video_is_bt709_if_it_is_hd(tmp_path, size, green):
    (frame,) = VideoFile(flat_video(tmp_path / "a.mp4", green, size))
    for image in (frame.image, frame.picture.scaled((8, 8))):
        assert image[4, 4].tolist() == pytest.approx([0, 255, 0], abs=3)


@pytest.mark.parametrize("size", [(64, 32), (1920, 1080)])
@pytest.mark.parametrize(("transfer", "white", "grey"), [(16, 0.58, 0.38), (18, 0.75, 0.38)])
def test_hdr_is_tone_mapped(tmp_path, size, transfer, white, grey):
    """The levels of white paper and of an 18% grey card are those of ITU-R BT.2408."""
    for level, low, high in [(white, 230, 250), (grey, 100, 120), (1, 250, 255), (0, 0, 2)]:
        yuv, tags = (round(64 + 876 * level), 512, 512), {"colorspace": 9, "color_primaries": 9, "color_trc": transfer}
        (frame,) = VideoFile(flat_video(tmp_path / "a.mp4", yuv, size, "yuv420p10le", **tags))
        for image in (frame.image, frame.picture.scaled((8, 8))):
            assert low <= image.min() <= image.max() <= high


@pytest.mark.parametrize("size", [(64, 32), (1920, 1080)])
@pytest.mark.parametrize("space", [8, 10, 14])
def test_a_colour_space_that_cannot_be_read_is_named_with_its_file(tmp_path, size, space):
    with pytest.raises(InputError, match=r"odd\.mp4 has a colour space that cannot be read"):
        list(VideoFile(flat_video(tmp_path / "odd.mp4", (99, 99, 99), size, colorspace=space)))


def test_odd_names_are_read_or_refused_in_one_line(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("~clip.mp4", "x" * 246 + ".mp4"):
        encode(tmp_path / name, moving(2))
        assert len(list(open_footage(name))) == 2
    with pytest.raises(InputError, match="xxx"):
        open_footage("x" * 300 + ".mp4")


def test_a_playlist_opens_no_connection(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"http://127.0.0.1:{server.getsockname()[1]}/a.ts"
        (tmp_path / "a.m3u8").write_text(f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{address}\n#EXT-X-ENDLIST\n")
        with pytest.raises(InputError):
            list(open_footage(tmp_path / "a.m3u8"))
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
