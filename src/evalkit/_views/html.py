"""Blocks as HTML that needs no script and no network."""

import base64
from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path

from evalkit._views import blocks as b
from evalkit._views.plots import picture

_SHORT = 42


def as_fragment(blocks: Iterable[b.Block]) -> str:
    style = Path(__file__).with_name("page.css").read_text(encoding="utf-8")
    # The two last classes keep MathJax from reading "$5 and $10" as a formula.
    return f'<style>{style}</style><div class="ek mathjax_ignore tex2jax_ignore">{_all(blocks)}</div>'


def _all(blocks: Iterable[b.Block]) -> str:
    return "\n".join(map(_one, blocks))


def _text(text: str) -> str:
    return escape(b.printable(text))


def _one(block: b.Block) -> str:
    match block:
        case b.Banner(text, tone, detail):
            more = f"<span>{_text(detail)}</span>" if detail else ""
            return f'<div class="banner {tone}"><strong>{tone.mark}{_text(text)}</strong>{more}</div>'
        case b.Heading(text):
            return f"<h3>{_text(text)}</h3>"
        case b.Text(text):
            return f"<p>{_text(text)}</p>"
        case b.Command(text):
            return f"<pre>{_text(text)}</pre>"
        case b.Bullets(items):
            return "<ul>" + "".join(f"<li>{_text(item)}</li>" for item in items) + "</ul>"
        case b.Listing(header, rows):
            head = "".join(f'<th scope="col">{_text(name)}</th>' for name in header)
            body = "\n".join(_row(row, named=not header) for row in rows)
            return (
                "<div "
                f'class="scroll"><table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table></div>'
            )
        case b.Plot(description):
            data = base64.b64encode(picture(block)).decode()
            return f'<img alt="{_text(description)}" src="data:image/svg+xml;base64,{data}">'
        case b.Folded(title, inner):
            return f"<details><summary>{_text(title)}</summary>{_all(inner)}</details>"


def _row(cells: Sequence[str | b.Marked], *, named: bool) -> str:
    parts = []
    for column, cell in enumerate(cells):
        text, tag = str(cell), "th" if named and not column else "td"
        tone = f" {cell.tone}" if isinstance(cell, b.Marked) else ""
        parts.append(
            f'<{tag} class="{"short" if len(text) <= _SHORT else "long"}{tone}">{_text(text)}</{tag}>'
        )
    return f"<tr>{''.join(parts)}</tr>"
