"""Prints the component catalogue: python docs/catalogue.py > docs/components.md"""

from itertools import groupby

import cabinbench
from cabinbench.registry.syntax import show


def catalogue() -> str:
    parts = [
        "# Components",
        "Made from the registry by `docs/catalogue.py`; see also `cabinbench list`.",
    ]
    built_in = (record for record in cabinbench.components() if record["package"] == "cabinbench")
    for kind, records in groupby(built_in, key=lambda record: record["kind"]):
        rows = [
            [
                f"`{record['name']}`",
                record["summary"],
                ", ".join(
                    f"`{name}={show(value)}`" for name, value in record["parameters"].items()
                ),
                ", ".join(f"`{name}` {span}" for name, span in record["space"].items()),
            ]
            for record in records
        ]
        lines = [["name", "what it is", "parameters", "tuned over"], ["---"] * 4, *rows]
        cells = ([cell.replace("|", r"\|") for cell in line] for line in lines)
        parts += [
            f"## {kind.capitalize()}s",
            "\n".join(f"| {' | '.join(line)} |" for line in cells),
        ]
    return "\n\n".join(parts)


if __name__ == "__main__":
    print(catalogue())
