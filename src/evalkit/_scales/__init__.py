"""The scales on which items are labelled and judged."""

from collections.abc import Sequence
from typing import Literal

from evalkit._scales.ordinal import Ordinal
from evalkit._scales.pass_fail import PassFail
from evalkit._scales.preference import Preference
from evalkit._scales.scale import Button, GoldRule, Point, Question, Scale

__all__ = [
    "PASS_FAIL",
    "PREFERENCE",
    "Button",
    "GoldRule",
    "Point",
    "Question",
    "Scale",
    "WrittenScale",
    "scale_of",
]

WrittenScale = Literal["pass_fail", "preference"] | tuple[Point, ...]
PASS_FAIL, PREFERENCE = PassFail(), Preference()
_NAMED: dict[str, Scale] = {scale.name: scale for scale in (PASS_FAIL, PREFERENCE)}


def scale_of(written: str | Sequence[Point] | None, tolerance: int | None = None) -> Scale:
    """The scale that a protocol names or lists. Raises ValueError if it cannot be one."""
    if written is None or isinstance(written, str):
        if written and written not in _NAMED:
            raise ValueError(f'a scale is {", ".join(_NAMED)} or a list of points, not "{written}".')
        return _NAMED[written or PASS_FAIL.name]
    return Ordinal(tuple(written), int(len(written) >= 5) if tolerance is None else tolerance)
