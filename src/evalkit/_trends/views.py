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
    Folded,
    Heading,
    Listing,
    Marked,
    Plot,
    Text,
    Tone,
    view,
)
from evalkit._rendering.numbers import interval
from evalkit._rendering.tables import Table, grouped, listing
from evalkit._suite.scoring.outcomes import CaseOutcome
from evalkit._suite.views.verdict import counts, verdicts
from evalkit._trends.monitor import Monitoring
from evalkit._trends.scorecard import Card, Point, Scorecard
from evalkit._values.wording import count, some

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_POINTS, _MOST_TICKS, _SHOWN = 200, 14, 10
_MARKS: dict[str, tuple[Callable[[Point], object], dict[str, Any]]] = {
    "baseline": (lambda p: p.baseline, {"marker": "s", "markersize": 13, "color": plots.COLOURS[2]}),
    "failed gate": (lambda p: p.failures, {"marker": "x", "markersize": 11, "color": plots.COLOURS[1]}),
    "override": (lambda p: p.override, {"marker": "D", "markersize": 14, "color": plots.COLOURS[3]}),
}
_KINDS = {"run": "scored, not gated", "monitor": "production sessions"}
_HOW_TO_READ = (
    "A suite is a fixed set of test cases, and a subject is the system that was tested. A gate is a run of "
    "the suite that can block a change. It fails if the pass rate is under the suite's threshold, if scores "
    "fell from the baseline (an earlier run chosen as the standard), or if the outputs could not be checked."
)


@view.register
def _(result: Scorecard) -> list[Block]:
    return [*_latest_section(result), *map(trend_plot, result.scorecards)]


def _latest_section(result: Scorecard) -> list[Block]:
    if not result.scorecards:
        return [
            Text("Nothing is recorded yet. The results of `evalkit run`, `gate` and `monitor` show here.")
        ]
    rows = parts(result)
    return listing(latest(result), most=None) + (listing(rows, most=None) if rows else [])


def to_send(result: Scorecard) -> list[Block]:
    """A page for a reader who does not use evalkit."""
    if not result.scorecards:
        return _latest_section(result)
    rows = [row | {"mean_score": None, "marks": None} for row in latest(result)]
    blocks = [_headline(result), *listing(rows, most=None), Text(_HOW_TO_READ)]
    for card in result.scorecards:
        blocks += [
            Heading(f"{card.subject} on the suite {card.suite}"),
            trend_plot(card, most=len(card.trend)),
        ]
        if failed := _failed(card):
            gates = count(sum(point.verdict is not None for point in card.trend), "gate")
            blocks += [
                Text(f"{len(failed):,} of {gates} failed. The latest comes first."),
                *listing(failed[:_SHOWN]),
                *[
                    Folded(
                        f"{len(failed) - _SHOWN:,} earlier failed gates", listing(failed[_SHOWN:], most=None)
                    )
                ]
                * (len(failed) > _SHOWN),
            ]
    return blocks


def _headline(result: Scorecard) -> Banner:
    """Of each latest gate. A run that came after it does not hide a failure."""
    gates = [
        (f"{card.subject} on the suite {card.suite}", point)
        for card in result.scorecards
        for point in [point for point in card.trend if point.verdict][-1:]
    ]
    newest = max(card.trend[-1].at for card in result.scorecards)
    dated = f"This page has the results up to {newest:%Y-%m-%d %H:%M} UTC."
    failed = [point for _, point in gates if point.failures]
    why = [*failed[0].failures.values()] if len(failed) == 1 else []
    why += [f"To see what to do, run `evalkit show {point.id}`." for point in failed[:1]]
    for tone, what, names in (
        (Tone.BAD, "failed", [name for name, p in gates if p.effective_verdict == "fail"]),
        (Tone.WARN, "passed only by an override", [name for name, p in gates if p.verdict == "fail"]),
        (Tone.WARN, "has a warning", [name for name, p in gates if p.verdict == "warn"]),
        (Tone.GOOD, "passed", [name for name, _ in gates]),
    ):
        if names:
            return Banner(f"The latest gate {what} for {some(names)}.", tone, " ".join([*why, dated]))
    return Banner("No gate has been run yet.", Tone.PLAIN, dated)


def _verdict(point: Point) -> str | Marked:
    if point.verdict is None:
        return _KINDS[point.kind]
    shown = verdicts(point.verdict, point.override)
    lapsed = point.override and point.effective_verdict is point.verdict
    return Marked(f"{shown.text} (that override no longer holds)", Tone.BAD) if lapsed else shown


def _names(card: Card) -> dict[str, str]:
    return {"suite": card.suite, "subject": f"{card.subject} ({card.subject_kind})"}


def _figures(point: Point) -> dict[str, Any]:
    marks = {"baseline": point.baseline, "regression": point.regressed, "override": point.override}
    return {
        "at": point.at,
        "revision": point.revision,
        "pass_rate": point.pass_rate,
        "threshold": point.pass_threshold,
        "mean_score": point.score,
        "verdict": _verdict(point),
        "marks": ", ".join(name for name, applies in marks.items() if applies),
    }


def _failed(card: Card) -> Table:
    return [
        _figures(point)
        | {"threshold": None, "mean_score": None, "marks": None, "why": "\n".join(point.failures.values())}
        for point in reversed(card.trend)
        if point.failures
    ]


def latest(result: Scorecard) -> Table:
    return [_names(card) | {"runs": len(card.trend)} | _figures(card.trend[-1]) for card in result.scorecards]


def parts(result: Scorecard) -> Table:
    return [
        _names(card)
        | {"part": name, "pass_rate": rate, "note": None if rate else "some outputs were not judged"}
        for card in result.scorecards
        for name, rate in card.trend[-1].parts.items()
    ]


def runs(result: Scorecard) -> Table:
    return [
        _names(card) | _figures(point) | {"record": short_id(point.id)}
        for card in result.scorecards
        for point in reversed(card.trend)
    ]


def trend_plot(card: Card, most: int = _MOST_POINTS) -> Plot:
    points = card.trend[-most:]
    title = plots.title(f"{card.subject} ({card.subject_kind}) on {card.suite}")

    def draw(axes: "Axes") -> None:
        # None becomes NaN, which leaves a gap.
        figures = np.array(
            [
                (p.pass_rate.value, p.pass_rate.low, p.pass_rate.high, p.score.value, p.pass_threshold)
                for p in points
            ],
            dtype=float,
        )
        places, (rates, lows, highs, scores, thresholds) = range(len(points)), figures.T
        axes.vlines(places, lows, highs, color=plots.COLOURS[0], alpha=0.45, linewidth=1.5)
        axes.plot(places, rates, label="pass rate, 95% interval", clip_on=False, **plots.series(0))
        if not np.array_equal(rates, scores, equal_nan=True):
            axes.plot(places, scores, label="mean score", ls=":", ms=4, clip_on=False, **plots.series(4))
        if not np.isnan(thresholds).all():
            edges = np.arange(len(points) + 1) - 0.5
            axes.stairs(thresholds, edges, baseline=None, label="threshold", clip_on=False, **plots.THRESHOLD)
        bottom = max(min(figures[~np.isnan(figures)], default=0) - 0.1, 0)
        for x in np.flatnonzero(np.isnan(rates)):
            axes.annotate(
                "no pass rate", (x, bottom), (0, 9), textcoords="offset points", rotation=90, ha="center"
            )
        for label, (applies, style) in _MARKS.items():
            if marked := [x for x in places if applies(points[x])]:
                heights = np.nan_to_num(rates[marked], nan=bottom)
                axes.plot(marked, heights, label=label, ls="", mfc="none", mew=1.8, clip_on=False, **style)
        _along_the_bottom(axes, points, len(card.trend))
        axes.set(xlim=(-0.6, len(points) - 0.4), ylim=(bottom, 1))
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
    skipped = "A session is skipped if it is still running, or lacks a value that it needs to pass. "
    dropped = f"These columns were neither read nor stored: {', '.join(result.dropped_columns)}."
    detail = skipped * bool(result.counts[CaseOutcome.SKIPPED]) + dropped * bool(result.dropped_columns)
    rows = [
        [name, interval(t.pass_rate), interval(t.score), counts(t)] for name, t in result.subjects.items()
    ]
    return [
        Banner(f"Scored {result.pass_rate.n:,} of {count(result.offered, 'session')}.", detail=detail),
        Listing(["Subject", "Pass rate [95% interval]", "Mean score", "Sessions"], rows),
        *where(result),
    ]
