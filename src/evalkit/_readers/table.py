"""A table as read: the columns that were asked for, each given in the type that the caller names."""

import math
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import filterfalse
from typing import Any, TypeVar
from unicodedata import normalize

from evalkit._readers import limits
from evalkit._readers.cells import CellError, as_label, as_text, as_word, encodable, quoted, readings
from evalkit._readers.columns import Request
from evalkit._readers.json_text import as_list, as_workspace
from evalkit._readers.transcripts import as_transcript
from evalkit._values.errors import BadInputError
from evalkit._values.item_view import Message

T = TypeVar("T")

_GROUPS = ("family", "stratum")
_NAMES = (*_GROUPS, "annotator", "judge")
_LIST = re.compile(r"""\[\s*(["'{]|\w+[(,]|\d+[\] ])""")
_CUT = 32_767
_JSON = "Export the table again from its source, as JSON Lines, without passing it through a spreadsheet."


def _plain(name: str) -> str:
    """The same for names that differ only in case or spacing."""
    return " ".join(normalize("NFKC", name).casefold().split())


@dataclass(frozen=True, repr=False)
class Table:
    _request: Request
    _header: Sequence[str]
    # By position in the header, the columns that were read.
    _kept: Mapping[str, int]
    _columns: Mapping[str, Sequence[Any]]
    _length: int
    _place: Callable[[int], str]
    # In a file of semicolons, a point may as well mark thousands.
    _point_is_decimal: bool = True
    # Set where the parser itself can only give text that is within the limit.
    _all_plain: bool = False
    # In a sheet, what a spreadsheet writes in place of a text that it took for a formula.
    _errors: Collection[str] = ()
    # The program whose file this was read as.
    tool: str | None = None
    # Whether cells were filled in or retyped, which the first release did not do.
    _mended: bool = False
    # Whether the table had no id column, so that each id is a hash of what its row shows.
    ids_made: bool = False

    @property
    def name(self) -> str:
        return self._request.name

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self._columns)

    @property
    def dropped(self) -> tuple[str, ...]:
        """The names of the columns that were not read."""
        taken, names = set(self._kept.values()), map(str.strip, self._header)
        return tuple(encodable(name) for n, name in enumerate(names) if name and n not in taken)

    @property
    def corrected(self) -> bool:
        """Whether the first release may have read the same source differently."""
        return self.tool is not None or self._mended or self.has("transcript")

    @property
    def id_advice(self) -> str:
        """Why an id may be unknown."""
        if self.ids_made:
            return (
                "With no id column, ids are made from the rows' text, which must be the same in every file."
            )
        return "Ids are compared as text, so 007 is not 7."

    def __len__(self) -> int:
        return self._length

    def has(self, column: str) -> bool:
        return column in self._columns

    def maps(self, column: str) -> bool:
        """Whether the user chose this column with --column."""
        return column in self._request.mapping

    def where(self, index: int) -> str:
        """The row or line as the user sees it: "labels.csv, row 14"."""
        return f"{self.name}, {self._place(index)}"

    def error(self, index: int, cause_and_way_out: str) -> BadInputError:
        return BadInputError(f"{self.where(index)}: {cause_and_way_out}")

    def lacks(self, column: str, way_out: str) -> BadInputError:
        return self._request.lacks(column, self._header, way_out)

    def heading(self, column: str) -> str:
        """What the source itself calls a column."""
        return self._header[self._kept[column]].strip()

    def ids(self, column: str, *, unique: bool = False) -> list[str]:
        """Text as typed, outer spaces aside. None may be empty."""
        words = self.words(column)
        if len(ids := [*filter(None, words)]) < len(words):
            raise self.error(words.index(None), f"{column} is empty. Fill in the cell, or remove the row.")
        if unique and len(set(ids)) < len(ids):
            first: dict[str, int] = {}
            again = next(i for i, word in enumerate(ids) if first.setdefault(word, i) != i)
            cause = f"is also at {self._place(first[ids[again]])}. Remove one of the rows, or change its id."
            raise self._refusal(column, again, cause)
        return ids

    def words(self, column: str) -> list[str | None]:
        """Text without outer spaces; empty is None."""
        if not self.has(column):
            return [None] * len(self)
        plain = self._is_plain(column)
        words = (
            [cell.strip() or None for cell in self._columns[column]] if plain else self._each(column, as_word)
        )
        if column in _NAMES:
            self._check_names(column, words, groups=column in _GROUPS)
        return words

    def groups(self, column: str) -> list[str | None]:
        """Words that name groups, of which no two may differ only in case or spacing."""
        self._check_names(column, words := self.words(column))
        return words

    def require_spelled_as(self, column: str, stored: Iterable[str]) -> None:
        """Refuse a name that differs only in case or spacing from one that is `stored`."""
        self._check_names(column, self.words(column), {*stored})

    def _check_names(
        self, column: str, words: list[str | None], stored: Collection[str] = (), *, groups: bool = True
    ) -> None:
        first = {_plain(name): name for name in sorted(stored)}
        for word in filter(None, dict.fromkeys(words)):
            usual = first.setdefault(_plain(word), word)
            if not groups and _LIST.match(word):
                cause = "is a list, not one name. Give each name a row of its own, as DataFrame.explode does."
                raise self._refusal(column, words.index(word), cause)
            if usual != word and word not in stored and groups:
                at = (
                    ", which is stored already,"
                    if usual in stored
                    else f" in {self._place(words.index(usual))}"
                )
                alike = normalize("NFC", usual) == normalize("NFC", word)
                how = "how Unicode encodes its accents" if alike else "case or spacing"
                cause = f"differs from {quoted(usual)}{at} only in {how}. Spell them alike."
                raise self._refusal(column, words.index(word), cause)

    def texts(self, column: str) -> list[str | None]:
        """Exact text. An empty cell is ""; a null or a missing key is None."""
        as_it_is = not self.has(column) or self._is_plain(column)
        texts = [*self._cells(column)] if as_it_is else self._each(column, as_text)
        if self._errors and self.has(column):
            self._check_undamaged(column, [text or "" for text in texts])
        return texts

    def _check_undamaged(self, column: str, texts: list[str]) -> None:
        if error := min({*self._errors}.intersection(texts), default=""):
            cause = f"{column} is {error}, a spreadsheet's error, which has replaced the original text."
            raise self.error(texts.index(error), f"{cause} {_JSON}")
        for text in (text for text in texts if len(text) > _CUT // 2):
            # Excel counts an emoji twice, and pandas once.
            if _CUT in (len(text), len(text.encode("utf-16-le")) // 2):
                cause = f"{column} has exactly {_CUT:,} characters, which is where Excel cuts a cell,"
                raise self.error(texts.index(text), f"{cause} so its end is probably lost. {_JSON}")

    def labels(self, column: str) -> list[bool | None]:
        """Pass is True, and empty is None."""
        return self._each_word(column, as_label)

    def numbers(
        self, column: str, *, low: float | None = None, high: float | None = None
    ) -> list[float | None]:
        """Finite numbers. Whether 1,234 is about one or a thousand is told from the rest of the column."""
        words = self.words(column)
        options = {word: readings(word) for word in set(words) if word}
        proven = {mark for found in options.values() if len(found) == 1 for mark in found}
        # A number that the file stores as one has no other reading.
        stored = {w for w, cell in zip(words, self._cells(column), strict=True) if type(cell) is not str}
        least, most = -math.inf if low is None else low, math.inf if high is None else high
        span = f"of at least {least:g}" if high is None else f"from {least:g} to {most:g}"

        def number(word: str) -> float:
            found = options[word]
            usual = {"."} if "." in word and self._point_is_decimal else set(found)
            marks = {"."} if word in stored else proven & set(found) or usual
            values = {found[mark] for mark in marks if mark in found and math.isfinite(found[mark])}
            if not values:
                raise CellError("is not a number. Write digits, such as 0.75, or leave the cell empty.")
            if not (values := {value for value in values if least <= value <= most}):
                raise CellError(f"is out of range. Give a number {span}.")
            if len(values) > 1:
                raise CellError(
                    "could have a decimal or a thousands mark. Write a whole number with no mark (1234), or "
                    "a fraction with a fourth decimal (1.2340)."
                )
            return values.pop()

        return self._each_word(column, number)

    def lists(self, column: str) -> list[tuple[str, ...]]:
        """Each cell's JSON list of texts; an empty cell has none."""
        return self._each(column, as_list)

    def transcripts(self, column: str) -> list[tuple[Message, ...]]:
        return self._each(column, as_transcript)

    def workspaces(self, column: str) -> list[dict[str, str]]:
        return self._each(column, as_workspace)

    def _cells(self, column: str) -> Sequence[Any]:
        return self._columns[column] if self.has(column) else [None] * len(self)

    def _is_plain(self, column: str) -> bool:
        """Whether a whole column is fit to hand over as it is, told without a loop in Python."""
        cells = self._columns.get(column, ())
        if cells and self._all_plain:
            return True
        if set(map(type, cells)) != {str} or max(map(len, cells)) > limits.CELL_CHARACTERS:
            return False
        try:
            return all(map(str.encode, filterfalse(str.isascii, cells)))
        except UnicodeEncodeError:
            return False

    def _each(self, column: str, convert: Callable[[Any], T]) -> list[T]:
        values: list[T] = []
        try:
            values.extend(map(convert, self._cells(column)))
            return values
        except CellError as error:
            cause = str(error)
        # Raised out here, so that nothing which holds the cell is chained to it.
        raise self.error(len(values), f"{column} {cause}")

    def _each_word(self, column: str, convert: Callable[[str], T]) -> list[T | None]:
        """Convert each distinct word once."""
        words = self.words(column)
        known: dict[str | None, T | None] = {None: None}
        for word in filter(None, dict.fromkeys(words)):
            try:
                known[word] = convert(word)
            except CellError as error:
                raise self._refusal(column, words.index(word), str(error)) from None
        return [known[word] for word in words]

    def _refusal(self, column: str, index: int, cause: str) -> BadInputError:
        shown = "" if self._request.private else f" {quoted(as_word(self._cells(column)[index]) or '')}"
        return self.error(index, f"{column}{shown} {cause}")
