"""Figures, drawn by Matplotlib for the report and for papers alike."""

import io
import re
import textwrap
import warnings
from collections.abc import Callable, Collection, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullFormatter

from cabinbench.errors import InputError, unknown
from cabinbench.reporting.render.exhibits import Exhibit, exhibits
from cabinbench.reporting.render.naming import labels
from cabinbench.reporting.render.sheets import flags_of, plain, wrap
from cabinbench.reporting.statistics.comparisons import Gap, gaps
from cabinbench.reporting.statistics.ranking import Board
from cabinbench.reporting.statistics.results import Row, Table

Plot = Callable[[Axes], None]
BLUE, ORANGE, GREY = "#1f5fa8", "#c2500f", "#8a94a0"
WIDTH = 5.2  # inches
STYLE: dict[Any, Any] = {
    **{"font.size": 9, "axes.titlesize": 9, "legend.frameon": False, "legend.fontsize": 8},
    **{"axes.spines.top": False, "axes.spines.right": False, "axes.edgecolor": GREY},
    **{"grid.color": "#e6e9ed", "axes.axisbelow": True, "xtick.color": GREY, "ytick.color": GREY},
    **{"xtick.labelcolor": "#1c2430", "ytick.labelcolor": "#1c2430"},
    **{"text.parse_math": False, "text.usetex": False},  # names are text
    **{"svg.fonttype": "none", "svg.hashsalt": "cabinbench", "pdf.fonttype": 42},
}


def draw(plot: Plot, format: str, title: str = "") -> bytes:
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(figsize=(WIDTH, 3), layout="constrained")
        plot(figure.add_subplot())
        if title:
            lines = textwrap.wrap(plain(title), 70)
            figure.suptitle("\n".join(lines), fontsize=9)
            figure.set_figheight(figure.get_figheight() + 0.18 * len(lines))
        undated = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}[format]
        figure.savefig(out := io.BytesIO(), format=format, metadata=undated)
    return out.getvalue()


def export(board: Board, folder: Path, format: str, ids: Collection[str]) -> list[Path]:
    known = [row.record["id"] for table in board.tables for row in table.ranked]
    if strangers := sorted(set(ids) - set(known)):
        raise InputError(unknown("finished row", strangers[0], known))
    folder.mkdir(parents=True, exist_ok=True)
    paths = []
    for number, (name, about, flags, plot) in enumerate(_figures(board, ids), 1):
        slug = re.sub(r"[^a-z0-9]+", "-", f"{name[:40]} {about[:60]}".lower()).strip("-")
        paths.append(folder / f"{number:02}-{slug}.{format}")
        title = f"{name}: {about}" + f" ({', '.join(flags)})" * bool(flags)
        paths[-1].write_bytes(draw(plot, format, title))
    return paths


def _figures(board: Board, ids: Collection[str]) -> Iterator[tuple[str, str, list[str], Plot]]:
    for gap in gaps(board.tables):
        flags = flags_of([gap.honest], [gap.pairs[0][0]])
        yield "Leak gap", gap.honest.record["dataset"], flags, partial(leak_gap, gap)
    for table in board.tables:
        for rows in table.by_access().values():
            ranked, flags = [row for row in rows if row.status == "ok"], flags_of([table], rows)
            for name, plot in table_plots(table, ranked).items():
                yield name, table.name, flags, plot
            for row, label in zip(ranked, labels(ranked) if ranked else ()):
                if row.record["id"] in ids or (not ids and row is ranked[0]):
                    for exhibit in exhibits(table, row):
                        plot = partial(EXHIBITS[exhibit["kind"]], exhibit)
                        yield exhibit["title"], f"{label} on {table.name}", flags, plot


def table_plots(table: Table, ranked: list[Row]) -> dict[str, Plot]:
    colour = ORANGE if table.record["leaky"] else BLUE
    plots: dict[str, Plot] = {}
    if ranked:
        plots["Scores and intervals"] = partial(intervals, ranked, colour)
    if timed := [row for row in ranked if row.scores["fit_s"]]:
        plots["Score against cost"] = partial(cost, timed, colour)
    return plots


def leak_gap(gap: Gap, axes: Axes) -> None:
    pairs = gap.pairs[:6]
    y = _name_rows(axes, labels([row for row, _ in gap.pairs])[:6], margin=0.9)
    honest, leaky = ([pair[side].macro_f1 for pair in pairs] for side in (0, 1))
    axes.hlines(y, honest, leaky, color="#d5dae0", linewidth=3)
    axes.plot(leaky, y, "D", color=ORANGE, markersize=6, label="leaky", clip_on=False)
    axes.plot(honest, y, "o", color=BLUE, markersize=6, label="unseen drivers", clip_on=False)
    axes.set(xlim=(0, 1), xlabel="macro-F1" + _first(len(pairs), len(gap.pairs)))
    axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, reverse=True, borderaxespad=0)


def intervals(rows: list[Row], colour: str, axes: Axes) -> None:
    shown = rows[:12]
    names = [f"#{row.rank} {name}" for row, name in zip(shown, labels(rows))]
    for y, row in zip(_name_rows(axes, names, least=2.6), shown):
        shade = GREY if row.tied is False else colour
        if interval := row.intervals.get("macro_f1"):
            axes.plot(interval, [y, y], color=shade, linewidth=1.8)
        axes.plot(row.macro_f1, y, "o", color=shade, markersize=5)
    label = "macro-F1, 95% interval" if shown[0].intervals else "macro-F1"
    axes.set_xlabel(label + _first(len(shown), len(rows)))


def cost(rows: list[Row], colour: str, axes: Axes) -> None:
    """Rows that no cheaper row beats are joined. Marks give the rank."""
    _set_height(axes, 2.6 if len(rows) < 8 else 3.4)
    seconds = np.array([row.scores["fit_s"] for row in rows])
    scores = np.array([row.macro_f1 for row in rows])
    front = np.flatnonzero(seconds < np.r_[np.inf, np.minimum.accumulate(seconds)[:-1]])
    axes.plot(seconds, scores, "o", color=GREY, markersize=4, alpha=0.7)
    axes.plot(seconds[front], scores[front], "o-", color=colour, markersize=5, linewidth=1)
    for i in front if len(rows) > 8 else range(len(rows)):
        # Each mark points away from the other kind, which lies to the line's lower right.
        side, offset = ("right", (-3, 4)) if i in front else ("left", (4, -9))
        place: dict[str, Any] = {"textcoords": "offset points", "ha": side, "fontsize": 8}
        axes.annotate(f"#{rows[i].rank}", (seconds[i], scores[i]), offset, **place)
    scale = "log" if seconds.max() > 30 * seconds.min() else "linear"
    axes.set(xscale=scale, xlabel="seconds to fit one fold", ylabel="macro-F1")
    axes.xaxis.set_major_formatter(FuncFormatter(lambda x, _: f"{x:g}"))
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.margins(0.12)
    axes.grid()


def _matrix(exhibit: Exhibit, axes: Axes) -> None:
    counts, names = np.array(exhibit["counts"]), [_short(name) for name in exhibit["names"]]
    shares = counts / np.maximum(counts.sum(1, keepdims=True), 1)
    axes.pcolormesh(shares, cmap="Blues", vmin=0, vmax=1)
    for (y, x), count in np.ndenumerate(counts):
        colour = "white" if shares[y, x] > 0.6 else "black"
        axes.text(x + 0.5, y + 0.5, f"{count:,}", ha="center", va="center", color=colour)
    centres = np.arange(len(names)) + 0.5
    axes.set_xticks(centres, names, rotation=30, ha="right")
    axes.set_yticks(centres, names)
    axes.set(xlabel="predicted", ylabel="true", ylim=(len(names), 0))


def _bars(exhibit: Exhibit, axes: Axes) -> None:
    axes.barh(_name_rows(axes, exhibit["names"]), exhibit["values"], color=BLUE)


def _strip(exhibit: Exhibit, axes: Axes) -> None:
    axes.bar(range(len(exhibit["values"])), exhibit["values"], color=BLUE)
    axes.set(xticks=[], xlabel="drivers, worst first", ylabel="accuracy", ylim=(0, 1))


def _lines(exhibit: Exhibit, axes: Axes) -> None:
    names = list(dict.fromkeys(line["name"] for line in exhibit["lines"]))
    drawn = {}
    for line in exhibit["lines"]:
        x, y = np.reshape(line["points"], (-1, 2)).T
        colour = f"C{names.index(line['name'])}"
        drawn[line["name"]] = axes.plot(x, y, ".-", color=colour, linewidth=1, markersize=2)[0]
    axes.legend(list(drawn.values()), list(map(plain, drawn)))
    axes.set(xlabel=plain(exhibit["x_label"]), ylabel=plain(exhibit["y_label"]))


EXHIBITS = {"matrix": _matrix, "bars": _bars, "strip": _strip, "lines": _lines}


def _name_rows(axes: Axes, names: list[str], margin: float = 0.7, least: float = 0) -> np.ndarray:
    """Put names down the y axis, and make the figure tall enough for them."""
    short = [_short(name) for name in names]
    lines = max((name.count("\n") + 1 for name in short), default=1)
    height = max(margin + len(short) * (0.11 + 0.135 * lines), least)
    _set_height(axes, height)
    axes.set_yticks(range(len(short)), short, fontsize=8)
    axes.set_ylim(len(short) - 0.5 if short else 1, -0.5)
    axes.tick_params(axis="y", length=0)
    axes.grid(axis="x")
    axes.locator_params("x", nbins=6)
    return np.arange(len(short))


def _short(name: str) -> str:
    """At most three lines. The middle goes, since a name's end says as much as its start."""
    lines = wrap(plain(name), 32).splitlines()
    return "\n".join(lines if len(lines) <= 3 else [lines[0], lines[1] + "…", lines[-1]])


def _first(shown: int, total: int) -> str:
    return f" (first {shown} of {total:,} rows)" * (shown < total)


def _set_height(axes: Axes, inches: float) -> None:
    assert isinstance(axes.figure, Figure)
    axes.figure.set_figheight(inches)
