"""The screen as a browser runs it, the same in a notebook and behind a link."""

from pathlib import Path

_FOLDER = Path(__file__).parent
STYLE = (_FOLDER / "screen.css").read_text(encoding="utf-8")


def script(transport: str) -> str:
    """One module, as anywidget takes no more. The transport, `kernel` or `link`, starts the screen."""
    parts = ("machine", "item", "frame", "screen", transport)
    return "\n".join((_FOLDER / f"{name}.js").read_text(encoding="utf-8") for name in parts)
