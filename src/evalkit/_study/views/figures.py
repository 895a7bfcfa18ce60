"""What the figures of a scale and of a pool mean, in sentences."""

from collections.abc import Iterator
from itertools import pairwise

from evalkit._rendering import people
from evalkit._rendering.numbers import interval, number
from evalkit._study.calibration.judge_result import JudgeResult
from evalkit._study.calibration.result import CriterionResult
from evalkit._values.wording import count


def habits(judge: JudgeResult, part: CriterionResult, criterion: str | None) -> Iterator[str]:
    if (bias := judge.bias) and bias.value is not None:
        others = "people do" if part.gold and part.gold.kind == "human" else "gold does"
        # The bias is in steps, which are points only on a scale such as 1 to 5.
        gaps = {
            b - a if isinstance(a, int) and isinstance(b, int) else None
            for a, b in pairwise(part.its_scale.points)
        }
        size = (
            f"{abs(bias.value):.{1 if abs(bias.value) >= 0.1 else 2}f} {'points' if gaps == {1} else 'steps'}"
        )
        if (bias.low or 0) <= 0 <= (bias.high or 0):
            yield f"It rates {criterion or 'items'} neither clearly higher nor lower than {others}."
        else:
            yield (
                f"It rates {criterion or 'items'} {size} {'higher' if bias.value > 0 else 'lower'} than "
                f"{others}."
            )
    if (steady := judge.position_consistency) and steady.value is not None:
        yield (
            f"The order changed its answer on {number(1 - steady.value, percent=True)} of "
            f"{count(steady.n, 'pair')}."
        )
    if (longer := judge.longer_wins) and longer.value is not None:
        yield (
            f"The longer output won {number(longer.value, percent=True)} of the {longer.n:,} in which it "
            "chose one."
        )
    if judge.alt_test:
        yield people.alt_test("It", judge.alt_test, judge.alpha)


def of_pool(part: CriterionResult) -> Iterator[str]:
    if not (pool := part.pool):
        return
    said = f"The items were drawn from a pool of {pool.n:,}, and the statistics are weighted to it."
    if pool.pass_rate and pool.judged:
        now = part.judges.get(pool.judge)
        judge = pool.judge + ", as it was at the draw," * (not now or now.identity.id != pool.identity)
        said += (
            f" Its true pass rate is {interval(pool.pass_rate, percent=True)}, however good the judge; "
            f"{judge} alone says {number(pool.judged.value or 0, percent=True)} (a fault is no pass)."
        )
    if pool.labels_worth:
        said += f" With no judge, it would take {count(pool.labels_worth, 'label')} to know the rate as well."
    yield said
