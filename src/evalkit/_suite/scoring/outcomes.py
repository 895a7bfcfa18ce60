"""How each case ended, and what such outcomes add up to. Nothing here holds text of an output."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from enum import StrEnum
from functools import cache
from json.encoder import encode_basestring_ascii
from typing import NamedTuple

from evalkit._ledger import Ledger
from evalkit._values.frozen import Frozen
from evalkit.scorers import Case
from evalkit.stats import Estimate, paired_difference
from evalkit.stats._rates import mean_score, rate

CASES = "cases.jsonl"


class CaseOutcome(StrEnum):
    PASS = "pass"
    FAIL = "fail"
    ERROR = "error"
    SKIPPED = "skipped"


FAILING = (CaseOutcome.FAIL, CaseOutcome.ERROR)


class CaseResult(NamedTuple):
    """An error scores 0, and a skipped case None.

    `label` is from evalkit's own fixed wording. `sha256` is the output's, if the case has one trial.
    `fingerprint` stands for the case, its checks and any judge's identity.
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
    return [case.cluster for case in cases] if any(case.cluster for case in cases) else None


def tally_cases(cases: Sequence[Case], results: Sequence[CaseResult], *, checked: bool) -> Tally:
    """If `checked`, a case that awaits its judge has passed other checks, so the rest are no fair sample."""
    found = tally([one.outcome for one in results], [one.score for one in results], case_clusters(cases))
    if found.pass_rate.n and not (checked and found.counts[CaseOutcome.SKIPPED]):
        return found
    reason = (
        "cases that passed the other checks were not judged"
        if found.pass_rate.n
        else "the judge was not asked"
    )
    unknown = {"value": None, "low": None, "high": None, "reason": reason}
    return Tally(
        counts=found.counts,
        pass_rate=found.pass_rate.model_copy(update=unknown),
        score=found.score.model_copy(update=unknown),
    )


def by_family(cases: Sequence[Case], results: Sequence[CaseResult], *, checked: bool) -> dict[str, Tally]:
    if not any(case.family for case in cases):
        return {}
    groups: dict[str, list[int]] = defaultdict(list)
    for index, case in enumerate(cases):
        groups[case.family or "(none)"].append(index)
    return {
        name: tally_cases([cases[i] for i in group], [results[i] for i in group], checked=checked)
        for name, group in sorted(groups.items())
    }


Pair = tuple[Case, CaseResult, CaseResult]


def paired(cases: Sequence[Case], earlier: Iterable[CaseResult], later: Sequence[CaseResult]) -> list[Pair]:
    """The cases that two runs share unchanged, each with its earlier and its later result."""
    before = {result.case_id: result for result in earlier}
    return [
        (case, then, now)
        for case, now in zip(cases, later, strict=True)
        if (then := before.get(now.case_id)) and then.fingerprint == now.fingerprint
    ]


def difference(pairs: Iterable[Pair], *, ungraded: bool = False) -> Difference:
    """Over the pairs that were scored both times. If `ungraded`, a pass scores 1 and all else 0."""
    pairs = [pair for pair in pairs if pair[1].score is not None and pair[2].score is not None]
    before, after = (
        [float(result.outcome is CaseOutcome.PASS) if ungraded else result.score for result in side]
        for side in ([then for _, then, _ in pairs], [now for _, _, now in pairs])
    )
    estimate = paired_difference(before, after, clusters=case_clusters([case for case, _, _ in pairs]))
    moved = [(then, now) for _, then, now in pairs if then.outcome is not now.outcome]
    return Difference(
        difference=estimate,
        p_value=estimate.p_value,
        broke=tuple(now.case_id for then, now in moved if then.outcome is CaseOutcome.PASS),
        fixed=tuple(now.case_id for _, now in moved if now.outcome is CaseOutcome.PASS),
    )


def is_graded(result: CaseResult) -> bool:
    """Whether its score says more than its outcome does."""
    return result.score not in (None, float(result.outcome is CaseOutcome.PASS))


def encode(results: Iterable[CaseResult]) -> bytes:
    """Spelt out, as a general encoder takes several times as long."""
    return "".join(
        f'{{"case_id": {encode_basestring_ascii(case_id)}, "outcome": "{outcome!s}", '
        f'"score": {"null" if score is None else score}, "label": {encode_basestring_ascii(label)}, '
        f'"sha256": {quoted(sha256)}, "fingerprint": "{fingerprint}"}}\n'
        for case_id, outcome, score, label, sha256, fingerprint in results
    ).encode()


def quoted(digest: str | None) -> str:
    return "null" if digest is None else f'"{digest}"'


def read(ledger: Ledger, record: str, name: str = CASES) -> list[CaseResult]:
    outcome = cache(CaseOutcome)
    return ledger.rows(record, name, lambda row: CaseResult(outcome=outcome(row.pop("outcome", "")), **row))
