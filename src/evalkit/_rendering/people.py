"""Judges beside people, in sentences."""

from collections.abc import Iterator, Mapping

from evalkit._rendering.numbers import in_words, interval, number
from evalkit.stats import AltTest, Estimate
from evalkit.stats._ceiling import Ceiling
from evalkit.stats._estimate import reaches

# Krippendorff (2004) draws not even tentative conclusions from a lower α.
_USABLE = 0.667
_HALF = 0.5


def ceiling(people: Ceiling, within: str = "") -> str:
    return (
        f"The {people.people} people agree with each other{within} "
        f"{in_words(people.agreement, percent=True)} of the time, and their α is "
        f"{in_words(people.alpha, percent=False)}."
    )


def alt_test(subject: str, test: AltTest, alpha: Estimate | None) -> str:
    """`alpha` is the judge's with gold."""
    name = "the alternative-annotator test (can it stand in for one of the people?)"
    if test.winning_rate is None:
        return f"{subject} could not take {name}: {test.reason}."
    if test.passed and alpha and alpha.value is not None and not reaches(alpha.high, _USABLE):
        return (
            f"{subject} passes {name}, yet is still of little use: its α with the final labels "
            f"is only {number(alpha.value)}. The people agree so poorly that they are easy to match."
        )
    return f"{subject} {'passes' if test.passed else 'fails'} {name}."


def mostly_missed(recall: Mapping[str, Estimate] | None) -> list[str]:
    return [name for name, found in (recall or {}).items() if found.value is not None and found.value < _HALF]


def hardly_found(subject: str, recall: Mapping[str, Estimate] | None) -> Iterator[str]:
    for name, found in (recall or {}).items():
        if found.value is None:
            yield f'No item is labelled "{name}", so nothing shows whether the judge can find it.'
        elif name in mostly_missed(recall):
            yield (
                f'{subject} {"hardly ever finds" if found.value <= _HALF / 2 else "mostly misses"} "{name}": '
                f"its recall of that category is {interval(found, percent=True)}."
            )
