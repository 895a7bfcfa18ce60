"""Markdown as a tree of plain elements, which has no attribute and so can load, run or hide nothing."""

import re
from functools import lru_cache

from markdown_it import MarkdownIt
from markdown_it.token import Token

# A text, or a list of an element's name and its children.
Node = str | list["Node"]

# Parsing more would keep everyone who shares the server waiting.
_MOST_CHARACTERS = 30_000
# Text with none of these has no Markdown, and is not parsed.
_SIGNS = re.compile(r"[*_`~#>|\[\t]|^ {4}|^ *([-+=]|\d+[.)])", re.MULTILINE)
_MARKS = re.compile(r"""[\s*_`~#>|:+=\\.!<"'()\[\]-]""")
# HTML, entities and the definitions of links stay as typed, and so does the indentation of a line.
_PARSER = MarkdownIt("js-default").disable(["entity", "reference", "autolink", "newline"])
_PARSER.normalizeLink = lambda url: url  # type: ignore[method-assign]


@lru_cache(maxsize=256)
def markup(text: str) -> list[Node] | None:
    """None if the text is better shown as it is: it has no Markdown, or rendering would drop some of it."""
    tokens = _PARSER.parse(text) if len(text) <= _MOST_CHARACTERS and _SIGNS.search(text) else []
    flat = [part for token in tokens for part in token.children or [token]]
    if all(token.tag in ("p", "") for token in flat):
        return None
    tree = _tree(flat)
    return tree if _MARKS.sub("", _text(tree)) == _MARKS.sub("", text) else None


def _tree(tokens: list[Token]) -> list[Node]:
    stack: list[tuple[Token, list[Node]]] = [(Token("root", "", 0), ["div"])]
    for token in tokens:
        if token.nesting > 0:
            # A list keeps the numbers that its author gave it.
            stack.append(
                (token, [token.tag, ["number", f"{token.info}{token.markup}"]] if token.info else [token.tag])
            )
        elif token.nesting < 0:
            opening, element = stack.pop()
            stack[-1][1].extend([element, *_target(opening)])
        elif token.type in ("fence", "code_block"):
            stack[-1][1].append(["pre", ["language", token.info], token.content])
        else:
            stack[-1][1].extend([[token.tag, token.content] if token.tag else token.content, *_target(token)])
    return stack[0][1]


def _target(token: Token) -> list[Node]:
    """Where a link or an image points, and its title."""
    target = " ".join(str(token.attrs[key]) for key in ("href", "src", "title") if key in token.attrs)
    return [["target", f" ({target})"]] if target else []


def _text(node: Node) -> str:
    return node if isinstance(node, str) else "".join(map(_text, node[1:]))
