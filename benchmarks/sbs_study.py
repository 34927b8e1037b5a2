"""One search of the distraction study's size: 29,488 x 47 down to 6, five folds, 100 trees."""

import argparse
import resource
import sys
import time

from cabinbench import Context, make
from planted import INFORMATIVE, planted
from timing import timed

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--threads", type=int, default=2)
context = Context(threads=parser.parse_args().threads)

X, y, informative = planted(29_488, 47, seed=0)
selector = make("selector", "sbs")
selector.fit(X[:100, :7], y[:100])
seconds, _ = timed(lambda: selector.fit(X, y, context))

peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
    1 if sys.platform == "darwin" else 1024
)
print(
    f"sbs, 29,488 x 47 down to 6: {seconds:.0f} s on {context.threads} thread(s), "
    f"{time.process_time():.0f} s of CPU, {peak / 1e9:.2f} GB at most. Keeps "
    f"{selector.support_.sum()} columns, {selector.support_[informative].sum()} of the "
    f"{INFORMATIVE} planted."
)
