"""The result of `agree`."""

from typing import TYPE_CHECKING

from evalkit._agree.agreement import Agreement, GroupAgreement
from evalkit._views.blocks import Banner, Block, Bullets, Listing, Plot, Text, view
from evalkit._views.numbers import interval, number
from evalkit._views.plots import series
from evalkit._wording import count, some

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_GROUPS_DRAWN = 30


@view.register
def _agreement(result: Agreement) -> list[Block]:
    pair = result.agreement.k is not None
    names = ["Agreement", "Cohen's κ" if pair else "Fleiss' κ", f"Krippendorff's α ({result.level})"]
    share = number(result.agreement.value or 0, percent=True)
    items = count(result.n, "item")
    blocks: list[Block] = [
        Banner(
            f"{' and '.join(result.raters)} agree on {share} of {items}."
            if pair
            else f"Pairs of raters agree {share} of the time on {items}.",
            detail="" if pair else f"Raters: {some(result.raters, 12)}.",
        ),
        Listing(["Statistic", "Estimate [95% interval]"], [*zip(names, _cells(result), strict=True)]),
    ]
    if result.skew:
        blocks.append(Text(result.skew))
    if result.by:
        rows = [[name, f"{group.n:,}", *_cells(group)] for name, group in result.by.items()]
        blocks.append(Listing(["Group", "Items", "Agreement", "κ", "α"], rows))
    if 1 < len(result.by) <= _MOST_GROUPS_DRAWN:
        height = 1.2 + 0.3 * len(result.by)
        blocks.append(
            Plot("α in each group, with its 95% interval", lambda axes: _draw(axes, result), (8, height))
        )
    notes = [*(f"{name}: {group.skew}" for name, group in result.by.items() if group.skew), *result.notes]
    return [*blocks, Bullets(notes)] if notes else blocks


def _cells(group: GroupAgreement) -> list[str]:
    return [interval(group.agreement, percent=True), interval(group.kappa), interval(group.alpha)]


def _draw(axes: "Axes", result: Agreement) -> None:
    groups = [("All items", result), *result.by.items()]
    for row, (_, group) in enumerate(groups):
        alpha = group.alpha
        if alpha.value is None or alpha.low is None or alpha.high is None:
            axes.text(0.01, row, "undefined", va="center", transform=axes.get_yaxis_transform())
        else:
            reach = [[alpha.value - alpha.low], [alpha.high - alpha.value]]
            axes.errorbar(alpha.value, row, xerr=reach, capsize=3, **series(0 if row else 1))
    axes.set_yticks(range(len(groups)), [name if len(name) <= 40 else name[:39] + "…" for name, _ in groups])
    axes.set(ylim=(len(groups) - 0.5, -0.5), xlabel="Krippendorff's α, with its 95% interval")
    axes.set_xlim(min(axes.get_xlim()[0], 0), 1.02)
    axes.grid(axis="x")
