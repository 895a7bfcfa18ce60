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
    yield from people.hardly_found("It", judge.recall)
    if judge.alt_test:
        yield people.alt_test("It", judge.alt_test, judge.alpha)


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
    return f"The judge {judge} alone says {listed}." if listed else ""


def of_pool(part: CriterionResult) -> Iterator[str]:
    if not (pool := part.pool):
        return
    said = [f"The items were drawn from a pool of {pool.n:,}, and the statistics are weighted to that pool."]
    if pool.true:
        now = part.judges.get(pool.judge or "")
        judge = f"{pool.judge}" + ", as it was at the draw," * (not now or now.identity.id != pool.identity)
        said += [judges_figure(judge, pool, part.its_scale), f"The pool's {truth(pool, part.its_scale)}."]
    if pool.labels_worth:
        said.append(f"With no judge, so narrow an interval would take {count(pool.labels_worth, 'label')}.")
    if pool.groups:
        said.append(
            "The labels alone, counted as they are, can be well off the true figure, since a draw takes "
            "more than their share from rare verdicts and small families."
        )
    yield " ".join(filter(None, said))
