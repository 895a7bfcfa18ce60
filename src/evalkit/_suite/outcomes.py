"""How each case ended, and what such outcomes add up to. Nothing here holds text of an output."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from enum import StrEnum
from json.encoder import encode_basestring_ascii
from typing import NamedTuple

from evalkit._ledger import lines
from evalkit._result import Frozen
from evalkit._study.calibration.statistics import NO_FAMILY, clusters_of
from evalkit.scorers import Case
from evalkit.stats import Estimate, paired_difference
from evalkit.stats._rates import mean_score, rate


class CaseOutcome(StrEnum):
    PASS = "pass"
    FAIL = "fail"
    ERROR = "error"
    SKIPPED = "skipped"


FAILING = (CaseOutcome.FAIL, CaseOutcome.ERROR)


Outcome = CaseOutcome


class CaseResult(NamedTuple):
    """An error scores 0, and a skipped case None.

    `label` is from evalkit's own fixed wording. `sha256` is the output's. `fingerprint` stands for
    the case, its scorer and any judge's identity.
    """

    case_id: str
    outcome: CaseOutcome
    score: float | None
    label: str
    sha256: str | None
    fingerprint: str


class Tally(Frozen):
    counts: dict[CaseOutcome, int]
    pass_rate: Estimate
    score: Estimate


class Difference(Frozen):
    """The later scores less the earlier, over shared cases. `p_value` is one-sided, for a drop."""

    difference: Estimate
    p_value: float | None
    broke: tuple[str, ...]
    fixed: tuple[str, ...]


def tally(
    outcomes: Sequence[CaseOutcome],
    scores: Sequence[float | None],
    clusters: Sequence[Hashable] | None = None,
) -> Tally:
    """Errors stay in the denominator. Only what was skipped leaves it."""
    counts, passed = Counter(outcomes), CaseOutcome.PASS
    if clusters is not None:
        clusters = [cluster for cluster, score in zip(clusters, scores, strict=True) if score is not None]
    passes = [outcome is passed for outcome, score in zip(outcomes, scores, strict=True) if score is not None]
    return Tally(
        counts={outcome: counts[outcome] for outcome in CaseOutcome},
        pass_rate=rate(passes, clusters=clusters),
        score=mean_score([score for score in scores if score is not None], clusters=clusters),
    )


def case_clusters(cases: Sequence[Case]) -> list[Hashable] | None:
    return clusters_of([case.case_id for case in cases], [case.cluster for case in cases])


def tally_cases(cases: Sequence[Case], results: Sequence[CaseResult]) -> Tally:
    return tally(
        [result.outcome for result in results], [result.score for result in results], case_clusters(cases)
    )


def by_family(cases: Sequence[Case], results: Sequence[CaseResult]) -> dict[str, Tally]:
    if not any(case.family for case in cases):
        return {}
    groups: dict[str, list[int]] = defaultdict(list)
    for index, case in enumerate(cases):
        groups[case.family or NO_FAMILY].append(index)
    return {
        name: tally_cases([cases[i] for i in group], [results[i] for i in group])
        for name, group in sorted(groups.items())
    }


def difference(
    cases: Sequence[Case], earlier: Iterable[CaseResult], later: Sequence[CaseResult]
) -> Difference | None:
    """Pair by pair, on the cases that two runs share unchanged. None if there is no such case."""
    before = {result.case_id: result for result in earlier}
    shared = [
        (case, then, now)
        for case, now in zip(cases, later, strict=True)
        if (then := before.get(now.case_id)) and then.fingerprint == now.fingerprint
    ]
    if not shared:
        return None
    pairs = [pair for pair in shared if pair[1].score is not None and pair[2].score is not None]
    estimate = paired_difference(
        [then.score or 0.0 for _, then, _ in pairs],
        [now.score or 0.0 for _, _, now in pairs],
        clusters=case_clusters([case for case, _, _ in pairs]),
    )
    moved = [(then, now) for _, then, now in pairs if then.outcome is not now.outcome]
    return Difference(
        difference=estimate,
        p_value=estimate.p_value,
        broke=tuple(now.case_id for then, now in moved if then.outcome is CaseOutcome.PASS),
        fixed=tuple(now.case_id for _, now in moved if now.outcome is CaseOutcome.PASS),
    )


def is_graded(results: Iterable[CaseResult]) -> bool:
    """Whether any score says more than its outcome does."""
    return any(r.score not in (None, float(r.outcome is CaseOutcome.PASS)) for r in results)


def ungraded(results: Iterable[CaseResult]) -> list[CaseResult]:
    """The same results, with a score of 1 for a pass and 0 for anything else that was scored."""
    return [r if r.score is None else r._replace(score=float(r.outcome is CaseOutcome.PASS)) for r in results]


def encode(results: Iterable[CaseResult]) -> bytes:
    """Spelt out, as a general encoder takes several times as long. Only the id needs escaping."""
    return "".join(
        f'{{"case_id": {encode_basestring_ascii(case_id)}, "outcome": "{outcome!s}", '
        f'"score": {"null" if score is None else score}, "label": "{label}", '
        f'"sha256": {"null" if sha256 is None else _QUOTE + sha256 + _QUOTE}, '
        f'"fingerprint": "{fingerprint}"}}\n'
        for case_id, outcome, score, label, sha256, fingerprint in results
    ).encode()


def decode(data: bytes) -> list[CaseResult]:
    outcomes = {outcome.value: outcome for outcome in CaseOutcome}
    return [CaseResult(**row | {"outcome": outcomes[row["outcome"]]}) for row in lines.decode_trusted(data)]


_QUOTE = '"'
