"""Running a preprocessor on one stream, outside any run."""

from typing import Any

from cabinbench.registry.configured import make


def preprocess(spec: str, stream: Any) -> dict[str, Any]:
    """The named streams that a preprocessor, such as `filter[low=1]`, makes of this one."""
    return dict(make("preprocessor", spec).transform(stream))
