"""Reading a video's windows in shuffled order, beside a bare PyAV pass; and clips beside soundfile.

`python benchmarks/video.py 30` takes a 30-minute file. The default is 1 minute.
"""

import subprocess
import sys
import tempfile
from collections import deque
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
import soundfile

from cabinbench import Frames, Images, Sound, data_folder
from timing import compare, timed

RATE, LOOP_SECONDS, CHUNK = 25, 10, 512
PEAK = """
import resource, sys, video
video.windows(video.Path(sys.argv[1]), 1.0)
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)
"""


def film(path: Path, minutes: float) -> None:
    """Write a panning 720p texture in H.264, by repeating ten encoded seconds."""
    noise = np.random.default_rng(0).integers(256, size=(120, 220, 3), dtype=np.uint8)
    scene = cv2.resize(noise, (1760, 960), interpolation=cv2.INTER_CUBIC)
    with av.open(path, "w") as file:
        track = file.add_stream("libx264", RATE, options={"preset": "veryfast", "g": "250"})
        track.codec_context.width, track.codec_context.height = 1280, 720
        packets = []
        for at in range(RATE * LOOP_SECONDS):
            packets += track.encode(av.VideoFrame.from_ndarray(scene[at // 2 :, at:][:720, :1280]))
        stored = [(bytes(p), p.pts, p.dts, p.is_keyframe) for p in [*packets, *track.encode()]]
        for first in range(0, round(minutes * 60 * RATE), len(stored)):
            for data, pts, dts, is_key in stored:
                packet = av.Packet(data)
                packet.stream, packet.time_base = track, Fraction(1, RATE)
                packet.pts, packet.dts, packet.is_keyframe = first + pts, first + dts, is_key
                file.mux(packet)


def bare(path: Path, every: int | None = None) -> None:
    """Decode every frame, and turn one in `every` into an array."""
    with av.open(path) as file:
        for number, frame in enumerate(file.decode(video=0)):
            if every and number % every == every - 1:
                frame.to_ndarray(format="rgb24")


def windows(path: Path, step: float) -> None:
    """As a run does: chunks of windows, each shuffled, then three of them again alone."""
    path.touch()  # so that nothing is remembered from the last repeat
    frames, rng = Frames.from_video(path), np.random.default_rng(0)
    ends = np.arange(step, frames.covered()[-1, 1] + step / 2, step)
    for chunk in np.array_split(ends, -(-len(ends) // CHUNK)):
        batch = Images.cut([(frames, chunk - step, chunk)], None)
        order = rng.permutation(len(batch))
        deque(batch.take(order), maxlen=0)
        for row in order[:3]:
            batch.take(np.array([row]))[0]


def clips(name: str, pattern: str) -> None:
    files = sorted(data_folder(name).rglob(pattern))[:300]
    ours, waves = timed(lambda: [Sound(file).read()[0] for file in files], 3)
    theirs, read = timed(
        lambda: [soundfile.read(file, dtype="float32", always_2d=True)[0] for file in files], 3
    )
    equal = all(np.array_equal(a, b.mean(axis=1)) for a, b in zip(waves, read))
    compare(f"{len(files)} clips, {pattern}", ours, "soundfile", theirs, f"Equal: {equal}.")


def main() -> None:
    minutes = float(sys.argv[1]) if sys.argv[1:] else 1
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "drive.mp4")
        film(path, minutes)
        theirs = timed(lambda: bare(path))[0]
        for step in (5, 1, 0.2):
            ours = timed(lambda step=step: windows(path, step))[0]
            compare(f"{minutes:g} min of 720p, step {step} s", ours, "a bare pass", theirs)
        ours = timed(lambda: deque(Frames.from_video(path).pixels(), maxlen=0))[0]
        compare("every frame", ours, "a pass to arrays", timed(lambda: bare(path, 1))[0])
        line = [sys.executable, "-c", PEAK, path]
        peak = subprocess.check_output(line, cwd=Path(__file__).parent, text=True)
        print(f"Peak memory at a step of 1 s: {float(peak):.0f} MB")
    clips("emodb", "*.wav")
    clips("ravdess", "*.flac")


if __name__ == "__main__":
    main()
