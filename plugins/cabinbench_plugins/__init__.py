"""The built-in components. They arrive through the same hooks as anyone else's."""

from cabinbench import Register, RegisterDefaults, hookimpl

PREPROCESSORS = {
    "filter": "filters:Filter",
    "resample": "filters:Resample",
    "ecg_beats": "ecg:EcgBeats",
    "ppg_beats": "ppg:PpgBeats",
    "eda_parts": "eda:EdaParts",
    "breaths": "breaths:Breaths",
    "rereference": "eeg:Rereference",
    "artefacts": "eeg:Artefacts",
    "gaze_events": "gaze:GazeEvents",
    "face_track": "face_track:FaceTrack",
}
PROTOCOLS = {
    "subject": "BySubject",
    "loso": "EachSubject",
    "official": "Official",
    "recording": "ByRecording",
    "domain": "ByDomain",
    "random": "AtRandom",
}
KIND_EXTRACTORS = {
    "table": "identity",
    "signal": "window_stats",
    "events": "eye_events",
    "audio": "speech864",
    "image": "face_cnn",
}
EXTRACTORS = {
    "identity": "identity:Identity",
    "window_stats": "window_stats:WindowStats",
    "dynamics": "dynamics:Dynamics",
    "drift": "drift:Drift",
    "minirocket": "minirocket:MiniRocket",
    "eye_events": "eye_events:EyeEvents",
    "steering_reversals": "steering_reversals:SteeringReversals",
    "eeg_wavelet": "eeg_wavelet:EegWavelet",
    "driving_summary": "driving_summary:DrivingSummary",
    "lane_keeping": "lane_keeping:LaneKeeping",
    "hrv": "hrv:Hrv",
    "skin_conductance": "skin_conductance:SkinConductance",
    "breathing": "breathing:Breathing",
    "band_power": "band_power:BandPower",
    "covariance": "covariance:Covariance",
    "cospectra": "cospectra:Cospectra",
    "heartbeat": "heartbeat:Heartbeat",
    "gaze_spread": "gaze_spread:GazeSpread",
    "eye_closure": "eye_closure:EyeClosure",
    "pca": "pca:Pca",
    "face_cnn": "face_cnn:FaceCnn",
    "speech864": "speech864:Speech864",
    "whisper": "whisper:Whisper",
    "image_encoder": "image_encoder:ImageEncoder",
}
ADAPTERS = {
    "per_domain": "standardise:PerDomain",
    "per_subject": "standardise:PerSubject",
    "relative": "relative:Relative",
    "baseline": "standardise:Baseline",
    "coral": "coral:Coral",
    "manifold_transfer": "transfer:ManifoldTransfer",
    "jda": "transfer:Jda",
    "tca": "transfer:Tca",
}
SELECTORS = {
    "mi": "mi:MutualInformation",
    "sfs": "sequential:Sfs",
    "sbs": "sequential:Sbs",
    "sffs": "sequential:Sffs",
}
FUSIONS = {
    "concat": "concat:Concat",
    "stacking": "stacking:Stacking",
    "late": "late:Late",
    "gated": "gated:Gated",
}
CLASSIFIERS = {
    "logistic": "logistic:Logistic",
    "svm": "svm:Svm",
    "forest": "forest:Forest",
    "boosting": "boosting:Boosting",
    "ensemble": "ensemble:Ensemble",
    "portfolio": "portfolio:Portfolio",
    "additive": "additive:Additive",
    "lda": "lda:Lda",
    "lssvm": "lssvm:Lssvm",
    "gpc": "gpc:Gpc",
    "argmax": "argmax:Argmax",
    "mlp": "mlp:Mlp",
    "deep_elu": "deep_elu:DeepElu",
    "cnn1d": "cnn1d:Cnn1d",
    "fuzzy_svm": "fuzzy_svm:FuzzySvm",
    "s3vm": "s3vm:S3vm",
    "arsvm": "arsvm:Arsvm",
    "cluster_refine": "cluster_refine:ClusterRefine",
}
RECIPES = {
    "auto": "auto:Auto",
    "anger_study": "studies:AngerStudy",
    "anger_intensity_study": "studies:AngerIntensityStudy",
    "distraction_study": "studies:DistractionStudy",
    "fatigue_study": "studies:FatigueStudy",
}


def _register(register: Register, folder: str, targets: dict[str, str]) -> None:
    for name, target in targets.items():
        register(name, f"{__name__}.{folder}.{target}")


@hookimpl
def register_defaults(register: RegisterDefaults) -> None:
    for kind, extractor in KIND_EXTRACTORS.items():
        register(kind, extractor=extractor)
    register("ecg", preprocess="ecg_beats")
    register("ppg", preprocess="ppg_beats")
    register("eda", preprocess="eda_parts")
    register("respiration", preprocess="breaths")
    register("eeg", preprocess="filter[low=1,high=40]+artefacts", extractor="band_power")
    register("gaze", preprocess="gaze_events")
    register("face", preprocess="face_track")


@hookimpl
def register_preprocessors(register: Register) -> None:
    _register(register, "preprocessors", PREPROCESSORS)


@hookimpl
def register_protocols(register: Register) -> None:
    for name, target in PROTOCOLS.items():
        register(name, f"{__name__}.protocols:{target}")


@hookimpl
def register_extractors(register: Register) -> None:
    _register(register, "extractors", EXTRACTORS)


@hookimpl
def register_adapters(register: Register) -> None:
    _register(register, "adapters", ADAPTERS)


@hookimpl
def register_selectors(register: Register) -> None:
    _register(register, "selectors", SELECTORS)


@hookimpl
def register_fusions(register: Register) -> None:
    _register(register, "fusions", FUSIONS)


@hookimpl
def register_classifiers(register: Register) -> None:
    from cabinbench_plugins.classifiers import stock

    _register(register, "classifiers", CLASSIFIERS)
    stock.register_all(register)


@hookimpl
def register_recipes(register: Register) -> None:
    _register(register, "recipes", RECIPES)
