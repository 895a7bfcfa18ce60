"""What the figures of a scale and of a pool mean, in sentences."""

from collections.abc import Iterator
from itertools import pairwise

from evalkit._rendering import people
from evalkit._rendering.numbers import in_words, number
from evalkit._scales import PASS_FAIL, Scale
from evalkit._study.calibration.judge_result import JudgeResult
from evalkit._study.calibration.result import CriterionResult
from evalkit._study.true_rates import TrueRate, by_category
from evalkit._values.wording import count


def habits(name: str, judge: JudgeResult, part: CriterionResult, criterion: str | None) -> Iterator[str]:
    if (bias := judge.bias) and bias.value is not None:
        others = "people do" if part.gold and part.gold.kind == "human" else "the labels do"
        # The bias is in steps, which are points only on a scale such as 1 to 5.
        gaps = {
            b - a if isinstance(a, int) and isinstance(b, int) else None
            for a, b in pairwise(part.its_scale.points)
        }
        size = (
            f"{abs(bias.value):.{1 if abs(bias.value) >= 0.1 else 2}f} {'points' if gaps == {1} else 'steps'}"
        )
        if (bias.low or 0) <= 0 <= (bias.high or 0):
            yield f"{name} rates {criterion or 'items'} neither clearly higher nor lower than {others}."
        else:
            yield (
                f"On average, {name} rates {criterion or 'items'} {size} "
                f"{'higher' if bias.value > 0 else 'lower'} than {others}."
            )
    if (steady := judge.position_consistency) and steady.value is not None:
        yield (
            f"Swapping the two outputs changed the answer of {name} on "
            f"{number(1 - steady.value, percent=True)} of {count(steady.n, 'pair')}."
        )
    if (longer := judge.longer_wins) and longer.value is not None:
        yield (
            f"{name} chose the longer output in {number(longer.value, percent=True)} of the "
            f"{count(longer.n, 'pair')} that it did not call a tie."
        )
    if judge.alt_test:
        yield people.alt_test(name, judge.alt_test, judge.alpha)


def figure_name(scale: Scale) -> str:
    return "mean rating" if scale.ordered else "pass rate" if scale == PASS_FAIL else "share"


def truth(rate: TrueRate, scale: Scale) -> str:
    """Such as "true pass rate is 69.6% (59.3% to 78.9%)"."""
    parts, percent = by_category(rate.true), not scale.ordered
    if unknown := [e.reason for e in parts.values() if e.value is None]:
        return f"true {figure_name(scale)} is unknown, since {unknown[0]}"
    listed = ", ".join(in_words(e, percent=percent) + f" {of}" * bool(of) for of, e in parts.items())
    return f"true {figure_name(scale) + ' is' if None in parts else 'shares are'} {listed}"


def judges_figure(judge: str | None, rate: TrueRate, scale: Scale) -> str:
    listed = ", ".join(
        number(e.value or 0, percent=not scale.ordered) + f" {of}" * bool(of)
        for of, e in by_category(rate.judged).items()
    )
    if scale == PASS_FAIL and listed:
        return f"The judge {judge} passes {listed} of the items."
    what = "a mean rating of" if scale.ordered else "shares of"
    return f"The judge {judge} gives {what} {listed}." if listed else ""


def of_pool(part: CriterionResult) -> Iterator[str]:
    if not ((pool := part.pool) and pool.true):
        return
    now = part.judges.get(pool.judge or "")
    changed = not now or now.identity.id != pool.identity
    judge = f"{pool.judge}" + " (the version that graded the pool)" * changed
    judged = judges_figure(judge, pool, part.its_scale)
    said = [
        f"The whole pool has {count(pool.n, 'item')}.",
        judged,
        f"{'Corrected with' if judged else 'From'} your labels, the {truth(pool, part.its_scale)}.",
    ]
    if (saved := (pool.labels_worth or 0) - (pool.labelled or 0)) > 0:
        said.append(f"Using the judge for this estimate saved about {count(saved, 'label')}.")
    yield " ".join(filter(None, said))
