"""What judges and annotators see of an item or a case: no id, family, stratum or cluster."""

from evalkit._digest import digest
from evalkit._result import Frozen


class ToolCall(Frozen):
    name: str
    arguments: str = ""
    id: str | None = None


class Message(Frozen):
    """One chat message. A tool's result has the role `tool`; call ids may repeat in a transcript."""

    role: str
    content: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    tool_call_id: str | None = None
    name: str | None = None


class ItemView(Frozen):
    input: str | None = None
    output: str | None = None
    output_a: str | None = None
    output_b: str | None = None
    reference: str | None = None
    transcript: tuple[Message, ...] = ()
    workspace: dict[str, str] = {}

    def digest(self) -> str:
        return digest(self.model_dump(mode="json", include=set(ItemView.model_fields), exclude_defaults=True))
