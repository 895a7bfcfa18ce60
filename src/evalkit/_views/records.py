"""What the views of most records end with."""

from evalkit._judges import Usage
from evalkit._ledger import Recorded
from evalkit._views.blocks import Block, Text
from evalkit._wording import count


def where(result: Recorded) -> list[Block]:
    return [
        Text(""),
        Text(f"Record: {result.id}"),
        *([Text(f"Report: {result.report}")] if result.report else []),
    ]


def short_id(record: str) -> str:
    """Enough for any command that takes an id."""
    return record.rpartition("-")[2]


def cost(usage: Usage) -> str:
    calls = f"{count(usage.calls, 'call')}, {usage.cached:,} from the cache"
    if not (usage.input_tokens or usage.output_tokens or usage.cost_usd is not None):
        return calls
    dollars = "no prices given" if usage.cost_usd is None else f"${usage.cost_usd:.4f}"
    return f"{calls}; {usage.input_tokens:,} tokens in and {usage.output_tokens:,} out; {dollars}"
