"""Scoring outputs, which pass through here and are not kept."""

import heapq
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from numbers import Real
from typing import NamedTuple

import numpy as np

from evalkit._digest import sha256
from evalkit._errors import BadInputError
from evalkit._item_view import ItemView
from evalkit._judges import JudgeSettings, Usage, Verdict, grade
from evalkit._judges.recorded import MISSING, Given, given_verdicts, verdict_tables
from evalkit._plugins import PluginError
from evalkit._readers import Columns, Role, Source, Sources, Table, read_table
from evalkit._suite.outcomes import CaseOutcome, CaseResult
from evalkit._suite.publish import Publication, judge_of
from evalkit._suite.scorer import LLM_JUDGE, scorer_named
from evalkit._wording import some
from evalkit._workspace import Workspace
from evalkit.scorers._score import Case, Score, Scorer, UnusableCaseError

# Gets a case's id and why it did not pass. The reason may quote the output.
Explain = Callable[[str, str], None]
_Ending = tuple[CaseOutcome, float | None, str]

_PASSED: _Ending = (CaseOutcome.PASS, 1.0, "passed")
_FAILED: _Ending = (CaseOutcome.FAIL, 0.0, "failed its scorer")
_NO_OUTPUT: _Ending = (CaseOutcome.ERROR, 0.0, "no output")
_CRASHED: _Ending = (CaseOutcome.ERROR, 0.0, "the scorer crashed")
_NO_SCORE: _Ending = (CaseOutcome.ERROR, 0.0, "the scorer gave no valid score")
_NOT_JUDGED: _Ending = (CaseOutcome.SKIPPED, None, "the judge was not asked")


class Submission(NamedTuple):
    """A subject's outputs, and a recorded judge's verdicts on them."""

    outputs: Table
    verdicts: Sequence[Table] = ()


class Scored(NamedTuple):
    results: list[CaseResult]
    usage: Usage
    served_models: tuple[str, ...]


def sample(ids: Sequence[str], size: int | None, seed: str) -> Sequence[int]:
    """The places of the ids with the lowest hashes, in their order."""
    if size is None:
        return range(len(ids))
    return sorted(heapq.nsmallest(size, range(len(ids)), key=lambda i: sha256(f"{seed}|{ids[i]}")))


def view_of(case: Case, output: str) -> ItemView:
    return ItemView(input=case.input, output=output, reference=case.expected)


class Scoring:
    """One submission against one version of a suite. Bad input is refused on construction."""

    def __init__(
        self, workspace: Workspace, suite: Publication, submission: Submission, *, sampled: bool = False
    ) -> None:
        self.workspace, self.suite = workspace, suite
        settings, ids = suite.settings, [case.case_id for case in suite.cases]
        self.cases, self.fingerprints, known = suite.cases, suite.fingerprints, set(ids)
        if sampled and settings.sample_size:
            chosen = sample(ids, settings.sample_size, settings.seed)
            self.cases, self.fingerprints = (
                [self.cases[i] for i in chosen],
                [self.fingerprints[i] for i in chosen],
            )
        self.outputs = _outputs(submission.outputs, known)
        names = {case.scorer for case in self.cases}
        self.scorers = {name: self._scorer(name) for name in names if name and name != LLM_JUDGE}
        self.judge = judge_of(workspace, suite.suite, settings) if LLM_JUDGE in names else None
        self.given = self._given(submission.verdicts, known) if submission.verdicts else {}

    def _scorer(self, name: str) -> Scorer:
        try:
            return scorer_named(name, self.workspace.root)
        except (UnusableCaseError, PluginError) as error:
            raise BadInputError(f'Scorer "{name}" {error}.') from None

    def _given(self, tables: Sequence[Table], known: set[str]) -> Mapping[str, Given]:
        suite, name = self.suite, self.suite.settings.judge
        if name is None or judge_of(self.workspace, suite.suite, suite.settings).is_live:
            raise BadInputError(f'"{suite.suite}" has no recorded judge, so it takes no --verdicts.')
        given = given_verdicts(tables, "case_id", known, [name])
        if name not in given:
            raise BadInputError(f'The verdicts are by {some(given)}, but the suite\'s judge is "{name}".')
        for case_id, entry in given[name].items():
            if (output := self.outputs.get(case_id)) is not None:
                entry.check_output(output)
        return given[name]

    @cached_property
    def views(self) -> dict[str, ItemView]:
        """What the judge is to see, by case id."""
        return {
            case.case_id: view_of(case, output)
            for case in self.cases
            if case.scorer == LLM_JUDGE and (output := self.outputs.get(case.case_id)) is not None
        }

    @property
    def verdicts_unbound(self) -> bool:
        return any(not self.given[key].outputs for key in self.views if key in self.given)

    def run(self, *, ask_judge: bool, explain: Explain | None = None) -> Scored:
        reasons: dict[str, str] = {}
        verdicts: Mapping[str, Verdict] = {}
        usage, suffix = Usage(), f":{self.judge.identity().id}" if self.judge else ""
        if self.judge and ask_judge and self.judge.has_credential():
            verdicts, usage = self._verdicts(self.judge, reasons)
        results = []
        for case, fingerprint in zip(self.cases, self.fingerprints, strict=True):
            key, scorer = case.case_id, self.scorers.get(case.scorer or "")
            if (output := self.outputs.get(key)) is None:
                ending = _NO_OUTPUT
            elif scorer:
                ending = _scored(scorer, case, output, reasons)
            else:
                ending = _judged(verdicts.get(key))
            digest = None if output is None else sha256(output)
            results.append(CaseResult(key, *ending, digest, fingerprint if scorer else fingerprint + suffix))
        if explain:
            for result in (result for result in results if result.outcome is not CaseOutcome.PASS):
                explain(result.case_id, f"{result.outcome}: {reasons.get(result.case_id) or result.label}")
        return Scored(
            results, usage, tuple(sorted({v.served_model for v in verdicts.values() if v.served_model}))
        )

    def _verdicts(self, judge: JudgeSettings, reasons: dict[str, str]) -> tuple[dict[str, Verdict], Usage]:
        ids = list(self.views)
        if not judge.is_live:
            return {key: self.given[key].verdict if key in self.given else MISSING for key in ids}, Usage()
        grading = grade(
            judge,
            list(self.views.values()),
            cache=self.workspace.cache,
            explain=lambda index, reason: reasons.update({ids[index]: reason}),
        )
        return dict(zip(ids, grading.verdicts, strict=True)), grading.usage


def _outputs(table: Table, known: set[str]) -> dict[str, str | None]:
    ids = table.ids("case_id", unique=True)
    if not known.issuperset(ids):
        # The id is not quoted: with columns out of order, it would be an output.
        row = next(row for row, case_id in enumerate(ids) if case_id not in known)
        raise table.error(
            row,
            "this case_id is not in the published suite. Ids are text as typed, so 007 is not 7. "
            "Fix it, or publish the case; nothing was recorded.",
        )
    return dict(zip(ids, table.texts("output"), strict=True))


def _scored(scorer: Scorer, case: Case, output: str, reasons: dict[str, str]) -> _Ending:
    try:
        answer: object = scorer(case, output)
    except KeyboardInterrupt:
        raise
    except BaseException as error:  # sys.exit() and pytest.fail() raise no Exception.
        reasons[case.case_id] = f"the scorer crashed with {error!r}"
        return _CRASHED
    if isinstance(answer, _BOOLEANS):
        return _PASSED if answer else _FAILED
    if isinstance(answer, Score) and isinstance(answer.passed, _BOOLEANS):
        value: object = answer.value
        if isinstance(value, Real) and 0 <= float(value) <= 1:
            reasons[case.case_id] = answer.reason
            outcome, _, label = _PASSED if answer.passed else _FAILED
            return outcome, float(value), label
    reasons[case.case_id] = "a scorer must return a bool, or a Score with a value in 0..1"
    return _NO_SCORE


def _judged(verdict: Verdict | None) -> _Ending:
    if verdict is None:
        return _NOT_JUDGED
    if verdict.fault:
        return CaseOutcome.ERROR, 0.0, f"no verdict: {verdict.fault}"
    score = float(bool(verdict.passed)) if verdict.score is None else verdict.score
    return (
        (CaseOutcome.PASS, score, "passed")
        if verdict.passed
        else (CaseOutcome.FAIL, score, "failed by the judge")
    )


_BOOLEANS = (bool, np.bool_)


def read_submission(
    outputs: Source, verdicts: Sources | None, columns: Columns, from_tool: str | None
) -> Submission:
    table = read_table(
        outputs, role=Role.OUTPUTS, required=["case_id", "output"], columns=columns, tool=from_tool
    )
    return Submission(table, verdict_tables(verdicts, "case_id", columns, from_tool))
