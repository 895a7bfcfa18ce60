"""Making text fit to show to annotators and to commit."""

import re
from typing import Any, TypeVar

from evalkit._values.item_view import ItemView, Message

V = TypeVar("V", bound=ItemView)

MASK = "[secret masked]"
CUT = "characters cut by evalkit]"
MAX_CHARACTERS = 100_000

# Group 1 is kept, so that a reader still sees what sort of thing stood there.
# Every repeat is bounded or is the last part of its pattern, which keeps the search linear.
_SECRETS = [
    re.compile(pattern)
    for pattern in (
        r"()-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----[\w\s+/=\\]*(?:-----END [A-Z ]{1,40}-----)?",
        r"()\b(?:sk-|[sr]k_(?:live|test)_|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|hf_|gsk_|npm_|AIza)"
        r"(?=[\w-]{0,100}[A-Z0-9]|[a-z]{20})[\w-]{16,}",
        r"()\b(?:AKIA|ASIA)[A-Z0-9]{16}\b",
        r"()(?<![\w-])eyJ[\w-]{8,1000}\.[\w-]{8,8000}\.[\w-]*",
        r"(?i)(\bbearer +)(?=[\w.~+/-]{0,100}\d)[\w.~+/=-]{16,}",
        r"(?i)(\bauthorization\\?[\"']?: *\\?[\"']?(?:basic|bearer) +)[\w.~+/=-]{8,}",
        r"(://[^\s/:@]{0,100}:)[^\s/@]{1,200}(?=@)",
        r"(?i)((?:password|passwd|secret|(?:api|access|secret|private)[_-]?key|token)"
        r"\\?[\"']? {0,3}[:=] {0,3}\\?[\"']?)(?=[\w.~+/!@#$%^&*-]{0,100}\d)[\w.~+/!@#$%^&*=-]{8,}",
    )
]


class Masker:
    """Masks secrets and cuts over-long text, both visibly, and counts what it did."""

    def __init__(self) -> None:
        self.masked = 0
        self.cut = 0

    def __call__(self, text: str) -> str:
        for secret in _SECRETS:
            text, found = secret.subn(rf"\1{MASK}", text)
            self.masked += found
        if len(text) <= MAX_CHARACTERS:
            return text
        self.cut += 1
        # Both ends are kept: the task stands at the start, and the conclusion at the end.
        end = MAX_CHARACTERS // 2 - 50
        return f"{text[:end]}\n[{len(text) - 2 * end:,} {CUT}\n{text[-end:]}"

    def view(self, view: V) -> V:
        """With every text that it shows masked."""
        texts = {name: text for name in ItemView.model_fields if isinstance(text := getattr(view, name), str)}
        masked: dict[str, Any] = {name: self(text) for name, text in texts.items()}
        masked["transcript"] = tuple(map(self._message, view.transcript))
        masked["workspace"] = {path: self(text) for path, text in view.workspace.items()}
        return view.model_copy(update=masked)

    def _message(self, message: Message) -> Message:
        calls = tuple(
            call.model_copy(update={"arguments": self(call.arguments)}) for call in message.tool_calls
        )
        return message.model_copy(update={"content": self(message.content), "tool_calls": calls})


def was_altered(text: str) -> bool:
    return MASK in text or CUT in text
