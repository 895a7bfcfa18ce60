"""Counts and lists, as messages and pages word them."""

from collections.abc import Iterable


def count(n: int, noun: str, plural: str | None = None) -> str:
    return f"{n:,} {noun if n == 1 else plural or noun + 's'}"


def some(names: Iterable[str], most: int = 5) -> str:
    """The first few names in order, and how many are left out."""
    ordered = sorted(names)
    rest = f" and {len(ordered) - most:,} more" if len(ordered) > most else ""
    return ", ".join(ordered[:most]) + rest if ordered else "none"
