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


def require_no_placeholder(table: Table, scale: Scale, labels: Codes, verdicts: Codes) -> None:
    """On a scale that was only seen, a value such as -1 may stand for no answer."""
    people, judge = (np.bincount(x[x != MISSING], None, len(scale.points)) for x in (labels, verdicts))
    for code, point in enumerate(scale.points if scale != PASS_FAIL and judge.any() else ()):
        lone_negative = scale.ordered and code == 0 and float(point) < 0 <= float(scale.points[1])
        if not (people[code] and judge[code]) and (lone_negative or people[code] > labels.size / 2):
            raise BadInputError(
                f"{table.name}: only {'the judge gives' if judge[code] else 'the people give'} the answer "
                f"{quoted(str(point))}, in {count(int(people[code] + judge[code]), 'cell')}. If that value "
                "means no answer, empty those cells. If it is a real answer, list all the answers with "
                "--scale."
            )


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
