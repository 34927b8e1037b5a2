"""The base of everything that `model.json` holds."""

from pydantic import BaseModel, ConfigDict


class Record(BaseModel):
    """Refuses unknown keys. No field has a default, so that missing ones are refused too."""

    model_config = ConfigDict(extra="forbid", frozen=True)
