"""The result of `rate`."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from evalkit._rate.result import Difference, Rates, RoundRate
from evalkit._rendering import plots
from evalkit._rendering.blocks import Banner, Block, Bullets, Listing, Plot, Tone, view
from evalkit._rendering.numbers import in_words, interval, number
from evalkit._study.true_rates import by_category
from evalkit._study.views.figures import figure_name, judges_figure, truth
from evalkit._study.views.pictures import true_rates
from evalkit._values.wording import count, some
from evalkit.stats import Estimate

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_ALL, _FIRST = "All items", "first"
_FEW_GROUPS, _MOST_SPELLED_OUT = 5, 10


@view.register
def _rates(result: Rates) -> list[Block]:
    waiting = [
        f"{f'Round {one.name}' if one.name else 'The first round'} has no figures yet, since "
        f"{count(one.items, 'item')} must still be labelled, or have a disagreement resolved. "
        "`evalkit status` gives the command to run."
        for one in result.waiting
    ]
    if not result.rounds:
        return [Banner(f"Study {result.study} has no true rate yet.", Tone.WARN), Bullets(waiting)]
    scale, last = result.its_scale, result.rounds[-1]
    drawn = true_rates([(_ALL, last), *last.groups.items()], scale, result.criterion)
    if len(result.rounds) > 1:
        drawn = Plot(f"The true {figure_name(scale)} of each round", lambda axes: _draw_rounds(axes, result))
    unknown = any(e.value is None for e in last.shares.values())
    banner = Banner(
        f"{f'In round {last.name}, the' if last.name else 'The'} {truth(last, scale)}."
        + " Label a few such items, chosen at random." * unknown,
        Tone.WARN if unknown else Tone.PLAIN,
        f"True means what people would say if they labelled all {count(last.n, 'item')}; it is estimated "
        f"from the {last.labelled:,} that they did label. {judges_figure(last.judge, last, scale)}",
    )
    return [banner, drawn, figures(result), Bullets([*waiting, *_compared(last, result), *notes(result)])]


def figures(result: Rates) -> Listing:
    percent, figure = not result.ordered, figure_name(result.its_scale)
    header = ["Group", "Category", "Items", "Labelled", "The judge says", f"True {figure} [95% interval]"]
    rows = []
    for row in result.figures():
        said = row.judged.value if row.judged else None
        cells = [f"{row.n:,}", f"{row.labelled:,}", "" if said is None else number(said, percent=percent)]
        rows.append([row.round, row.group or _ALL, row.category, *cells, _cell(row.true, percent)])
    return _listing(header, rows)


def differences(result: Rates) -> Listing:
    percent = not result.ordered
    header = ["A", "B", "Category", f"A minus B{', in percentage points' * percent} [95% interval]", "Clear"]
    rows = []
    for one in result.rounds:
        for d in one.differences:
            cells = [_cell(d.difference, percent).replace("%", ""), "yes" if d.is_clear else "no"]
            rows.append([one.name, d.a, d.b, d.of * (None not in by_category(one.true)), *cells])
    return _listing(header, rows)


def notes(result: Rates) -> Iterator[str]:
    doubts: dict[str | None, set[str]] = defaultdict(set)
    for row in result.figures():
        doubts[row.true.reason].add((row.group or _ALL) + f" in round {row.round}" * bool(row.round))
    yield from (f"{some(names, 12)}: {reason}." for reason, names in doubts.items() if reason)
    if any(len(one.differences) > 1 for one in result.rounds):
        yield (
            "A difference is called clear if its 95% interval leaves out zero. Among many pairs that do not "
            "differ, about one in twenty will seem clear by chance."
        )
    yield from result.notes
    yield (
        "The intervals cover only the doubt that comes from labelling some of these items and not all. The "
        "figures for another batch of items could lie outside them."
    )


def _cell(estimate: Estimate, percent: bool) -> str:
    return "unknown" if estimate.value is None else interval(estimate, percent=percent)


def _listing(header: list[str], rows: Sequence[Sequence[str | None]]) -> Listing:
    """Each row starts with its round. Empty columns are left out."""
    kept = [n for n in range(len(header) + 1) if any(row[n] for row in rows)]
    cells = [[row[n] or _FIRST * (n == 0) for n in kept] for row in rows]
    return Listing([["Round", *header][n] for n in kept], cells)


def _compared(one: RoundRate, result: Rates) -> Iterator[str]:
    """A sentence for each group that is clearly above others, and one for the pairs that are too close."""
    higher, close, few = defaultdict(list), defaultdict(list), len(one.groups) <= _FEW_GROUPS
    for found in sorted(one.differences, key=lambda found: (found.of, -abs(found.difference.value or 0))):
        what = figure_name(result.its_scale) + f' of "{found.of}"' * (None not in by_category(one.true))
        a, b = (found.a, found.b) if (found.difference.value or 0) > 0 else (found.b, found.a)
        if found.is_clear:
            higher[what, a].append(b + _by(found, result) * few)
        else:
            close[what].append(f"{a} and {b}")
    for what in dict.fromkeys([*(what for what, _ in higher), *close]):
        yield from (
            f"{a} has a clearly higher {what} than {(', and than ' if few else ', ').join(others)}."
            for (about, a), others in higher.items()
            if about == what
        )
        if pairs := close[what]:
            listed = (
                "; ".join(pairs) if len(pairs) <= _MOST_SPELLED_OUT else f"the {len(pairs):,} remaining pairs"
            )
            yield f"The labels show no clear difference in the {what} between {listed}."
    if not few:
        yield "For the size of each difference, add --export FILE.csv or --json."


def _by(found: Difference, result: Rates) -> str:
    size, *ends = (abs(x or 0) for x in (found.difference.value, found.difference.low, found.difference.high))
    gap = Estimate(value=size, low=min(ends), high=max(ends), n=0)
    return f" by {in_words(gap, percent=not result.ordered).replace('%', '').replace(' (', ' points (')}"


def _draw_rounds(axes: "Axes", result: Rates) -> None:
    categories = by_category(result.rounds[0].true)
    for index, (of, name) in enumerate(
        zip(categories, plots.labels([*map(str, categories)], 20), strict=True)
    ):
        rows = [row for row in result.figures() if row.group is None and row.category == of]
        figures = [(r.true.value, r.true.low, r.true.high, r.judged and r.judged.value) for r in rows]
        true, low, high, said = np.array(figures, dtype=float).T
        style, key = plots.series(index), f" {name}:" * bool(of)
        axes.plot(true, label=f"{key} true", **style)
        axes.vlines(range(len(rows)), low, high, color=style["color"])
        axes.plot(said, ":", label=f"{key} the judge says", markerfacecolor="white", **style)
    names = plots.labels([one.name or _FIRST for one in result.rounds], 12)
    axes.set_xticks(range(len(names)), names, rotation=90 * (len(names) > 6))
    axes.set(xlabel="Round", ylabel=f"{figure_name(result.its_scale).capitalize()} with its 95% interval")
    axes.yaxis.set_major_formatter("{x:g}" if result.ordered else "{x:.0%}")
    axes.grid(axis="y")
    plots.legend(axes, 2)
