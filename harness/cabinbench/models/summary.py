"""`inspect MODEL`: a model's manifest, for reading."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tabulate import tabulate

from cabinbench.models import container
from cabinbench.models.manifest import Layout, Manifest

MOST_CHANNELS = 40


@dataclass(frozen=True)
class ModelSummary:
    """`manifest` is `model.json` as it is written. Printing shows its main facts."""

    manifest: dict[str, Any]
    _parsed: Manifest = field(repr=False)

    def __str__(self) -> str:
        about, row, inputs = self._parsed, self._parsed.row, self._parsed.inputs
        scores = ", ".join(f"{name} {value:.3f}" for name, value in row.scores.items())
        if inputs.window:
            samples = f"windows of {inputs.window:g} s, every {inputs.step or inputs.window:g} s"
        else:
            samples = (
                "of {:.3g} to {:.3g} s".format(*inputs.durations) if inputs.durations else "rows"
            )
        facts = {
            "format": self.manifest["format"],
            "classes": ", ".join(about.classes),
            "samples": samples,
            "row": " ".join(filter(None, [row.id, row.name])),
            "scores": scores,
            "alarm": _settings(about.alarm.model_dump()) if about.alarm else "",
            **row.axes,
            "libraries": ", ".join(
                f"{name} {version}" for name, version in about.libraries.items()
            ),
        }
        steps = [(s.kind, s.name, _settings(s.parameters), s.code[:12]) for s in about.steps]
        channels = [line for item in inputs.modalities.items() for line in _channels(*item)]
        parts = [
            _table([(name, fact) for name, fact in facts.items() if fact != ""], (), "plain"),
            _table(
                [_modality(*item) for item in inputs.modalities.items()],
                ("modality", "kind", "rate"),
            ),
            _table(channels[:MOST_CHANNELS], ("channel", "unit", "least", "greatest")),
            f"and {len(channels) - MOST_CHANNELS} more" if channels[MOST_CHANNELS:] else "",
            _table(steps, ("step", "name", "parameters", "code")),
        ]
        return "\n\n".join(filter(None, parts))


def summarise(path: str | Path, plugins: Any = None) -> ModelSummary:
    """Read a model's manifest. Only format 1, which has none, must be loaded for it."""
    with container.opened(path) as archive:
        written = container.header(archive)
        if written["format"] == container.FORMAT:
            return ModelSummary(written, Manifest.checked(written))
    from cabinbench.models.predictor import Predictor

    manifest = Predictor.load(path, plugins or ()).manifest
    return ModelSummary(manifest.model_dump() | written, manifest)


def _table(rows: list[Any], headers: tuple[str, ...], style: str = "simple") -> str:
    widths = [None if name != "parameters" else 56 for name in headers] or [None, 84]
    return (
        tabulate(rows, headers, style, disable_numparse=True, maxcolwidths=widths) if rows else ""
    )


def _modality(name: str, layout: Layout) -> tuple[str, str, str]:
    rates = " to ".join(dict.fromkeys(f"{rate:.4g}" for rate in layout.rates or ()))
    lowest = f"; takes {layout.lowest_rate:.4g} Hz or more" if layout.lowest_rate else ""
    return name, layout.kind, rates and f"{rates} Hz{lowest}"


def _channels(modality: str, layout: Layout) -> list[tuple[str, ...]]:
    spans = {name: [f"{end:.4g}" for end in each.values] for name, each in layout.ranges.items()}
    return [
        (f"{modality}.{name}", layout.units.get(name, ""), *spans.get(name, ("", "")))
        for name in layout.names
    ]


def _settings(parameters: dict[str, Any]) -> str:
    return ", ".join(f"{name}={_shown(value)}" for name, value in parameters.items())


def _shown(node: Any) -> str:
    """A saved value, much as a matrix would have it."""
    if isinstance(node, list):
        return f"[{','.join(map(_shown, node))}]"
    if not isinstance(node, dict):
        return str(node).lower() if node is None or isinstance(node, bool) else str(node)
    if "table" in node:
        return f"{{{_settings(node['table'])}}}"
    return _shown(node.get("items", next(iter(node.values()), "")))
