"""A standing in sentences, for the gate and for `status`."""

from collections.abc import Iterable, Iterator, Sequence

from evalkit._rendering.numbers import interval, number
from evalkit._rendering.tables import NAMES, RATES, limit
from evalkit._study.calibration.rules import Check
from evalkit._study.calibration.watch import Dip
from evalkit._study.measure import distinct
from evalkit._study.rounds import title
from evalkit._study.standing.rules import Rank, Standing, thinness
from evalkit._values.wording import count

AMENDED = (
    "The study's question, rubric or scale was amended after the judge graduated, and the judge has not yet "
    "been tested under the new wording."
)


def rounds_in_words(names: Sequence[str | None]) -> str:
    first, last = title(names[0]), title(names[-1])
    return first if len(names) == 1 else f"the {len(names)} rounds from {first} to {last}"


def dipped(dip: Dip) -> str:
    percent, name = dip.statistic in RATES, NAMES.get(dip.statistic, dip.statistic)
    return (
        f"{rounds_in_words(dip.rounds)}, its {name} is "
        f"{interval(dip.estimate, percent=percent, threshold=dip.threshold)}, where it needs "
        f"{limit(dip.threshold, percent=percent)}"
    )


def fall(found: Standing) -> str | None:
    if not (found.facts and found.facts.fell and (dip := found.facts.latest.judge.watch)):
        return None
    return f"On newer labels the judge has fallen under a threshold, too far to be chance. On {dipped(dip)}."


def missed(checks: Iterable[Check]) -> list[str]:
    said = []
    for check in checks:
        percent, where = check.statistic in RATES, f" in the family {check.family}" if check.family else ""
        if check.estimate.value is None:
            said.append(
                "all the labels are on one side, so nothing shows that the judge can tell the sides apart"
            )
        else:
            value = number(check.estimate.value, percent=percent, threshold=check.threshold)
            name = NAMES.get(check.statistic, check.statistic)
            said.append(f"{name} is {value}{where} and must be {limit(check.threshold, percent=percent)}")
    return said


def after_corrections(found: Standing) -> str | None:
    if not found.missed:
        return None
    return (
        f"Labels were corrected on {found.corrected:,} of the {count(len(found.graded), 'item')} that it was "
        f"measured on, and the judge no longer clears the thresholds: {'; '.join(missed(found.missed))}."
    )


def lost_gold(found: Standing) -> str | None:
    if not found.gold_is_incomplete:
        return None
    return (
        f"{found.lost:,} of the {count(len(found.graded), 'item')} that the judge was measured on no longer "
        "have an agreed label: their annotators now disagree, or an annotator was withdrawn."
    )


def caveats(found: Standing) -> Iterator[str]:
    thin = found.rank is Rank.GRADUATED and thinness(distinct(found.scale, found.graded), found.scale)
    amended = found.rank is Rank.GRADUATED and found.facts and found.facts.amended and AMENDED
    said = (
        found.facts and found.facts.damage,
        after_corrections(found),
        lost_gold(found),
        fall(found),
        amended,
    )
    yield from (text for text in (*said, thin and f"The judge was measured on {thin}.") if text)


def standing_in_words(rank: Rank, n: int | None) -> str:
    return rank.replace("_", " ") + (f" (measured on {count(n, 'item')})" if n else "")
