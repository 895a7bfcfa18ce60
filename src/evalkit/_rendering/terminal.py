"""Blocks for a terminal or a log."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext

from rich import box
from rich.console import Console
from rich.live import Live
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from evalkit._rendering import blocks as b

_STYLES = {b.Tone.GOOD: "green", b.Tone.WARN: "yellow", b.Tone.BAD: "red", b.Tone.PLAIN: ""}
# Every line of a table starts with its edge, so that no cell, wrapped or not, can start one.
_EDGED = box.Box("    \n│   \n├── \n│   \n│   \n│   \n│   \n    \n")


@contextmanager
def progress(text: str) -> Iterator[None]:
    """A spinner on stderr while something slow is done. A log or a pipe gets nothing."""
    console = Console(stderr=True, force_jupyter=False)
    spinner = Spinner("dots", Text(text))
    live = Live(spinner, console=console, transient=True, redirect_stdout=False, redirect_stderr=False)
    with live if console.file.isatty() else nullcontext():
        yield


def show(blocks: Iterable[b.Block]) -> None:
    console = Console(highlight=False, markup=False, emoji=False)
    if not console.is_terminal:
        console.width = 200
    _print(console, blocks)


def _print(console: Console, blocks: Iterable[b.Block]) -> None:
    def line(text: str, style: str = "") -> None:
        # Unwrapped, so that ids and commands can be copied whole.
        console.print(_cell(text, style), soft_wrap=True)

    for block in blocks:
        match block:
            case b.Banner(text, tone, detail):
                line(tone.mark + text, f"bold {_STYLES[tone]}")
                if detail:
                    line(detail)
            case b.Heading(text) | b.Folded(text):
                console.print()
                line(text, "bold")
                _print(console, block.blocks if isinstance(block, b.Folded) else ())
            case b.Text(text):
                line(text)
            case b.Command(text):
                line(f"  {text}", "cyan")
            case b.Bullets(items):
                for item in items:
                    line(f"- {item}")
            case b.Listing((), rows):
                for name, *cells in rows:
                    line(f"{name}: {' '.join(map(str, cells))}")
            case b.Listing(header, rows):
                table = Table(box=_EDGED, collapse_padding=True)
                for name in header:
                    table.add_column(_cell(name), overflow="fold")
                for row in rows:
                    table.add_row(*map(_cell, row))
                console.print(table)


def _cell(cell: str | b.Marked, style: str = "") -> Text:
    return Text(b.one_line(str(cell)), _STYLES[cell.tone] if isinstance(cell, b.Marked) else style)
