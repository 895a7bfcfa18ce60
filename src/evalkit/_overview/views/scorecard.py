"""Scorecards as tables, plots and exports."""

from collections.abc import Callable
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from evalkit._overview.scorecard import Card, Point, Scorecard
from evalkit._suite.views.verdict import verdicts
from evalkit._views import plots
from evalkit._views.blocks import Block, Folded, Heading, Listing, Marked, Plot, Text, view
from evalkit._views.numbers import interval

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_POINTS = 200
_MARKS: dict[str, tuple[Callable[[Point], object], dict[str, Any]]] = {
    "baseline": (lambda p: p.baseline, {"marker": "s", "markersize": 13, "color": plots.COLOURS[2]}),
    "regression": (lambda p: p.regressed, {"marker": "x", "markersize": 11, "color": plots.COLOURS[1]}),
    "override": (lambda p: p.override, {"marker": "D", "markersize": 14, "color": plots.COLOURS[3]}),
}


@view.register
def _(result: Scorecard) -> list[Block]:
    return [*latest(result), *(_trend_plot(card) for card in result.scorecards)]


def _verdict(point: Point) -> str | Marked:
    if point.verdict is None:
        return point.kind
    shown = verdicts(point.verdict, point.override)
    lapsed = point.override and point.effective_verdict is point.verdict
    return Marked(f"{shown.text} (expired, so fail again)", shown.tone) if lapsed else shown


def _figures(point: Point) -> list[str | Marked]:
    return [f"{point.at:%Y-%m-%d %H:%M}", interval(point.pass_rate), interval(point.score), _verdict(point)]


def latest(result: Scorecard) -> list[Block]:
    if not result.scorecards:
        return [Text("Nothing is recorded yet. Runs, gates and monitored sessions will show here.")]
    rows = [
        [card.suite, card.subject, f"{len(card.trend):,}", *_figures(card.trend[-1])]
        for card in result.scorecards
    ]
    return [Listing(["Suite", "Subject", "Runs", "Latest (UTC)", "Pass rate", "Mean score", "Verdict"], rows)]


def trends(result: Scorecard) -> list[Block]:
    blocks: list[Block] = []
    for card in result.scorecards:
        rows = [
            [*_figures(point), point.revision or "", point.id]
            for point in card.trend[: -_MOST_POINTS - 1 : -1]
        ]
        table = Listing(["When (UTC)", "Pass rate", "Mean score", "Verdict", "Revision", "Record"], rows)
        blocks += [
            Heading(f"{card.subject} on {card.suite}"),
            _trend_plot(card),
            Folded("Run by run", [table]),
        ]
    return blocks


def _trend_plot(card: Card) -> Plot:
    points = card.trend[-_MOST_POINTS:]

    def draw(axes: "Axes") -> None:
        # None becomes NaN, which leaves a gap.
        figures = [(p.pass_rate.value, p.pass_rate.low, p.pass_rate.high, p.score.value) for p in points]
        places, (rates, lows, highs, scores) = range(len(points)), np.array(figures, dtype=float).T
        axes.vlines(places, lows, highs, color=plots.COLOURS[0], alpha=0.45, linewidth=1.5)
        axes.plot(places, rates, label="pass rate, 95% interval", **plots.series(0))
        if not np.array_equal(rates, scores, equal_nan=True):
            axes.plot(places, scores, label="mean score", linestyle=":", markersize=4, **plots.series(4))
        for label, (applies, style) in _MARKS.items():
            if marked := [x for x in places if applies(points[x])]:
                heights = np.nan_to_num(rates[marked])
                axes.plot(
                    marked, heights, label=label, linestyle="", mfc="none", markeredgewidth=1.8, **style
                )
        for x, (before, after) in enumerate(pairwise(points), 1):
            if before.suite_version != after.suite_version:
                axes.axvline(x - 0.5, color="#333333", linestyle=":", linewidth=1)
                axes.annotate(
                    f" version {after.suite_version}", (x - 0.5, 0.02), xycoords=("data", "axes fraction")
                )
        ticks = places[:: -(-len(points) // 8)]
        axes.set_xticks(ticks, [f"{points[x].at:%d %b\n%H:%M}" for x in ticks])
        lowest = min(point.pass_rate.low or 0 for point in points)
        axes.set(
            xlim=(-0.6, len(points) - 0.4),
            ylim=(max(lowest - 0.1, -0.03), 1.04),
            xlabel="Runs in order (UTC)",
        )
        axes.set_title(f"{card.subject[:40]} on {card.suite}", loc="left")
        axes.yaxis.set_major_formatter("{x:.0%}")
        axes.grid(axis="y")
        axes.legend(loc="upper left", bbox_to_anchor=(1.0, 1.0), labelspacing=1.1)

    return Plot(f"The pass rate of {card.subject} on {card.suite} over time", draw, (9.0, 3.2))


SECTIONS: dict[str, Callable[[Scorecard], list[Block]]] = {"latest": latest, "trends": trends}
