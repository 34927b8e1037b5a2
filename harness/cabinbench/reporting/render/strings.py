"""Small helpers for the text of tables."""

import re
import textwrap

from cabinbench.reporting.statistics.tables import Bounds


def plain(text: str) -> str:
    """One line, without the control characters that a terminal would obey."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]+", " ", text)


def pieces(name: str) -> list[str]:
    """A component's name, cut where a line may break."""
    return re.split(r"(?<=[ ,+&\[])", name)


def wrap(name: str, width: int) -> str:
    lines = [""]
    for piece in pieces(name):
        if lines[-1] and len((lines[-1] + piece).rstrip()) > width:
            lines.append("")
        lines[-1] += piece
    return "\n".join(part for line in lines for part in textwrap.wrap(line, width))


def slug(text: str) -> str:
    """A name that is safe for a file."""
    return re.sub(r"[^a-z0-9]+", "-", text.lower()).strip("-")[:120]


def bracketed(interval: Bounds | None, sign: str = "") -> str:
    return f"[{interval[0]:{sign}.3f}, {interval[1]:{sign}.3f}]" if interval else "-"


def counted(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'s' * (n != 1)}"


def flagged(title: str, flags: list[str]) -> str:
    return f"{title} ({', '.join(flags)})" if flags else title
