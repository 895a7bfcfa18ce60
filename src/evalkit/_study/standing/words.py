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
    "The question, rubric or scale was amended after it graduated, and it has yet to be decided under the "
    "new one."
)


def dipped(dip: Dip) -> str:
    percent, name = dip.statistic in RATES, NAMES.get(dip.statistic, dip.statistic)
    value = interval(dip.estimate, percent=percent, threshold=dip.threshold)
    return (
        f"On {rounds_in_words(dip.rounds)}, its {name} is {value}, where it needs "
        f"{limit(dip.threshold, percent=percent)}."
    )


def rounds_in_words(names: Sequence[str | None]) -> str:
    first, last = title(names[0]), title(names[-1])
    return first if len(names) == 1 else f"the {len(names)} rounds from {first} to {last}"


def fall(found: Standing) -> str | None:
    if not (found.facts and found.facts.fell and (dip := found.facts.latest.judge.watch)):
        return None
    return (
        f"It graduated, but has since fallen under a threshold, by more than chance explains. {dipped(dip)}"
    )


def missed(checks: Iterable[Check]) -> list[str]:
    said = []
    for check in checks:
        percent, where = check.statistic in RATES, f" in the family {check.family}" if check.family else ""
        if check.estimate.value is None:
            said.append("gold on one side only")
        else:
            value = number(check.estimate.value, percent=percent, threshold=check.threshold)
            name = NAMES.get(check.statistic, check.statistic)
            said.append(f"{name} {value}{where}, under {limit(check.threshold, percent=percent)}")
    return said


def after_corrections(found: Standing) -> str | None:
    if not found.missed:
        return None
    return (
        f"Gold was corrected on {found.corrected:,} of the {count(len(found.graded), 'item')} that the judge "
        f"graduated on, and it no longer clears the thresholds: {'; '.join(missed(found.missed))}."
    )


def lost_gold(found: Standing) -> str | None:
    if not found.gold_is_incomplete:
        return None
    return (
        f"{found.lost:,} of the {count(len(found.graded), 'item')} that the judge graduated on no longer "
        f"have gold: they lack a label, or their annotators now disagree."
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
    yield from (text for text in (*said, thin and f"It was measured on {thin}.") if text)


def standing_in_words(rank: Rank, n: int | None) -> str:
    return rank.replace("_", " ") + (f" (measured on {count(n, 'item')})" if n else "")
