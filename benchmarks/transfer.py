"""`manifold_transfer` at the fatigue study's size and at ten times that, and on one utterance.

python benchmarks/transfer.py [large] [dense] [utterance]
"""

import resource
import sys
import tempfile
from pathlib import Path

import numpy as np
import soundfile

from cabinbench import Clips, Context, Model, Sound, Unlabelled, make
from dense_transfer import dense_transfer
from timing import compare, timed

SOURCE, TARGET, COLUMNS, FACTORS = 960, 4467, 864, 200


def corpora(times: float = 1) -> list[np.ndarray]:
    """Rows and labels of two standardised domains that mix the same factors differently."""
    rng = np.random.default_rng(0)
    mix = rng.standard_normal((FACTORS, COLUMNS)) / np.sqrt(np.arange(FACTORS)[:, None] + 1)
    effect = 0.3 * rng.standard_normal(FACTORS)
    made = []
    for size in (round(SOURCE * times), round(TARGET * times)):
        y = (rng.random(size) < 0.18).astype(int)
        factors = rng.standard_normal((size, FACTORS)) + np.outer(y, effect)
        X = factors @ rng.normal(mix, 0.05) + rng.normal(0, 1.5, (size, COLUMNS))
        made += [(X - X.mean(axis=0)) / X.std(axis=0), y]
    return made


def transfer(source: np.ndarray, y: np.ndarray, target: np.ndarray) -> np.ndarray:
    adapter = make("adapter", "manifold_transfer")
    embedded = adapter.fit_transform(source, y, Context(target=Unlabelled(target)))
    return Model("svm").fit(embedded, y).predict(adapter.transform(target))


def large() -> None:
    source, y, target, truth = corpora(10)
    seconds, labels = timed(lambda: transfer(source, y, target))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    print(
        f"transfer, {len(source)} + {len(target)} rows: {seconds:.3g} s, {peak:.2f} GB at the peak."
        f" Accuracy {np.mean(labels == truth):.3f}; the majority has {1 - truth.mean():.3f}"
    )


def dense() -> None:
    source, y, target, truth = corpora()
    ours, labels = timed(lambda: transfer(source, y, target))
    theirs, (wanted, _, objectives) = timed(lambda: dense_transfer(source, y, target))
    quality = (
        f"{np.mean(labels == wanted):.2%} of labels the same after {len(objectives)} iterations;"
        f" accuracy {np.mean(labels == truth):.3f} and {np.mean(wanted == truth):.3f}"
    )
    compare(f"transfer, {SOURCE} + {TARGET} rows", ours, "dense scipy.linalg.eigh", theirs, quality)


def utterance() -> None:
    """The cost of a label depends on the model's size, not on what its rows hold."""
    source, y, target, _ = corpora()
    extractor, adapter = make("extractor", "speech864"), make("adapter", "manifold_transfer")
    context = Context(target=Unlabelled(target))
    scaler = make("adapter", "per_domain").fit(source, y, context)
    model = Model("svm").fit(adapter.fit_transform(source, y, context), y)

    clips = make("dataset", "fatigue_sim[source=10,target=10]").load().modalities["speech"]
    wave = np.concatenate([clips.read(row, 22_050) for row in range(len(clips))])[: 3 * 22_050]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "utterance.wav")
        soundfile.write(path, wave, 22_050)

        def label() -> np.ndarray:
            features = extractor.transform(Clips([Sound(path)])).values
            return model.predict(adapter.transform(scaler.transform(features)))

        label()
        median = np.median([timed(label)[0] for _ in range(21)])
    print(f"one 3 s utterance, from WAV file to label: {median * 1000:.1f} ms, the median of 21")


if __name__ == "__main__":
    transfer(*corpora(0.1)[:3])
    # `large` comes first, so that the process's peak memory is its own.
    for benchmark in (large, dense, utterance):
        if benchmark.__name__ in sys.argv or not sys.argv[1:]:
            benchmark()
