"""What to do after a calibration."""

import json
import math
import shlex
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from evalkit._judges import Provider
from evalkit._rendering.blocks import Block, Command, Text
from evalkit._scales import PASS_FAIL
from evalkit._study.calibration.judge_result import Role
from evalkit._study.calibration.result import Calibration, CriterionResult
from evalkit._study.calibration.rules import Outcome, Reason
from evalkit._study.next_step import PLACEHOLDERS
from evalkit._study.rounds import how_to_open
from evalkit._study.study import Study
from evalkit._values.wording import count, some

# What VERDICTS stands for in each command.
_VERDICTS = {
    "pack": "a file of the judge's verdicts on POOL",
    "try": "a file of the changed judge's verdicts on the old items",
    "calibrate": "a file of verdicts on the latest round's items, and on any named above",
}
_SMALL, _LARGE = 30, 100


class _Step(NamedTuple):
    text: str
    command: str = ""


def next_steps(result: Calibration) -> list[Block]:
    return _shown(_steps(result))


def first_step(result: Calibration) -> list[Block]:
    first, *rest = _steps(result)
    more = [Text('The steps after this one are under "What next", at the end.')] * bool(rest)
    return [*_shown([first._replace(text=f"Next: {first.text}")]), *more]


def _shown(steps: Iterable[_Step]) -> list[Block]:
    """A placeholder is explained where it first has its meaning."""
    blocks, unexplained = list[Block](), dict(PLACEHOLDERS)
    for text, command in steps:
        words = [f"{word} is {unexplained.pop(word)}" for word in command.split() if word in unexplained]
        if "VERDICTS" in command.split()[3:]:
            words.append(f"VERDICTS is {_VERDICTS[command.split()[1]]}")
        blocks.append(Text(text + f" ({'; '.join(words)}.)" * bool(words)))
        blocks += [Command(command)] * bool(command)
    return blocks


def _steps(result: Calibration) -> list[_Step]:
    """The worst criterion's come first. Those that fail in the same way get one list."""
    steps, parts = list[_Step](), result.worst_first
    if result.awaits_criteria:
        command = f"evalkit calibrate {shlex.quote(result.study)} --judge JUDGE --criterion CRITERION"
        steps.append(_Step("Calibrate a judge on each criterion that is left.", command))
    for criterion, part in parts.items():
        alike = [name for name, other in parts.items() if other.outcome is part.outcome]
        if part.outcome is Outcome.GRADUATED or criterion == alike[0]:
            steps += _Advice(result, criterion, part).steps()
            if part.outcome is Outcome.NOT_GRADUATED and alike[1:]:
                steps.append(_Step(f"Do the same for {some(filter(None, alike[1:]))}."))
    return [*dict.fromkeys(steps)]


class _Advice:
    """On one criterion, about the judge that its outcome is owed to."""

    def __init__(self, result: Calibration, criterion: str | None, part: CriterionResult) -> None:
        self.result, self.criterion, self.part = result, criterion, part
        self.name, self.judge = part.foremost[0]
        self.is_recorded = self.judge.identity.provider is Provider.recorded
        self.protocol = f"protocols/{result.study}.toml"
        self.people = [name for name, kind in result.provenance.annotators.items() if kind == "human"]

    def steps(self) -> Iterator[_Step]:
        match self.part.outcome:
            case Outcome.VOID:
                yield from self._remove_obstacles()
            case Outcome.STOP_THE_LINE:
                disputed = self.part.verifier.wrong if self.part.verifier else ()
                text = (
                    "Read the items on which the two disagree. Where the label is wrong, correct it. If a "
                    "judge graduates after you change labels, gates will warn that the result may flatter "
                    "it."
                )
                yield self._resolve(text, *(f"--item={miss.task_id}" for miss in disputed[:1]))
                yield self._again("Where the verifier is wrong, fix it. Then calibrate again.")
            case Outcome.UNDECIDED:
                judges = (j for part in self.result.by_criterion.values() for j in part.judges.values())
                yield self._add(
                    max(judge.more_items or 0 for judge in judges),
                    "The study's plan allows this.",
                )
                yield from (self._label(), self._again("Calibrate again."))
            case Outcome.GRADUATED:
                yield from self._use()
            case Outcome.NOT_GRADUATED:
                yield from self._improve()

    def _remove_obstacles(self) -> Iterator[_Step]:
        reasons, then = self.part.reasons, "Calibrate again."
        if Reason.PROTOCOL_CHANGED in reasons:
            then = (
                f"Undo the edit to {self.protocol}, and calibrate again. To keep the edit, make it again "
                "after that calibration, and register it with --amend."
            )
        elif Reason.EVIDENCE_CHANGED in reasons:
            then = "Restore the files named above from git, and calibrate again."
        elif Reason.LABELS_INCOMPLETE in reasons and not self.result.gold_complete:
            yield self._label()
        elif {Reason.LABELS_INCOMPLETE, Reason.SINGLE_CLASS_GOLD} & {*reasons}:
            varied = "Some of them must deserve another label." * (Reason.SINGLE_CLASS_GOLD in reasons)
            yield from (self._add(_SMALL, varied), self._label())
        elif Reason.GRADING_FAILED in reasons and (self.is_recorded or self.part.details):
            then = "Calibrate again, with a file that has the missing verdicts."
        elif Reason.GRADING_FAILED in reasons:
            then = "Fix what kept the judge from answering, and run the command again."
        if Reason.DISAGREEMENTS_UNRESOLVED in reasons:
            yield self._resolve("Choose the final label of each item on which the annotators disagree.")
        yield self._again(then)

    def _improve(self) -> Iterator[_Step]:
        judge, name = self.judge, self.name
        if self.part.registered_thresholds:
            yield self._again(
                f"Gates go by the latest calibration, so they reject {name} for now. To go by the registered "
                "thresholds, calibrate again without raising them."
            )
        if Reason.VERIFIER_KAPPA in judge.reasons:
            text = "Find out why the labels and the verifier disagreed, and calibrate again."
            yield _Step(text, self._command("calibrate", "--verdicts", "VERDICTS"))
        elif judge.replaces and not (judge.was_revoked or judge.post_hoc):
            yield self._again(f"Give {name} another model in protocols/judges.toml, and calibrate again.")
        elif self.part.people_are_the_limit:
            yield _Step(
                f"Make the rubric in {self.protocol} clearer, so that people can agree, and register the "
                "change. A better judge would not help before that.",
                self._command("register", "--amend", "WHY"),
            )
            yield from self._test_afresh("Draw new items, to be labelled under the new rubric.")
        elif Reason.JUDGE_DRIFTED in judge.reasons:
            yield from self._test_afresh(
                f"In protocols/judges.toml, give {name} a model version that does not change, and raise its "
                "`version`. Then draw new items to test it on."
            )
        else:
            yield from self._test_afresh(
                f"First set aside new items for the next test. Then use the old items to improve {name}.",
                _Step(
                    f"Read what {name} gets wrong, change it in protocols/judges.toml, and repeat this until "
                    f"it does well.{' Raise its `version` there, too.' * self.is_recorded}",
                    self._command("try", *self._naming([name], self.criterion)),
                ),
            )

    def _use(self) -> Iterator[_Step]:
        judge, name, scale = self.judge, self.name, self.part.its_scale
        if judge.post_hoc:
            change = (
                "change its `rubric`"
                if judge.identity.prompt_version
                else "raise its `version` (nothing else need change)"
            )
            yield from self._test_afresh(
                f"A gate that uses {name} will warn, or fail if it is run with --strict. To clear that, "
                f"test the judge on new items as a new version. In protocols/judges.toml, {change}. Then "
                "draw the items."
            )
        if judge.role is Role.WATCHED or judge.recheck:
            if self.result.outcome is not Outcome.GRADUATED:
                return
            yield self._draw(
                "Nothing needs fixing. Commit labels/ and reports/, so that CI sees this result. When you "
                "next want to check the judge on new traffic, draw more items.",
                _SMALL,
            )
            return
        if judge.replaces:
            yield _Step(
                "Each suite that uses this judge has a baseline that the old model scored. Score the "
                "baseline's outputs again with the new model.",
                "evalkit run SUITE OUTPUTS --subject SUBJECT",
            )
            yield _Step("Make that run the suite's baseline.", "evalkit baseline RUN")
        elif scale.paired:
            yield _Step(f"Use {name} to compare two sets of outputs, with `evalkit compare --pairwise`.")
        else:
            keys = {
                "scorer": "llm_judge",
                "judge": name,
                "study": self.result.study,
                "criterion": self.criterion,
            }
            lines = [
                f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in keys.items() if value
            ]
            is_ai = bool(self.part.gold and self.part.gold.kind == "ai")
            lines += ["accept_ai_gold = true (since models made the labels)"] * is_ai
            passing = (
                "and min_rating (the lowest rating that passes)"
                if scale.ordered
                else "and pass_labels (a list of the labels that pass)"
            )
            yield _Step(
                f"To use {name} in a gate, set these in protocols/suites/SUITE.toml: "
                f"{', '.join(lines + [passing] * (scale != PASS_FAIL))}. Then publish the suite.",
                "evalkit publish SUITE CASES",
            )
        if not self.is_recorded:
            text = "A model can change while its name stays the same. Now and then, check that it has not."
            yield _Step(text, self._command("calibrate", "--recheck"))

    def _test_afresh(self, text: str, *meanwhile: _Step) -> Iterator[_Step]:
        yield from (self._draw(text, _LARGE), *meanwhile, self._label())
        options = self._naming([self.name], self.criterion)
        yield _Step("Test the judge on the new items.", self._command("calibrate", *options))

    def _draw(self, text: str, size: int) -> _Step:
        options = self._naming([self.name], None) if self.is_recorded else []
        return _Step(
            text, f"{how_to_open(self.result.study, [self.result.round], size)} {shlex.join(options)}".strip()
        )

    def _add(self, size: int, remark: str) -> _Step:
        latest = Study(self.result.home, self.result.study).latest
        if not latest.is_open or (latest.draw and len(latest.drawn) >= latest.draw.n):
            return self._draw(
                f"Draw a new round of items. {remark}".strip(), size if latest.is_open else _LARGE
            )
        more = count(math.ceil(size / (1 - latest.dev_share)), "more item")
        if latest.draw:
            return _Step(f"Draw about {more} from the same pool. {remark}".strip(), latest.how_to_add(size))
        return _Step(f"Add about {more}. {remark}".strip(), self._command("pack", "ITEMS"))

    def _label(self) -> _Step:
        annotators = self.result.provenance.annotators
        command = self._command(
            "label" if self.people else "annotate", "--annotator", self._one_of(annotators)
        )
        return _Step(
            "Have each annotator label the items that are waiting. `evalkit status` shows who is behind.",
            command,
        )

    def _resolve(self, text: str, *options: str) -> _Step:
        if not self.people:
            text += " Put those labels in a file with the columns task_id, annotator, label and rationale."
            return _Step(text, self._command("import", "resolutions.csv", "--resolutions"))
        return _Step(text, self._command("audit", "--annotator", self._one_of(self.people), *options))

    @staticmethod
    def _one_of(names: Iterable[str]) -> str:
        first, *others = names
        return "NAME" if others else first

    def _again(self, text: str) -> _Step:
        """With the same judges: without their names, the protocol's would use up the items."""
        if self.result.is_recheck:
            return _Step(text, self._command("calibrate", "--recheck"))
        parts = [p for p in self.result.by_criterion.values() if p.outcome is self.part.outcome]
        names = [name for p in parts for name, judge in p.judges.items() if judge.role is Role.DECIDED]
        options = self._naming(dict.fromkeys(names), self.criterion if names and len(parts) == 1 else None)
        lacks_verifier = self.part.details and Reason.GRADING_FAILED in self.part.reasons
        if (self.part.verifier or lacks_verifier or self.is_recorded) and "--verdicts" not in options:
            options += ["--verdicts", "VERDICTS"]
        return _Step(text, self._command("calibrate", *options))

    def _naming(self, names: Iterable[str], criterion: str | None) -> list[str]:
        judges = {name: j for part in self.result.by_criterion.values() for name, j in part.judges.items()}
        is_recorded = any(judges[name].identity.provider is Provider.recorded for name in names)
        return [
            *(word for name in names for word in ("--judge", name)),
            *(["--criterion", criterion] if criterion else []),
            *["--verdicts", "VERDICTS"] * is_recorded,
        ]

    def _command(self, name: str, *options: str) -> str:
        return shlex.join(["evalkit", name, self.result.study, *options])
