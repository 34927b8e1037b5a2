"""Sections as terminal text, Markdown and LaTeX. Each format keeps every name plain text."""

import re
import shutil
import textwrap
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import accumulate, count

from tabulate import tabulate

from cabinbench.reporting.render.sections import Columns, Section
from cabinbench.reporting.render.strings import pieces, plain, wrap
from cabinbench.reporting.statistics.tables import grouped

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


def terminal(sections: list[Section], width: int | None) -> str:
    width = width or shutil.get_terminal_size((120, 24)).columns
    blocks = []
    for section in sections:
        above = [textwrap.fill(plain(text), width) for text in (section.heading, section.lead)]
        below = [_paragraph("! ", text, width) for text in section.warnings]
        below += [_paragraph("", text, width) for text in section.closing]
        grids = [_ruled(part) for part in _fitted(section, width)]
        underline = "=" * max(map(len, above[0].splitlines()))
        blocks += ["\n".join([above[0], underline, above[1]]), *grids, "\n".join(below)]
    return "\n\n".join(filter(None, blocks)) + "\n" if blocks else EMPTY


def markdown(sections: list[Section]) -> str:
    blocks = []
    for section in sections:
        blocks += [f"### {_markdown(section.heading)}", _markdown(section.lead)]
        blocks += [_grid(section, _markdown, "pipe")] if section.names else []
        blocks += ["\n".join(f"- {_markdown(text)}" for text in section.warnings + section.notes)]
        blocks += [_markdown_paragraph(section.verdict)]
    return "\n\n".join(filter(None, blocks)) + "\n" if blocks else EMPTY


def latex(sections: list[Section]) -> str:
    """A `table` for each section, or several where one would run off the page."""
    lines = [r"% Needs \usepackage{booktabs}."]
    floats = count(1)
    for section in sections:
        grids = [grid for part in _fitted(section, LATEX_WIDTH) for grid in _tabulars(part)]
        for number, grid in enumerate(grids or [""]):
            caption = f"{section.heading}. {'Continued.' if number else section.lead}"
            notes = [] if number else section.warnings + section.closing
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


def _tabulars(section: Section) -> Iterator[str]:
    begin, head, body, _ = _grid(section, _latex_cell, "latex_raw").split("\\hline\n")
    rows = body.splitlines()
    heights = [max(c.count("\n") + 1 for c in cells) for cells in zip(*section.names.values())]
    pages = grouped((end // LATEX_LINES, row) for end, row in zip(accumulate(heights), rows))
    for page in pages.values():
        top = [begin + r"\toprule", head + r"\midrule"]
        yield "\n".join([*top, *page, r"\bottomrule", r"\end{tabular}"])


def _ruled(section: Section) -> str:
    """A plain grid with a rule below its headings, which tabulate would pad if it knew them."""
    head, *body = _grid(section, str, "plain").splitlines()
    return "\n".join([head, "-" * len(head), *map(str.rstrip, body)])


def _grid(section: Section, escape: Callable[[str], str], style: str) -> str:
    columns = section.columns
    return tabulate(
        [list(map(escape, row)) for row in (columns, *zip(*columns.values()))],
        headers=() if style == "plain" else "firstrow",
        tablefmt=style,
        colalign=["left"] * (len(columns) - len(section.numbers))
        + ["right"] * len(section.numbers),
        disable_numparse=True,
    )


def _fitted(section: Section, width: int) -> list[Section]:
    """Wrap the names to fit the width; numbers that still do not fit go in a further grid."""
    if not section.names:
        return []
    names = {name: [plain(cell) for cell in cells] for name, cells in section.names.items()}
    width -= _width({"#": section.ranks}) if section.ranks else 0
    reserved = min(_width(names), max(NARROWEST + 10, width // 3))
    groups: list[Columns] = [{}]
    for name, cells in section.numbers.items():
        if groups[-1] and reserved + _width(groups[-1] | {name: cells}) - 2 > width:
            groups.append({})
        groups[-1][plain(name)] = cells
    return [
        replace(section, names=_wrapped(names, width - _width(numbers) + 2), numbers=numbers)
        for numbers in groups
    ]


def _wrapped(names: Columns, room: int) -> Columns:
    """Wrap the widest columns to fit. If that would cut a word, join all columns into one."""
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


def _width(columns: Columns) -> int:
    """The characters that these columns take, with a gap of two after each."""
    return sum(max(len(name), *map(len, cells)) + 2 for name, cells in columns.items())


def _paragraph(mark: str, text: str, width: int) -> str:
    return textwrap.fill(plain(text), width, initial_indent=mark, subsequent_indent=" " * len(mark))


def _markdown(text: str) -> str:
    text = plain(text).replace("&", "&amp;").replace("<", "&lt;")
    # An underscore inside a word, and brackets with no target, are already plain.
    return re.sub(r"[\\|*`~$]|(?<![^\W_])_|_(?![^\W_])|(?<=\])\(", r"\\\g<0>", text)


def _markdown_paragraph(text: str) -> str:
    """Escape, too, what would begin a heading, a list or a quotation."""
    return re.sub(r"^(\d*)([#>+.)=-])", r"\1\\\2", _markdown(text.strip()))


def _latex(text: str) -> str:
    """Escape text for LaTeX. A letter that pdflatex lacks is written as its code point."""
    text = plain(text).translate(LATEX).replace("--", "-{}-")
    return re.sub(r"[^ -~À-ÏÑ-Ýß-ïñ-ýÿ°µ·]", lambda char: f"(U+{ord(char[0]):04X})", text)


def _latex_cell(text: str) -> str:
    lines = [_latex(line) for line in text.split("\n")]
    stacked = r"\\".join(lines)
    return rf"\begin{{tabular}}[t]{{@{{}}l@{{}}}}{stacked}\end{{tabular}}" if lines[1:] else stacked
