"""Every way in which a suite has been made easier since an earlier commit.

A weakening's words name what it was changed to, since an override covers just those that it lists.
Signed overrides hold these words, so they never change.
"""

from collections.abc import Iterator, Mapping, Sequence
from math import fsum, inf
from typing import Any, NamedTuple

from evalkit._judges import JudgeSettings, file_hashes, load_judges
from evalkit._ledger import Ledger
from evalkit._ledger.commits import files_at
from evalkit._ledger.folder import file_hash
from evalkit._scales import PASS_FAIL
from evalkit._study.standing.facts import predecessors
from evalkit._study.study import Study
from evalkit._suite.gating.baseline import pinned_runs, standing_pins
from evalkit._suite.gating.results import Measured
from evalkit._suite.publishing.judge_keys import criteria_of, scale_of
from evalkit._suite.publishing.publication import AppliedCheck, Publication
from evalkit._suite.publishing.settings import JUDGE_KEYS, LLM_JUDGE, SuiteSettings
from evalkit._suite.scoring.judge import SuiteJudge
from evalkit._suite.scoring.outcomes import CaseOutcome
from evalkit._values.digest import digest
from evalkit._values.errors import BadInputError
from evalkit._values.wording import some
from evalkit._workspace import Workspace, plugins
from evalkit.stats._estimate import reaches

# For each setting, how strict a value is. One that is not listed is a weakening whenever it changes.
_STRICTNESS: dict[str, Any] = {
    "pass_threshold": lambda share: share or 0,
    "regression_threshold": lambda share: -share,
    "regression_test": lambda test: test == "threshold",
    "max_error_rate": lambda share: -share,
    "sample_size": lambda size: size or inf,
    "budget_usd": lambda dollars: -inf if dollars is None else -dollars,
    "accept_ai_gold": lambda accepted: not accepted,
    "pass_on": lambda rule: rule == "all",
    "drift_items": lambda items: items or 0,
    "max_calibration_days": lambda days: -(days or inf),
}
_COMPARED_APART = {"trials", "families", "checks", "scorer", *JUDGE_KEYS}


def _went(what: str, then: object, now: object) -> str:
    first, second = ("unset" if value in (None, "") else str(value) for value in (then, now))
    return f"{what} went from {first} to {second}"


def of_settings(then: SuiteSettings, now: SuiteSettings) -> Iterator[str]:
    for name, was in then:
        value, strictness = getattr(now, name), _STRICTNESS.get(name)
        if name not in _COMPARED_APART and (
            strictness(value) < strictness(was) if strictness else value != was
        ):
            yield _went(name, was, value)
    # More trials are more chances where any will do. Fewer show less, and so does the mean of fewer.
    more = (now.trials or 1) - (then.trials or 1)
    if more < 0 or (more > 0 and now.pass_on == "any"):
        yield _went("trials", then.trials, now.trials)
    for name, family in then.families.items():
        floor = now.families[name].pass_threshold if name in now.families else None
        if (floor or 0) < family.pass_threshold:
            yield _went(f"families.{name}.pass_threshold", family.pass_threshold, floor)
    for name, check in then.checks.items():
        if (other := now.checks.get(name)) is None:
            yield f"the check {name} was removed"
            continue
        if (other.pass_threshold or 0) < (check.pass_threshold or 0):
            yield _went(f"checks.{name}.pass_threshold", check.pass_threshold, other.pass_threshold)
        for key in ("scorer", "column", "expected"):
            if getattr(check, key) != getattr(other, key):
                yield _went(f"checks.{name}.{key}", getattr(check, key), getattr(other, key))


def of_cases(then: Publication, now: Publication) -> Iterator[str]:
    places = {case.case_id: place for place, case in enumerate(now.cases)}
    used = {check.column for check in then.settings.checks.values() if check.column}
    for case, cells in zip(then.cases, then.cells, strict=True):
        if (place := places.get(case.case_id)) is None:
            yield f"the case {case.case_id} was removed"
        elif case != now.cases[place] or any(cells.get(name) != now.cells[place].get(name) for name in used):
            yield f"the case {case.case_id} was changed"


class Scorers(NamedTuple):
    """Plug-ins and judges, which can change while the suite's version stays."""

    then: Workspace
    now: Workspace
    commit: str
    pinned: Sequence[Measured]

    def changes(self, earlier: Publication, suite: Publication) -> Iterator[str]:
        checks = {check.name: check for check in suite.checks()}
        for check in (check for check in earlier.checks() if check.name in checks):
            if (scorer := check.settings.scorer) != checks[check.name].settings.scorer:
                continue  # That is listed with the settings.
            if ":" in scorer:
                yield from self._plugin(scorer)
            elif scorer == LLM_JUDGE:
                yield from self._judge(check, checks[check.name])

    def _plugin(self, name: str) -> Iterator[str]:
        source = plugins.source_sha256(name, self.now.root)
        if self._was_here(name):
            sources = {_source_if_any(name, self.then)}
        else:
            sources = {run.plugins.get(name, source) for run in self.pinned}
        if sources - {source}:
            yield f"the source of the plug-in {name} was changed, to {source[:16]}"

    def _judge(self, earlier: AppliedCheck, check: AppliedCheck) -> Iterator[str]:
        was, new = earlier.settings, check.settings
        judge, what = load_judges(self.now.judges)[str(new.judge)], f"of the judge of {check.name}"
        for key in ("study", "criterion"):
            if getattr(was, key) != getattr(new, key):
                yield _went(f"the {key} {what}", getattr(was, key), getattr(new, key))
        points = (scale_of(self.now, new) or PASS_FAIL).points
        if was.min_rating != new.min_rating and not (
            was.min_rating in points and new.min_rating in points[points.index(was.min_rating) :]
        ):
            yield _went(f"the min_rating {what}", was.min_rating, new.min_rating)
        if not {*(new.pass_labels or ())} <= {*(was.pass_labels or ())}:
            yield _went(f"the pass_labels {what}", *(some(keys.pass_labels or ()) for keys in (was, new)))
        old, identities = self._earlier_judge(str(was.judge))
        if old and old.function and not self._was_here(old.function):
            used = (run.judges.get(check.name, run.judge) for run in self.pinned)
            identities |= {one.identity for one in used if one}
        study = Study(self.now, new.study) if new.study else None
        criteria = criteria_of(study, new.criterion)[:1] if study else []
        replaced = {
            old for one in criteria if study for old in predecessors(study, one.name, judge.identity())
        }
        if not identities or identities - {judge.identity().id, *replaced}:
            yield f"the identity {what} was changed, to {judge.identity().id}"
        # Each provider has its own usual variable for the key.
        if (
            old
            and _address(old) != _address(judge)
            and (old.base_url, old.api_key_env) != (judge.base_url, judge.api_key_env)
        ):
            yield f"the address {what} (base_url or api_key_env) was changed, to {_address(judge)}"

    def _earlier_judge(self, name: str) -> tuple[JudgeSettings | None, set[str]]:
        examples = {one.examples for one in load_judges(self.now.judges).values() if one.examples}
        for file, data in files_at(self.now.root, self.commit, lambda file: file in examples).items():
            (self.then.root / file).parent.mkdir(parents=True, exist_ok=True)
            (self.then.root / file).write_bytes(data)
        try:
            old = load_judges(self.then.judges)[name]
            return old, {old.identity().id}
        except (BadInputError, KeyError):
            return None, set()

    def _was_here(self, function: str) -> bool:
        """If not it is installed, and what it was is known only from the runs that were pinned."""
        top = self.then.root / function.partition(":")[0].partition(".")[0]
        return top.is_dir() or top.with_suffix(".py").is_file()


def _source_if_any(name: str, workspace: Workspace) -> str | None:
    try:
        return plugins.source_sha256(name, workspace.root)
    except plugins.PluginError:
        return None


def _address(judge: JudgeSettings) -> str:
    return digest([judge.base_url, judge.key_variable])


def of_pins(
    ledger: Ledger,
    suite: str,
    pinned: Mapping[tuple[str, str], Sequence[Measured]],
    current: Mapping[str, str],
    sampled: set[str],
) -> Iterator[str]:
    """Those of every subject, since a job may gate only one."""
    for subject, pins in standing_pins(ledger, suite).items():
        earlier = pinned.get(subject, ())
        for run in pinned_runs(ledger, [pin for pin in pins if all(pin.run != old.id for old in earlier)]):
            for old in (old for old in earlier if _is_worse(old, run, current, sampled)):
                yield f"the baseline of {run.subject} went from {old.id} to {run.id}, which is worse"


def _is_worse(earlier: Measured, later: Measured, current: Mapping[str, str], sampled: set[str]) -> bool:
    """In total score or in passes, on the cases that both hold or on those that a gate compares.

    The same outputs are no worse under another judge, or under more checks, though not under both at once.
    """
    after, pairs = {result.case_id: result for result in later.cases}, []
    before, outputs = (run.output_hashes(context=earlier.has_context is not None) for run in (earlier, later))
    for then in (then for then in earlier.cases if then.case_id in current):
        now, mark = after.get(then.case_id), current[then.case_id]
        # A fingerprint has a part for the checks and a part for the judges.
        changes = sum(map(str.__ne__, then.fingerprint.partition(":")[::2], mark.partition(":")[::2]))
        if now and now.fingerprint == mark and changes == 1 and before[then.case_id] == outputs[then.case_id]:
            continue
        if then.case_id in sampled and not (now and now.fingerprint == mark):
            # The new baseline would show no regression in it.
            now = then._replace(outcome=CaseOutcome.FAIL, score=0.0)
        if now:
            pairs.append((then, now))
    for group in (pairs, [pair for pair in pairs if pair[0].case_id in sampled]):
        gain = fsum((now.score or 0) - (then.score or 0) for then, now in group)
        passes = sum(
            (now.outcome is CaseOutcome.PASS) - (then.outcome is CaseOutcome.PASS)
            for then, now in group
            if then.fingerprint == now.fingerprint
        )
        if passes < 0 or not reaches(gain / max(len(group), 1), 0):
            return True
    return False


def of_files(judge: SuiteJudge, commit: str) -> Iterator[str]:
    """The files that a python judge reads: against the commit's or, if it lacks one, its calibration's."""
    root, calibrated = judge.ledger.workspace.root, judge.upkeep.files if judge.upkeep else set()
    names = {name for name, _ in calibrated}.union(*(grading.files for grading in judge.gradings))
    if not names:
        return
    then = {name: file_hash(data) for name, data in files_at(root, commit, names.__contains__).items()}
    for name, now in sorted(file_hashes(root, names).items()):
        earlier = {then[name]} if name in then else {was for file, was in calibrated if file == name}
        if earlier - {now}:
            yield (
                f"the file {name}, which the judge {judge.name} reads, was changed, to "
                f"{now[:16] or 'nothing'}"
            )
