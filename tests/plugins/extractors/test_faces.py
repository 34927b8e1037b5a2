from collections import Counter
from copy import copy

import cv2
import numpy as np
import pytest
import torch
from sklearn.linear_model import LogisticRegression
from torch import nn

from cabinbench import Frames, Images, InputError, make
from cabinbench_datasets.public.fer2013 import Fer2013
from cabinbench_plugins.extractors.face_cnn.faces import Faces, prepare
from cabinbench_plugins.extractors.face_cnn.net import distort

SMALL = "face_cnn[size=16,width=4,batch_size=32,{}]"


def stripes(rows, seed):
    """Noisy pictures of several sizes, with stripes across or down."""
    rng = np.random.default_rng(seed)
    y, pictures = rng.integers(2, size=rows), []
    for label, size in zip(y, rng.integers(14, 40, rows)):
        wave = np.sin(np.linspace(0, 18, size) + rng.uniform(0, 6))
        picture = 128 + 60 * (wave[:, None] if label else wave) + rng.normal(0, 20, (size, size))
        pictures.append(picture.clip(0, 255).astype(np.uint8))
    return Images(pictures), y


@pytest.fixture(scope="module")
def fitted():
    cnn, (images, y) = make("extractor", SMALL.format("epochs=8")), stripes(200, 0)
    return cnn, images, cnn.fit(images, y).transform(images), y


def test_the_net_is_the_studys(fitted):
    cnn, _, table, _ = fitted
    layers = Counter(type(layer) for layer in cnn.net_.body)
    assert [layers[kind] for kind in (nn.Conv2d, nn.MaxPool2d, nn.Linear)] == [8, 4, 3]
    assert table.values.shape == (200, 32)


def test_its_features_tell_new_pictures_apart_each_on_its_own(fitted):
    cnn, _, table, y = fitted
    images, truth = stripes(60, 1)
    features = cnn.transform(images).values
    assert LogisticRegression().fit(table.values, y).score(features, truth) > 0.95
    alone = cnn.transform(images.take(np.array([9]))).values
    np.testing.assert_allclose(alone[0], features[9], atol=1e-4)


def test_a_face_and_its_mirror_image_have_the_same_features(fitted):
    cnn, *_ = fitted
    face = np.random.default_rng(0).integers(256, size=(16, 16), dtype=np.uint8)
    pair = Images([face, face[:, ::-1].copy()])
    plain, mirrored = copy(cnn).set_params(equalise="none").transform(pair).values
    np.testing.assert_allclose(plain, mirrored, atol=1e-5)


def test_several_frames_find_what_the_last_one_misses():
    images, y = stripes(60, 0)
    blank = np.full((16, 16), 128, dtype=np.uint8)
    video = Frames(np.arange(180.0), [each for p in images for each in (p, p, blank)], 1)
    windows = Images.cut([(video, video.time[::3], video.time[::3] + 3)], None)
    cnn = make("extractor", SMALL.format("epochs=8,frames=3")).fit(windows, y)
    features = cnn.transform(windows).values
    assert LogisticRegression().fit(features[:40], y[:40]).score(features[40:], y[40:]) > 0.9
    singly = copy(cnn).set_params(frames=1).transform(Images(video.pictures)).values
    np.testing.assert_allclose(features, singly.reshape(60, 3, -1).mean(axis=1), atol=1e-4)


def test_streaming_changes_nothing_but_what_is_kept():
    images, y = stripes(40, 0)
    assert len(Faces(images, 16, "clahe", memory_mb=0.001).kept) == 4
    cnns = (make("extractor", SMALL.format(f"epochs=2,memory_mb={mb}")) for mb in (10, 0.001))
    kept, streamed = (cnn.fit(images, y).transform(images).values for cnn in cnns)
    assert np.array_equal(kept, streamed)


def test_a_dim_colour_picture_becomes_a_grey_square_with_more_contrast():
    dim = np.random.default_rng(0).integers(20, 60, (60, 80, 1), dtype=np.uint8).repeat(3, axis=2)
    none, clahe, plain = (prepare(dim, 48, how) for how in ("none", "clahe", "plain"))
    assert none.shape == (48, 48) and none.mean() == pytest.approx(dim.mean(), abs=0.5)
    assert 1.5 * none.std() < clahe.std() < plain.std()


def test_distortion_mirrors_half_of_the_faces_and_upends_none():
    torch.manual_seed(0)
    faces = torch.zeros(400, 1, 16, 16)
    faces[..., :8, :8] = 10
    bright = (distort(faces)[:, 0] > 5).reshape(400, 2, 8, 2, 8).sum(dim=(2, 4))
    corners = np.bincount(bright.flatten(1).argmax(dim=1), minlength=4)
    assert min(corners[:2]) > 160 and sum(corners[2:]) < 12


def test_a_face_too_small_to_pool_is_refused():
    with pytest.raises(InputError, match=r"'size' of face_cnn must be .* 16"):
        make("extractor", "face_cnn[size=8]").fit(*stripes(4, 0))


def test_fer2013_reads_folders_and_the_table_alike(tmp_path):
    rows = [
        ("train", "angry", 0),
        ("train", "fear", 2),
        ("train", "sad", 4),
        ("test", "neutral", 6),
    ]
    lines = ["emotion,pixels,Usage"]
    for fold, name, number in rows:
        picture = np.full((48, 48), 30 * number, dtype=np.uint8)
        (folder := tmp_path / "folders" / fold / name).mkdir(parents=True)
        cv2.imwrite(str(folder / "1.jpg"), picture)
        usage = "Training" if fold == "train" else "PrivateTest"
        lines.append(f"{number},{' '.join(map(str, picture.flat))},{usage}")
    (tmp_path / "fer2013.csv").write_text("\n".join(lines))
    for path in tmp_path, tmp_path / "folders":
        samples = Fer2013(path=path).load()
        assert list(samples.index["label"]) == ["angry", "sad", "neutral"]
        assert list(samples.index["fold"]) == ["train", "train", "test"]
        assert [face[47, 47] for face in samples.modalities["face"]] == [0, 120, 180]


def test_fer2013_names_what_is_wrong(tmp_path):
    dataset = Fer2013(path=tmp_path)
    with pytest.raises(InputError, match="get it from Kaggle"):
        dataset.files()
    (tmp_path / "fer2013.csv").write_text("emotion,pixels,Usage\n0,1 2 3,Training\n")
    with pytest.raises(InputError, match="not the FER2013 table"):
        dataset.load()


@pytest.mark.real_data
def test_fer2013_has_four_classes_in_both_folds(data_root):
    samples = Fer2013(path=data_root / "fer2013").load()
    assert samples.index.groupby("fold")["label"].nunique().to_dict() == {"test": 4, "train": 4}
    assert samples.index["sample"].is_unique and samples.modalities["face"][0].shape == (48, 48)
