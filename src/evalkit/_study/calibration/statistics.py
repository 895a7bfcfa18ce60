"""The statistics of a calibration."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

from evalkit._judges import Verdict
from evalkit._study.calibration.result import AnnotatorPair, JudgeResult, Miss, VerifierResult
from evalkit._study.calibration.rules import Check, Confusion, Measures, Reason, check, decide, judge_checks
from evalkit._study.items import Item
from evalkit._study.labels import Labels
from evalkit._study.thresholds import Thresholds
from evalkit.stats import Estimate, cohen_kappa, krippendorff_alpha
from evalkit.stats._correlation import correlation
from evalkit.stats._estimate import undefined
from evalkit.stats._power import labels_to_settle
from evalkit.stats._rates import effective_n, rate

# Items without a family are checked as one, so that leaving it out hides nothing.
NO_FAMILY = "(none)"


class Graded(NamedTuple):
    item: Item
    gold: bool
    passed: bool
    score: float


def graded(
    items: Mapping[str, Item], gold: Mapping[str, bool], verdicts: Mapping[str, Verdict]
) -> list[Graded]:
    return [
        Graded(items[key], label, bool(v.passed), float(bool(v.passed)) if v.score is None else v.score)
        for key, label in gold.items()
        for v in [verdicts[key]]
    ]


def measure_judge(judge: JudgeResult, rows: Sequence[Graded], thresholds: Thresholds) -> JudgeResult:
    """The judge with its statistics, checks and outcome filled in."""
    overall, groups = _measures(rows), _grouped(rows, "family")
    families = {name: _measures(group) for name, group in groups.items()}
    checks = [
        _with_more_labels(found, rows if found.family is None else groups[found.family])
        for found in judge_checks(overall, families, thresholds)
    ]
    for found in checks:
        if found.family is not None and found.statistic == "alpha":
            families[found.family] = families[found.family].model_copy(update={"gating": True})
    outcome, reasons = decide(checks)
    # A pass is settled when every check is; a failure, as soon as one failing check is.
    settled = any(c.settled for c in checks if not c.passed) if reasons else all(c.settled for c in checks)
    return judge.model_copy(
        update={
            "outcome": outcome,
            "reasons": reasons,
            "settled": settled,
            "agreement": overall.agreement,
            "kappa": overall.kappa,
            "alpha": overall.alpha,
            "confusion": overall.confusion,
            "sensitivity": _agreement([row for row in rows if row.gold]),
            "specificity": _agreement([row for row in rows if not row.gold]),
            "verbosity_bias": _verbosity_bias(rows),
            "effective_n": _effective_n(rows),
            "checks": tuple(checks),
            "families": families,
            "strata": {name: _measures(group) for name, group in _grouped(rows, "stratum").items()},
            "wrong": tuple(
                Miss(task_id=row.item.task_id, family=row.item.family, gold=row.gold)
                for row in rows
                if row.passed != row.gold
            ),
        }
    )


def measure_verifier(name: str, rows: Sequence[Graded], thresholds: Thresholds) -> VerifierResult:
    kappa = _measures(rows).kappa
    found = check(Reason.VERIFIER_KAPPA, "kappa", kappa, thresholds.verifier_kappa, thresholds)
    return VerifierResult(name=name, kappa=kappa, check=_with_more_labels(found, rows))


def annotator_pairs(items: Sequence[Item], labels: Labels) -> tuple[AnnotatorPair, ...]:
    """κ for each two annotators, on the items that both labelled, before any resolution."""
    shared = defaultdict(list)
    for item in items:
        given = {line.annotator: line.label for line in labels.live(item.task_id)}
        for a, b in combinations(sorted(given), 2):
            shared[a, b].append((item, given[a], given[b]))
    pairs = []
    for pair, rows in sorted(shared.items()):
        both, first, second = zip(*rows, strict=True)
        pairs.append(AnnotatorPair(pair=pair, kappa=cohen_kappa(first, second, clusters=_clusters(both))))
    return tuple(pairs)


def clusters_of(ids: Sequence[str], clusters: Sequence[str | None]) -> list[Hashable] | None:
    """An item or case without a cluster is a cluster of its own."""
    if not any(clusters):
        return None
    return [
        f"in {cluster}" if cluster else f"alone {key}" for key, cluster in zip(ids, clusters, strict=True)
    ]


def _clusters(items: Sequence[Item]) -> list[Hashable] | None:
    return clusters_of([item.task_id for item in items], [item.cluster for item in items])


def _grouped(rows: Sequence[Graded], field: str) -> dict[str, list[Graded]]:
    groups = defaultdict(list)
    for row in rows:
        groups[getattr(row.item, field) or NO_FAMILY].append(row)
    return {} if groups.keys() == {NO_FAMILY} else dict(sorted(groups.items()))


def _confusion(rows: Sequence[Graded]) -> Confusion:
    n = Counter((row.gold, row.passed) for row in rows)
    return Confusion(tp=n[True, True], fn=n[True, False], fp=n[False, True], tn=n[False, False])


def _agreement(rows: Sequence[Graded]) -> Estimate:
    return rate([row.passed == row.gold for row in rows], clusters=_clusters([row.item for row in rows]))


def _effective_n(rows: Sequence[Graded]) -> float:
    return effective_n([row.passed == row.gold for row in rows], _clusters([row.item for row in rows]))


def _measures(rows: Sequence[Graded]) -> Measures:
    confusion, clusters = _confusion(rows), _clusters([row.item for row in rows])
    if confusion.gold_has_one_class:
        kappa = alpha = undefined("gold has one class", len(rows))
    else:
        gold, passed = [int(row.gold) for row in rows], [int(row.passed) for row in rows]
        kappa = cohen_kappa(gold, passed, clusters=clusters)
        alpha = krippendorff_alpha(list(zip(gold, passed, strict=True)), clusters=clusters)
    return Measures(confusion=confusion, agreement=_agreement(rows), kappa=kappa, alpha=alpha)


def _with_more_labels(found: Check, rows: Sequence[Graded]) -> Check:
    if found.settled:
        return found
    more = labels_to_settle(
        found.statistic,
        **_confusion(rows).model_dump(),
        threshold=found.threshold,
        design_effect=len(rows) / _effective_n(rows),
    )
    # The forecast treats clusters more simply than the interval does, and may see no need for any.
    return found.model_copy(update={"more_labels": None if more is None else max(more, 1)})


def _verbosity_bias(rows: Sequence[Graded]) -> Estimate:
    answered = [(row, len(text)) for row in rows if (text := row.item.answer) is not None]
    if not answered:
        return undefined("the items have no output", 0)
    return correlation(
        [length for _, length in answered],
        [row.score - row.gold for row, _ in answered],
        clusters=_clusters([row.item for row, _ in answered]),
    )
