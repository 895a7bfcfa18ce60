"""Scorecards as tables and plots."""

from collections.abc import Callable
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from evalkit._ledger.views import short_id, where
from evalkit._rendering import plots
from evalkit._rendering.blocks import (
    WIDTH,
    Banner,
    Block,
    Listing,
    Marked,
    Plot,
    Text,
    view,
)
from evalkit._rendering.numbers import interval
from evalkit._rendering.tables import Table, grouped, listing
from evalkit._suite.views import verdict as gate
from evalkit._suite.views.verdict import verdicts
from evalkit._trends.monitor import Monitoring
from evalkit._trends.scorecard import Card, Point, Scorecard
from evalkit._values.wording import count

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_POINTS, _MOST_TICKS = 200, 14
_MARKS: dict[str, tuple[Callable[[Point], object], dict[str, Any]]] = {
    "baseline": (lambda p: p.baseline, {"marker": "s", "markersize": 13, "color": plots.COLOURS[2]}),
    "regression": (lambda p: p.regressed, {"marker": "x", "markersize": 11, "color": plots.COLOURS[1]}),
    "override": (lambda p: p.override, {"marker": "D", "markersize": 14, "color": plots.COLOURS[3]}),
}


@view.register
def _(result: Scorecard) -> list[Block]:
    return [*_latest_section(result), *map(trend_plot, result.scorecards)]


def _latest_section(result: Scorecard) -> list[Block]:
    if not result.scorecards:
        return [Text("Nothing is recorded yet. Runs, gates and monitored sessions will show here.")]
    rows = parts(result)
    return listing(latest(result), most=None) + (listing(rows, most=None) if rows else [])


def _verdict(point: Point) -> str | Marked:
    if point.verdict is None:
        return point.kind
    shown = verdicts(point.verdict, point.override)
    lapsed = point.override and point.effective_verdict is point.verdict
    return Marked(f"{shown.text} (expired, so fail again)", shown.tone) if lapsed else shown


def _names(card: Card) -> dict[str, str]:
    return {"suite": card.suite, "subject": f"{card.subject} ({card.subject_kind})"}


def _figures(point: Point) -> dict[str, Any]:
    return {
        "at": point.at,
        "revision": point.revision,
        "pass_rate": point.pass_rate,
        "mean_score": point.score,
        "verdict": _verdict(point),
        "marks": ", ".join(name for name, (applies, _) in _MARKS.items() if applies(point)),
    }


def latest(result: Scorecard) -> Table:
    return [_names(card) | {"runs": len(card.trend)} | _figures(card.trend[-1]) for card in result.scorecards]


def parts(result: Scorecard) -> Table:
    return [
        _names(card) | {"part": name, "pass_rate": rate, "note": None if rate else "not asked of every trial"}
        for card in result.scorecards
        for name, rate in card.trend[-1].parts.items()
    ]


def runs(result: Scorecard) -> Table:
    return [
        _names(card) | _figures(point) | {"record": short_id(point.id)}
        for card in result.scorecards
        for point in reversed(card.trend)
    ]


def trend_plot(card: Card) -> Plot:
    points = card.trend[-_MOST_POINTS:]
    title = plots.title(f"{card.subject} ({card.subject_kind}) on {card.suite}")

    def draw(axes: "Axes") -> None:
        # None becomes NaN, which leaves a gap.
        figures = np.array(
            [(p.pass_rate.value, p.pass_rate.low, p.pass_rate.high, p.score.value) for p in points],
            dtype=float,
        )
        places, (rates, lows, highs, scores) = range(len(points)), figures.T
        axes.vlines(places, lows, highs, color=plots.COLOURS[0], alpha=0.45, linewidth=1.5)
        axes.plot(places, rates, label="pass rate, 95% interval", clip_on=False, **plots.series(0))
        if not np.array_equal(rates, scores, equal_nan=True):
            axes.plot(places, scores, label="mean score", ls=":", ms=4, clip_on=False, **plots.series(4))
        for label, (applies, style) in _MARKS.items():
            if marked := [x for x in places if applies(points[x])]:
                heights = np.nan_to_num(rates[marked])
                axes.plot(marked, heights, label=label, ls="", mfc="none", mew=1.8, clip_on=False, **style)
        _along_the_bottom(axes, points, len(card.trend))
        axes.set(xlim=(-0.6, len(points) - 0.4), ylim=(max(np.nan_to_num(figures).min() - 0.1, 0), 1))
        axes.yaxis.set_major_formatter("{x:.0%}")
        axes.grid(axis="y")
        keys = len(axes.get_legend_handles_labels()[0])
        axes.legend(
            loc="lower left",
            bbox_to_anchor=(0, 1.04),
            ncols=3,
            borderaxespad=0,
            columnspacing=1,
            labelspacing=1,
        )
        axes.set_title(title, pad=34 + 20 * (keys > 3), **plots.TITLE)

    return Plot(
        f"The pass rate of {card.subject} on {card.suite} over time",
        draw,
        (WIDTH, 3.6 + 0.18 * len(title.splitlines())),
    )


def _along_the_bottom(axes: "Axes", points: tuple[Point, ...], total: int) -> None:
    """Each point's revision or else its time, and where the suite's version changed."""
    for x, (before, after) in enumerate(pairwise(points), 1):
        if before.suite_version != after.suite_version:
            axes.axvline(x - 0.5, color="#333333", linestyle=":", linewidth=1)
            axes.annotate(f" v{after.suite_version}", (x - 0.5, 0.02), xycoords=("data", "axes fraction"))
    ticks = range(len(points))[:: -len(points) // _MOST_TICKS]
    names = [points[x].revision or f"{points[x].at:%d %b %H:%M}" for x in ticks]
    short = dict(zip(dict.fromkeys(names), plots.labels(list(dict.fromkeys(names)), 12), strict=True))
    axes.set_xticks(ticks, [short[name] for name in names], rotation=40, ha="right", rotation_mode="anchor")
    which = f"The latest {len(points)} of {total:,} runs" if total > len(points) else "Runs in order"
    axes.set_xlabel(f"{which}, by revision or time (UTC)")


TABLES: dict[str, Callable[[Scorecard], Table]] = {"latest": latest, "runs": runs, "parts": parts}
SECTIONS: dict[str, Callable[[Scorecard], list[Block]]] = {
    "latest": _latest_section,
    "trends": lambda result: [
        *map(trend_plot, result.scorecards),
        *grouped(runs(result), ["suite", "subject"], 0),
    ],
}


@view.register
def _monitoring(result: Monitoring) -> list[Block]:
    dropped = f"Dropped unread: {', '.join(result.dropped_columns)}." if result.dropped_columns else ""
    rows = [
        [name, interval(t.pass_rate), interval(t.score), gate.counts(t)]
        for name, t in result.subjects.items()
    ]
    return [
        Banner(f"Scored {result.pass_rate.n:,} of {count(result.offered, 'session')}.", detail=dropped),
        Listing(["Subject", "Pass rate", "Mean score", "Sessions"], rows),
        *where(result),
    ]
