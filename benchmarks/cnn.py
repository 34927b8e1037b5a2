"""An epoch of face_cnn's net in the training loop, beside a plain float32 torch loop.

Both train the same net on the same 4,800 drawn faces of 48 × 48, with the same distortions,
batches, optimiser and threads.
"""

import os

import numpy as np
import torch
from torch.nn import functional

from cabinbench import Context, Images, make, training
from cabinbench_plugins.extractors.face_cnn.faces import Faces
from cabinbench_plugins.extractors.face_cnn.net import face_net
from timing import compare, timed

EPOCHS, BATCH, LEARNING_RATE = 3, 64, 1e-3
THREADS = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def build() -> torch.nn.Module:
    cnn = make("extractor", "face_cnn")
    return face_net(cnn.size, cnn.width, cnn.features, classes=4, augment=True)


def ours(faces: np.ndarray, y: np.ndarray) -> torch.nn.Module:
    return training.train(
        build,
        faces,
        y,
        Context(threads=THREADS),
        epochs=EPOCHS,
        batch_size=BATCH,
        learning_rate=LEARNING_RATE,
        validation=0,
    )


def plain(faces: np.ndarray, y: np.ndarray) -> torch.nn.Module:
    torch.manual_seed(0)
    net, inputs, labels = build(), torch.from_numpy(faces), torch.from_numpy(y)
    optimiser = torch.optim.AdamW(net.parameters(), LEARNING_RATE, weight_decay=0)
    for _ in range(EPOCHS):
        for batch in torch.randperm(len(y)).split(BATCH):
            optimiser.zero_grad()
            functional.cross_entropy(net(inputs[batch]), labels[batch]).backward()
            optimiser.step()
    return net.eval()


def main() -> None:
    torch.set_num_threads(THREADS)
    drives = list(make("dataset", "anger_sim[size=48]").load())
    images = Images([face for drive in drives for face in drive.streams["face"].pictures])
    faces = Faces(images, 48, "clahe", memory_mb=100)[np.arange(len(images))]
    y = np.unique([drive.labels for drive in drives], return_inverse=True)[1].repeat(3)

    def measure(loop) -> tuple[float, float]:
        loop(faces[:BATCH], y[:BATCH])
        seconds, net = timed(lambda: loop(faces[:4800], y[:4800]), repeats=2)
        right = training.outputs(net, faces[4800:]).argmax(axis=1) == y[4800:]
        return seconds / EPOCHS, right.mean()

    (fast, accuracy), (slow, their_accuracy) = measure(ours), measure(plain)
    quality = f"Held-out accuracy after {EPOCHS} epochs {accuracy:.3f} and {their_accuracy:.3f}."
    compare(f"CNN epoch, {THREADS} threads", fast, "plain float32 torch", slow, quality)


if __name__ == "__main__":
    main()
