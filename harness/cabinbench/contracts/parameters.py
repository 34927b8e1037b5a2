"""Parameters as annotated attributes, so that a component need not spell out its constructor."""

from dataclasses import dataclass
from typing import Any, dataclass_transform


@dataclass_transform(kw_only_default=True, eq_default=False)
class Parameters:
    """Subclasses of a direct subclass are keyword-only dataclasses, unless they have `__init__`.

    The direct subclasses are the harness's base classes, whose attributes are not parameters.
    """

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if Parameters not in cls.__bases__ and "__init__" not in vars(cls):
            dataclass(cls, eq=False, repr=False, kw_only=True)
