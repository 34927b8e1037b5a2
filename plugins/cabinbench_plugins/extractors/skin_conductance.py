"""Measures of electrodermal activity."""

import numpy as np

from cabinbench import Extractor, Signals, Table
from cabinbench_plugins.extractors.parts import part_stats, with_parts
from cabinbench_plugins.preprocessors.eda import PARTS

RESOLUTION = 0.001  # µS; added before a logarithm is taken


class SkinConductance(Extractor):
    """The level and slope of skin conductance, and the count, amplitude and rise of its responses.

    It reads what `eda_parts` gives. `slope`, `responses` and `activity` (the sum of the amplitudes)
    are per minute. Drivers' responses differ in size by factors, so sizes also come as logarithms.
    """

    kinds = ("signal",)
    example_channels = tuple(f"hand_{part}" for part in PARTS)

    @np.errstate(invalid="ignore", divide="ignore")
    def transform(self, batch: Signals) -> Table:
        found: dict[str, np.ndarray] = {}
        for name in with_parts(batch, PARTS, "eda_parts"):
            tonic, phasic, amplitude, rise = (part_stats(batch, f"{name}_{p}") for p in PARTS)
            responses = amplitude.n / (tonic.n / batch.rate / 60)
            activity = responses * np.nan_to_num(amplitude.mean)
            found |= {
                f"{name}_level": tonic.mean,
                f"{name}_slope": 60 * tonic.slope,
                f"{name}_phasic_std": phasic.std,
                f"{name}_responses": responses,
                f"{name}_amplitude": amplitude.mean,
                f"{name}_rise_time": rise.mean,
                f"{name}_activity": activity,
                f"{name}_log_phasic_std": np.log(phasic.std + RESOLUTION),
                f"{name}_log_amplitude": np.log(amplitude.mean),
            }
        return Table(np.column_stack(list(found.values())), list(found))
