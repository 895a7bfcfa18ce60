"""Applying each check to each trial: the rules and plug-ins first, then the judges."""

import json
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from evalkit._judges import Usage
from evalkit._ledger import Ledger
from evalkit._suite.gating.evidence import JudgeEvidence
from evalkit._suite.publishing.publication import AppliedCheck, Publication
from evalkit._suite.publishing.settings import LLM_JUDGE
from evalkit._suite.scoring import rows
from evalkit._suite.scoring.first_verdicts import FirstVerdicts
from evalkit._suite.scoring.judge import SuiteJudge
from evalkit._suite.scoring.outcomes import FAILING, CaseOutcome, CaseResult
from evalkit._suite.scoring.recorded import recorded_verdicts
from evalkit._suite.scoring.rows import Ending, Trial
from evalkit._suite.scoring.scorer import (
    READ_TRANSCRIPTS,
    RULES,
    expectation,
    plugin_applier,
    plugin_named,
    rule_applier,
)
from evalkit._suite.scoring.submission import Submission
from evalkit._values.errors import BadInputError
from evalkit._values.frozen import in_bulk
from evalkit._values.item_view import ItemView
from evalkit._workspace.plugins import PluginError
from evalkit.scorers._score import Case, UnusableCaseError

_NO_OUTPUT = Ending(CaseOutcome.ERROR, 0.0, rows.NO_OUTPUT)
_NO_TRANSCRIPT = Ending(CaseOutcome.ERROR, 0.0, "no transcript")
_NOT_JUDGED = Ending(CaseOutcome.SKIPPED, None, "the judge was not asked")
_BARE = ItemView()


class Scored(NamedTuple):
    """The cases that were scored, with a result for each, and their trials one case after another."""

    cases: list[Case]
    results: list[CaseResult]
    trials: list[Trial]


class Scoring:
    """One submission against one version of a suite. Bad input is refused on construction.

    `reasons` may quote an output.
    """

    def __init__(
        self, ledger: Ledger, suite: Publication, submission: Submission, first: FirstVerdicts | None = None
    ) -> None:
        self.suite, self.submission, self.checks = suite, submission, suite.checks()
        self.first = first or FirstVerdicts(ledger)
        # A trial that fails one of these is not worth a judge's call.
        self.decisive = {check.name for check in self.checks}
        self.places = list(range(len(suite.cases)))
        self._root, self.plugins = ledger.workspace.root, dict[str, str]()  # The hash of each one's source.
        for name in sorted({check.settings.scorer for check in self.checks} - {*RULES, LLM_JUDGE}):
            try:
                self.plugins[name] = plugin_named(name, self._root).source_sha256
            except (UnusableCaseError, PluginError) as error:
                raise BadInputError(f'The scorer "{name}" of the suite {suite.suite} {error}.') from None
        self.judges = self._all_judges = [
            SuiteJudge(ledger, suite, check) for check in self.checks if check.settings.scorer == LLM_JUDGE
        ]
        self.given = recorded_verdicts(ledger, suite, self.judges, submission)
        # For every case of the suite, sampled or not.
        self.fingerprints = self._with_judges(suite.fingerprints, self.decisive)
        self.endings: dict[str, list[Ending | None]] = {}
        self.reasons: dict[tuple[int, str], str] = {}

    def _with_judges(self, fingerprints: Sequence[str], checks: Collection[str]) -> list[str]:
        marked = list(fingerprints)
        for judge in (judge for judge in self._all_judges if judge.check.name in checks):
            suffix = f":{judge.identity.id}"
            for place in judge.check.expected:
                marked[place] += suffix
        return marked

    def keep(self, sampled: Collection[str]) -> None:
        """Score only these cases."""
        self.places = [place for place, case in enumerate(self.suite.cases) if case.case_id in sampled]
        self.judges = [one for one in self.judges if not one.check.expected.keys().isdisjoint(self.places)]

    @property
    def usage(self) -> Usage:
        usages = [grading.usage for judge in self.judges for grading in judge.gradings]
        return Usage.total(usages) if usages else Usage()

    def fingerprint_of(self) -> dict[str, str]:
        return dict(zip((case.case_id for case in self.suite.cases), self.fingerprints, strict=True))

    def run(
        self, may_ask: Callable[[list[JudgeEvidence]], bool] | None = None, *, explain: bool = False
    ) -> None:
        """A gate says whether its judges `may_ask`, and has each tried for drift first."""
        self._apply_rules()
        for judge in self.judges:
            judge.prepare(self._views(judge.check), gating=bool(may_ask))
        reachable = [one for one in self.judges if one.settings.has_credential() and not one.is_ambiguous]
        if may_ask and may_ask([judge.evidence for judge in self.judges]):
            for judge in reachable:
                judge.try_for_drift()
        if not may_ask or may_ask([judge.evidence for judge in self.judges]):
            for judge in reachable:
                # Calls for reasons alone are not in the worst case, so a gate with a budget makes none.
                self._ask(
                    judge, explain=explain and not (may_ask and self.suite.settings.budget_usd is not None)
                )

    def _apply_rules(self) -> None:
        """Every check but the judges, whose rows count as skipped until they are asked."""
        outputs, contexts, cases = self.submission.outputs, self.submission.contexts, self.suite.cases
        for check in self.checks:
            endings = self.endings[check.name] = list[Ending | None]([None]) * len(outputs)
            name, apply = check.settings.scorer, None
            if name in self.plugins:
                # Loaded again, since reading a base commit may have turned imports to another folder.
                apply = plugin_applier(check.settings, plugin_named(name, self._root).function)
            elif name in RULES:
                apply = rule_applier(check.settings)
            of_transcript = name in READ_TRANSCRIPTS
            for place, slot in self._slots(check):
                if outputs[slot] is None:
                    endings[slot] = _NO_OUTPUT
                elif apply is None:
                    endings[slot] = _NOT_JUDGED
                elif of_transcript and slot not in self.submission.with_transcript:
                    endings[slot] = _NO_TRANSCRIPT
                else:
                    given = contexts.get(slot, _BARE).transcript if of_transcript else outputs[slot]
                    endings[slot], reason = apply(cases[place], check.expected[place], given)
                    if reason:
                        self.reasons[slot, check.name] = reason

    def _views(self, check: AppliedCheck) -> dict[int, ItemView]:
        """What a judge is still to see, by slot. Only a floor of its own pays for a trial that has failed."""
        return {
            slot: self.submission.view(slot, self.suite.cases[place].input, check.expected[place])
            for place, slot in self._slots(check)
            if self.submission.outputs[slot] is not None
            and (check.settings.pass_threshold is not None or not self._has_failed(slot))
        }

    def _ask(self, judge: SuiteJudge, *, explain: bool) -> None:
        name, views = judge.check.name, self._views(judge.check)
        if judge.settings.is_live:
            endings, reasons = judge.ask(views, explain=explain)
            self.reasons |= {(slot, name): reason for slot, reason in reasons.items()}
        else:
            endings = judge.take(views, self.given[name], self.submission, self.first)
        for slot, ending in endings.items():
            self.endings[name][slot] = ending

    @in_bulk()
    def scored(self, ids: Collection[str] | None = None, checks: Collection[str] | None = None) -> Scored:
        """Of all the cases and checks, or of some."""
        settings, given, places = self.suite.settings, self.submission, self.places
        names = [name for name in self.endings if checks is None or name in checks]
        fingerprints = self.fingerprints
        if len(names) < len(self.endings):
            kept = [check for check in self.checks if check.name in names]
            fingerprints = self._with_judges(self.suite.fingerprints_on(kept), names)
            places = [place for place in places if any(place in check.expected for check in kept)]
        if ids is not None:
            places = [place for place in places if self.suite.cases[place].case_id in ids]

        @cache
        def of_trial(endings: tuple[Ending | None, ...]) -> tuple[Mapping[str, Ending], Ending]:
            checks = {name: ending for name, ending in zip(names, endings, strict=True) if ending}
            return checks, rows.of_trial(checks, named=bool(settings.checks))

        cases, each = [self.suite.cases[place] for place in places], given.trials
        slots = places if each == 1 else [slot for place in places for slot in given.slots(place)]
        columns = [self.endings[name] for name in names]
        found = [*map(of_trial, zip(*([column[slot] for slot in slots] for column in columns), strict=True))]
        endings, trials = [ending for _, ending in found], []
        if each > 1:
            of_case = cache(rows.of_case)
            endings = [
                of_case(tuple(endings[i : i + each]), settings.pass_on) for i in range(0, len(slots), each)
            ]
        results = [
            CaseResult(case.case_id, *ending, given.hashes[place] if each == 1 else None, fingerprints[place])
            for case, place, ending in zip(cases, places, endings, strict=True)
        ]
        if settings.checks or settings.trials or given.contexts:
            numbers, hashes, contexts = given.numbers, given.hashes, given.context_hashes
            trials = [
                Trial(
                    self.suite.cases[slot // each].case_id,
                    numbers[slot],
                    hashes[slot],
                    contexts.get(slot),
                    checks,
                )
                for slot, (checks, _) in zip(slots, found, strict=True)
            ]
        return Scored(cases, results, trials)

    def explanations(self) -> Iterator[str]:
        """For each row that did not pass, why, and what was expected against what it got."""
        given = self.submission
        for slot in (slot for place in self.places for slot in given.slots(place)):
            place, number = slot // given.trials, given.numbers[slot]
            for name, check, expected in self.checks:
                ending = self.endings[name][slot]
                if not ending or ending.outcome is CaseOutcome.PASS:
                    continue
                row = self.suite.cases[place].case_id + (f", trial {number}" if number is not None else "")
                row += f", check {name}" if self.suite.settings.checks else ""
                line = f"case {row}: {ending.outcome}: {self.reasons.get((slot, name)) or ending.label}"
                if ending.outcome is CaseOutcome.FAIL:
                    got = given.outputs[slot]
                    if check.scorer in READ_TRANSCRIPTS:
                        messages = given.contexts.get(slot, _BARE).transcript
                        got = "; ".join(f"{c.name} {c.arguments}" for m in messages for c in m.tool_calls)
                    wanted = expectation(check, self.suite.cases[place], expected[place], _shown)
                    line += f" ({check.scorer}: {f'expected {wanted}, ' * bool(wanted)}got {_shown(got)})"
                yield line

    def _slots(self, check: AppliedCheck) -> Iterator[tuple[int, int]]:
        places, trials = [place for place in self.places if place in check.expected], self.submission.trials
        if trials == 1:
            return zip(places, places, strict=True)
        return ((place, slot) for place in places for slot in self.submission.slots(place))

    def _has_failed(self, slot: int) -> bool:
        return any((end := self.endings[name][slot]) and end.outcome in FAILING for name in self.decisive)


def _shown(text: str | None) -> str:
    return json.dumps(text if text is None or len(text) <= 300 else f"{text[:299]}…", ensure_ascii=False)
