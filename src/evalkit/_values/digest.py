"""Content hashes. Stored evidence depends on these, so they never change."""

import hashlib
import json

_CANONICAL = json.JSONEncoder(sort_keys=True, separators=(",", ":"), allow_nan=False)


def sha256(text: str) -> str:
    # JSON can carry half of a surrogate pair, which plain UTF-8 refuses.
    return hashlib.sha256(text.encode("utf-8", "surrogatepass")).hexdigest()


def canonical(value: object) -> str:
    """One spelling for one JSON value."""
    return _CANONICAL.encode(value)


def digest(value: object) -> str:
    """A 96-bit name for a JSON value."""
    return sha256(canonical(value))[:24]
