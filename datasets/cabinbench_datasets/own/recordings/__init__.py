"""The dataset `recordings`: raw files on their clocks, as a short TOML file describes them."""

from cabinbench_datasets.own.recordings.dataset import Recordings as Recordings
