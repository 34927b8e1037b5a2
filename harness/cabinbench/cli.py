"""The command line. It holds no logic, and imports a command's code only to run it."""

import gc
import json
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from cabinbench.errors import InputError
from cabinbench.experiment.axes import AXES, Axis, Whole, Words

app = typer.Typer(
    help="Benchmark driver-state recognition on drivers that the model has never seen.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
Command = Callable[..., None]
Texts = list[str] | None
Numbers = list[int] | None
Jobs = Annotated[int | None, Option(help="Cores to use; all by default, 0 for no workers.")]
Plugins = Annotated[list[Path] | None, Option("--plugins", "--plugin", help="A plugin's .py file.")]
Format = Annotated[str, Option(help="table, md, csv, json, latex or html.")]
Show = Annotated[Texts, Option(help="More columns, such as macro_recall, log_loss or cost.")]


@app.command()
def demo(out: Path = Path("runs/demo"), jobs: Jobs = None) -> None:
    """Run a small matrix on simulated drivers: no download, no config."""
    from cabinbench.api import demonstration

    with _resumable(out):
        board = demonstration.demo(out, jobs=jobs)
    if errors := list(board.loc[board["status"] == "failed", "error"]):
        print(f"A row of the demo failed: {errors[0]}", file=sys.stderr)
        raise typer.Exit(1)
    print(demonstration.summary(board, out))


def _with_axes(*names: str) -> Callable[[Command], Command]:
    """Give a command a flag for each axis, which it gets as `**axes`.

    With `names`, those axes take one value each. Without, all can be repeated.
    """

    def add(command: Command) -> Command:
        *own, _ = signature(command).parameters.values()
        flags = [_flag(axis, bool(names)) for axis in AXES if not names or axis.name in names]
        later = [each.replace(kind=Parameter.KEYWORD_ONLY) for each in own[2:]]
        parameters = [*own[:2], *flags, *later]
        vars(command)["__signature__"] = Signature(parameters)
        command.__annotations__ = {each.name: each.annotation for each in parameters}
        return command

    return add


def _flag(axis: Axis, single: bool) -> Parameter:
    hint = axis.help
    if isinstance(axis.type, Words):
        hint += f" One of {', '.join(axis.type.options)}."
    if axis.default is not None:
        hint += f" By default {axis.default}."
    values = str | None if single else Numbers if isinstance(axis.type, Whole) else Texts
    annotation = Annotated[values, Option(help=hint)]  # type: ignore[valid-type]
    return Parameter(axis.name, Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


@app.command()
@_with_axes()
def run(
    matrix: Annotated[Path | None, Argument(help="A TOML file; flags replace its values.")] = None,
    out: Annotated[Path | None, Option(help="The folder of the results.")] = None,
    shuffle_labels: Annotated[
        bool | None, Option("--shuffle-labels", help="Add a control on shuffled labels.")
    ] = None,
    training_scores: Annotated[
        bool | None, Option("--training-scores", help="Also score each fold's training rows.")
    ] = None,
    replay: Annotated[
        bool | None, Option("--replay", help="Also label whole test recordings, and score alarms.")
    ] = None,
    false_alarms_per_hour: Annotated[
        float | None, Option(help="The budget of a replay's alarm rule. By default 1.")
    ] = None,
    plugins: Plugins = None,
    jobs: Jobs = None,
    threads: Annotated[int | None, Option(help="Threads for each fit.")] = None,
    device: Annotated[str, Option(help="auto, cpu or cuda.")] = "auto",
    scheduler: Annotated[str | None, Option(help="The address of a Dask scheduler.")] = None,
    time_limit: Annotated[float | None, Option(help="Seconds for one fit.")] = None,
    memory_limit: Annotated[float | None, Option(help="Gigabytes for one worker.")] = None,
    recompute: Annotated[
        bool, Option("--recompute", help="Ignore the cache, and do finished folds again.")
    ] = False,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Show rows, fits and what is cached.")
    ] = False,
    format: Format = "table",
    show: Show = None,
    **axes: object,
) -> None:
    """Run a matrix and print its leaderboard. Repeat a flag for several values."""
    keys = dict(locals()) | axes
    for own in ("matrix", "out", "dry_run", "format", "show", "axes"):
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
def inspect(
    dataset: Annotated[str, Argument(help="A dataset, description, file, folder or model.")],
    output: Annotated[Path | None, Option(help="An .html page of a few recordings.")] = None,
    preprocess: Annotated[str | None, Option(help="As for run.")] = None,
    extractor: Annotated[str | None, Option(help="As for run.")] = None,
    plugins: Plugins = None,
) -> None:
    """Show what is read of a dataset or a file; of a folder, print a first description."""
    from cabinbench.api import inspection

    axes = {"preprocess": preprocess, "extractor": extractor}
    print(inspection.inspect(dataset, plugins, output=output, **axes))


@app.command()
@_with_axes("modalities", "preprocess", "lookback", "extractor")
def features(
    dataset: str,
    output: Annotated[Path, Option(help="A .csv or .parquet file.")],
    plugins: Plugins = None,
    jobs: Jobs = None,
    **axes: object,
) -> None:
    """Write a dataset's stateless features, for other tools."""
    from cabinbench.api.features import features

    table = features(dataset, output, plugins=plugins, jobs=jobs, **axes)
    print(f"{output}: {len(table):,} samples, {table.shape[1]:,} columns")


@app.command()
def export(
    folder: Path,
    row: Annotated[str, Option(help="The row's id, or its pipeline's name.")],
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
    input: Annotated[
        list[str],
        Argument(
            help="Files, a folder, a dataset as in --dataset, or - for a log on standard input."
        ),
    ],
    calibration: Annotated[Texts, Option(help="The drivers' calibration files.")] = None,
    output: Annotated[Path | None, Option(help="A .csv or .parquet file to write.")] = None,
    window: Annotated[float | None, Option(help="Seconds, for a model that has no window.")] = None,
    step: Annotated[
        float | None, Option(help="Seconds between windows, if not the model's.")
    ] = None,
    allow_out_of_range: Annotated[
        bool, Option("--allow-out-of-range", help="Label recordings that are unlike training.")
    ] = False,
    accept_changed_code: Annotated[
        bool, Option("--accept-changed-code", help="Use plugins that changed since the export.")
    ] = False,
    plugins: Plugins = None,
) -> None:
    """Label new recordings with an exported model, as CSV."""
    from cabinbench.models.piped import label_standard_input
    from cabinbench.models.predictor import Predictor
    from cabinbench.spreadsheets import sheet_type, write_live, write_table

    sheet_type(output)
    loaded = Predictor.load(model, plugins or (), accept_changed_code=accept_changed_code)
    options: dict[str, Any] = {"window": window, "step": step, "calibration": calibration or None}
    options["allow_out_of_range"] = allow_out_of_range
    if input == ["-"]:
        write_live(label_standard_input(loaded, **options), output)
    else:
        write_table(loaded.predict(input, **options), output)


@app.command()
def new_plugin(
    name: str,
    kind: Annotated[str, Option(help="Such as classifier, or end-to-end for a torch model.")],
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


@app.command()
def prune(
    folder: Path,
    row: Annotated[Texts, Option(help="Remove this row instead, stale or not.")] = None,
    yes: Annotated[bool, Option("--yes", help="Delete what is listed.")] = False,
) -> None:
    """List a folder's stale and replaced results, and with --yes delete them."""
    from cabinbench.api.pruning import prune

    removals = prune(folder, row or (), delete=yes)
    print("\n".join(map(str, removals)) or "Nothing to remove.")
    if removals:
        print("These were removed." if yes else "To remove these, add --yes.")


def _run(matrix: Any, out: Path, format: str, show: Texts, **keys: Any) -> None:
    from cabinbench.api.running import complete
    from cabinbench.reporting.boards import render, validate

    validate(format, show or ())
    with _resumable(out):
        finished = complete(matrix, out, **keys)
    text = render(out, format=format, metrics=show or (), tables=finished.tables, width=_width())
    print(text.rstrip("\n"))
    raise typer.Exit(0 if finished.succeeded else 1)


@contextmanager
def _resumable(out: Path) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        print(f"\nStopped. Finished folds are in {out}; the same command resumes.", file=sys.stderr)
        raise typer.Exit(130) from None


def _width() -> int:
    return shutil.get_terminal_size((100, 24)).columns


def main() -> None:
    # Windows writes redirected output in a legacy code page, which lacks most characters.
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    gc.set_threshold(50_000)  # imports make many objects and no garbage
    try:
        app(prog_name="cabinbench")
    except (InputError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
    finally:
        gc.freeze()  # or the exit spends half a second on collecting the libraries' objects
