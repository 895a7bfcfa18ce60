"""The first judge of `order-replies`: the obvious rule, written before any item was read."""

import re

from evalkit.judges import ItemView


def judge(item: ItemView) -> tuple[bool, str]:
    """Pass if every number in the reply is in the record."""
    known = re.findall(r"\d+", item.reference or "")
    strange = [number for number in re.findall(r"\d+", item.output or "") if number not in known]
    return not strange, f"Not in the record: {', '.join(strange) or 'nothing'}."
