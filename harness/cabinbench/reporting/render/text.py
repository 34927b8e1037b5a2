"""Sheets as terminal text, Markdown and LaTeX. Each format keeps every name plain text."""

import re
import shutil
import textwrap
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import accumulate, count

from tabulate import tabulate

from cabinbench.reporting.render.sheets import Sheet, pieces, plain, wrap
from cabinbench.reporting.statistics.results import grouped

EMPTY = "No results yet.\n"
NARROWEST = 14  # a column of names is not wrapped below this
LATEX_WIDTH, LATEX_LINES = 76, 40  # what fits on a page at \footnotesize, beside the notes
LATEX_FLOATS = 16  # LaTeX can hold back only so many
LATEX = str.maketrans(
    {char: f"\\{char}" for char in "&%$#_{}"}
    | {char: f"{{{char}}}" for char in "[]*`"}
    | {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", '"': "''"}
)


def terminal(sheets: list[Sheet], width: int | None) -> str:
    width = width or shutil.get_terminal_size((120, 24)).columns
    blocks = []
    for sheet in sheets:
        above = [textwrap.fill(plain(text), width) for text in (sheet.heading, sheet.lead)]
        below = [_paragraph("! ", text, width) for text in sheet.warnings]
        below += [_paragraph("", text, width) for text in sheet.notes]
        grids = [_ruled(part) for part in _fitted(sheet, width)]
        underline = "=" * max(map(len, above[0].splitlines()))
        blocks += ["\n".join([above[0], underline, above[1]]), *grids, "\n".join(below)]
    return "\n\n".join(filter(None, blocks)) + "\n" if blocks else EMPTY


def markdown(sheets: list[Sheet]) -> str:
    blocks = []
    for sheet in sheets:
        blocks += [f"### {_markdown(sheet.heading)}", _markdown(sheet.lead)]
        blocks += [_grid(sheet, _markdown, "pipe")] if sheet.names else []
        blocks += ["\n".join(f"- {_markdown(text)}" for text in sheet.warnings + sheet.notes)]
    return "\n\n".join(filter(None, blocks)) + "\n" if blocks else EMPTY


def latex(sheets: list[Sheet]) -> str:
    """A `table` for each sheet, or several where one would run off the page."""
    lines = [r"% Needs \usepackage{booktabs}."]
    floats = count(1)
    for sheet in sheets:
        grids = [grid for part in _fitted(sheet, LATEX_WIDTH) for grid in _tabulars(part)]
        for number, grid in enumerate(grids or [""]):
            caption = f"{sheet.heading}. {'Continued.' if number else sheet.lead}"
            notes = [] if number else sheet.warnings + sheet.notes
            lines += [
                r"\begin{table}[htbp]",
                rf"\caption{{{_latex(caption)}}}",
                r"\footnotesize\raggedright\setlength{\tabcolsep}{4pt}\smallskip",
                *(r"{\centering", grid + r"\par}\smallskip"),
                *(rf"{_latex(text)}\par" for text in notes),
                r"\end{table}",
                "" if next(floats) % LATEX_FLOATS else r"\clearpage",
            ]
    return "\n".join(lines) + "\n"


def _tabulars(sheet: Sheet) -> Iterator[str]:
    begin, head, body, _ = _grid(sheet, _latex_cell, "latex_raw").split("\\hline\n")
    rows = body.splitlines()
    heights = [max(c.count("\n") + 1 for c in cells) for cells in zip(*sheet.names.values())]
    pages = grouped((end // LATEX_LINES, row) for end, row in zip(accumulate(heights), rows))
    for page in pages.values():
        top = [begin + r"\toprule", head + r"\midrule"]
        yield "\n".join([*top, *page, r"\bottomrule", r"\end{tabular}"])


def _ruled(sheet: Sheet) -> str:
    """The headings go in as a row, since tabulate would pad each and 80 columns are few."""
    head, *body = _grid(sheet, str, "plain").splitlines()
    return "\n".join([head, "-" * len(head), *map(str.rstrip, body)])


def _grid(sheet: Sheet, escape: Callable[[str], str], style: str) -> str:
    columns = ({"#": sheet.ranks} if sheet.ranks else {}) | sheet.names | sheet.numbers
    return tabulate(
        [list(map(escape, row)) for row in (columns, *zip(*columns.values()))],
        headers=() if style == "plain" else "firstrow",
        tablefmt=style,
        colalign=["left"] * (len(columns) - len(sheet.numbers)) + ["right"] * len(sheet.numbers),
        disable_numparse=True,
    )


def _fitted(sheet: Sheet, width: int) -> list[Sheet]:
    """Wrap the names to fit the width; numbers that still do not fit go in a further grid."""
    if not sheet.names:
        return []
    names = {name: [plain(cell) for cell in cells] for name, cells in sheet.names.items()}
    width -= _width({"#": sheet.ranks}) if sheet.ranks else 0
    reserved = min(_width(names), max(NARROWEST + 10, width // 3))
    groups: list[dict[str, list[str]]] = [{}]
    for name, cells in sheet.numbers.items():
        if groups[-1] and reserved + _width(groups[-1] | {name: cells}) - 2 > width:
            groups.append({})
        groups[-1][plain(name)] = cells
    return [
        replace(sheet, names=_wrapped(names, width - _width(numbers) + 2), numbers=numbers)
        for numbers in groups
    ]


def _wrapped(names: dict[str, list[str]], room: int) -> dict[str, list[str]]:
    """Narrow the widest columns; where that would cut a word, run them together as one."""
    if _width(names) <= room:
        return names
    unbroken = max(len(part) for cells in names.values() for c in cells for part in pieces(c))
    for limit in range(room, max(unbroken, NARROWEST) - 1, -1):
        if _width({name: [c[:limit] for c in cells] for name, cells in names.items()}) <= room:
            return {name: [wrap(c, limit) for c in cells] for name, cells in names.items()}
    limit = max(room - 2, NARROWEST)
    joined = [wrap(" / ".join(filter(None, cells)), limit) for cells in zip(*names.values())]
    title = " / ".join(names)
    return {title if len(title) <= limit else "pipeline": joined}


def _width(columns: dict[str, list[str]]) -> int:
    """With a gap of two after each column."""
    return sum(max(len(name), *map(len, cells)) + 2 for name, cells in columns.items())


def _paragraph(mark: str, text: str, width: int) -> str:
    return textwrap.fill(plain(text), width, initial_indent=mark, subsequent_indent=" " * len(mark))


def _markdown(text: str) -> str:
    text = plain(text).replace("&", "&amp;").replace("<", "&lt;")
    # An underscore inside a word, and brackets with no target, are already plain.
    return re.sub(r"[\\|*`~$]|(?<![^\W_])_|_(?![^\W_])|(?<=\])\(", r"\\\g<0>", text)


def _latex(text: str) -> str:
    """Letters that pdflatex has no glyph for are written as their code points."""
    text = plain(text).translate(LATEX).replace("--", "-{}-")
    return re.sub(r"[^ -~À-ÏÑ-Ýß-ïñ-ýÿ°µ·]", lambda char: f"(U+{ord(char[0]):04X})", text)


def _latex_cell(text: str) -> str:
    lines = [_latex(line) for line in text.split("\n")]
    stacked = r"\\".join(lines)
    return rf"\begin{{tabular}}[t]{{@{{}}l@{{}}}}{stacked}\end{{tabular}}" if lines[1:] else stacked
