"""`face_track` beside MediaPipe's face mesh on the ten `grid` videos, as they are and made harder.

MediaPipe installs its own OpenCV, so it gets an environment of its own:

    python -m venv peer && peer/bin/pip install mediapipe==0.10.21
    python benchmarks/face.py peer/bin/python

Both are timed on decoded frames, with their nets loaded. Landmarks are compared with those that
MediaPipe finds in the unchanged frames, as a share of the distance between the eyes' centres.
"""

import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from cabinbench import Frames, data_folder
from cabinbench_plugins.preprocessors.face_track import FaceTrack
from cabinbench_plugins.preprocessors.face_track.nets import load_nets
from cabinbench_plugins.preprocessors.face_track.tracker import Tracker
from timing import compare, timed

RATE, REPEATS = 25, 3
PEER = """
import sys, time, mediapipe, numpy as np
clips, found = np.load(sys.argv[1]), {}
for name, refine in (("plain", False), ("refined", True)):
    with mediapipe.solutions.face_mesh.FaceMesh(refine_landmarks=refine) as mesh:
        times = []
        for _ in range(int(sys.argv[3])):
            results, seconds = [], 0
            for clip in clips:
                mesh.reset()
                mesh.process(0 * clip[0])  # the nets load here, off the clock
                start = time.perf_counter()
                results += [mesh.process(frame) for frame in clip]
                seconds += time.perf_counter() - start
            times.append(seconds)
    marks = [result.multi_face_landmarks[0].landmark[:468] for result in results]
    height, width = clips.shape[2:4]
    found[name] = [[complex(p.x * width, p.y * height) for p in face] for face in marks]
    found[name + " seconds"] = min(times)
np.savez(sys.argv[2], **found)
"""
Change = tuple[Callable[[np.ndarray], np.ndarray], np.ndarray]


def moved(matrix: np.ndarray, size: tuple[int, int]) -> Change:
    return partial(cv2.warpAffine, M=matrix, dsize=size), matrix


def darkened(frame: np.ndarray) -> np.ndarray:
    """A fifth of the light, with a sensor's noise."""
    return (frame / 5 + NOISE.normal(0, 1.5, frame.shape)).clip(0, 255).astype(np.uint8)


NOISE, SAME = np.random.default_rng(0), np.eye(2, 3)
CHANGES: dict[str, Change] = {
    "unchanged": (np.asarray, SAME),
    "grey": (partial(cv2.cvtColor, code=cv2.COLOR_RGB2GRAY), SAME),
    "darkened": (darkened, SAME),
    "turned 20°": moved(cv2.getRotationMatrix2D((180, 144), 20, 1), (360, 288)),
    "in 720p": moved(np.array([[1.0, 0, 800], [0, 1, 90]]), (1280, 720)),
    "half size in 720p": moved(np.array([[0.5, 0, 300], [0, 0.5, 400]]), (1280, 720)),
}


def landmarks(clips: np.ndarray, change: Change) -> np.ndarray:
    """Frames × 468 points in the unchanged frames' coordinates; NaN where no face was found."""
    found = []
    for clip in clips:
        tracker = Tracker(load_nets())
        for number, frame in enumerate(clip):
            seen = tracker.follow(number / RATE, change[0](frame))
            found.append(seen.face.points if seen else np.full(468, np.nan))
    points, (across, down) = np.array(found), cv2.invertAffineTransform(change[1])
    x, y = (a * points.real + b * points.imag + c for a, b, c in (across, down))
    return x + 1j * y


def error(ours: np.ndarray, theirs: np.ndarray) -> str:
    eyes = abs(theirs[:, [33, 133]].mean(axis=1) - theirs[:, [263, 362]].mean(axis=1))
    shares = abs(ours - theirs).mean(axis=1) / eyes
    return f"{np.nanmean(shares):.1%} (worst frame {np.nanmax(shares):.1%})"


def track(tracker: FaceTrack, clips: np.ndarray) -> None:
    for clip in clips:
        tracker.transform(Frames(np.arange(len(clip)) / RATE, list(clip), RATE))


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    files = sorted(data_folder("grid").glob("*.mpg"))
    clips = np.array([list(Frames.from_video(file).pixels()) for file in files])
    with tempfile.TemporaryDirectory() as folder:
        given, taken = Path(folder, "clips.npy"), Path(folder, "peer.npz")
        np.save(given, clips)
        line = [sys.argv[1], "-c", PEER, given, taken, str(REPEATS)]
        subprocess.run(line, check=True, stderr=subprocess.DEVNULL)
        peer = dict(np.load(taken))
    for name, change in CHANGES.items():
        ours = landmarks(clips, change)
        print(
            f"{name}: a face in {np.isfinite(ours[:, 0]).sum()} of {len(ours)} frames; "
            f"{error(ours, peer['plain'])} from MediaPipe, "
            f"{error(ours, peer['refined'])} from it with refined eyelids"
        )
    for reuse in (True, False):
        ours = timed(partial(track, FaceTrack(reuse=reuse), clips), REPEATS)[0]
        for name in ("plain", "refined"):
            work = f"face_track[reuse={str(reuse).lower()}], {clips[..., 0, 0, 0].size} frames"
            compare(work, ours, f"MediaPipe, {name},", float(peer[f"{name} seconds"]))


if __name__ == "__main__":
    main()
