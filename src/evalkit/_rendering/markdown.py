"""Blocks as GitHub-flavoured Markdown."""

import re
from collections.abc import Iterable, Sequence

from evalkit._rendering import blocks as b

# Markup, maths, emoji codes, bare links, and the start of a list. Inside a word, `_` is plain.
_SPECIAL = re.compile(
    r"[\\`*\[\]|~#$!]|(?<![^\W_])_|_(?![^\W_])|:(?=[\w/+-])|(?<=www)\.|^[-+=]|(?<=\d)[.)](?= )"
)
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", "\n": " "})


def as_markdown(blocks: Iterable[b.Block]) -> str:
    return "\n\n".join(filter(None, map(_one, blocks))) + "\n"


def _text(text: str) -> str:
    return _SPECIAL.sub(r"\\\g<0>", b.printable(text).strip().translate(_ENTITIES))


def _one(block: b.Block) -> str:
    match block:
        case b.Banner(text, tone, detail):
            return f"## {tone.mark}{_text(text)}\n\n{_text(detail)}".strip()
        case b.Heading(text):
            return f"### {_text(text)}"
        case b.Text(text):
            return _text(text)
        case b.Command(text):
            fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
            return f"{fence}\n{b.printable(text)}\n{fence}"
        case b.Bullets(items):
            return "\n".join(f"- {_text(item)}" for item in items)
        case b.Listing(header, rows):
            width = len(header or rows[0])
            return "\n".join([_row(header or [""] * width), "|" + " --- |" * width, *map(_row, rows)])
        case b.Plot():
            return ""
        case b.Folded(title, inner):
            return f"**{_text(title)}**\n\n{as_markdown(inner)}".strip()


def _row(cells: Sequence[str | b.Marked]) -> str:
    return "| " + " | ".join(_text(str(cell)) for cell in cells) + " |"
