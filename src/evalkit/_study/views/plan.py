"""The result of `plan`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from evalkit._rendering.blocks import Banner, Block, Bullets, Listing, Marked, Plot, Text, Tone, view
from evalkit._rendering.numbers import number
from evalkit._rendering.plots import THRESHOLD, legend, series
from evalkit._rendering.tables import NAMES
from evalkit._scales import PASS_FAIL
from evalkit._study.plan import Plan
from evalkit._study.plan_precision import POWER
from evalkit._study.plan_simulation import FIRST_LOOK, STUDIES
from evalkit._study.standing.rules import thinness
from evalkit._values.wording import count
from evalkit.stats._estimate import Estimate, reaches
from evalkit.stats._measure import OUT_OF_REACH

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LIKELY = 0.8


@view.register
def _plan(result: Plan) -> list[Block]:
    chances = [[f"{s.n:,}", *map(_chance, (s.graduates, s.settled, s.void))] for s in result.sizes]
    checks: list[list[str | Marked]] = [
        [
            NAMES.get(e.statistic, e.statistic.title()),
            Marked(
                number(e.value, threshold=e.threshold),
                Tone.GOOD if reaches(e.value, e.threshold) else Tone.BAD,
            ),
            f"{e.threshold:g}",
            _about(e.labels),
        ]
        for e in result.expected
    ]
    return [
        _banner(result),
        *map(Text, _precision(result)),
        Listing(
            ["Labelled items", "The judge graduates", _settled(result), "No result: all labels are alike"],
            chances,
        ),
        Plot("The chances of graduating and of a settled result, by size", lambda axes: _draw(axes, result)),
        Listing(
            ["Statistic", "This judge's true value", "Threshold", "Labels typically needed to be sure"],
            checks,
        ),
        Bullets(_notes(result)),
    ]


def _assumed(result: Plan) -> str:
    def percent(share: float | None) -> str:
        return f"{(share or 0) * 100:.4g}%"

    if not result.shares:
        return (
            f"This assumes that people pass {percent(result.pass_rate)} of items, and that the judge passes "
            f"{percent(result.sensitivity)} of those (its sensitivity) and fails "
            f"{percent(result.specificity)} of the rest (its specificity)."
        )
    shares = ", ".join(f"{point} on {percent(share)}" for point, share in result.shares.items())
    wrong = "its wrong answers favour the commoner categories"
    if _is_rated(result):
        wrong = "a wrong rating is a third as likely with each further step"
    return (
        f"This assumes that the label is {shares} of items, that the judge gives exactly that label on "
        f"{percent(result.accuracy)}, and that {wrong}."
    )


def _is_rated(result: Plan) -> bool:
    return bool(result.scale) and not any(isinstance(point, str) for point in result.scale or ())


def _banner(result: Plan) -> Banner:
    detail = f"A judge graduates, and may be used in a gate, by reaching every threshold. {_assumed(result)}"
    if short := [
        NAMES.get(e.statistic, e.statistic) for e in result.expected if not reaches(e.value, e.threshold)
    ]:
        return Banner(
            f"This judge falls short on {', '.join(short)}, so it can graduate only by luck, however many "
            "items you label.",
            Tone.BAD,
            detail,
        )
    if result.expected_labels:
        last = result.sizes[-1]
        text = (
            f"A sequential study takes {result.expected_labels:,} labelled items on average, "
            f"of at most {last.n:,}, and the judge graduates in {last.graduates.value:.0%} of studies."
        )
        return Banner(text, Tone.GOOD if reaches(last.graduates.value, _LIKELY) else Tone.WARN, detail)
    # Family checks start at a size, so the chance can fall again. Name a size from which it stays high.
    too_few = max((s.n for s in result.sizes if not reaches(s.graduates.value, _LIKELY)), default=0)
    likely = [s for s in result.sizes if s.n > too_few]
    if enough := min(likely, key=lambda s: _is_thin(s.n, result), default=None):
        text = (
            f"With {enough.n:,} labelled items, this judge graduates in {enough.graduates.value:.0%} of "
            f"simulated studies, and the result is beyond doubt (settled) in {enough.settled.value:.0%}."
        )
        if _is_thin(enough.n, result):
            return Banner(
                f"{text} But a gate will warn that so few items are thin evidence.", Tone.WARN, detail
            )
        return Banner(text, Tone.GOOD, detail)
    text = f"Even with {too_few:,} labelled items, this judge graduates in under {_LIKELY:.0%} of studies."
    return Banner(text, Tone.WARN, detail)


def _is_thin(n: int, result: Plan) -> bool:
    """Other scales than pass/fail need only enough items in all."""
    passes = round(n * (0.5 if result.shares else result.pass_rate or 0))
    return bool(thinness([n - passes, passes], PASS_FAIL))


def _notes(result: Plan) -> list[str]:
    t = result.thresholds
    if result.families and t.family_alpha is not False:
        families = (
            f"Items are spread evenly over {count(result.families, 'family', 'families')} (kinds of "
            f"item). The judge must also pass in each family that has {t.family_min_n} items or more, "
            "so the chance of graduating can fall as the study grows."
        )
    elif t.family_alpha is False:
        families = "The judge is checked on all items together, and not on each family (kind of item)."
    else:
        families = (
            "If your items fall into families (kinds of item), the judge must also pass in each. "
            "Add --families N to allow for that."
        )
    rule = [
        "A result is settled when every 95% interval is wholly above its threshold, or one is wholly below.",
        "Choose the size now. If you add items after seeing a calibration, gates will warn that the result "
        "may be too flattering (post hoc), since adding items until a judge passes lets poor judges through. "
        "To keep adding items until the answer is clear, plan with --decide-on sequential.",
    ]
    if result.expected_labels:
        rule = [
            f"Each simulated study is first calibrated on {min(FIRST_LOOK, result.sizes[-1].n)} items, and "
            "adds as many as its report advises until the judge passes or fails, at "
            f"{result.expected_labels:,} on average. Each row gives the chance of that outcome by the time "
            "the study has so many items. A study that may stop early needs stronger evidence than one of a "
            "fixed size."
        ]
    return [
        *rule,
        families,
        f"Each chance comes from {STUDIES:,} simulated studies; its 95% interval is in brackets. "
        "Items are taken to be independent. Related items, such as answers to one prompt, need more labels.",
    ]


def _settled(result: Plan) -> str:
    return "Decided" if result.expected_labels else "Result is settled"


def _precision(result: Plan) -> Iterator[str]:
    rated = _is_rated(result)
    figure = "mean rating" if rated else "share of a category" if result.scale else "pass rate"
    times, unit = (1, "points") if rated else (100, "percentage points")
    if one := result.true_rate:
        yield (
            f"To estimate the true {figure} with a 95% interval that is {one.width * times:g} {unit} wide, "
            f"you need {_about(one.labels)} labels on items drawn with `evalkit pack --sample`, or "
            f"{_about(one.labels_alone)} without a judge."
        )
    if two := result.difference:
        yield (
            f"To tell apart two systems whose true {figure} differs by {two.difference * times:g} {unit}, in "
            f"{POWER:.0%} of studies, each system needs {_about(two.labels)} labels on items drawn with "
            f"`evalkit pack --sample`, or {_about(two.labels_alone)} without a judge."
        )


def _about(labels: int | None) -> str:
    return f"over {OUT_OF_REACH:,}" if labels is None else f"about {labels:,}"


def _chance(share: Estimate) -> str:
    return f"{share.value:.1%} [{share.low:.0%}, {share.high:.0%}]"


def _draw(axes: "Axes", result: Plan) -> None:
    sizes = [s.n for s in result.sizes]
    lines = {
        "Graduates": [s.graduates for s in result.sizes],
        _settled(result): [s.settled for s in result.sizes],
    }
    for index, (name, shares) in enumerate(lines.items()):
        low, value, high = ([100 * getattr(s, end) for s in shares] for end in ("low", "value", "high"))
        axes.plot(sizes, value, label=name, clip_on=False, **series(index))
        axes.vlines(sizes, low, high, color=series(index)["color"])
    axes.axhline(100 * _LIKELY, label=f"{_LIKELY:.0%}", **THRESHOLD)
    axes.set(xscale="log", ylim=(0, 100), xlabel="Labelled items", ylabel="Chance (%)")
    axes.set_xticks(sizes, [f"{n:,}" for n in sizes])
    axes.minorticks_off()
    axes.grid(axis="y")
    legend(axes)
