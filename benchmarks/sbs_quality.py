"""What racing costs `sbs`: macro-F1 on 10,000 new rows of planted data, over several seeds.

Random elimination drops columns in a random order, and like `sbs` returns its best subset.
"""

import argparse

import numpy as np

from cabinbench import Context, Model, SubsetScorer, confusion, make, score
from planted import INFORMATIVE, planted

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--rows", type=int, default=800)
parser.add_argument("--columns", type=int, default=20)
parser.add_argument("--seeds", type=int, default=5)
parser.add_argument("--threads", type=int, default=2)
options = parser.parse_args()


def at_random(X, y, context):
    order = np.random.default_rng([context.seed, 1]).permutation(X.shape[1]).tolist()
    path = [tuple(sorted(order[:size])) for size in range(X.shape[1], INFORMATIVE - 1, -1)]
    scores = SubsetScorer("forest", X, y, context, "macro_precision").scores(path)
    return np.isin(np.arange(X.shape[1]), path[scores.argmax()])


searches = {
    "exhaustive": lambda *data: make("selector", "sbs[race=false]").fit(*data).support_,
    "raced": lambda *data: make("selector", "sbs").fit(*data).support_,
    "random": at_random,
}
train, test = slice(options.rows), slice(options.rows, None)
for name, search in searches.items():
    scores, sizes, found = [], [], []
    for seed in range(options.seeds):
        X, y, informative = planted(options.rows + 10_000, options.columns, seed)
        context = Context(seed=seed, threads=options.threads)
        kept = search(X[train], y[train], context)
        predicted = Model("forest").fit(X[train, kept], y[train], context).predict(X[test, kept])
        scores.append(score("macro_f1", confusion(y[test], predicted, 3)))
        sizes.append(kept.sum())
        found.append(kept[informative].sum())
    print(
        f"sbs, {name}: macro-F1 {np.mean(scores):.3f} {np.round(scores, 3)}; keeps "
        f"{np.mean(sizes):.1f} columns, {np.mean(found):.1f} of the {INFORMATIVE} planted",
        flush=True,
    )
