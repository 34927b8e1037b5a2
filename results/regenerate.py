"""Run the published matrices, rewrite their leaderboards, and build a static site of them all."""

import json
import sys
import time
from argparse import ArgumentParser
from itertools import takewhile
from pathlib import Path
from tempfile import TemporaryDirectory

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markdown_it import MarkdownIt

import cabinbench

RESULTS = Path(__file__).parent
MARKDOWN = MarkdownIt("js-default")  # with tables, and HTML kept as text


def regenerate(folder: Path, new_samples: bool = False) -> None:
    # A new store holds no row of an earlier matrix. The fits stay in the cache.
    with TemporaryDirectory() as store:
        board = cabinbench.run(folder / "matrix.toml", out=store)
        if errors := list(board.loc[board["status"] != "ok", "error"]):
            raise cabinbench.InputError(f"it is left as it was, since a row failed: {errors[0]}")
        cabinbench.publish(store, output=folder, new_samples=new_samples)


def build_site(results: Path, site: Path) -> Path:
    """Write a page for each leaderboard, and return the index, which lists the suite first."""
    pages = Environment(
        loader=FileSystemLoader(RESULTS), autoescape=True, undefined=StrictUndefined
    )
    template = pages.get_template("site.html")
    folders = [board.parent for board in results.glob("*/leaderboard.json")]
    folders.sort(key=lambda folder: (folder.name != "suite", folder.name))
    site.mkdir(parents=True, exist_ok=True)
    for folder in folders:
        if (folder / "counts.json").exists():
            page = cabinbench.render(folder, format="html")
        else:
            tables = MARKDOWN.render((folder / "leaderboard.md").read_text("utf-8"))
            page = template.render(title=folder.name, tables=tables, boards=[])
        (site / f"{folder.name}.html").write_text(page, encoding="utf-8")
    index = template.render(title="leaderboards", tables="", boards=map(_summary, folders))
    (site / "index.html").write_text(index, encoding="utf-8")
    return site / "index.html"


def _summary(folder: Path) -> dict[str, object]:
    """The comment that opens a folder's matrix, and the size of its leaderboard."""
    matrix = folder / "matrix.toml"
    lines = matrix.read_text("utf-8").splitlines() if matrix.exists() else []
    rows = json.loads((folder / "leaderboard.json").read_bytes())
    comment = " ".join(line[1:].strip() for line in takewhile(lambda s: s[:1] == "#", lines))
    return {
        "name": folder.name,
        "about": MARKDOWN.renderInline(comment),
        "rows": len(rows),
        "simulated": all(row["simulated"] for row in rows),
    }


def main() -> int:
    known = sorted(matrix.parent.name for matrix in RESULTS.glob("*/matrix.toml"))
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="folders of results/; all by default")
    parser.add_argument("--site-only", action="store_true", help="run no matrix")
    parser.add_argument(
        "--new-samples", action="store_true", help="replace leaderboards made on other samples"
    )
    options = parser.parse_args()
    if strangers := sorted(set(options.names) - set(known)):
        parser.error(cabinbench.unknown("result", strangers[0], known))
    failed = False
    for name in () if options.site_only else options.names or known:
        start = time.perf_counter()
        try:
            regenerate(RESULTS / name, options.new_samples)
            print(f"{name}: {time.perf_counter() - start:.0f} s", flush=True)
        except cabinbench.InputError as error:
            print(f"{name}: {error}", file=sys.stderr)
            failed = True
    print(build_site(RESULTS, RESULTS / "site"))
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
