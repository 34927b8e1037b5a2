import cv2
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from cabinbench import Context, Frames, InputError, preprocess
from cabinbench.contracts.report import Report
from cabinbench_plugins.preprocessors.face_track import FaceTrack
from cabinbench_plugins.preprocessors.face_track.mesh import Face
from cabinbench_plugins.preprocessors.face_track.nets import Square

real_data = pytest.mark.real_data


@pytest.fixture(scope="module")
def talk(data_root):
    """The frames of a `grid` video, by its name."""
    return lambda name: list(Frames.from_video(data_root / "grid" / f"{name}.mpg").pixels())


def frames(pictures, start=0.0, rate=25):
    return Frames(start + np.arange(len(pictures)) / rate, pictures, rate)


def tracked(pictures, **parameters):
    notes = []
    streams = FaceTrack(**parameters).transform(frames(pictures), Context(report=Report(notes)))
    return streams, notes


def crops(streams):
    return np.array(list(streams["face"].pixels()), dtype=float)


def placed(picture, scale, x, y, canvas):
    canvas, small = canvas.copy(), cv2.resize(picture, None, fx=scale, fy=scale)
    canvas[y : y + len(small), x : x + small.shape[1]] = small
    return canvas


def test_a_cut_and_its_points_agree():
    pixels = np.zeros((100, 120), dtype=np.uint8)
    pixels[38:43, 68:73] = 255
    square = Square(60 + 50j, 64 * np.exp(0.4j))
    weights = square.cut(pixels, 96).astype(float)
    y, x = (np.average(axis, weights=weights) + 0.5 for axis in np.indices(weights.shape))
    assert abs(square.point(x + 1j * y, 96) - (70.5 + 40.5j)) < 0.05


@pytest.mark.parametrize("seed", range(5))
def test_the_pose_is_the_rotation_of_the_head(seed):
    yaw, pitch, roll = np.random.default_rng(seed).uniform(-50, 50, 3)
    head = np.zeros((468, 3))
    head[[127, 356, 6]] = [-7, 0, 0], [7, 0, 0], [0, 0, -8]
    x, y, z = Rotation.from_euler("xyz", [-pitch, -yaw, roll], degrees=True).apply(head).T
    np.testing.assert_allclose(Face(x + 1j * y, z).pose, (yaw, pitch, roll), atol=1e-9)


def test_absent_or_damaged_nets_say_how_to_fetch_them(tmp_path, monkeypatch):
    monkeypatch.setenv("CABINBENCH_DATA", str(tmp_path))
    black = frames([np.zeros((8, 8), dtype=np.uint8)])
    with pytest.raises(InputError, match="is missing; run `cabinbench fetch face_models`"):
        preprocess("face_track", black)
    (tmp_path / "face_models").mkdir()
    (tmp_path / "face_models/face_detection_short_range.tflite").write_text("half a file")
    with pytest.raises(InputError, match="is damaged"):
        preprocess("face_track", black)
    with pytest.raises(InputError, match="has no area"):
        preprocess("face_track[region=[0.5,0,0.5,1]]", black)


@real_data
def test_a_turned_dark_or_small_face_gives_the_same_crop(talk):
    pictures = talk("lbax4n")[:12]
    plain = tracked(pictures)[0]
    turn = cv2.getRotationMatrix2D((180, 144), 20, 1)
    changes = {
        "turned": lambda p: cv2.warpAffine(p, turn, (360, 288)),
        "dark": lambda p: p // 6,
        "infrared": lambda p: cv2.cvtColor(p, cv2.COLOR_RGB2GRAY).astype(np.uint16) * 4,
        "small": lambda p: placed(p, 0.5, 900, 100, np.zeros((720, 1280, 3), np.uint8)),
    }
    grey = crops(plain).mean(axis=3).ravel()
    for name, change in changes.items():
        streams, notes = tracked(list(map(change, pictures)))
        assert not notes, name
        found = crops(streams).reshape(len(grey), -1).mean(axis=1)
        assert np.corrcoef(found, grey)[0, 1] > 0.85, name
        difference = (streams["head"].values - plain["head"].values).mean(axis=0)
        assert difference[2] == pytest.approx(-20 * (name == "turned"), abs=2), name
        assert np.abs(difference[3:5]).max() < 0.04, name


@real_data
def test_blinks_are_where_the_lids_shut_with_and_without_reuse(talk):
    # Model-labelled from the frames: the eyes are shut in frames 43 to 44 and 51 to 53.
    pictures = talk("bbaf2n")
    lazy, full = (tracked(pictures, reuse=reuse)[0] for reuse in (True, False))
    for streams in (lazy, full):
        middles = (streams["eye"].start + streams["eye"].end) / 2
        np.testing.assert_allclose(middles * 25, [43.5, 52], atol=1)
    errors = np.abs(lazy["head"].values - full["head"].values).mean(axis=0)
    assert (errors < [0.5, 0.5, 0.5, 0.02, 0.02, 0.02]).all()


@real_data
def test_a_frame_without_a_face_is_missing_and_counted(talk):
    pictures = talk("brbk7n")[:30]
    pictures[7:15] = np.random.default_rng(0).integers(256, size=(8, 288, 360, 3), dtype=np.uint8)
    streams, notes = tracked(pictures)
    lost = np.isnan(streams["head"].values).all(axis=1)
    assert np.flatnonzero(lost).tolist() == list(range(7, 15))
    np.testing.assert_array_equal(streams["face"].time, streams["head"].time[~lost])
    assert any("8 of 30 frames" in note for note in notes)


@real_data
def test_the_driver_is_followed_and_no_passenger_stands_in(talk):
    driver, passenger = talk("lbax4n")[0], talk("brbk7n")[0]
    alone = placed(passenger, 0.7, 10, 40, np.zeros((288, 640, 3), np.uint8))
    pictures = [placed(driver, 1, 280, 0, alone)] * 10 + [alone] * 30

    def shows(streams, picture):
        return np.abs(crops(streams) - crops(tracked([picture])[0])).mean() < 12

    streams, notes = tracked(pictures)
    assert len(streams["face"].time) == 10
    assert shows(streams, driver)
    assert any("several faces" in note for note in notes)
    streams, notes = tracked(pictures, region=(0, 0, 0.45, 1), crop_rate=5)
    np.testing.assert_allclose(streams["face"].time, np.arange(8) / 5)
    assert shows(streams, passenger)


@real_data
@pytest.mark.slow
@pytest.mark.parametrize("start", [0.0, 1.7e9 + 0.37])
def test_output_depends_only_on_the_declared_stretch(talk, start):
    pictures = [p for name in ("bbaf2n", "pwij3p", "sbwe5n") for p in talk(name)[::2]] * 3
    whole, track = frames(pictures, start, 12.5), FaceTrack()
    first, last = start + 19.3, start + 23.3
    kept = np.flatnonzero(
        (whole.time >= first - track.memory) & (whole.time <= last + track.lookahead)
    )
    part = Frames(whole.time[kept], [pictures[at] for at in kept], whole.rate)

    def inside(streams):
        head, eye, face = (streams[name] for name in ("head", "eye", "face"))
        return (
            head.values[(head.time >= first) & (head.time <= last)].tolist(),
            [(s, e) for s, e in zip(eye.start, eye.end) if e >= first and s <= last],
            [crop for at, crop in zip(face.time, face.pictures) if first <= at <= last],
        )

    expected = inside(track.transform(whole))
    assert all(expected)
    assert inside(track.transform(part)) == expected


@real_data
def test_the_drawn_face_is_tracked_and_blinks_so_that_its_check_can_fail():
    streams = FaceTrack().transform(FaceTrack().specimen(4))
    assert (len(streams["face"].time), len(streams["eye"].start)) == (40, 2)


@real_data
def test_no_frames_and_tiny_pictures_give_empty_streams():
    for pictures in ([], [np.zeros((1, 500), dtype=np.uint8)]):
        streams = tracked(pictures)[0]
        assert (len(streams["face"].time), len(streams["eye"].start)) == (0, 0)
        assert streams["head"].values.shape == (len(pictures), 6)
