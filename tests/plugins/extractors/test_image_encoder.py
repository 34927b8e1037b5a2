"""`image_encoder` against transformers' own preprocessing and forward pass."""

import json

import numpy as np
import pytest
import torch
import transformers

from cabinbench import Frames, Images, InputError
from cabinbench_plugins.extractors.image_encoder import ImageEncoder

SMALL = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "patch_size": 8}
CONFIGS = {
    "dinov2": transformers.Dinov2Config(**SMALL, image_size=64),
    "registers": transformers.Dinov2WithRegistersConfig(**SMALL, image_size=64),
    "vit": transformers.ViTConfig(**SMALL, image_size=32, intermediate_size=16),
    "clip": transformers.CLIPConfig(
        vision_config={**SMALL, "image_size": 32, "intermediate_size": 16},
        text_config={"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1},
    ),
    "siglip": transformers.SiglipVisionConfig(**SMALL, image_size=32, intermediate_size=16),
    "resnet": transformers.ResNetConfig(embedding_size=8, hidden_sizes=[16, 16], depths=[1, 1]),
}
COLOURS = {"image_mean": [0.4, 0.5, 0.6], "image_std": [0.2, 0.25, 0.3]}
PICTURES = list(np.random.default_rng(0).integers(0, 256, (5, 32, 32, 3), dtype=np.uint8))


def save(folder, name):
    torch.manual_seed(0)
    net = transformers.AutoModel.from_config(CONFIGS[name]).eval()
    net.save_pretrained(folder)
    processor = transformers.ViTImageProcessorPil(do_resize=False, **COLOURS)
    processor.save_pretrained(folder)
    return getattr(net, "vision_model", net), processor


@pytest.mark.parametrize("layer", [1, 2, -1])
@pytest.mark.parametrize("name", CONFIGS)
def test_equals_transformers(tmp_path, name, layer):
    net, processor = save(tmp_path, name)
    with torch.no_grad():
        output = net(
            processor(PICTURES, return_tensors="pt").pixel_values, output_hidden_states=True
        )
    state = output.hidden_states[layer].numpy()
    if name == "resnet":
        expected = [state.mean(axis=(2, 3))]
    elif name == "siglip":
        expected = [output.pooler_output] * (layer != 1) + [state.mean(axis=1)]
    else:
        expected = [state[:, 0], state[:, -16:].mean(axis=1)]
    encoder = ImageEncoder(model=tmp_path, layers=(layer,), size=32, precision="float32")
    found = encoder.transform(Images(PICTURES)).values
    np.testing.assert_allclose(found, np.hstack(expected), atol=1e-4)


def test_several_frames_of_a_window_are_averaged(tmp_path):
    save(tmp_path, "vit")
    encoder = ImageEncoder(model=tmp_path, size=32, precision="float32")
    singly = encoder.transform(Images(PICTURES)).values
    video = Frames(np.arange(5.0), PICTURES, 1)
    windows = Images.cut([(video, np.array([0, 1]), np.array([4, 5]))], None)
    found = encoder.set_params(frames=2).transform(windows).values
    expected = [singly[[1, 3]].mean(axis=0), singly[[2, 4]].mean(axis=0)]
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_regions_mirrors_and_grey_pictures(tmp_path):
    save(tmp_path, "vit")
    grey = [picture[:20, :, 0] for picture in PICTURES]

    def values(pictures, **options):
        encoder = ImageEncoder(model=tmp_path, size=48, precision="float32", **options)
        return encoder.transform(Images(pictures)).values

    plain = values(grey)
    np.testing.assert_allclose(values([np.dstack([g] * 3) for g in grey]), plain, atol=1e-5)
    regions = values(grey, grid=2)[:, 16:].reshape(5, 16, 4)
    np.testing.assert_allclose(regions.mean(axis=2), plain[:, 16:], atol=1e-5)
    both = (plain + values([g[:, ::-1] for g in grey])) / 2
    np.testing.assert_allclose(values(grey, mirror=True), both, atol=1e-3)


def test_a_masked_autoencoder_sees_every_patch_in_its_place(tmp_path):
    config = transformers.ViTMAEConfig(**SMALL, image_size=32, intermediate_size=16)
    net = transformers.ViTMAEModel(config).eval()
    net.save_pretrained(tmp_path)
    processor = transformers.ViTImageProcessorPil(do_resize=False, **COLOURS)
    processor.save_pretrained(tmp_path)
    net.config.mask_ratio = 0.0
    with torch.no_grad():
        pixels = processor(PICTURES, return_tensors="pt").pixel_values
        output = net(pixels, output_hidden_states=True)
    patches = output.hidden_states[-1][:, 1:].take_along_dim(output.ids_restore[..., None], dim=1)
    encoder = ImageEncoder(model=tmp_path, size=32, grid=4, precision="float32")
    found = encoder.transform(Images(PICTURES)).values[:, 16:]
    np.testing.assert_allclose(found, patches.mT.flatten(1), atol=1e-4)


@pytest.mark.parametrize("kind", ["ViTImageProcessor", "MobileViTImageProcessor"])
def test_a_processor_that_states_no_mean_has_the_defaults_of_its_class(tmp_path, kind):
    net, _ = save(tmp_path, "vit")
    stated = {"image_processor_type": kind, "do_resize": False, "do_center_crop": False}
    (tmp_path / "preprocessor_config.json").write_text(json.dumps(stated))
    processor = transformers.AutoImageProcessor.from_pretrained(tmp_path)
    with torch.no_grad():
        pixels = processor(PICTURES, return_tensors="pt").pixel_values
        expected = net(pixels, output_hidden_states=True).hidden_states[-1][:, 0]
    encoder = ImageEncoder(model=tmp_path, size=32, precision="float32")
    found = encoder.transform(Images(PICTURES)).values[:, :16]
    np.testing.assert_allclose(found, expected, atol=1e-4)


def test_a_model_of_another_kind_is_refused(tmp_path):
    config = transformers.BertConfig(hidden_size=8, num_hidden_layers=1, num_attention_heads=1)
    transformers.BertModel(config).save_pretrained(tmp_path)
    with pytest.raises(InputError, match="needs a vision model"):
        ImageEncoder(model=tmp_path).transform(Images(PICTURES))
