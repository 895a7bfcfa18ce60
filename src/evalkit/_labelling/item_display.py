"""The blinded view of an item, in the order in which a person reads it."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal

from pydantic import computed_field

from evalkit._values.frozen import Frozen
from evalkit._values.item_view import ItemView, Message, ToolCall

Section = Literal["input", "transcript", "workspace", "output", "left", "right", "reference"]


class Passage(Frozen):
    """`kind` is a message's role, or `call`, `result` or `file`; elsewhere it is the section.

    `markup` is the text as Markdown, where the screen may show it so.
    """

    section: Section
    kind: str
    title: str
    text: str
    markup: list[Any] | None = None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def is_folded(self) -> bool:
        """What a customer would not have seen is shown folded, and as typed."""
        return self.kind in ("call", "result", "file", "system", "developer")


def passages(view: ItemView, swapped: bool = False) -> Iterator[Passage]:
    """Of two outputs, A is on the left unless they are `swapped`."""
    if view.input is not None:
        yield Passage(section="input", kind="input", title="Input", text=view.input)
    for kind, title, text in _conversation(view.transcript):
        yield Passage(section="transcript", kind=kind, title=title, text=text)
    for path, text in sorted(view.workspace.items()):
        yield Passage(section="workspace", kind="file", title=path, text=text)
    if view.output is not None:
        yield Passage(section="output", kind="output", title="Output", text=view.output)
    left, right = (view.output_b, view.output_a) if swapped else (view.output_a, view.output_b)
    if left is not None or right is not None:
        yield Passage(section="left", kind="left", title="Left", text=left or "")
        yield Passage(section="right", kind="right", title="Right", text=right or "")
    if view.reference is not None:
        yield Passage(section="reference", kind="reference", title="Reference", text=view.reference)


def _conversation(transcript: Sequence[Message]) -> Iterator[tuple[str, str, str]]:
    # A call's id may be built from the item's, so it is never shown. Ids repeat, so a result
    # belongs to the first unanswered call with its id in the latest turn that has one.
    waiting: list[tuple[ToolCall, str]] = []
    for message in transcript:
        if message.role in ("tool", "function"):
            answered = next((pair for pair in waiting if pair[0].id == message.tool_call_id), None)
            if answered:
                waiting.remove(answered)
            name = answered[1] if answered and answered[0].id else message.name or (answered and answered[1])
            yield "result", f"Result of {name or 'a tool'}", message.content
        elif message.content or not message.tool_calls:
            speaker = message.role.capitalize() + (f" ({message.name})" if message.name else "")
            yield message.role.lower(), speaker, message.content
        names = [call.name for call in message.tool_calls]
        calls = [
            (call, call.name + f" ({names[:n].count(call.name) + 1})" * (names.count(call.name) > 1))
            for n, call in enumerate(message.tool_calls)
        ]
        waiting[:0] = calls
        for call, name in calls:
            yield "call", f"Call to {name}", call.arguments
