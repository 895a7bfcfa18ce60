"""The scale of a bare table, and its cells as points of that scale."""

from collections.abc import Collection, Iterable, Mapping, Sequence

import numpy as np

from evalkit._readers import Table
from evalkit._readers.cells import CellError, quoted, readings
from evalkit._scales import PASS_FAIL, Categories, Ordinal, Point, Scale
from evalkit._scales.listed import folded
from evalkit._values.errors import BadInputError
from evalkit._values.wording import count
from evalkit.stats._arguments import MISSING, Codes

MOST_POINTS = 101
_FAULTS = {"error", "ungradable"}
LOOK_MISSING = {"na", "n/a", "#n/a", "nan", "null", "none", "-", "?", *_FAULTS}

Words = Sequence[str | None]


def codes_in(table: Table, column: str, words: Words, scale: Scale) -> Codes:
    """Each word's place on the scale. An empty cell is MISSING, and so is a fault."""
    codes = dict.fromkeys(words, MISSING)
    for word in _answers(codes):
        try:
            codes[word] = scale.code(scale.parse(word))
        except CellError as error:
            cause = f"{column} {quoted(word)} {error} To allow other answers, list all with --scale."
            raise table.error(words.index(word), cause) from None
    return np.fromiter(map(codes.__getitem__, words), np.intp, len(words))


def _answers(words: Iterable[str | None]) -> list[str]:
    return [word for word in dict.fromkeys(words) if word and word.lower() not in _FAULTS]


def scale_seen(table: Table, people: Mapping[str, Words], verdicts: Words) -> Scale:
    """The people's words say which kind it is, and the judge's can only add points."""
    given = {word: name for name, words in people.items() for word in _answers(words)}
    if all(map(PASS_FAIL.has, given)):
        return PASS_FAIL
    if blank := next((word for word in given if word.lower() in LOOK_MISSING), None):
        raise table.error(
            people[given[blank]].index(blank),
            f"{given[blank]} is {quoted(blank)}. If that means no label, leave such cells empty. If it is a "
            "real answer, list all the answers with --scale.",
        )
    seen = {*given, *_answers(verdicts)}
    if all(map(readings, given)):
        return listed({min(found.values()) for found in map(readings, seen) if found}, ordered=True, least=2)
    return listed({folded(word): word for word in sorted(seen)}.values(), ordered=False, least=2)


def listed(
    values: Collection[Point], *, ordered: bool, tolerance: int | None = None, least: int = 0
) -> Scale:
    """A scale of just these values, which may be more than a screen has keys for."""
    if not least <= len(values) <= MOST_POINTS:
        raise BadInputError(
            f"The table has {count(len(values), 'different answer')}, but a scale needs from 2 to "
            f"{MOST_POINTS}. Check that each column that you named holds labels or verdicts. If they do, "
            "list the possible answers with --scale."
        )
    points = sorted(
        int(value) if isinstance(value, float) and value.is_integer() else value for value in values
    )
    return Ordinal.of(points, tolerance) if ordered else Categories.of(points)
