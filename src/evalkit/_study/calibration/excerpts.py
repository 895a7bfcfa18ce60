"""The start of an item, for a report. It comes from the pack, not the record."""

from evalkit._study.items import Item

_LENGTH = 220


def excerpt(item: Item | None) -> str:
    if item is None:
        return ""
    asked = item.input or next(
        (message.content for message in item.transcript if message.role == "user"), None
    )
    parts = {"Input": asked, "Output": item.answer, "Output A": item.output_a, "Output B": item.output_b}
    texts = {name: " ".join((text or "").split()) for name, text in parts.items()}
    return "\n".join(
        f"{name}: {text[:_LENGTH]}{'…' * (len(text) > _LENGTH)}" for name, text in texts.items() if text
    )
