"""The built-in file formats. Importing them all here makes their code part of a dataset's key."""

from cabinbench_datasets.readers.arrays import Matlab as Matlab, Numpy as Numpy
from cabinbench_datasets.readers.edf import Edf as Edf
from cabinbench_datasets.readers.eeg import BrainVision as BrainVision, Eeglab as Eeglab, Fif as Fif
from cabinbench_datasets.readers.empatica import EmpaticaE4 as EmpaticaE4
from cabinbench_datasets.readers.eyelink import EyeLink as EyeLink
from cabinbench_datasets.readers.media import Audio as Audio, Picture as Picture, Video as Video
from cabinbench_datasets.readers.opensignals import OpenSignals as OpenSignals
from cabinbench_datasets.readers.physionet import Wfdb as Wfdb
from cabinbench_datasets.readers.tables import Delimited as Delimited, Tables as Tables
from cabinbench_datasets.readers.xdf import Xdf as Xdf
