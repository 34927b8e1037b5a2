"""The options that settle how a table was saved."""

from dataclasses import dataclass, fields
from typing import Literal

# How R, pandas and spreadsheets write that there is no value.
NO_VALUE = ("na", "n/a", "#n/a", "<na>", "nan", "null")


@dataclass(eq=False, repr=False, kw_only=True)
class Format:
    """An option that is left out is read from the file, where the file leaves no doubt."""

    encoding: str = "utf-8"
    separator: str | None = None
    decimal: Literal[".", ","] | None = None
    header: int | None = None
    names: tuple[str, ...] = ()
    skip_rows: tuple[int, ...] = ()
    sheet: str | None = None
    missing: tuple[float | str, ...] = ()
    not_missing: tuple[str, ...] = ()
    date_format: str | None = None
    time_unit: Literal["day", "min", "s", "ms", "us", "ns"] | None = None

    @property
    def missing_words(self) -> list[str]:
        return [*NO_VALUE, *(code for code in self.missing if isinstance(code, str))]

    @property
    def missing_codes(self) -> list[float]:
        return [code for code in self.missing if not isinstance(code, str)]

    def plain(self) -> Format:
        """Return these options alone, without those of a subclass."""
        return Format(**{option.name: getattr(self, option.name) for option in fields(Format)})
