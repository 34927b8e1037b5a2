"""The code and data that a row is made from, by which a store later finds it stale."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from cabinbench.digests import digest
from cabinbench.errors import InputError
from cabinbench.experiment.graph.datasets import Load
from cabinbench.experiment.matrix import RECIPE_PARTS
from cabinbench.registry.configured import Configured, walk
from cabinbench.registry.discovery import IN_MEMORY
from cabinbench.registry.held import Held
from cabinbench.registry.objects import defined
from cabinbench.store.records import Ingredient
from cabinbench.store.staleness import code_id, data_id, describe_path


def of_components(components: Iterable[Configured]) -> dict[str, Ingredient]:
    """Each one's code, the files that its parameters name, and what else it has a version of."""
    found = {}
    for each in components:
        if not (entry := each.about.entry).held:
            found[code_id(entry.kind, entry.name, entry.package)] = Ingredient(
                label=f"the code of the {entry.kind} '{entry.name}'",
                digest=each.about.code,
                files=dict(each.about.sources),
            )
        found |= of_objects(each.held)
        for path, state in each.files.items():
            found[path] = Ingredient(label=describe_path(path), digest=state, files={path: state})
        for name, version in each.versions.items():
            found[name] = Ingredient(label=name, digest=version, files={})
    return found


def of_recipe(recipe: Configured, row: str, values: Mapping[str, object]) -> dict[str, Ingredient]:
    """A recipe's code, and what it became for this row, which may depend on what is installed."""
    label = f"what the recipe '{recipe.name}' becomes"
    became = Ingredient(label=label, digest=digest([values[a] for a in RECIPE_PARTS]), files={})
    return of_components([recipe]) | {f"recipe of row {row}": became}


def of_objects(objects: Iterable[Held]) -> dict[str, Ingredient]:
    """Classes, functions and values from Python, by their names."""
    return {
        f"{IN_MEMORY} {held.name}": Ingredient(
            label=f"the code of {held.name}", digest=held.digest, files=dict(held.imports.sources)
        )
        for held in objects
    }


def redefined(recorded: Iterable[str]) -> dict[str, Ingredient]:
    """Those of a store's ingredients that the script or notebook defines, as they are now."""
    found = []
    for package, _, name in (each.partition(" ") for each in recorded):
        if package == IN_MEMORY and (value := defined(name)):
            with suppress(InputError):  # it is not part of this run
                found.append(Held.of(name, value))
    return of_objects(found)


def of_dataset(
    text: str, base: str, load: Load, content: str, reads: Mapping[str, str]
) -> dict[str, Ingredient]:
    """The digest of a dataset's samples, with the files and code whose change may alter them."""
    has_paths = any(isinstance(part, Path) for part in walk(load.dataset))
    files = {**load.files, **load.dataset.about.sources, **reads}
    ingredient = Ingredient(label="its data", digest=content, files=files)
    return {data_id(text, base if has_paths else None): ingredient}
