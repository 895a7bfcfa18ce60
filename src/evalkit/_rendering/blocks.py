"""The blocks that a page is made of.

Every string in a block is plain text. The HTML, Markdown and terminal writers each escape it
in one place, so that users' text stays text.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import singledispatch
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Control characters, those that reverse the text after them, and what XML cannot hold.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
WIDTH = 5.4


def printable(text: str) -> str:
    return _UNPRINTABLE.sub("\ufffd", text.replace("\r\n", "\n"))


def one_line(text: str) -> str:
    """Text that a CI log cannot take for a command: GitHub obeys a leading `::`, and `##[` anywhere."""
    line = re.sub(r"##(?=(vso)?\[)", "## ", " ".join(printable(text).splitlines()))
    return re.sub(r"^\s*(?=::)", "\\g<0>· ", line)


class Tone(StrEnum):
    GOOD = "good"
    WARN = "warn"
    BAD = "bad"
    PLAIN = "plain"

    @property
    def mark(self) -> str:
        """A sign to go with the colour, so that nothing relies on colour alone."""
        return {"good": "✓ ", "warn": "! ", "bad": "✗ ", "plain": ""}[self]


@dataclass(frozen=True)
class Marked:
    """A table cell that carries an outcome."""

    text: str
    tone: Tone

    def __str__(self) -> str:
        return self.tone.mark + self.text


Rows = list[list[str | Marked]]


@dataclass(frozen=True)
class Banner:
    """The answer in one sentence."""

    text: str
    tone: Tone = Tone.PLAIN
    detail: str = ""


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Text:
    text: str


@dataclass(frozen=True)
class Absent(Text):
    """Why there is nothing to show. A report leaves it out, and a heading that has nothing else."""


@dataclass(frozen=True)
class Command:
    """Something to type."""

    text: str


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]


@dataclass(frozen=True)
class Listing:
    """With an empty header, a list of facts: the first cell of each row names it."""

    header: Sequence[str]
    rows: Sequence[Sequence[str | Marked]]


@dataclass(frozen=True)
class Plot:
    """Drawn only where a picture can be shown. `size` is in inches, and `WIDTH` can be read on a phone."""

    description: str
    draw: Callable[["Axes"], None]
    size: tuple[float, float] = (WIDTH, 3.0)


@dataclass(frozen=True)
class Folded:
    """Detail that a reader opens on demand."""

    title: str
    blocks: Sequence["Block"]


Block = Banner | Heading | Text | Command | Bullets | Listing | Plot | Folded


@singledispatch
def view(result: object) -> list[Block]:
    """The `views` module of each package registers that package's results here."""
    raise NotImplementedError(type(result).__name__)


def describe(result: object) -> list[Block]:
    """A result as a person reads it."""
    import_module(".".join([*type(result).__module__.split(".")[:2], "views"]))
    return view(result)
