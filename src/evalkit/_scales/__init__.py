"""The scales on which items are labelled and judged."""

import math
from collections.abc import Sequence
from typing import Literal

from evalkit._readers.cells import readings
from evalkit._scales.categories import Categories
from evalkit._scales.ordinal import Ordinal
from evalkit._scales.pass_fail import PassFail
from evalkit._scales.preference import Preference
from evalkit._scales.scale import Button, GoldRule, Point, Question, Scale
from evalkit._values.errors import BadInputError

__all__ = [
    "PASS_FAIL",
    "PREFERENCE",
    "Button",
    "Categories",
    "GoldRule",
    "Ordinal",
    "Point",
    "Question",
    "Scale",
    "WrittenScale",
    "scale_of",
    "typed_scale",
]

WrittenScale = Literal["pass_fail", "preference"] | tuple[Point, ...]
PASS_FAIL, PREFERENCE = PassFail(), Preference()
_NAMED: dict[str, Scale] = {scale.name: scale for scale in (PASS_FAIL, PREFERENCE)}


def scale_of(
    written: str | Sequence[Point] | None, tolerance: int | None = None, ordered: bool | None = None
) -> Scale:
    """The scale that a protocol names or lists. Raises ValueError if it cannot be one.

    A list is of ratings, or of categories if `ordered` is False. Only ratings have a tolerance.
    """
    if written is None or isinstance(written, str):
        if written and written not in _NAMED:
            raise ValueError(
                f'"{written}" is not a scale. Write "pass_fail", "preference" or a list, as in [1, 2, 3].'
            )
        return _NAMED[written or PASS_FAIL.name]
    scale = Categories.of(written) if ordered is False else Ordinal.of(written, tolerance)
    scale.check()
    return scale


def typed_scale(typed: str | Sequence[Point]) -> Scale:
    """The scale that `--scale a,b,c` gives: ratings if all are numbers, and otherwise categories."""
    words = [str(word).strip() for word in (typed.split(",") if isinstance(typed, str) else typed)]
    if sorted(map(str.lower, words)) == ["fail", "pass"]:
        return PASS_FAIL
    read = (readings(word).get(".", math.inf) for word in words)
    numbers = [n if n % 1 else int(n) for n in read if math.isfinite(n)]
    try:
        if len(words) == 1 and words[0] in _NAMED:
            return _NAMED[words[0]]
        return scale_of(numbers) if len(numbers) == len(words) else scale_of(words, ordered=False)
    except ValueError as error:
        raise BadInputError(f"--scale {','.join(words)} cannot be used: {error}") from None
