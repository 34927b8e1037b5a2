"""The methods of the four studies, on any dataset.

A stream that a study had nothing like keeps its default extractor.
"""

from cabinbench import Profile, Recipe, StreamProfile
from cabinbench_plugins.recipes.sensors import channels_of, is_raw_signal, on_channels, only_channel

CONTROLS = ("steering", "throttle", "brake")


class AngerStudy(Recipe):
    """Principal components of the driving, a CNN on faces, stacking, and a deep ELU net."""

    def extractor(self, stream: StreamProfile, dataset: Profile) -> str:
        if is_raw_signal(stream):
            if not only_channel("speed", stream):
                return "window_stats+pca"
            lacking = ",".join(f"{c}=none" for c in CONTROLS if not only_channel(c, stream))
            return f"driving_summary[{lacking}]+pca"
        return {"image": "face_cnn", "table": "pca"}.get(stream.kind, "default")

    def stages(self, dataset: Profile) -> dict[str, str]:
        return {"fusion": "stacking", "classifier": "deep_elu"}


class AngerIntensityStudy(Recipe):
    """EEG wavelet power and signals' means and spreads, mutual information, SFFS and an LS-SVM."""

    def extractor(self, stream: StreamProfile, dataset: Profile) -> str:
        if (electrodes := channels_of("eeg", stream)) and (stream.rate or 0) >= 70:
            return on_channels("eeg_wavelet", electrodes, stream.channels)
        if not is_raw_signal(stream):
            return "default"
        has_controls = any(only_channel(control, stream) for control in CONTROLS)
        return f"window_stats[stats=[mean,std{',rate_std' * has_controls}]]"

    def stages(self, dataset: Profile) -> dict[str, str]:
        return {"selector": "mi[k=35]+sffs[max_features=12]", "classifier": "lssvm"}


class DistractionStudy(Recipe):
    """Signals' statistics, steering reversals and eye events, backward selection, and a forest.

    The study had 47 features. Of more than that, the search starts from the 47 most informative.
    """

    def extractor(self, stream: StreamProfile, dataset: Profile) -> str:
        if not is_raw_signal(stream):
            return "default"
        # Reversals are counted below 2 Hz.
        steers = only_channel("steering", stream) and (stream.rate or 0) > 4
        return "window_stats&steering_reversals" if steers else "window_stats"

    def stages(self, dataset: Profile) -> dict[str, str]:
        return {
            "selector": "mi[k=47]+sbs[min_features=6]",
            "classifier": "forest[n_estimators=300]",
        }


class FatigueStudy(Recipe):
    """864 speech features, manifold transfer to the unlabelled test side, and an SVM.

    Where the dataset has domains, each is standardised first. Its rows are transductive.
    """

    def extractor(self, stream: StreamProfile, dataset: Profile) -> str:
        return "speech864" if stream.kind == "audio" else "default"

    def stages(self, dataset: Profile) -> dict[str, str]:
        first = "per_domain+" if dataset.domains > 1 else ""
        return {"adapter": f"{first}manifold_transfer", "classifier": "svm"}
