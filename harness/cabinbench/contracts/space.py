"""The ranges over which a parameter is tuned."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Float:
    """A range of numbers to tune over; with `log`, evenly by their ratios."""

    low: float
    high: float
    log: bool = False

    def __post_init__(self) -> None:
        if self.low > self.high or (self.log and self.low <= 0):
            raise ValueError(f"{self} needs low <= high, and low > 0 on a log scale")

    def grid(self, points: int = 5) -> list[Any]:
        shares = [point / (points - 1) for point in range(points)]
        if self.log:
            return [float(f"{self.low * (self.high / self.low) ** s:.6g}") for s in shares]
        return [float(f"{self.low + (self.high - self.low) * s:.6g}") for s in shares]

    def __str__(self) -> str:
        return f"{self.low:g}..{self.high:g}{' (log)' if self.log else ''}"


@dataclass(frozen=True)
class Int(Float):
    """A range of whole numbers to tune over."""

    low: int
    high: int

    def grid(self, points: int = 5) -> list[Any]:
        return sorted({round(value) for value in super().grid(points)})


@dataclass(frozen=True, init=False)
class Choice:
    """A list of values to tune over."""

    options: tuple[Any, ...]

    def __init__(self, *options: Any) -> None:
        plain = (option.item() if hasattr(option, "item") else option for option in options)
        object.__setattr__(self, "options", tuple(plain))

    def grid(self) -> list[Any]:
        return list(self.options)

    def __str__(self) -> str:
        return "|".join("none" if option is None else str(option) for option in self.options)


Dimension = Float | Int | Choice
