"""A calibration's plots, each of one criterion."""

from collections.abc import Iterator, Mapping, Sequence

from evalkit._rendering.blocks import Absent, Plot
from evalkit._rendering.heat_map import heat_map
from evalkit._rendering.intervals import Band, intervals
from evalkit._rendering.tables import RATES, limit
from evalkit._scales import Scale
from evalkit._study.calibration.judge_result import JudgeResult
from evalkit._study.calibration.result import CriterionResult
from evalkit._study.true_rates import TrueRate, by_category
from evalkit._study.views.figures import figure_name
from evalkit._study.views.tables import measured, pool_rates
from evalkit._values.wording import count
from evalkit.stats._true_rate import numbers_of

_UNMEASURED = Absent("Not shown: no judge was measured.")
_STATISTICS = {
    "agreement": "Agreement",
    "kappa": "Cohen's κ",
    "alpha": "Krippendorff's α",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
}
_ON_RATINGS = {"kappa": "Quadratic κ", "alpha": "Ordinal α"}
_IN_A_FAMILY = {"alpha": "α in its worst family", "agreement": "Agreement in its worst family with one label"}
_MOST_BANDS = 24
_PEOPLE = "people, with each other"


def agreement(part: CriterionResult, criterion: str | None) -> Plot | Absent:
    if not (judges := measured(part)):
        return _UNMEASURED
    rows = []
    within = f" within {count(part.tolerance, 'step')}" * bool(part.tolerance)
    names = (
        _STATISTICS | (_ON_RATINGS if part.its_scale.ordered else {}) | {"agreement": f"Agreement{within}"}
    )
    for statistic, name in names.items():
        if (floor := getattr(part.thresholds, statistic)) is None:
            continue
        note = f"needs {limit(floor, percent=statistic in RATES)}" if floor else "no threshold"
        if (registered := getattr(part.registered_thresholds or part.thresholds, statistic)) != floor:
            note += f"; registered as {limit(registered, percent=statistic in RATES)}"
        found = {judge: getattr(figures, statistic) for judge, figures in judges.items()}
        if part.ceiling:
            found[_PEOPLE] = getattr(part.ceiling, statistic, None)
        rows.append(Band(name, found, note, floor or None, hollow=not floor))
    rows += _worst_families(judges)
    description = "Each judge's agreement with gold, against the thresholds"
    return intervals(
        description, rows, axis="Against the labels, with the 95% interval (1 is perfect)", title=criterion
    )


def _worst_families(judges: Mapping[str, JudgeResult]) -> Iterator[Band]:
    """Without these, a judge could seem to clear every threshold and yet not graduate."""
    for statistic, name in _IN_A_FAMILY.items():
        checks = [
            (judge, c)
            for judge, found in judges.items()
            for c in found.checks
            if c.family is not None and c.statistic == statistic
        ]
        if checks:
            checks.sort(key=lambda entry: (entry[1].passed, entry[1].estimate.value or 0), reverse=True)
            floor = checks[0][1].threshold
            worst = {judge: check.estimate for judge, check in checks}
            yield Band(name, worst, f"needs {limit(floor, percent=statistic in RATES)}", floor)


def families(part: CriterionResult, criterion: str | None) -> Plot | Absent:
    if not (judges := measured(part)):
        return _UNMEASURED
    limits, first = part.thresholds, next(iter(judges.values()))
    overall = Band("All items", {name: j.alpha for name, j in judges.items()}, threshold=limits.alpha or None)
    rows = []
    for family, group in first.families.items():
        found = {name: j.families[family] for name, j in judges.items() if family in j.families}
        note = f"n = {group.n:,}" + ("" if group.gating else ", α not checked")
        estimates = {name: measures.alpha for name, measures in found.items()}
        rows.append(
            Band(family, estimates, note, limits.family_alpha if group.gating else None, not group.gating)
        )
    description = "α by family for each judge, with intervals and the threshold"
    axis = "Krippendorff's α with its 95% interval (0 is chance)"
    return intervals(description, [overall], rows, axis=axis, title=criterion)


def annotators(part: CriterionResult, criterion: str | None) -> Plot | Absent:
    if not part.annotators:
        return Absent("Not shown: no two annotators were compared.")
    rows = [
        Band(" and ".join(pair.pair), {"": pair.kappa}, f"n = {pair.kappa.n:,}") for pair in part.annotators
    ]
    axis = "Cohen's κ with its 95% interval (0 is chance)"
    return intervals("κ between each two annotators", [], rows, axis=axis, plural="pairs", title=criterion)


def pool(part: CriterionResult, criterion: str | None) -> Plot | Absent:
    if not (rates := pool_rates(part)):
        return Absent("Not shown: this calibration has no pass rate of a pool.")
    return true_rates(rates, part.its_scale, criterion)


def true_rates(rates: Sequence[tuple[str, TrueRate]], scale: Scale, title: str | None) -> Plot:
    """The whole pool comes first in `rates`."""
    bands = [
        Band(
            f"{of}: {name}" if of else name,
            {"true": true} | ({"the judge says": by_category(rate.judged)[of]} if rate.judged else {}),
            f"{true.n:,} of {rate.n:,} labelled",
            ranked_by="true",
        )
        for name, rate in rates
        for of, true in by_category(rate.true).items()
    ]
    whole, figure = len(by_category(rates[0][1].true)), figure_name(scale)
    if whole > 1 and len(bands) <= _MOST_BANDS:
        bands, whole = [band for category in range(whole) for band in bands[category::whole]], len(bands)
    return intervals(
        f"The true {figure} beside the judge's own",
        bands[:whole],
        bands[whole:],
        axis=f"{figure.capitalize()} with its 95% interval",
        percent=not scale.ordered,
        span=tuple(numbers_of(scale.points)[[0, -1]]) if scale.ordered else (0, 1),
        plural="rows",
        title=title,
    )


def confusion(part: CriterionResult, criterion: str | None, name: str) -> Plot | Absent:
    if not (judge := measured(part).get(name)):
        return Absent(f"Not shown: {name} was not measured.")
    n, scale = judge.confusion, part.its_scale
    table = [[n.tn, n.fp], [n.fn, n.tp]] if n else judge.table
    title = [*filter(None, [criterion]), name]
    return heat_map(table, [scale.word(point) for point in scale.points], title, scale.tolerance)
