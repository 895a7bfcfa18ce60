"""A later round's report: what has changed since the last, and the course of all rounds."""

from collections.abc import Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from evalkit._judges import Identity
from evalkit._rendering import plots
from evalkit._rendering.blocks import WIDTH, Block, Bullets, Heading, Plot
from evalkit._rendering.numbers import interval, number
from evalkit._scales import Scale
from evalkit._study.calibration.history import entries
from evalkit._study.calibration.result import Calibration, CriterionResult
from evalkit._study.calibration.rules import Outcome
from evalkit._study.measure import Graded, crosstab
from evalkit._study.rounds import title
from evalkit.stats import Estimate, difference

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_ROUNDS, _MOST_TICKS = 60, 12


class _Rates(NamedTuple):
    """A round's pass rate or mean rating: as people have it, and as a judge does."""

    true: Estimate
    judged: Estimate
    judge: str
    identity: str | None


def history(result: Calibration) -> list[Block]:
    """Nothing, for a study's first round."""
    judges = (entry.judge for entry in entries([result]))
    if result.is_recheck or not any(j.replaces or {*j.rounds, result.round} != {None} for j in judges):
        return []
    records = _by_round(result)
    trends = (_trend(records, name) for name in result.worst_first)
    return [*(_news(*records[-2:]) if records[1:] else ()), *filter(None, trends)]


def _by_round(result: Calibration) -> list[Calibration]:
    """Each round's last calibration that measured anything, oldest first."""
    measured = [one for one in result.earlier() if any(part.gold for part in one.by_criterion.values())]
    return [*{one.round: one for one in (*measured, result)}.values()]


def _news(last: Calibration, result: Calibration) -> list[Block]:
    said = []
    for amendment in result.provenance.amendments:
        if amendment not in last.provenance.amendments:
            said.append(f"The protocol was amended ({', '.join(amendment.changes)}): {amendment.reason}")
    said += [
        f"The labelling of {title(x.round)} was abandoned: {x.reason}"
        for x in result.abandoned
        if x not in last.abandoned
    ]
    for criterion, part in result.by_criterion.items():
        on, then = f"On {criterion}: " if criterion else "", last.by_criterion.get(criterion)
        for name, judge in part.judges.items():
            before, now = (_agreement(one, criterion, judge.identity) for one in (last, result))
            if judge.replaces:
                said.append(
                    f"{on}{name} now uses the model {judge.identity.model}, in place of "
                    f"{judge.replaces.model}."
                )
            elif before and now and judge.is_decided:
                said.append(
                    f"{on}{name} agrees with the labels on {interval(now, percent=True)}. In "
                    f"{title(last.round)} it agreed on {interval(before, percent=True)}."
                )
        if (
            then
            and then.its_scale.points == part.its_scale.points
            and (a := _rates(then))
            and (b := _rates(part))
        ):
            said.append(on + _what_moved(a, b, percent=not part.its_scale.ordered))
    return [Heading(f"Since {title(last.round)}"), Bullets(said)] if said else []


def _what_moved(then: _Rates, now: _Rates, *, percent: bool) -> str:
    def moved(a: Estimate, b: Estimate) -> str:
        return f"from {number(a.value or 0, percent=percent)} to {number(b.value or 0, percent=percent)}"

    what, real, own = (
        "pass rate" if percent else "mean rating",
        difference(now.true, then.true),
        difference(now.judged, then.judged),
    )
    if then.identity != now.identity:
        return f"The true {what}, estimated from the labels, went {moved(then.true, now.true)}."
    low, high, change = real.low or 0, real.high or 0, own.value or 0
    said = (
        f"According to {now.judge}, the {what} went {moved(then.judged, now.judged)}. The true {what}, "
        f"estimated from the labels, went {moved(then.true, now.true)}."
    )
    judge_moved, product_moved = not (own.low or 0) <= 0 <= (own.high or 0), not low <= 0 <= high
    if judge_moved and not low <= change <= high:
        return (
            f"{said} The labels do not confirm the change that the judge sees, so the judge has "
            f"drifted{', and the product changed too' * product_moved}."
        )
    if product_moved:
        return (
            f"{said} The labels show that the product changed, "
            f"{'and the judge sees that too' if judge_moved else 'though the judge does not see it'}."
        )
    if judge_moved:
        return f"{said} There are too few labels to tell whether the product changed or the judge drifted."
    return f"{said} Neither change is clear: both could be chance."


def _rates(part: CriterionResult) -> _Rates | None:
    """Of its pool, if the round was drawn by a judge."""
    pool = part.pool
    if not (
        pool and pool.judge and isinstance(pool.judged, Estimate) and (true := pool.pass_rate or pool.mean)
    ):
        return None
    return _Rates(true, pool.judged, pool.judge, pool.identity) if true.value is not None else None


def _rows(record: Calibration, criterion: str | None, identity: Identity) -> list[Graded]:
    """A judge's verdicts on the record's own round."""
    for entry in entries([record], identity):
        rows = [row for row in entry.rows if row.round == record.round and entry.name in row.verdicts]
        if entry.criterion == criterion and entry.judge.is_decided:
            return [Graded(row, row.gold, row.verdict(entry.name), row.weight or 1) for row in rows]
    return []


def _agreement(record: Calibration, criterion: str | None, identity: Identity) -> Estimate | None:
    rows = _rows(record, criterion, identity)
    return crosstab(record.by_criterion[criterion].its_scale, rows).agreement if rows else None


def _trend(records: Sequence[Calibration], criterion: str | None) -> Plot | None:
    records = [one for one in records if criterion in one.by_criterion][-_MOST_ROUNDS:]
    is_empty = not any(e.part.pool or e.judge.outcome is Outcome.GRADUATED for e in entries(records))
    if len(records) < 2 or is_empty:
        return None
    part = records[-1].by_criterion[criterion]
    low, high = (0, 1) if not part.its_scale.ordered else _ends(part.its_scale)

    def draw(axes: "Axes") -> None:
        def line(
            index: int,
            label: str,
            estimates: Sequence[Estimate | None],
            shift: float = 0,
            span: float = 1,
            **style: Any,
        ) -> None:
            figures = np.array(
                [(e.value, e.low, e.high) if e else (None,) * 3 for e in estimates], dtype=float
            )
            value, lows, highs = (figures.T - shift) / span
            if not np.isnan(value).all():
                places = np.arange(len(value)) + 0.04 * (index - 1)
                axes.vlines(places, lows, highs, color=plots.series(index)["color"], alpha=0.4)
                axes.plot(places, value, label=label, ms=4, clip_on=False, **plots.series(index), **style)

        shown = {
            e.judge.identity.id: e
            for e in entries(records)
            if e.criterion == criterion and e.judge.outcome is Outcome.GRADUATED
        }
        for index, entry in enumerate(shown.values()):
            twins = sum(other.name == entry.name for other in shown.values()) > 1
            name = plots.labels([entry.name + f" ({entry.judge.identity.model})" * twins], 30)[0]
            line(
                index,
                f"{name}: agreement",
                [_agreement(one, criterion, entry.judge.identity) for one in records],
            )
        for floor in {entry.part.thresholds_of(entry.judge).agreement for entry in shown.values()}:
            axes.axhline(floor, label=f"agreement needed ({floor:.0%})", **plots.THRESHOLD)
        pools = [
            p.pool if p.its_scale.points == part.its_scale.points else None
            for p in (one.by_criterion[criterion] for one in records)
        ]
        what = f"mean rating (0% is {low:g}, 100% is {high:g})" if part.its_scale.ordered else "pass rate"
        line(
            len(shown),
            f"true {what}",
            [p.pass_rate or p.mean if p else None for p in pools],
            low,
            high - low,
            ls=":",
        )
        line(
            len(shown) + 1,
            f"{'mean rating' if part.its_scale.ordered else what} according to the judge",
            [p.judged if p and isinstance(p.judged, Estimate) else None for p in pools],
            low,
            high - low,
            ls=":",
            mfc="white",
        )
        _along_the_bottom(axes, records, criterion)
        axes.yaxis.set_major_formatter("{x:.0%}")
        axes.set_ylim(top=1)
        axes.grid(axis="y")
        plots.legend(axes, 1 if part.its_scale.ordered else 2)

    return Plot(
        f"Agreement with gold and the true rate{f' on {criterion}' if criterion else ''}, by round",
        draw,
        (WIDTH, 3.6),
    )


def _ends(scale: Scale) -> tuple[float, float]:
    first, last = scale.points[0], scale.points[-1]
    return (1, len(scale.points)) if isinstance(first, str) or isinstance(last, str) else (first, last)


def _along_the_bottom(axes: "Axes", records: Sequence[Calibration], criterion: str | None) -> None:
    successors = [
        e for e in entries([*records[-1].earlier(), records[-1]]) if e.judge.outcome is Outcome.GRADUATED
    ]
    for x, (before, after) in enumerate(pairwise(records), 1):
        marks = ["amended"] * (before.provenance.amendments != after.provenance.amendments)
        marks += ["new model"] * any(e.judge.replaces and e.record.round == after.round for e in successors)
        if marks:
            axes.axvline(x - 0.5, color="#333333", linestyle=":", linewidth=1)
            axes.annotate(
                f" {', '.join(marks)}",
                (x - 0.5, 0.02),
                xycoords=("data", "axes fraction"),
                rotation=90,
                va="bottom",
            )
    ticks = range(len(records))[:: -len(records) // _MOST_TICKS]
    axes.set_xticks(
        ticks,
        plots.labels([records[x].round or "first" for x in ticks], 12),
        rotation=40,
        ha="right",
        rotation_mode="anchor",
    )
    axes.set(
        xlim=(-0.5, len(records) - 0.5),
        xlabel=f"Round{f', on {criterion}' if criterion else ''} (lines are 95% intervals)",
    )
