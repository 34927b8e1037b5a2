import struct

import numpy as np
import pytest
import soundfile
from hypothesis import given, strategies as st

from cabinbench import Clips, Frames, InputError, Sound
from cabinbench.data.audio import LONGEST_SECONDS
from films import numbered, write_sound, write_video


def tone(rate, seconds=0.5):
    return 0.5 * np.sin(2 * np.pi * 440 * np.arange(round(rate * seconds)) / rate)


def error(wave, expected):
    """The RMS difference, away from the ends, where resamplers and codecs ring."""
    assert len(wave) == len(expected)
    return np.std((wave - expected)[400:-400]) + abs(np.mean((wave - expected)[400:-400]))


FORMATS = [
    ("wav", "PCM_U8", 1e-2),
    ("wav", "PCM_16", 1e-4),
    ("wav", "PCM_24", 1e-5),
    ("wav", "PCM_32", 1e-5),
    ("wav", "FLOAT", 1e-5),
    ("wav", "DOUBLE", 1e-5),
    ("wav", "ULAW", 1e-2),
    ("flac", "PCM_16", 1e-4),
    ("flac", "PCM_24", 1e-5),
    ("ogg", "VORBIS", 2e-2),
    ("mp3", "MPEG_LAYER_III", 2e-2),
]


@pytest.mark.parametrize(("rate", "channels"), [(8000, 1), (22_050, 2), (48_000, 2)])
@pytest.mark.parametrize(("suffix", "subtype", "tolerance"), FORMATS)
def test_every_format_gives_the_same_sound(tmp_path, suffix, subtype, tolerance, rate, channels):
    path = tmp_path / f"tone.{suffix}"
    soundfile.write(path, np.tile(tone(rate)[:, None], channels), rate, subtype)
    wave, given_rate = Sound(path).read(16_000)
    assert (wave.dtype, given_rate) == (np.float32, 16_000)
    assert error(wave, tone(16_000)) < tolerance
    assert Sound(path).read()[1] == rate
    np.testing.assert_array_equal(Sound(path.read_bytes()).read(16_000)[0], wave)


@pytest.mark.parametrize("suffix", ["wav", "flac", "ogg", "mp3"])
def test_a_span_is_that_part_of_the_whole(tmp_path, suffix):
    path = tmp_path / f"chirp.{suffix}"
    soundfile.write(path, 0.5 * np.sin(2000 * (np.arange(80_000) / 16_000) ** 2), 16_000)
    whole = Sound(path).read()[0]
    for start in (0.01, 1.234, 2.5, 4.5):
        part = Sound(path, span=(start, start + 0.5)).read()[0]
        np.testing.assert_allclose(part, whole[round(start * 16_000) :][:8000], atol=1e-3)


def test_channels_are_averaged(tmp_path):
    gains = np.array([1, 0, 0.5, 0.2, -0.2, 1.5])
    soundfile.write(tmp_path / "six.wav", tone(96_000)[:, None] * gains, 96_000, "FLOAT")
    assert error(Sound(tmp_path / "six.wav").read(16_000)[0], tone(16_000) / 2) < 1e-5


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int16, np.uint16, np.int32])
def test_integer_arrays_use_their_whole_range(dtype):
    limits = np.iinfo(dtype)
    middle = (limits.min + limits.max + 1) // 2
    wave, _ = Sound(np.array([limits.min, middle, limits.max], dtype), 8000).read()
    np.testing.assert_allclose(wave, [-1, 0, 1], atol=0.008)
    assert wave[1] == 0


@given(st.integers(-20, 120), st.integers(1, 60), st.integers(1, 60))
def test_the_tail_of_a_window_holds_no_other_samples(start, length, last):
    sound = Sound(np.arange(100.0), 10, start=5)
    bounds = np.array([[start], [start + length]]) / 10 + 5
    clip = Clips.cut([(sound, *bounds)], None).tail(last / 10)[0]
    expected = [i for i in range(100) if max(start, start + length - last) <= i < start + length]
    assert ([] if clip is None else clip[0].tolist()) == expected


def test_an_empty_file_is_an_empty_clip(tmp_path):
    soundfile.write(tmp_path / "empty.wav", np.empty((0, 2)), 44_100)
    assert Sound(tmp_path / "empty.wav").read(16_000)[0].shape == (0,)


def test_a_long_file_is_read_only_in_windows(tmp_path):
    path = tmp_path / "drive.wav"
    soundfile.write(path, np.zeros(100 * (LONGEST_SECONDS + 1)), 100)
    with pytest.raises(InputError, match=r"drive\.wav lasts 601 s.*600 s.*window"):
        Sound(path).read()
    assert Sound(path).covered().tolist() == [[0, 601]]
    assert len(Sound(path, span=(1, 601)).read()[0]) == 60_000


def test_a_bad_file_is_named(tmp_path):
    (tmp_path / "text.wav").write_text("no sound here")
    soundfile.write(tmp_path / "nan.wav", [0, np.nan], 8000, "FLOAT")
    torn = tmp_path / "torn.flac"
    soundfile.write(torn, np.random.default_rng(0).uniform(-1, 1, 50_000), 8000)
    torn.write_bytes(torn.read_bytes()[:30_000])
    causes = {
        "text.wav": "cannot be read",
        "torn.flac": "cannot be read",
        "nan.wav": "has samples that are NaN",
        "absent.wav": "does not exist",
    }
    for name, cause in causes.items():
        with pytest.raises(InputError, match=f"{name} {cause}"):
            Sound(tmp_path / name).read()


@pytest.mark.parametrize(
    ("sound", "cause"),
    [
        (Sound(np.zeros(10)), "needs its rate"),
        (Sound(np.zeros(10), 0), "needs its rate"),
        (Sound(np.zeros((2, 8000)), 8000), "a column per channel"),
        (Sound(np.array([100, -100], np.int64), 8000), "up to 32 bits"),
    ],
)
def test_a_bad_array_is_refused(sound, cause):
    with pytest.raises(InputError, match=cause):
        sound.read()


@pytest.mark.parametrize("channels", [1, 2, 6])
@pytest.mark.parametrize(("suffix", "subtype", "_"), [*FORMATS[:9], ("aiff", "PCM_24", 0)])
def test_lossless_files_equal_libsndfiles_samples_exactly(tmp_path, suffix, subtype, _, channels):
    path = tmp_path / f"noise.{suffix}"
    noise = np.random.default_rng(0).uniform(-1, 1, (20_001, channels))
    soundfile.write(path, noise, 11_025, subtype)
    expected = soundfile.read(path, dtype="float32", always_2d=True)[0].mean(axis=1)
    np.testing.assert_array_equal(Sound(path).read()[0], expected)
    assert Sound(path).covered().tolist() == [[0, 20_001 / 11_025]]
    for lo, hi in ((1, 50), (9000, 13_000), (19_000, 30_000), (40_000, 41_000)):
        part = Sound(path, span=(lo / 11_025, hi / 11_025)).read()[0]
        np.testing.assert_array_equal(part, expected[lo:hi])


def beeps(seconds):
    """Faint noise, with a tone that starts at each odd second."""
    time = np.arange(16_000 * seconds) / 16_000
    noise = np.random.default_rng(0).normal(0, 0.02, len(time)) * (time < 1)
    return noise + 0.5 * np.sin(2 * np.pi * 440 * time) * (time % 2 >= 1) * (time % 2 < 1.3)


def onset(clip):
    wave, rate = clip
    return np.argmax(np.abs(wave) > 0.25) / rate


@pytest.mark.parametrize(
    ("name", "codec", "container", "delay"),
    [
        ("a.m4a", "aac", {}, 0),
        ("a.webm", "libopus", {}, 0),
        ("live.webm", "libopus", {"live": "1"}, 0),
        # Without its first frame, nothing tells the encoder's delay.
        ("no_index.mp3", "libmp3lame", {"write_xing": "0"}, 1105 / 16_000),
    ],
)
def test_compressed_sound_is_whole_and_on_time(tmp_path, name, codec, container, delay):
    sound = Sound(write_sound(tmp_path / name, beeps(12), codec, **container), start=100)
    ((first, last),) = sound.covered()
    assert first == 100
    assert 112 - 1e-6 <= last < 112.03 + 2 * delay
    starts = 100 + np.arange(0.0, 12, 2)
    clips = list(Clips.cut([(sound, starts, starts + 2)], None))
    assert [len(wave) / rate for wave, rate in clips] == [2] * 6
    np.testing.assert_allclose([onset(clip) for clip in clips], 1 + delay, atol=0.002)


def test_a_videos_sound_and_frames_share_a_clock(tmp_path):
    path = write_video(tmp_path / "a.mkv", map(numbered, range(100)), sound=(beeps(3), 0.5))
    assert Frames.from_video(path).time[0] == 0
    assert Sound(path).covered()[0, 0] == pytest.approx(0.5, abs=0.07)
    assert onset(Sound(path, span=(0, 2)).read()) == pytest.approx(1.5, abs=0.002)
    assert onset(Sound(path, span=(1.2, 2)).read()) == pytest.approx(0.3, abs=0.002)
    with pytest.raises(InputError, match=r"mute\.mp4.*no audio track"):
        Sound(write_video(tmp_path / "mute.mp4", [numbered(0)])).covered()


@pytest.mark.parametrize("stated", [0, 4096, 2**31 - 1, 2**32 - 37])
def test_a_wav_whose_header_was_never_finished_is_whole(tmp_path, stated):
    path = tmp_path / "a.wav"
    soundfile.write(path, tone(8000, 3), 8000)
    expected, data = Sound(path).read()[0], bytearray(path.read_bytes())
    data[4:8], data[40:44] = struct.pack("<I", 36 + stated), struct.pack("<I", stated)
    path.write_bytes(data)
    assert Sound(path).covered().tolist() == [[0, 3]]
    np.testing.assert_array_equal(Sound(path).read()[0], expected)
    np.testing.assert_array_equal(Sound(path, span=(2, 3)).read()[0], expected[16_000:])


@pytest.mark.parametrize("tag", [b"LIST\4\0\0\0INFO", b"TAG" + b"x" * 125])
def test_a_tag_after_a_wavs_samples_is_no_sound(tmp_path, tag):
    soundfile.write(tmp_path / "a.wav", tone(8000), 8000)
    assert len(Sound((tmp_path / "a.wav").read_bytes() + tag).read()[0]) == 4000


@given(st.integers(-20, 60), st.integers(1, 60), st.integers(1, 60))
def test_the_windows_of_a_span_hold_nothing_outside_it(start, length, last):
    sound = Sound(np.arange(100.0), 10, start=5, span=(3, 7))
    assert sound.covered().tolist() == [[5, 9]]
    bounds = np.array([[start], [start + length]]) / 10 + 5
    clip = Clips.cut([(sound, *bounds)], None).tail(last / 10)[0]
    inside = range(max(start, start + length - last), start + length)
    assert ([] if clip is None else clip[0].tolist()) == [30 + i for i in inside if 0 <= i < 40]
