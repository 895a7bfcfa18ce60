"""Immutable, typed values, and making many of them at once."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, StringConstraints

Words = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Count = Annotated[int, Field(strict=True, ge=1)]


class Frozen(BaseModel):
    """An immutable, typed value."""

    # Most commands touch few of the models, so each is compiled when it is first used.
    model_config = ConfigDict(frozen=True, defer_build=True, allow_inf_nan=False)


class Settings(Frozen):
    """Part of a TOML file, where an unknown key is an error."""

    model_config = ConfigDict(extra="forbid")


@contextmanager
def in_bulk() -> Iterator[None]:
    """Pause the collector of cycles, which would go through them again and again for a third of a run."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()
