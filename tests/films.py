"""Audio and video files, written as devices write them."""

from fractions import Fraction

import av
import numpy as np

BITS = 8


def numbered(number):
    """A picture whose stripes spell its number, so that no codec can blur which one it is."""
    stripes = np.repeat([(number >> bit) % 2 * 255 for bit in range(BITS)], 8).astype(np.uint8)
    return np.tile(stripes[None, :, None], (32, 1, 3))


def number_of(pixels):
    return sum(int(pixels[:, 8 * bit + 4].mean() > 128) << bit for bit in range(BITS))


def write_video(path, pictures, times=None, rate=25, codec="libx264", sound=None, **how):
    """`sound` is a wave at 16 kHz and its first second. `options` go to the encoder."""
    pictures = list(pictures)
    with av.open(path, "w", options=how.get("container", {})) as file:
        track = file.add_stream(codec, rate, options=how.get("options", {}))
        encoder = track.codec_context
        encoder.height, encoder.width = pictures[0].shape[:2]
        encoder.pix_fmt = how.get("layout", "yuv420p")
        encoder.time_base = Fraction(1, rate if times is None else 1000)
        if "rotation" in how:
            track.set_display_rotation(how["rotation"])
        if sound:
            _write_track(file, "aac", *sound)
        for number, pixels in enumerate(pictures):
            layout = "gray16le" if pixels.dtype == np.uint16 else "rgb24"
            frame = av.VideoFrame.from_ndarray(pixels, layout)
            frame.time_base = encoder.time_base
            frame.pts = how.get("first", 0) + (
                number if times is None else round(1000 * times[number])
            )
            file.mux(track.encode(frame))
        file.mux(track.encode())
    return path


def write_sound(path, wave, codec, **container):
    with av.open(path, "w", options=container) as file:
        _write_track(file, codec, wave, 0)
    return path


def _write_track(file, codec, wave, start):
    track = file.add_stream(codec, 16_000, layout="mono")
    frame = av.AudioFrame.from_ndarray(wave.astype(np.float32)[None], "flt", "mono")
    frame.sample_rate, frame.time_base = 16_000, Fraction(1, 16_000)
    frame.pts = round(start * 16_000)
    file.mux([*track.encode(frame), *track.encode()])
