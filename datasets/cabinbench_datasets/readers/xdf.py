"""The Extensible Data Format of Lab Streaming Layer, read by pyxdf."""

from pathlib import Path
from typing import Any

import numpy as np

from cabinbench import Annotation, Channel, Contents, Reader
from cabinbench_datasets.readers.common import is_status, reading


class Xdf(Reader):
    """XDF: several streams, brought onto the recorder's clock. Marker streams are annotations."""

    suffixes = (".xdf", ".xdfz", ".xdf.gz")

    def read(self, path: Path) -> Contents:
        channels, notes = [], []
        with reading(path, "XDF"):
            import pyxdf

            streams = [stream for stream in pyxdf.load_xdf(path)[0] if len(stream["time_stamps"])]
            # Their order in the file is that in which they happened to connect.
            for stream in sorted(streams, key=_names):
                text = _first(stream["info"], "channel_format") == "string"
                if text or is_status(_first(stream["info"], "type")):
                    notes += [
                        Annotation(onset, 0.0, " ".join(map(str, sample)))
                        for onset, sample in zip(
                            stream["time_stamps"].tolist(), stream["time_series"]
                        )
                    ]
                else:
                    channels += _channels(stream)
        return Contents(channels, sorted(notes))


def _first(element: Any, *tags: str) -> Any:
    """Follow tags into pyxdf's form of XML, a dict of lists. What is absent is an empty text."""
    for tag in tags:
        element = ((element or {}).get(tag) or [""])[0]
    return element or ""


def _names(stream: dict[str, Any]) -> list[str]:
    return [name for tag in ("type", "name") if (name := _first(stream["info"], tag))]


def _channels(stream: dict[str, Any]) -> list[Channel]:
    info, names, time = stream["info"], _names(stream), stream["time_stamps"]
    rate, measured = float(_first(info, "nominal_srate") or 0), float(info["effective_srate"])
    if rate and measured and abs(measured / rate - 1) > 0.02:
        rate = float(f"{measured:.4g}")
    described = (_first(info, "desc", "channels") or {}).get("channel", [])
    channels = []
    for place, values in enumerate(np.asarray(stream["time_series"]).T):
        about = described[place] if place < len(described) else {}
        label = _first(about, "label") or f"{names[0] if names else 'channel'}_{place + 1}"
        status = is_status(label) or is_status(_first(about, "type"))
        unit = _first(about, "unit")
        channels.append(
            Channel(label, values, rate or None, unit, time=time, status=status, stream=names)
        )
    return channels
