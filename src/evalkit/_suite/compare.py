"""Two sets of outputs, case by case."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

from pydantic import Field, SkipValidation

from evalkit._errors import BadInputError
from evalkit._judges import JudgeSettings, Usage, Winner, prefer
from evalkit._ledger import Ledger, Recorded
from evalkit._readers import Columns, Source, Sources
from evalkit._result import Frozen, TableResult
from evalkit._suite import outcomes
from evalkit._suite.outcomes import CaseResult, Difference, Tally
from evalkit._suite.publish import judge_of, published
from evalkit._suite.score import Scoring, read_submission, view_of
from evalkit._workspace import Location, Workspace
from evalkit.stats import Estimate

_FILES = ("a.jsonl", "b.jsonl")


class Pairwise(Frozen):
    """The judge's preferences. No study vouches for these, since a study measures pass and fail."""

    skipped: bool = False
    reason: str | None = None
    wins_a: int | None = None
    wins_b: int | None = None
    ties: int | None = None
    errors: int | None = None
    position_consistency: Estimate | None = None
    winners: dict[str, Winner] = {}
    usage: Usage = Usage()


class Comparison(Difference, Recorded, TableResult):
    """B against A: what `broke` passed in A and not in B. The table has a row per case."""

    kind: Literal["comparison"] = "comparison"
    suite: str
    suite_version: int
    judge_identity: str | None
    a: Tally
    b: Tally
    usage_a: Usage
    usage_b: Usage
    pairwise: Pairwise | None
    cases: SkipValidation[Sequence[tuple[CaseResult, CaseResult]]] = Field(
        default=(), exclude=True, repr=False
    )

    @property
    def _scope(self) -> str:
        return self.suite

    def _rows(self) -> Iterable[Mapping[str, Any]]:
        for a, b in self.cases:
            row = {
                "case_id": a.case_id,
                "a": a.outcome.value,
                "b": b.outcome.value,
                "score_a": a.score,
                "score_b": b.score,
            }
            yield row | ({"winner": self.pairwise.winners.get(a.case_id)} if self.pairwise else {})

    def with_cases(self, ledger: Ledger) -> "Comparison":
        a, b = (outcomes.decode(ledger.data(self.id, name)) for name in _FILES)
        return self.model_copy(update={"cases": list(zip(a, b, strict=True))})


def compare(
    suite: str,
    a: Source,
    b: Source,
    *,
    pairwise: bool = False,
    verdicts_a: Sources | None = None,
    verdicts_b: Sources | None = None,
    columns: Columns = None,
    from_tool: str | None = None,
    workspace: Location | None = None,
) -> Comparison:
    """Score two sets of outputs, and record how B differs from A.

    `pairwise` also asks the suite's judge which output is better, in both orders.
    """
    ledger = Ledger(Workspace.find(workspace))
    first, second = (
        read_submission(*side, columns, from_tool) for side in ((a, verdicts_a), (b, verdicts_b))
    )
    name, suite = suite, published(ledger, suite)
    judge = judge_of(ledger.workspace, name, suite.settings) if pairwise else None
    if judge and not judge.is_live:
        raise BadInputError(
            f'--pairwise needs a judge that evalkit can call, and "{suite.settings.judge}" is recorded.'
        )
    sides = [Scoring(ledger.workspace, suite, submission) for submission in (first, second)]
    a, b = (side.run(ask_judge=True) for side in sides)
    used = judge or sides[0].judge
    result = Comparison(
        **dict(outcomes.difference(suite.cases, a.results, b.results) or ()),
        parents=(suite.id,),
        suite=name,
        suite_version=suite.suite_version,
        judge_identity=used.identity().id if used else None,
        a=outcomes.tally_cases(suite.cases, a.results),
        b=outcomes.tally_cases(suite.cases, b.results),
        usage_a=a.usage,
        usage_b=b.usage,
        pairwise=_pairwise(judge, *sides) if judge else None,
        cases=list(zip(a.results, b.results, strict=True)),
    )
    return ledger.add(result, dict(zip(_FILES, map(outcomes.encode, (a.results, b.results)), strict=True)))


def _pairwise(judge: JudgeSettings, a: Scoring, b: Scoring) -> Pairwise:
    if not judge.has_credential():
        return Pairwise(skipped=True, reason="no_judge_credential")
    pairs = {
        case.case_id: (view_of(case, first), view_of(case, second))
        for case in a.cases
        if (first := a.outputs.get(case.case_id)) is not None
        and (second := b.outputs.get(case.case_id)) is not None
    }
    found = prefer(judge, list(pairs.values()), cache=a.workspace.cache)
    return Pairwise(**dict(found) | {"winners": dict(zip(pairs, found.winners, strict=True))})
