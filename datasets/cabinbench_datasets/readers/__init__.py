"""The built-in file formats. Importing them all here makes their code part of a dataset's key."""

from cabinbench_datasets.readers.edf import Edf as Edf
from cabinbench_datasets.readers.media import Audio as Audio, Picture as Picture, Video as Video
from cabinbench_datasets.readers.tables import Delimited as Delimited, Tables as Tables
