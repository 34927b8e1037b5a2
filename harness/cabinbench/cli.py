"""The command line. It holds no logic, and imports a command's code only to run it."""

import json
import shutil
import sys
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from cabinbench.errors import InputError

app = typer.Typer(
    help="Benchmark driver-state recognition on drivers that the model has never seen.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
Texts = list[str] | None
Numbers = list[int] | None
Jobs = Annotated[int | None, Option(help="Cores to use; all by default, 0 for no workers.")]
Plugins = Annotated[list[Path] | None, Option("--plugins", "--plugin", help="A plugin's .py file.")]
Format = Annotated[str, Option(help="table, md, csv, json, latex or html.")]
Show = Annotated[Texts, Option(help="More columns, such as macro_recall, log_loss or cost.")]


@app.command()
def demo(out: Path = Path("runs/demo"), jobs: Jobs = None) -> None:
    """Run a small matrix on simulated drivers: no download, no config."""
    from cabinbench.api.running import DEMO

    _run(DEMO, out, "table", None, jobs=jobs)


@app.command()
def run(
    matrix: Annotated[Path | None, Argument(help="A TOML file; flags replace its values.")] = None,
    out: Annotated[Path | None, Option(help="The folder of the results.")] = None,
    dataset: Annotated[Texts, Option(help="Such as sim1, or table[path=a.csv,label=y].")] = None,
    protocol: Annotated[
        Texts, Option(help="subject (default), loso, official, domain, recording or random.")
    ] = None,
    modalities: Annotated[Texts, Option(help="all (default), or such as vehicle,gaze.")] = None,
    lookback: Annotated[Texts, Option(help="Seconds read from each window's end.")] = None,
    train_step: Annotated[Texts, Option(help="Seconds between training windows.")] = None,
    extractor: Annotated[Texts, Option(help="default, or such as gaze=window_stats+pca.")] = None,
    scale: Annotated[Texts, Option(help="zscore (default), minmax or none.")] = None,
    adapter: Annotated[Texts, Option(help="none (default), or such as per_subject.")] = None,
    selector: Annotated[Texts, Option(help="none (default), or such as mi[k=20].")] = None,
    fusion: Annotated[Texts, Option(help="concat (default), or such as stacking.")] = None,
    classifier: Annotated[Texts, Option(help="logistic (default), a name or module:Class.")] = None,
    seed: Annotated[Numbers, Option(help="Of the models; 0 by default.")] = None,
    split_seed: Annotated[Numbers, Option(help="Of the folds; 0 by default.")] = None,
    folds: Annotated[Numbers, Option(help="5 by default.")] = None,
    inner_folds: Annotated[Numbers, Option(help="For tuning; 3 by default.")] = None,
    trials: Annotated[Numbers, Option(help="For tuning; 0, the default, is none.")] = None,
    sampler: Annotated[Texts, Option(help="tpe (default) or grid.")] = None,
    metric: Annotated[Texts, Option(help="What tuning maximises; macro_f1 by default.")] = None,
    shuffle_labels: Annotated[
        bool | None, Option("--shuffle-labels", help="Add a control on shuffled labels.")
    ] = None,
    plugins: Plugins = None,
    jobs: Jobs = None,
    threads: Annotated[int | None, Option(help="Threads for each fit.")] = None,
    device: Annotated[str, Option(help="auto, cpu or cuda.")] = "auto",
    scheduler: Annotated[str | None, Option(help="The address of a Dask scheduler.")] = None,
    time_limit: Annotated[float | None, Option(help="Seconds for one fit.")] = None,
    memory_limit: Annotated[float | None, Option(help="Gigabytes for one worker.")] = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Show rows, fits and what is cached.")
    ] = False,
    format: Format = "table",
    show: Show = None,
) -> None:
    """Run a matrix and print its leaderboard. Repeat a flag for several values."""
    keys = dict(locals())
    for own in ("matrix", "out", "dry_run", "format", "show"):
        del keys[own]
    if dry_run:
        from cabinbench.api import running

        print(running.dry_run(matrix, out=out, **keys))
    elif out is None:
        raise InputError("name a folder for the results, as in --out runs/first")
    else:
        _run(matrix, out, format, show, **keys)


@app.command()
def leaderboard(
    folders: list[Path],
    format: Format = "table",
    output: Annotated[Path | None, Option(help="A file to write instead.")] = None,
    show: Show = None,
    row: Annotated[Texts, Option(help="Whose figures to draw; the leaders' by default.")] = None,
    new_samples: Annotated[
        bool, Option("--new-samples", help="Publish over a leaderboard of other samples.")
    ] = False,
) -> None:
    """Rank the results of runs and of published folders, such as results/sim1.

    With --format svg or pdf, write the report's figures into the folder --output. With --format
    published, write a folder there that others can merge with their runs.
    """
    from cabinbench.reporting.boards import figures, render
    from cabinbench.reporting.publishing import publish

    if format == "published":
        if output is None:
            raise InputError("name the folder to write, as in --output results/mine")
        print(*publish(*folders, output=output, new_samples=new_samples), sep="\n")
        return
    if format in ("svg", "pdf"):
        print(
            *figures(*folders, output=output or "figures", format=format, rows=row or ()), sep="\n"
        )
        return
    text = render(*folders, format=format, metrics=show or (), width=None if output else _width())
    if output:
        output.parent.mkdir(parents=True, exist_ok=True)
        output.write_text(text.rstrip("\n") + "\n", encoding="utf-8")
    else:
        print(text.rstrip("\n"))


@app.command()
def compare(
    folders: list[Path],
    row: Annotated[list[str], Option(help="An id, a name or a classifier. Give it twice: A, B.")],
    format: Annotated[str, Option(help="json or text.")] = "json",
) -> None:
    """Test row A against row B: the difference in macro-F1, and who gained and lost."""
    from dataclasses import asdict

    from cabinbench.reporting import comparing

    if format not in ("json", "text"):
        raise InputError(f"the format is json or text, not '{format}'")
    found = comparing.compare(*folders, rows=row)
    print(json.dumps(asdict(found), indent=2) if format == "json" else found)


@app.command("list")
def list_components(
    kind: Annotated[str | None, Argument(help="Such as classifier.")] = None,
    format: Annotated[str, Option(help="table or json.")] = "table",
    plugins: Plugins = None,
) -> None:
    """Show the installed components, with their parameters and search spaces."""
    from cabinbench.api.listing import as_text, components

    if format not in ("table", "json"):
        raise InputError(f"the format is table or json, not '{format}'")
    found = components(kind, plugins or ())
    print(
        json.dumps(found, indent=1, default=str) if format == "json" else as_text(found, _width())
    )


@app.command()
def fetch(dataset: str) -> None:
    """Download a public dataset, checked against its checksums."""
    from cabinbench.api import fetching

    print(fetching.fetch(dataset))


@app.command()
def inspect(dataset: str, plugins: Plugins = None) -> None:
    """Show what is read of a dataset, before any training."""
    from cabinbench.api import inspection

    print(inspection.inspect(dataset, plugins))


@app.command()
def features(
    dataset: str,
    output: Annotated[Path, Option(help="A .csv or .parquet file.")],
    extractor: str | None = None,
    modalities: str | None = None,
    lookback: str | None = None,
    plugins: Plugins = None,
    jobs: Jobs = None,
) -> None:
    """Write a dataset's stateless features, for other tools."""
    from cabinbench.api import inspection

    keys = {"extractor": extractor, "modalities": modalities, "lookback": lookback}
    table = inspection.features(dataset, output, plugins=plugins, jobs=jobs, **keys)
    print(f"{output}: {len(table):,} samples, {table.shape[1]:,} columns")


@app.command()
def export(
    folder: Path,
    row: Annotated[str, Option(help="The row's id on the leaderboard.")],
    output: Annotated[Path, Option(help="The model file to write.")],
    plugins: Plugins = None,
    device: str = "auto",
) -> None:
    """Refit a row on all data, and save it as a model."""
    from cabinbench.models import refitting

    refitting.export(folder, row, output, plugins=plugins or (), device=device)
    print(output)


@app.command()
def predict(
    model: Path,
    input: Annotated[str, Argument(help="New files, or a dataset as in --dataset.")],
    calibration: Annotated[str | None, Option(help="The drivers' calibration files.")] = None,
    output: Annotated[Path | None, Option(help="A .csv or .parquet file to write.")] = None,
    plugins: Plugins = None,
) -> None:
    """Label new recordings with an exported model, as CSV."""
    from cabinbench.models import predictor
    from cabinbench.spreadsheets import write_table

    write_table(predictor.predict(model, input, calibration, plugins or ()), output)


@app.command()
def new_plugin(
    name: str,
    kind: Annotated[str, Option(help="One of the six kinds, or end-to-end for a torch model.")],
) -> None:
    """Write an installable plugin package into ./NAME."""
    from cabinbench.authoring import scaffold

    folder = scaffold.new_plugin(name, kind)
    print(f"Wrote {folder}. Next: pip install -e ./{folder} && cabinbench check {name}")


@app.command()
def check(
    name: Annotated[str, Argument(help="A component, a plugin package or a .py file.")],
    plugins: Plugins = None,
) -> None:
    """Run the conformance tests on a component, or on all of a plugin's."""
    from cabinbench.authoring.conformance import verdicts

    failed = False
    for verdict in verdicts(name, plugins or ()):
        print(verdict, flush=True)
        failed |= bool(verdict.faults)
    raise typer.Exit(int(failed))


@app.command()
def cache(
    prune: Annotated[float | None, Option(min=0, help="Keep at most this many GB.")] = None,
) -> None:
    """Show the cache's place and size, or prune what has been idle longest."""
    from cabinbench.cache import cache_usage, prune_cache

    print(cache_usage() if prune is None else prune_cache(prune))


def _run(matrix: Any, out: Path, format: str, show: Texts, **keys: Any) -> None:
    from cabinbench.api.running import complete
    from cabinbench.reporting.boards import render, validate

    validate(format, show or ())
    try:
        finished = complete(matrix, out, **keys)
    except KeyboardInterrupt:
        print(f"\nStopped. Finished folds are in {out}; the same command resumes.", file=sys.stderr)
        raise typer.Exit(130) from None
    text = render(out, format=format, metrics=show or (), tables=finished.tables, width=_width())
    print(text.rstrip("\n"))
    raise typer.Exit(0 if finished.succeeded else 1)


def _width() -> int:
    return shutil.get_terminal_size((100, 24)).columns


def main() -> None:
    # Windows writes redirected output in a legacy code page, which lacks most characters.
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    try:
        app(prog_name="cabinbench")
    except (InputError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
