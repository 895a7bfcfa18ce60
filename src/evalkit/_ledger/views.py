"""What the views of most records end with."""

from evalkit._ledger import Recorded
from evalkit._rendering.blocks import Block, Text


def where(result: Recorded) -> list[Block]:
    return [
        Text(""),
        Text(f"Record: {result.id}"),
        *([Text(f"Report: {result.report}")] if result.report else []),
    ]


def short_id(record: str) -> str:
    """Enough for any command that takes an id."""
    return record.rpartition("-")[2]
