"""A report as one HTML file, with no code, no script and no network."""

import re
from collections.abc import Iterable, Iterator, Mapping
from html import escape
from pathlib import Path
from typing import Any

from evalkit._rendering.html import STYLE, image, is_absent

_PAGE = """<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; style-src 'unsafe-inline'; img-src data:">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<style>{page_style}</style>
{style}
</head>
<body class="ek-page">
<main>
{body}
</main>
</body>
</html>
"""


def _markdown(text: str) -> str:
    from markdown_it import MarkdownIt

    return str(MarkdownIt("js-default").render(text))


def page(title: str, body: str) -> bytes:
    page_style = Path(__file__).with_name("page.css").read_text(encoding="utf-8")
    body = body.replace(STYLE, "")
    return _PAGE.format(title=escape(title), page_style=page_style, style=STYLE, body=body).encode()


def notebook_body(cells: Iterable[Mapping[str, Any]]) -> str:
    """The text and outputs, without each part that had only to say that it has nothing to show."""
    parts: list[list[Mapping[str, Any]]] = [[]]
    for cell in cells:
        if cell["cell_type"] == "markdown" and re.match("##? ", cell["source"]):
            parts.append([])
        parts[-1].append(cell)
    return "\n".join(html for part in parts if not _is_empty(part) for html in _shown(part))


def _is_absent(output: Mapping[str, Any]) -> bool:
    return is_absent(output.get("data", {}).get("text/html", ""))


def _is_empty(part: list[Mapping[str, Any]]) -> bool:
    outputs = [output for cell in part for output in cell.get("outputs", ())]
    return bool(outputs) and all(map(_is_absent, outputs))


def _shown(part: list[Mapping[str, Any]]) -> Iterator[str]:
    for cell in part:
        if cell["cell_type"] == "markdown":
            yield _markdown(cell["source"])
        yield from (_output(output) for output in cell.get("outputs", ()) if not _is_absent(output))


def _output(output: Mapping[str, Any]) -> str:
    match output.get("data") or {"text/plain": output.get("text")}:
        case {"text/html": html}:
            return str(html)
        case {"text/markdown": text}:
            return _markdown(text)
        case {"image/svg+xml": svg}:
            return image("", svg.encode())
        case {"image/png": data}:
            return f'<img alt="" src="data:image/png;base64,{escape(data)}">'
        case {"text/plain": str(text)}:
            return f"<pre>{escape(text)}</pre>"
    return ""
