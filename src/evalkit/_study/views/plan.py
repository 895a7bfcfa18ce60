"""The result of `plan`."""

from typing import TYPE_CHECKING

from evalkit._study.plan import STUDIES, Plan
from evalkit._views.blocks import Banner, Block, Bullets, Listing, Marked, Plot, Tone, view
from evalkit._views.numbers import number
from evalkit._views.plots import THRESHOLD, series
from evalkit._wording import count
from evalkit.stats._estimate import Estimate, reaches
from evalkit.stats._power import OUT_OF_REACH

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LIKELY = 0.8
_NAMES = {"agreement": "Agreement", "kappa": "κ", "alpha": "α"}


@view.register
def _plan(result: Plan) -> list[Block]:
    chances = [[f"{s.n:,}", *map(_chance, (s.graduates, s.settled, s.void))] for s in result.sizes]
    checks: list[list[str | Marked]] = [
        [
            _NAMES[e.statistic],
            Marked(
                number(e.value, threshold=e.threshold),
                Tone.GOOD if reaches(e.value, e.threshold) else Tone.BAD,
            ),
            f"{e.threshold:g}",
            f"over {OUT_OF_REACH:,}" if e.labels is None else f"about {e.labels:,}",
        ]
        for e in result.expected
    ]
    return [
        _banner(result),
        Listing(["Labelled items", "Graduates", "Result is settled", "Void: gold has one class"], chances),
        Plot("The chances of graduating and of a settled result, by size", lambda axes: _draw(axes, result)),
        Listing(["Check", "In the long run", "Threshold", "Items to settle it, typically"], checks),
        Bullets(_notes(result)),
    ]


def _banner(result: Plan) -> Banner:
    detail = (
        f"Gold passes {result.pass_rate * 100:g}% of items. The judge has a sensitivity of "
        f"{result.sensitivity * 100:g}% and a specificity of {result.specificity * 100:g}%."
    )
    if short := [_NAMES[e.statistic] for e in result.expected if not reaches(e.value, e.threshold)]:
        return Banner(
            f"This judge falls short on {', '.join(short)}: it can graduate only by luck.", Tone.BAD, detail
        )
    # Family checks start at a size, so the chance can fall again. Name a size from which it stays high.
    too_few = max((s.n for s in result.sizes if not reaches(s.graduates.value, _LIKELY)), default=0)
    if enough := next((s for s in result.sizes if s.n > too_few), None):
        text = (
            f"With {enough.n:,} labelled items, this judge graduates in {enough.graduates.value:.0%} "
            f"of studies, and the result is settled in {enough.settled.value:.0%}."
        )
        return Banner(text, Tone.GOOD, detail)
    text = f"Even with {too_few:,} labelled items, this judge graduates in under {_LIKELY:.0%} of studies."
    return Banner(text, Tone.WARN, detail)


def _notes(result: Plan) -> list[str]:
    t = result.thresholds
    if result.families and t.family_alpha is not False:
        families = (
            f"Items are spread evenly over {count(result.families, 'family', 'families')}. "
            f"A family is checked once it has {t.family_min_n} items, "
            "so the chance of graduating can fall as the study grows."
        )
    elif t.family_alpha is False:
        families = "No family is checked."
    else:
        families = "If your items have families, each is one more check: add --families N."
    return [
        "A result is settled when every check's interval clears its threshold, or one lies wholly below it.",
        families,
        f"Each chance comes from {STUDIES:,} simulated studies; its 95% interval is in brackets. "
        "Items are taken to be independent. Clustered items need more labels.",
    ]


def _chance(share: Estimate) -> str:
    return f"{share.value:.1%} [{share.low:.0%}, {share.high:.0%}]"


def _draw(axes: "Axes", result: Plan) -> None:
    sizes = [s.n for s in result.sizes]
    lines = {
        "Graduates": [s.graduates for s in result.sizes],
        "Result is settled": [s.settled for s in result.sizes],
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
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1.02), ncols=3)
