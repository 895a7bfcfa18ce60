"""Blocks as HTML that needs no script and no network."""

import base64
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from html import escape
from pathlib import Path

from evalkit._rendering import blocks as b
from evalkit._rendering.plots import picture

STYLE = f"<style>{Path(__file__).with_name('page.css').read_text(encoding='utf-8')}</style>"
_WORD, _SHORT = 8, 26
_PHONE = 40


@dataclass(frozen=True, repr=False)
class Shown:
    """Blocks that a notebook can display."""

    blocks: list[b.Block]

    def __repr__(self) -> str:
        return "<part of a report>"

    def _repr_html_(self) -> str:
        return as_fragment(self.blocks)


def as_fragment(blocks: Iterable[b.Block]) -> str:
    return wrapped(_all(blocks))


def wrapped(html: str) -> str:
    # The two last classes keep MathJax from reading "$5 and $10" as a formula.
    return f'{STYLE}<div class="ek mathjax_ignore tex2jax_ignore">{html}</div>'


def is_absent(html: str) -> bool:
    """Whether a fragment says only that there is nothing to show."""
    return bool(
        re.fullmatch(
            r'<div class="ek [^>]*>(<p class="absent">[^<]*</p>\s*)*</div>', html.removeprefix(STYLE)
        )
    )


def _all(blocks: Iterable[b.Block]) -> str:
    return "\n".join(map(_one, blocks))


def _text(text: str) -> str:
    return escape(b.printable(text))


def _prose(text: str) -> str:
    """A command or a key in backticks is set as code."""
    return re.sub(r"`(evalkit [^`\n]*|[\w.=/-]+)`", r"<code>\1</code>", _text(text))


def _one(block: b.Block) -> str:
    match block:
        case b.Banner(text, tone, detail):
            more = f"<span>{_prose(detail)}</span>" if detail else ""
            return f'<div class="banner {tone}"><strong>{tone.mark}{_text(text)}</strong>{more}</div>'
        case b.Heading(text):
            return f"<h3>{_text(text)}</h3>"
        case b.Absent(text):
            return f'<p class="absent">{_text(text)}</p>'
        case b.Text(text):
            return f"<p>{_prose(text)}</p>"
        case b.Command(text):
            return f"<pre>{_text(text)}</pre>"
        case b.Bullets(items):
            return "<ul>" + "".join(f"<li>{_prose(item)}</li>" for item in items) + "</ul>"
        case b.Listing(header, rows):
            head = "".join(f'<th scope="col">{_text(name)}</th>' for name in header)
            body = "\n".join(_row(header, row) for row in rows)
            table = f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"
            return f'<div class="scroll {"stacks" if len(header) > 3 or _wordy(rows) else ""}">{table}</div>'
        case b.Plot(description):
            return image(description, picture(block))
        case b.Folded(title, inner):
            return f"<details><summary>{_text(title)}</summary>{_all(inner)}</details>"


def image(description: str, svg: bytes) -> str:
    return (
        f'<img alt="{_text(description)}" src="data:image/svg+xml;base64,{base64.b64encode(svg).decode()}">'
    )


def _wordy(rows: Iterable[Sequence[str | b.Marked]]) -> bool:
    """Whether a row is too long for a phone."""
    return any(sum(len(str(cell)) for cell in row) > _PHONE for row in rows)


def _length(cell: str | b.Marked) -> str:
    """Which says how it may be wrapped: an interval is kept together."""
    text = str(cell)
    if len(text) > _SHORT:
        return "rate" if re.match(r"\S+% \[", text) else "long"
    return (
        "short"
        if isinstance(cell, b.Marked) or text.endswith("]") or " " not in text or len(text) <= _WORD
        else ""
    )


def _row(header: Sequence[str], cells: Sequence[str | b.Marked]) -> str:
    parts = []
    for column, cell in enumerate(cells):
        text, tag = str(cell), "td" if header or column else "th"
        length = _length(cell)
        tone = f" {cell.tone}" if isinstance(cell, b.Marked) else ""
        # On a phone a row becomes a card, in which each cell carries its column's name.
        name = f' data-name="{_text(header[column])}"' if header else ""
        parts.append(f'<{tag} class="{length}{tone}"{name}>{_text(text)}</{tag}>')
    return f"<tr>{''.join(parts)}</tr>"
