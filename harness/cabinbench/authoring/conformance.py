"""`check`: finding the components that a name stands for, and running their tests."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from cabinbench.authoring.checks import Suite
from cabinbench.authoring.data_checks import DatasetChecks, ProtocolChecks
from cabinbench.authoring.preprocessor_checks import PreprocessorChecks
from cabinbench.authoring.reader_checks import ReaderChecks
from cabinbench.authoring.recipe_checks import RecipeChecks
from cabinbench.authoring.stage_checks import StageChecks
from cabinbench.errors import InputError, NotApplicable, PluginError, unknown
from cabinbench.registry.catalogue import NEEDS, Catalogue
from cabinbench.registry.configured import Configured
from cabinbench.registry.discovery import Entry, Registry
from cabinbench.registry.objects import Namer
from cabinbench.registry.resolver import Resolver
from cabinbench.registry.syntax import Spec, parse, show


@dataclass
class Verdict:
    """The checks that a component passed, and what is wrong with those that it failed."""

    component: str
    passed: list[str] = field(default_factory=list)
    faults: dict[str, str] = field(default_factory=dict)
    skipped: str | None = None

    def __str__(self) -> str:
        if self.skipped:
            return f"skipped {self.component}: {self.skipped}"
        if not self.faults:
            return f"ok      {self.component}: {', '.join(self.passed)}"
        lines = (f"\n  {check}: {fault}" for check, fault in self.faults.items())
        return f"FAILED  {self.component}{''.join(lines)}"


def check(name: Any, plugins: Sequence[str | Path] = ()) -> list[Verdict]:
    """Test a component, a plugin package or a .py file. A fault raises `AssertionError`.

    A component is given by its name, or as a class or an instance.
    """
    found = list(verdicts(name, plugins))
    if failed := [str(verdict) for verdict in found if verdict.faults]:
        raise AssertionError("\n".join(failed))
    return found


def verdicts(name: Any, plugins: Sequence[str | Path] = ()) -> Iterator[Verdict]:
    """Test each component that the name stands for, one after another."""
    namer = Namer()
    name = os.fspath(name) if isinstance(name, str | Path) else show(namer.axis(name))
    files = [Path(file).resolve() for file in (*plugins, *[name] * name.endswith(".py"))]
    registry = Registry(files, namer.objects)
    spec = Spec(files[-1].name) if name.endswith(".py") else parse(name)
    resolver, named = Resolver(registry, Catalogue()), _named(spec.name, registry)
    if spec.name in registry.broken:
        yield Verdict(spec.name, faults={"loading": registry.broken[spec.name]})
    entries = named or [e for e in registry.entries if _plain(e.package) == _plain(spec.name)]
    if not entries and spec.name not in registry.broken:
        known = {word for entry in registry.entries for word in (entry.name, entry.package)}
        raise InputError(unknown("component or plugin", spec.name, known))
    for entry in entries:
        verdict = Verdict(f"{entry.kind} {entry.name}")
        try:
            about = resolver.catalogue.describe(entry)
            if not named and any(parameter.required for parameter in about.parameters.values()):
                verdict.skipped = f"it needs parameters; check {entry.name}[...]"
            else:
                configured = resolver.configure(entry.kind, Spec(entry.name, spec.params))
                _examine(configured, registry, verdict)
        except NotApplicable as reason:
            verdict.skipped = str(reason)
        except InputError as error:
            verdict.faults["loading"] = str(error)
        yield verdict


def _plain(package: str) -> str:
    return package.lower().replace("-", "_")


def _named(name: str, registry: Registry) -> list[Entry]:
    registered = [entry for entry in registry.entries if entry.name == name]
    if registered or not (":" in name or registry.holds(name)):
        return registered
    cls = registry.find("classifier", name).load()
    kinds = (k for k in ("dataset", "classifier", "selector") if hasattr(cls, NEEDS[k][-1]))
    bases = [base.__name__.lower() for base in cls.__mro__]
    kind = next((kind for kind in NEEDS if kind in bases), next(kinds, "extractor"))
    return [registry.find(kind, name)]


def _suites(configured: Configured, registry: Registry) -> list[Suite]:
    about = configured.about
    match about.entry.kind:
        case "dataset":
            return [DatasetChecks(configured)]
        case "reader":
            return [ReaderChecks(configured.build())]
        case "protocol":
            return [ProtocolChecks(configured)]
        case "recipe":
            return [RecipeChecks(configured)]
        case "preprocessor":
            return [PreprocessorChecks(configured, kind) for kind in about.kinds]
    form = "samples" if about.takes == "samples" else "blocks"
    forms = about.kinds if about.entry.kind == "extractor" else (form,)
    return [StageChecks(configured, form, registry) for form in forms]


def _examine(configured: Configured, registry: Registry, verdict: Verdict) -> None:
    """Run a component's checks, and write what they find into its verdict."""
    if hasattr(built := configured.build(), "files"):
        try:
            built.files()
        except InputError as error:
            verdict.skipped = str(error)  # its data or its weights are not on this machine
            return
    for suite in _suites(configured, registry):
        for place, (title, test) in enumerate(suite.all()):
            try:
                test()
            except NotApplicable:
                raise
            except Exception as error:
                if "read-only" in str(error) or "readonly" in str(error):
                    verdict.faults["unchanged inputs"] = "it writes into its input; change a copy"
                else:
                    ours = isinstance(error, PluginError | InputError)
                    verdict.faults[title] = (
                        str(error) if ours else f"{type(error).__name__}: {error}"
                    )
                if not place:
                    return  # every other check builds on the first
            else:
                verdict.passed += [] if title in verdict.passed else [title]
