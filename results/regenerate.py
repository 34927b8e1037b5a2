"""Run the published matrices, or those named, and rewrite their leaderboards.

python results/regenerate.py [NAME ...]
"""

import json
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import cabinbench

RESULTS = Path(__file__).parent


def regenerate(folder: Path) -> None:
    # A new store holds no row of an earlier matrix. The fits stay in the cache.
    with TemporaryDirectory() as store:
        board = cabinbench.run(folder / "matrix.toml", out=store)
        for error in board.loc[board["status"] != "ok", "error"]:
            sys.exit(f"{folder.name} is left as it was, since a row failed: {error}")
        # Predictions are not published: they would give away the publishers' labels.
        rows = [
            row | {"predictions": None}
            for row in json.loads(cabinbench.render(store, format="json"))
        ]
        texts = {"json": json.dumps(rows, indent=1), "md": cabinbench.render(store, format="md")}
    for suffix, text in texts.items():
        (folder / f"leaderboard.{suffix}").write_text(text.rstrip("\n") + "\n", encoding="utf-8")


def main(names: list[str]) -> None:
    known = sorted(matrix.parent.name for matrix in RESULTS.glob("*/matrix.toml"))
    for name in set(names) - set(known):
        sys.exit(cabinbench.unknown("result", name, known))
    for name in names or known:
        start = time.perf_counter()
        try:
            regenerate(RESULTS / name)
        except cabinbench.InputError as error:
            sys.exit(f"{name}: {error}")
        print(f"{name}: {time.perf_counter() - start:.0f} s", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
