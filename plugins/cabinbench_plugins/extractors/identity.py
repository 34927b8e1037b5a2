from cabinbench import Extractor, Table


class Identity(Extractor):
    """A table's columns, as they are."""

    kinds = ("table",)

    def transform(self, batch: Table) -> Table:
        return batch
