"""What a later release wrote is refused, and never read as if the new part were absent."""

from collections.abc import Iterator, Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from evalkit._values.errors import DamagedEvidenceError

M = TypeVar("M", bound=BaseModel)


def newer(record: str, what: str) -> DamagedEvidenceError:
    return DamagedEvidenceError(
        f"reports/{record} has {what}, which this version of evalkit does not know, so a newer version must "
        "have written the record. Upgrade evalkit to read it."
    )


def understood(model: type[M], record: str, fields: Mapping[str, Any]) -> M:
    """The model of fields whose hash is right, so that nothing else explains one that does not fit."""
    try:
        result = model.model_validate(fields)
    except ValidationError as error:
        raise newer(record, f'a value of "{".".join(map(str, error.errors()[0]["loc"]))}"') from None
    for key in _dropped(fields, result.model_dump(mode="json")):
        raise newer(record, f'the key "{key}"')
    return result


def _dropped(stored: Any, read: Any) -> Iterator[str]:
    """The keys that were lost in reading, at any depth."""
    if isinstance(stored, list) and isinstance(read, list):
        stored, read = dict(enumerate(stored[: len(read)])), dict(enumerate(read))
    if isinstance(stored, dict) and isinstance(read, dict):
        for key, value in stored.items():
            if key not in read:
                yield key
            elif value != read[key]:
                yield from (f"{key}.{inner}" for inner in _dropped(value, read[key]))
