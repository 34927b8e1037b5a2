"""The built-in datasets: public sets, users' own files, and simulators."""

from cabinbench import Register, hookimpl

DATASETS = {
    "sim1": "public.sim1:Sim1",
    "sim1_texting": "public.sim1:Sim1Texting",
    "uta_rldd": "public.uta_rldd:UtaRldd",
    "muse": "public.muse:Muse",
    "drivedb": "public.drivedb:Drivedb",
    "advitam": "public.advitam:Advitam",
    "fer2013": "public.fer2013:Fer2013",
    "ravdess": "public.ravdess:Ravdess",
    "emodb": "public.emodb:Emodb",
    "cross_corpus": "public.cross_corpus:CrossCorpus",
    "table": "own.table:TableDataset",
    "files": "own.files:Files",
    "recordings": "own.recordings:Recordings",
    "distraction_sim": "simulated.distraction:DistractionSim",
    "anger_intensity_sim": "simulated.anger_intensity:AngerIntensitySim",
    "anger_sim": "simulated.anger:AngerSim",
    "fatigue_sim": "simulated.fatigue:FatigueSim",
}
READERS = {
    "delimited": "Delimited",
    "workbook": "Tables",
    "edf": "Edf",
    "wfdb": "Wfdb",
    "brainvision": "BrainVision",
    "eeglab": "Eeglab",
    "fif": "Fif",
    "xdf": "Xdf",
    "mat": "Matlab",
    "numpy": "Numpy",
    "e4": "EmpaticaE4",
    "opensignals": "OpenSignals",
    "eyelink": "EyeLink",
    "audio": "Audio",
    "video": "Video",
    "picture": "Picture",
}


@hookimpl
def register_datasets(register: Register) -> None:
    for name, target in DATASETS.items():
        register(name, f"{__name__}.{target}")


@hookimpl
def register_readers(register: Register) -> None:
    for name, target in READERS.items():
        register(name, f"{__name__}.readers:{target}")
