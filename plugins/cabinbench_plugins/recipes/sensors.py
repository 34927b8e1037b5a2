"""Telling what a signal measures, from its declared sensor or else from its names."""

import json
import re
from collections.abc import Sequence

from cabinbench import StreamProfile

# The sites of the 10-20 system and its extensions, such as Fp1, Cz and TP10.
ELECTRODE = r"(fp|af|fc|ft|cp|tp|po|[fctpo])(z|[1-9]|10)"
# Patterns for a whole word in the name of a channel or a modality.
WORDS = {
    "ecg": r"(ecg|ekg)[a-z]?\d*",
    "ppg": r"(ppg|bvp|pleth)\d*",
    "eda": r"(eda|gsr)\d*",
    "respiration": r"(resp|rsp|respiration)\d*",
    "eeg": rf"eeg\d*|{ELECTRODE}",
}
# In Hz. A slower signal of that name holds something derived, such as a heart rate.
LOWEST_RATE = {"ecg": 50, "ppg": 15, "eda": 2, "respiration": 4, "eeg": 60}


def channels_of(sensor: str, stream: StreamProfile) -> list[str]:
    """Return the channels that hold this sensor's raw signal."""
    if stream.kind != "signal" or (stream.rate or 0) < LOWEST_RATE[sensor]:
        return []
    return [name for name in stream.channels if sensor_of(name, stream) == sensor]


def only_channel(start: str, stream: StreamProfile) -> str | None:
    """Return the channel whose name starts with this word, if there is just one."""
    found = [name for name in stream.channels if name.lower().startswith(start)]
    return found[0] if len(found) == 1 else None


def is_raw_signal(stream: StreamProfile) -> bool:
    return stream.kind == "signal" and not stream.preprocessors


def on_channels(extractor: str, channels: Sequence[str], every: Sequence[str] = ()) -> str:
    """Return the extractor's text with these channels named, unless they are `every` one."""
    if list(channels) == list(every):
        return extractor
    named = f"channels={json.dumps(list(channels), ensure_ascii=False)}]"
    return f"{extractor[:-1]},{named}" if extractor.endswith("]") else f"{extractor}[{named}"


def sensor_of(channel: str, stream: StreamProfile) -> str | None:
    """Return a channel's sensor. Its name decides first: a file of EEG often has an ECG too."""
    own, whole = _named_sensor(channel), stream.sensor or _named_sensor(stream.modality)
    # In a modality of another sensor, a name such as C3 or P1 is no electrode.
    return whole or own if own in (None, "eeg") else own


def _named_sensor(name: str) -> str | None:
    words = re.findall(r"[a-z0-9]+", name.lower())
    fitting = (s for s, pattern in WORDS.items() if any(re.fullmatch(pattern, w) for w in words))
    return next(fitting, None)
