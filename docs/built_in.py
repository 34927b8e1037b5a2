"""Prints what `cabinbench list` says of the built-in components, as a Python literal."""

from cabinbench.api.listing import described
from cabinbench.registry.catalogue import Catalogue
from cabinbench.registry.discovery import Registry

if __name__ == "__main__":
    catalogue = Catalogue()
    print("# Written by `make docs`, from the components' code.\n{")
    for entry in (entry for entry in Registry().entries if entry.package == "cabinbench"):
        print(f"{(entry.kind, entry.name)!r}: {described(entry, catalogue)!r},")
    print("}")
