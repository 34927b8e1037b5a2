import pickle

import av
import cv2
import numpy as np
import pytest
from hypothesis import given, strategies as st

from cabinbench import Frames, Images, InputError, VideoFrame
from cabinbench.data import spool, video
from films import number_of, numbered, write_sound, write_video

COUNT = 100
SHORT_GROUPS = {"g": "12", "bf": "2"}
KINDS = {
    "h264.mp4": ("libx264", SHORT_GROUPS),
    "open_groups.mp4": ("libx264", {"x264-params": "open-gop=1:keyint=12:scenecut=0:b-adapt=0"}),
    "h264.mkv": ("libx264", SHORT_GROUPS),
    "h264.avi": ("libx264", SHORT_GROUPS),
    "h264.ts": ("libx264", SHORT_GROUPS),
    "gradual_refresh.ts": ("libx264", {"x264-params": "intra-refresh=1:keyint=12"}),
    "mpeg4.avi": ("mpeg4", SHORT_GROUPS),
    "mpeg2.mpg": ("mpeg2video", SHORT_GROUPS),
    "vp8.webm": ("libvpx", {"g": "12"}),
    "wmv2.wmv": ("wmv2", {"g": "12"}),
}


def windows(frames, ends, length=2.0):
    ends = np.asarray(ends, dtype=float)
    return Images.cut([(frames, ends - length, ends)], None)


@pytest.fixture(scope="module")
def videos(tmp_path_factory):
    folder, pictures = tmp_path_factory.mktemp("videos"), [numbered(n) for n in range(COUNT)]
    return {
        name: write_video(folder / name, pictures, codec=codec, options=options)
        for name, (codec, options) in KINDS.items()
    }


@pytest.fixture
def passes(monkeypatch):
    """The frames asked for in each pass over a video."""
    asked, decode = [], video.decode
    monkeypatch.setattr(video, "decode", lambda path, n: asked.append(n) or decode(path, n))
    monkeypatch.setattr(Images, "_latest", None)
    return asked


@pytest.mark.parametrize("name", KINDS)
def test_any_frames_equal_those_of_a_plain_pass(videos, name):
    with av.open(videos[name]) as file:
        plain = [frame.to_ndarray(format="rgb24") for frame in file.decode(video=0)]
    frames = Frames.from_video(videos[name])
    np.testing.assert_allclose(frames.time, np.arange(COUNT) / 25, atol=1e-9)
    np.testing.assert_array_equal(list(frames.pixels()), plain)
    rng = np.random.default_rng(0)
    for rows in [*([row] for row in range(0, COUNT, 3)), *rng.integers(COUNT, size=(10, 6))]:
        found = Images([frames.pictures[row] for row in rows])
        np.testing.assert_array_equal(list(found), [plain[row] for row in rows])


@pytest.mark.parametrize("slow", [10, 2])
def test_a_window_gets_the_frame_shown_at_its_end_when_the_rate_varies(tmp_path, slow):
    times = np.r_[np.arange(150) / 30, 5 + np.arange(5 * slow) / slow].round(3)
    path = write_video(tmp_path / "a.mp4", map(numbered, range(len(times))), times)
    frames = Frames.from_video(path)
    np.testing.assert_allclose(frames.covered(), [[0, 10]])
    ends = [2, 4, 6, 8, 10]
    expected = [np.flatnonzero(times < end)[-1] for end in ends]
    assert [number_of(pixels) for pixels in windows(frames, ends)] == expected


def test_a_pause_in_a_video_is_a_gap(tmp_path):
    times = np.r_[np.arange(50), 100 + np.arange(50)] / 25
    frames = Frames.from_video(write_video(tmp_path / "a.mkv", map(numbered, range(100)), times))
    np.testing.assert_allclose(frames.covered(), [[0, 2], [4, 6]])


def test_a_trimmed_file_holds_only_what_is_shown(tmp_path):
    path = write_video(tmp_path / "a.mp4", map(numbered, range(COUNT)), first=-40)
    frames = Frames.from_video(path)
    np.testing.assert_allclose(frames.covered(), [[0, 2.4]])
    assert [number_of(pixels) for pixels in frames.pixels()] == list(range(40, COUNT))


def test_a_stream_without_a_duration_and_with_rounded_stamps_is_whole(tmp_path):
    how = {"rate": 60, "codec": "libvpx", "container": {"live": "1"}}
    frames = Frames.from_video(write_video(tmp_path / "a.webm", map(numbered, range(120)), **how))
    np.testing.assert_allclose(frames.covered(), [[0, 2]])
    assert number_of(windows(frames, [2])[0]) == 119


def test_a_file_that_was_cut_off_at_both_ends_keeps_its_whole_frames(videos, tmp_path):
    whole = videos["h264.ts"].read_bytes()
    (tmp_path / "a.ts").write_bytes(whole[188 * 30 : -188 * 30 - 50])
    frames = Frames.from_video(tmp_path / "a.ts")
    numbers = np.array([number_of(pixels) for pixels in frames.pixels()])
    assert 30 < len(numbers) < COUNT
    np.testing.assert_allclose(numbers - numbers[0], (frames.time - frames.time[0]) * 25)


@pytest.mark.parametrize("rotation", [90, 180, -90])
def test_a_phones_video_is_upright_as_in_opencv(tmp_path, rotation):
    path = write_video(tmp_path / "a.mp4", [numbered(3)] * 2, rotation=rotation)
    expected = cv2.VideoCapture(str(path)).read()[1]
    assert expected.shape[0] == (32 if rotation == 180 else 64)
    np.testing.assert_allclose(Images([VideoFrame(path, 0)])[0], expected, atol=4)


def test_a_shuffled_batch_decodes_each_video_once_and_in_order(videos, passes):
    first, second = (Frames.from_video(videos[name]) for name in ("h264.mp4", "vp8.webm"))
    ends = np.arange(1, 21) / 5
    batch = Images.cut([(first, ends - 0.2, ends), (second, ends - 0.2, ends)], None)
    order = np.random.default_rng(0).permutation(40)
    shuffled = batch.take(order)
    assert [number_of(shuffled[row]) for row in range(40)] == list(order % 20 * 5 + 4)
    assert number_of(batch.take(np.array([7]))[0]) == 39
    assert passes == [list(range(4, COUNT, 5))] * 2
    assert number_of(pickle.loads(pickle.dumps(shuffled))[0]) == order[0] % 20 * 5 + 4


def test_frames_past_the_spools_limits_are_still_right(videos, passes, monkeypatch):
    monkeypatch.setattr(spool, "IN_MEMORY", 2 * numbered(0).nbytes)
    monkeypatch.setattr(spool, "CAPACITY", 5 * numbered(0).nbytes)
    batch = Images([VideoFrame(videos["h264.mp4"], n) for n in range(70, 0, -10)])
    assert [number_of(pixels) for pixels in batch] == list(range(70, 0, -10))
    assert passes[1:] == [[70], [60]]


def test_a_rewritten_file_is_read_anew(tmp_path):
    for number in (5, 9):
        path = write_video(tmp_path / "a.mp4", [numbered(number)] * number)
        assert len(Frames.from_video(path).time) == number
        assert number_of(Images([VideoFrame(path, 0)])[0]) == number


@given(st.integers(1, 60), st.integers(1, 8), st.integers(1, 60))
def test_several_frames_lie_within_the_lookback_and_end_with_the_last(length, count, lookback):
    frames = Frames(np.arange(100) / 10, [numbered(n) for n in range(100)], 10)
    batch = windows(frames, [7, 50], length / 10).tail(lookback / 10).spread(count)
    assert batch.present.tolist() == [True] * count + [False] * count
    numbers, held = [number_of(batch[row]) for row in range(count)], min(length, lookback)
    assert numbers[-1] == 69
    assert 70 - held <= numbers[0] < 70 - held + held / count
    assert np.abs(np.diff(numbers) - held / count).max(initial=0) < 1


def test_shrinking_equals_resizing_afterwards(videos):
    batch = Images([VideoFrame(videos["h264.mp4"], 77), numbered(5), numbered(5)[:8]])
    small = batch.shrunk(16, grey=True).take(np.arange(3))
    for row in (0, 1):
        grey = cv2.cvtColor(batch[row], cv2.COLOR_RGB2GRAY)
        expected = cv2.resize(grey, (16, 16), interpolation=cv2.INTER_AREA)
        np.testing.assert_array_equal(small[row], expected)
    assert small[2].shape == (8, 64)


@pytest.mark.parametrize("suffix", ["png", "tif"])
@pytest.mark.parametrize("bits", [10, 12, 16])
def test_a_deep_picture_keeps_all_grey_levels(tmp_path, bits, suffix):
    ramp = np.linspace(0, 2**bits - 1, 4096).reshape(64, 64).astype(np.uint16)
    cv2.imwrite(tmp_path / f"a.{suffix}", ramp)
    pixels = Images([tmp_path / f"a.{suffix}"])[0]
    assert pixels.dtype == np.uint8
    np.testing.assert_array_equal(pixels, ramp // 2 ** (bits - 8))


@pytest.mark.parametrize("form", ["files", "video"])
def test_a_deep_recording_has_one_scale(tmp_path, form):
    levels = [160, 800, 4000]
    pictures = [np.full((16, 16), level, np.uint16) for level in levels]
    if form == "video":
        how = {"rate": 1, "codec": "ffv1", "layout": "gray16le"}
        frames = Frames.from_video(write_video(tmp_path / "a.mkv", pictures, **how))
    else:
        frames = Frames(np.arange(3.0), [cv2.imencode(".png", p)[1].tobytes() for p in pictures], 1)
    assert [pixels[0, 0] for pixels in frames.pixels()] == [10, 50, 250]
    assert windows(frames, [1], 1)[0][0, 0] == 10


def test_a_bad_video_is_named(videos, tmp_path):
    (tmp_path / "text.mp4").write_text("no pictures here")
    (tmp_path / "joined.ts").write_bytes(videos["h264.ts"].read_bytes() * 2)
    write_sound(tmp_path / "voice.webm", np.zeros(8000), "libopus")
    write_video(tmp_path / "bare.h264", [numbered(0)] * 3)
    causes = {
        "text.mp4": "cannot be read as video",
        "joined.ts": "time runs backwards",
        "voice.webm": "no video track",
        "bare.h264": "no timestamps",
        "absent.mp4": "does not exist",
    }
    for name, cause in causes.items():
        with pytest.raises(InputError, match=f"{name}.*{cause}"):
            Frames.from_video(tmp_path / name)
    with pytest.raises(InputError, match="only the frames 0 to 99"):
        Images([VideoFrame(videos["h264.mp4"], COUNT)])[0]


def test_a_bad_frame_is_bridged_and_a_damaged_stretch_is_named(tmp_path):
    how = {"codec": "mjpeg", "layout": "yuvj420p"}
    path = write_video(tmp_path / "a.avi", map(numbered, range(30)), **how)
    data = bytearray(path.read_bytes())
    with av.open(path) as file:
        for number, packet in enumerate(file.demux()):
            if number == 5 or 15 <= number < 25:
                data[packet.pos : packet.pos + packet.size] = b"x" * packet.size
    path.write_bytes(data)
    pictures = Frames.from_video(path).pictures
    assert [number_of(pixels) for pixels in Images(pictures[3:8])] == [3, 4, 4, 6, 7]
    assert number_of(Images([pictures[5]]).shrunk(64)[0]) == 4
    with pytest.raises(InputError, match=r"a\.avi is damaged at 0\.80 s"):
        Images([pictures[20]])[0]
