"""Conversion between units that differ only in their prefix, such as mV and µV."""

import re

POWERS = {"p": -12, "n": -9, "u": -6, "m": -3, "c": -2, "": 0, "k": 3, "M": 6}
POWERS |= {"nano": -9, "micro": -6, "milli": -3, "kilo": 3}
BASES = {"v": "V", "volt": "V", "siemens": "S", "mho": "S", "ohm": "Ω", "ohms": "Ω", "volts": "V"}
BASES |= {"pa": "Pa", "hz": "Hz", "ω": "Ω"}
SYMBOLS = ("S", "A", "T", "T/m", "m", "s", "g", "N", "W")
# The units that these sensors' thresholds are in.
OF_SENSORS = {"eeg": "µV", "eda": "µS"}


def usual(unit: str, sensor: str | None) -> str:
    """Return the unit that a sensor is measured in, if `unit` converts to it; else `unit`."""
    wanted = OF_SENSORS.get(sensor or "", unit)
    return unit if factor(unit, wanted) is None else wanted


def factor(unit: str, wanted: str) -> float | None:
    """Return what turns values in `unit` into values in `wanted`; None if nothing does."""
    (power, base), (wanted_power, wanted_base) = _parts(unit), _parts(wanted)
    return 10.0 ** (power - wanted_power) if base == wanted_base else None


def _parts(unit: str) -> tuple[int, str]:
    """Split a unit into its power of ten and its base."""
    # The micro sign comes in many encodings, and no other prefix is outside ASCII.
    unit = re.sub(r"^([^\0-\x7fΩ]+|U)(?=[VvS]$)", "u", unit.replace(" ", ""))
    for prefix, power in POWERS.items():
        head, rest = unit[: len(prefix)], unit[len(prefix) :]
        prefixed = prefix == (head.lower() if len(prefix) > 1 else head)
        if prefixed and (rest in SYMBOLS or rest.lower() in BASES):
            return power, BASES.get(rest.lower(), rest)
    return 0, re.sub(r"[^\0-\x7f]|^deg(rees?)?(?=[cf]$)", "", unit.lower())
