"""Writes reference.md from the docstrings of the public names. Run it with `make reference`."""

import importlib
import inspect
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path

PAGE = Path(__file__).with_suffix(".md")
MODULES = ("evalkit", *(f"evalkit.{name}" for name in ("stats", "scorers", "judges", "plots", "notebook")))
_HEADING = re.compile(r"^([A-Z][\w ]+)\n-{3,}\n", re.MULTILINE)
_LISTS = ("Parameters", "Attributes", "Methods", "Returns", "Raises", "See Also")


def public() -> dict[str, object]:
    """Each public function and class once, under the first of its names."""
    found: dict[str, object] = {}
    for module in map(importlib.import_module, MODULES):
        for name in sorted(module.__all__):
            value = getattr(module, name)
            if not inspect.ismodule(value) and value not in found.values():
                found[f"{module.__name__}.{name}"] = value
    return found


def sections(value: object) -> dict[str, str]:
    """A numpydoc docstring by heading. What comes before the first is under ""."""
    parts = ["", *_HEADING.split(inspect.cleandoc(value.__doc__ or ""))]
    return {heading: text.strip("\n") for heading, text in zip(parts[::2], parts[1::2], strict=True)}


def entries(section: str) -> list[tuple[str, str]]:
    """A section such as Parameters: each unindented line, with the text under it."""
    found = re.findall(r"^(\S.*)\n?((?:(?: .*)?\n?)*?)(?=^\S|\Z)", section, re.MULTILINE)
    return [(head, " ".join(text.split())) for head, text in found]


def _markdown(name: str, value: object) -> Iterator[str]:
    yield f"### {name}"
    if inspect.isfunction(value):
        bare = [one.replace(annotation=one.empty) for one in inspect.signature(value).parameters.values()]
        call = textwrap.fill(f"{value.__name__}{inspect.Signature(bare)}", 100, subsequent_indent="    ")
        yield f"```text\n{call}\n```"
    for heading, text in sections(value).items():
        if heading == "Examples":
            yield f"```pycon\n{text}\n```"
        elif heading in _LISTS:
            yield "\n".join([f"**{heading}**\n", *(_bullet(*entry) for entry in entries(text))])
        else:
            yield f"**{heading}.** {text}" if heading else text


def _bullet(head: str, text: str) -> str:
    names, _, kind = head.partition(" : ")
    return f"- `{names}`" + f" ({kind})" * bool(kind) + f": {text}" * bool(text)


def page() -> str:
    parts = [
        "# Reference",
        "Made from the docstrings by `make reference`. The examples run in a copy of the worked example, "
        "such as `evalkit demo` makes, after `import evalkit`.",
    ]
    names = public()
    for module in MODULES:
        own = {name: value for name, value in names.items() if name.rpartition(".")[0] == module}
        links = (f"[{name.rpartition('.')[2]}](#{name.replace('.', '').lower()})" for name in own)
        parts += [f"## {module}", sections(importlib.import_module(module))[""], " · ".join(links)]
        parts += [part for name, value in own.items() for part in _markdown(name, value)]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8", newline="\n")
