"""The extractors that `auto` gives a stream."""

from importlib.util import find_spec
from math import inf

from cabinbench import Profile, StreamProfile
from cabinbench_plugins.recipes.sensors import channels_of, on_channels, sensor_of

WHISPER_SMALL = "whisper[revision=973afd24965f72e36ca33b3055d56a652f456b4d"
WIDER = "layers=[2,3,4,5,6,7,8,9,10],speeds=[0.88,1,1.12]"
WHISPER_MEDIUM = (
    "whisper[model=openai/whisper-medium,revision=abdf7c39ab9d0397620ccaea8974cc764cd0953e,"
    "layers=[6,8,10,12,14,16,18]]"
)
SIGLIP = (
    "image_encoder[model=google/siglip-base-patch16-224,layers=[11],"
    "revision=7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed]"
)
# By kind and effort.
ENCODERS = {
    "audio": {
        "fast": "whisper[model=openai/whisper-tiny]",
        "default": f"{WHISPER_SMALL}]",
        "best": f"{WHISPER_SMALL},{WIDER}]&{WHISPER_MEDIUM}",
    },
    "image": {"fast": "image_encoder", "default": SIGLIP, "best": f"image_encoder&{SIGLIP}"},
}
# For the signal that a preprocessor gives: its own measures, and the channels that are waves.
DERIVED = {
    "eda_parts": ("skin_conductance", ("*_tonic", "*_phasic")),
    "breaths": ("breathing", ("*_wave",)),
    "gaze_events": ("gaze_spread", ()),
    "face_track": ("eye_closure", ()),
}
FAST = 100  # Hz; from here, a signal of no known sensor may be an EEG or an ECG
MOST_LEADS, MOST_ELECTRODES, MOST_COUPLED = 3, 32, 8
# A window of so many points is described again at a rate so many times lower.
LONG, SLOWER = 256, 8
# An extractor that learns is handed all of a fold's training windows at once.
MOST_POINTS = 1e8


def encoder(stream: StreamProfile, effort: str) -> str | None:
    """Return the pretrained encoders of a stream, if it has any and their extra is installed."""
    return ENCODERS.get(stream.kind, {}).get(effort) if find_spec("transformers") else None


def of_signal(stream: StreamProfile, dataset: Profile, history: float | None) -> list[str]:
    """Return the extractors of a signal: the measures of its sensor, and its dynamics."""
    derived = next((DERIVED[name] for name in stream.preprocessors if name in DERIVED), None)
    if derived:
        measures, waves = [derived[0]], derived[1]
    else:
        measures = [*_of_brain(stream, dataset), *of_waves(stream, dataset), *_of_heart(stream)]
        waves = ()
    general = _dynamics(stream, dataset) + ([f"drift[history={history:g}]"] if history else [])
    return [*measures, *(on_channels(text, waves) for text in general)]


def has_spectra_or_beats(stream: StreamProfile, dataset: Profile) -> bool:
    """Whether a stream gets the measures of an EEG or an ECG, whose blocks differ in kind."""
    return stream.kind == "signal" and bool(_of_brain(stream, dataset) or _of_heart(stream))


def of_waves(stream: StreamProfile, dataset: Profile) -> list[str]:
    """Return `minirocket` for an EEG, unless the dataset is too large for it."""
    if stream.kind != "signal" or not _of_brain(stream, dataset):
        return []
    seconds = dataset.samples * min(dataset.step or inf, dataset.window or inf)
    if not seconds * (stream.rate or inf) * len(stream.channels) <= MOST_POINTS:
        return []
    electrodes = channels_of("eeg", stream) or _unknown(stream)
    return [on_channels("minirocket[rate=256]", electrodes, stream.channels)]


def _dynamics(stream: StreamProfile, dataset: Profile) -> list[str]:
    if len(stream.channels) > MOST_COUPLED:
        return ["dynamics[parts=[level,spread,change,shape,rhythm]]"]
    rate = stream.rate or 0
    if rate * (dataset.window or 0) >= LONG:
        return ["dynamics", f"dynamics[rate={rate / SLOWER:.2g},parts=[change,shape,rhythm]]"]
    # Among few points, one outlier sways every moment.
    return ["dynamics", "dynamics[squash=1,parts=[level,spread]]"]


def _of_brain(stream: StreamProfile, dataset: Profile) -> list[str]:
    electrodes = channels_of("eeg", stream) or _unknown(stream)
    if not electrodes or (dataset.window or 1) < 1:
        return []
    covaried = 1 < len(electrodes) <= MOST_ELECTRODES
    texts = ["band_power", "cospectra"] if covaried else ["band_power"]
    return [on_channels(text, electrodes, stream.channels) for text in texts]


def _of_heart(stream: StreamProfile) -> list[str]:
    leads = channels_of("ecg", stream)[:MOST_LEADS]
    if not leads and len(stream.channels) <= MOST_LEADS:
        leads = _unknown(stream)
    return [on_channels("heartbeat", leads, stream.channels)] if leads else []


def _unknown(stream: StreamProfile) -> list[str]:
    """Return the channels of a fast signal if none of them tells its sensor."""
    named = any(sensor_of(channel, stream) for channel in stream.channels)
    return [] if named or (stream.rate or 0) < FAST else list(stream.channels)
