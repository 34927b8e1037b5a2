"""PhysioNet's WFDB records, read by the wfdb package."""

from datetime import UTC
from pathlib import Path

from cabinbench import Annotation, Channel, Contents, Reader
from cabinbench_datasets.readers.common import is_status, reading


class Wfdb(Reader):
    """WFDB: a header, which names its signal files. `annotator` is its annotations' suffix."""

    annotator: str = "atr"

    suffixes = (".hea",)

    def companions(self, path: Path) -> list[Path]:
        with reading(path, "WFDB"):
            import wfdb

            header = wfdb.read_header(path.absolute())
        # A long record is a list of others, with "~" for a pause.
        names = [segment.name for segment in getattr(header, "segments", ())]
        segments = [path.with_name(f"{name}.hea") for name in names if name != "~"]
        own = [path.parent / signal.file_name for signal in getattr(header, "signals", ())]
        inner = [file for segment in segments for file in self.companions(segment)]
        return [*own, *segments, *inner, path.with_suffix(f".{self.annotator}")]

    def read(self, path: Path) -> Contents:
        channels, notes = [], []
        with reading(path, "WFDB"):
            import wfdb

            # Expanded, a signal with several samples in a frame keeps them all.
            record = wfdb.read_record(path.absolute(), layout="expanded")
            about = record.metadata
            for place, (signal, values) in enumerate(zip(about.signals, record.signals.values), 1):
                name, rate = (
                    signal.name or f"signal_{place}",
                    len(values) // about.n_frames * about.fs,
                )
                channels.append(
                    Channel(name, values, float(rate), signal.units or "", status=is_status(name))
                )
            if path.with_suffix(f".{self.annotator}").is_file():
                marks = wfdb.read_annotations(
                    path.absolute().with_suffix(""), annotator=self.annotator
                )
                notes = [
                    Annotation(sample / (marks.fs or about.fs), 0.0, note.strip("\0") or symbol)
                    for sample, symbol, note in zip(
                        marks.sample.tolist(), marks.symbol, marks.aux_note
                    )
                ]
        began = about.base_datetime
        return Contents(channels, notes, zero=began and began.replace(tzinfo=UTC).timestamp())
