"""Figures for papers, drawn by Matplotlib. The HTML report draws its own, in `page/charts.js`."""

import io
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
from cabinbench.reporting.render.exhibits import (
    BarChart,
    Chart,
    ConfusionChart,
    DriverChart,
    LineChart,
    TimelineChart,
    exhibits,
)
from cabinbench.reporting.render.naming import labels
from cabinbench.reporting.render.sections import flags_of
from cabinbench.reporting.render.strings import flagged, plain, slug, wrap
from cabinbench.reporting.statistics.comparisons import LeakGap, leak_gaps
from cabinbench.reporting.statistics.tables import Board, BoardRow, BoardTable, finished

Plot = Callable[[Axes], None]
BLUE, ORANGE, GREY, PALE = "#1f5fa8", "#c2500f", "#8a94a0", "#c9dbf0"
WIDTH = 5.2  # inches
MOST_BARS = 40  # about a page
STYLE: dict[Any, Any] = {
    **{"font.size": 9, "axes.titlesize": 9, "legend.frameon": False, "legend.fontsize": 8},
    **{"axes.spines.top": False, "axes.spines.right": False, "axes.edgecolor": GREY},
    **{"grid.color": "#e6e9ed", "axes.axisbelow": True, "xtick.color": GREY, "ytick.color": GREY},
    **{"xtick.labelcolor": "#1c2430", "ytick.labelcolor": "#1c2430"},
    **{"text.parse_math": False, "text.usetex": False},  # names are text
    **{"svg.fonttype": "none", "svg.hashsalt": "cabinbench", "pdf.fonttype": 42},
}


def draw(plot: Plot, format: str, title: str) -> bytes:
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(figsize=(WIDTH, 3), layout="constrained")
        plot(figure.add_subplot())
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
        paths.append(folder / f"{number:02}-{slug(f'{name[:40]} {about[:60]}')}.{format}")
        paths[-1].write_bytes(draw(plot, format, flagged(f"{name}: {about}", flags)))
    return paths


def _figures(board: Board, ids: Collection[str]) -> Iterator[tuple[str, str, list[str], Plot]]:
    for gap in leak_gaps(board.tables):
        flags = flags_of([gap.honest], [gap.pairs[0][0]])
        yield "Leak gap", gap.honest.dataset_title, flags, partial(leak_gap, gap)
    for table in board.tables:
        for rows in table.by_access().values():
            ranked, flags = finished(rows), flags_of([table], rows)
            for name, plot in table_plots(table, ranked).items():
                yield name, table.title, flags, plot
            for row, label in zip(ranked, labels(ranked) if ranked else ()):
                if row.record["id"] in ids or (not ids and row is ranked[0]):
                    for chart in exhibits(table, row):
                        plot = partial(_chart, chart)
                        yield chart.title, f"{label} on {table.title}", flags, plot


def table_plots(table: BoardTable, ranked: list[BoardRow]) -> dict[str, Plot]:
    colour = ORANGE if table.record["leaky"] else BLUE
    plots: dict[str, Plot] = {}
    if ranked:
        plots["Scores and intervals"] = partial(intervals, ranked, colour)
    if timed := [row for row in ranked if row.scores.get("fit_s") and not row.search_is_untimed]:
        plots["Score against cost"] = partial(cost, timed, colour)
    return plots


def leak_gap(gap: LeakGap, axes: Axes) -> None:
    pairs = gap.pairs[:6]
    y = _name_rows(axes, labels([row for row, _ in gap.pairs])[:6], margin=0.9)
    honest, leaky = ([pair[side].macro_f1 for pair in pairs] for side in (0, 1))
    axes.hlines(y, honest, leaky, color="#d5dae0", linewidth=3)
    axes.plot(leaky, y, "D", color=ORANGE, markersize=6, label="leaky", clip_on=False)
    axes.plot(honest, y, "o", color=BLUE, markersize=6, label="unseen drivers", clip_on=False)
    axes.set(xlim=(0, 1), xlabel="macro-F1" + _first(len(pairs), len(gap.pairs)))
    axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, reverse=True, borderaxespad=0)


def intervals(rows: list[BoardRow], colour: str, axes: Axes) -> None:
    shown = rows[:12]
    names = [f"#{row.rank} {name}" for row, name in zip(shown, labels(rows))]
    for y, row in zip(_name_rows(axes, names, least=2.6), shown):
        shade = GREY if row.tied is False else colour
        if interval := row.intervals.get("macro_f1"):
            axes.plot(interval, [y, y], color=shade, linewidth=1.8)
        axes.plot(row.macro_f1, y, "o", color=shade, markersize=5)
    label = "macro-F1, 95% interval" if shown[0].intervals else "macro-F1"
    axes.set_xlabel(label + _first(len(shown), len(rows)))


def cost(rows: list[BoardRow], colour: str, axes: Axes) -> None:
    """Macro-F1 against fit time, with a line through the rows that no cheaper row beats."""
    _set_height(axes, 2.6 if len(rows) < 8 else 3.4)
    seconds = np.array([row.scores["fit_s"] for row in rows])
    scores = np.array([row.macro_f1 for row in rows])
    front = np.flatnonzero(seconds < np.r_[np.inf, np.minimum.accumulate(seconds)[:-1]])
    axes.plot(seconds, scores, "o", color=GREY, markersize=4, alpha=0.7)
    axes.plot(seconds[front], scores[front], "o-", color=colour, markersize=5, linewidth=1)
    for i in front if len(rows) > 8 else range(len(rows)):
        # Each mark points away from the other kind, which lies to the line's lower right.
        side, offset = ("right", (-3, 4)) if i in front else ("left", (4, -9))
        mark, at = f"#{rows[i].rank}", (seconds[i], scores[i])
        axes.annotate(mark, at, offset, textcoords="offset points", ha=side, fontsize=8)
    scale = "log" if seconds.max() > 30 * seconds.min() else "linear"
    axes.set(xscale=scale, xlabel="seconds to fit one fold", ylabel="macro-F1")
    axes.xaxis.set_major_formatter(FuncFormatter(lambda x, _: f"{x:g}"))
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.margins(0.12)
    axes.grid()


def _chart(chart: Chart, axes: Axes) -> None:
    match chart:
        case ConfusionChart():
            _confusion(chart, axes)
        case DriverChart():
            _drivers(chart, axes)
        case BarChart():
            _bars(chart, axes)
        case LineChart():
            _lines(chart, axes)
        case TimelineChart():
            _timelines(chart, axes)


def _confusion(chart: ConfusionChart, axes: Axes) -> None:
    counts, names = np.array(chart.counts), [_short(name) for name in chart.names]
    shares = counts / np.maximum(counts.sum(1, keepdims=True), 1)
    axes.pcolormesh(shares, cmap="Blues", vmin=0, vmax=1)
    for (y, x), count in np.ndenumerate(counts):
        colour = "white" if shares[y, x] > 0.6 else "black"
        axes.text(x + 0.5, y + 0.5, f"{count:,}", ha="center", va="center", color=colour)
    centres = np.arange(len(names)) + 0.5
    axes.set_xticks(centres, names, rotation=30, ha="right")
    axes.set_yticks(centres, names)
    axes.set(xlabel="predicted", ylabel="true", ylim=(len(names), 0))


def _bars(chart: BarChart, axes: Axes) -> None:
    names = chart.names[:MOST_BARS]
    axes.barh(_name_rows(axes, names), chart.values[:MOST_BARS], color=BLUE)
    axes.set_xlabel(_first(len(names), len(chart.names)))


def _drivers(chart: DriverChart, axes: Axes) -> None:
    axes.bar(range(len(chart.values)), np.maximum(chart.values, 0.008), color=BLUE)  # 0 shows too
    axes.set(xticks=[], xlabel="drivers, worst first", ylabel="accuracy", ylim=(0, 1))


def _lines(chart: LineChart, axes: Axes) -> None:
    names = list(dict.fromkeys(name for name, _ in chart.lines))
    drawn = {}
    for name, points in chart.lines:
        x, y = np.reshape(points, (-1, 2)).T
        colour = f"C{names.index(name)}"
        size = 2 if len(x) > 1 else 9
        drawn[name] = axes.plot(x, y, ".-", color=colour, linewidth=1, markersize=size)[0]
    axes.legend(list(drawn.values()), list(map(plain, drawn)))
    axes.set(xlabel=plain(chart.x_label), ylabel=plain(chart.y_label))


def _timelines(chart: TimelineChart, axes: Axes) -> None:
    drives = chart.drives[:MOST_BARS]
    for y, drive in zip(_name_rows(axes, [drive["name"] for drive in drives]), drives):
        (start, end), p = drive["span"], np.array(drive["probabilities"], dtype=float)
        x = (np.arange(len(p)) + 0.5) / len(p) * (end - start)
        axes.plot(x, y + 0.25 - 0.007 * p, color=BLUE, linewidth=0.6)
        bands = (drive["events"], (y - 0.45, 0.7), PALE), (drive["alarms"], (y + 0.3, 0.12), ORANGE)
        for spans, place, colour in bands:
            axes.broken_barh([(a - start, b - a) for a, b in spans], place, facecolor=colour)
    key = "seconds; events are shaded, alarms are bars"
    axes.set_xlabel(key + _first(len(drives), len(chart.drives)))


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
    """Wrap a name to three lines at most, cutting its middle if it is longer."""
    lines = wrap(plain(name), 32).splitlines()
    return "\n".join(lines if len(lines) <= 3 else [lines[0], lines[1] + "…", lines[-1]])


def _first(shown: int, total: int) -> str:
    return f" (first {shown} of {total:,} rows)" * (shown < total)


def _set_height(axes: Axes, inches: float) -> None:
    assert isinstance(axes.figure, Figure)
    axes.figure.set_figheight(inches)
