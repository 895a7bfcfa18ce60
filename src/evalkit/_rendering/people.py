"""Judges beside people, in sentences."""

from collections.abc import Iterator, Mapping

from evalkit._rendering.numbers import interval, number
from evalkit.stats import AltTest, Estimate
from evalkit.stats._ceiling import Ceiling
from evalkit.stats._estimate import reaches

# Krippendorff (2004) draws not even tentative conclusions from a lower α.
_USABLE = 0.667
_HALF = 0.5


def ceiling(people: Ceiling) -> str:
    return (
        f"The {people.people} people's agreement with each other is "
        f"{interval(people.agreement, percent=True)}, and their α is {interval(people.alpha)}."
    )


def alt_test(subject: str, test: AltTest, alpha: Estimate | None) -> str:
    """`alpha` is the judge's with gold."""
    if test.winning_rate is None:
        return f"{subject} could not take the alternative-annotator test: {test.reason}."
    if test.passed and alpha and alpha.value is not None and not reaches(alpha.high, _USABLE):
        return (
            f"{subject} passes the alternative-annotator test, yet is still of little use: its α with gold "
            f"is only {number(alpha.value)}."
        )
    return f"{subject} {'passes' if test.passed else 'fails'} the alternative-annotator test."


def hardly_found(subject: str, recall: Mapping[str, Estimate] | None) -> Iterator[str]:
    for name, found in (recall or {}).items():
        if found.value is None:
            yield f'No item has "{name}" as its gold, so nothing shows whether the judge can find it.'
        elif found.value < _HALF:
            yield (
                f'{subject} {"hardly ever finds" if found.value <= _HALF / 2 else "mostly misses"} "{name}": '
                f"its recall of that category is {interval(found, percent=True)}."
            )
