"""What judges and annotators see of an item or a case: no id, family, stratum or cluster."""

from evalkit._values.digest import canonical, digest
from evalkit._values.frozen import Frozen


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
    """What a judge is shown of an item or a case, and what a python judge is called with.

    Attributes
    ----------
    input, output, reference : str or None
        None where the item has no such text.
    output_a, output_b : str or None
        The two outputs of a preference, in the order shown.
    transcript : tuple
        Messages, each with `role`, `content` and `tool_calls` (each with `name` and `arguments`).
    workspace : dict
        The text of each file, by its path.

    Examples
    --------
    >>> evalkit.judges.ItemView(output="4").reference is None
    True
    """

    input: str | None = None
    output: str | None = None
    output_a: str | None = None
    output_b: str | None = None
    reference: str | None = None
    transcript: tuple[Message, ...] = ()
    workspace: dict[str, str] = {}

    def digest(self) -> str:
        return digest(self.model_dump(mode="json", include=set(ItemView.model_fields), exclude_defaults=True))

    def wording(self) -> dict[str, str]:
        """Each part that it has, white space aside."""
        parts = self.model_dump(mode="json", include=set(ItemView.model_fields), exclude_defaults=True)
        return {
            name: "".join((x if isinstance(x, str) else canonical(x)).split()) for name, x in parts.items()
        }


def is_same_work(one: dict[str, str], other: dict[str, str]) -> bool:
    """Whether two wordings agree in all the parts that both have, and those are more than the task."""
    shared = one.keys() & other.keys()
    return bool(shared - {"input", "reference"}) and all(one[name] == other[name] for name in shared)
