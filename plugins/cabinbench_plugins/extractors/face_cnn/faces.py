"""Pictures as the net takes them: grey, square and equalised."""

import cv2
import numpy as np

from cabinbench import Images


class Faces:
    """Prepared faces for the training loop: `faces[rows]` is uint8, rows × 1 × size × size.

    As many as fit in `memory_mb` are prepared once; the rest are decoded whenever they are read.
    """

    def __init__(self, images: Images, size: int, equalise: str | None, memory_mb: float) -> None:
        self.images, self.size, self.equalise = images.shrunk(size, grey=True), size, equalise
        room = min(len(images), int(memory_mb * 2**20) // size**2)
        self.kept = [self._read(row) for row in range(room)]

    def __len__(self) -> int:
        return len(self.images)

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        faces = [self.kept[row] if row < len(self.kept) else self._read(row) for row in rows]
        return np.array(faces, dtype=np.uint8).reshape(-1, 1, self.size, self.size)

    def _read(self, row: int) -> np.ndarray:
        pixels = self.images[row]
        assert pixels is not None, "extractors are given only the samples that have a picture"
        return prepare(pixels, self.size, self.equalise)


def prepare(pixels: np.ndarray, size: int, equalise: str | None) -> np.ndarray:
    grey = pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    interpolation = cv2.INTER_AREA if min(grey.shape) > size else cv2.INTER_LINEAR
    face = cv2.resize(grey, (size, size), interpolation=interpolation)
    if equalise == "clahe":
        return cv2.createCLAHE(clipLimit=2.0, tileGridSize=(4, 4)).apply(face)
    return cv2.equalizeHist(face) if equalise == "plain" else face
