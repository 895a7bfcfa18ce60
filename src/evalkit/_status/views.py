"""`status`, as a person reads it."""

import re
from collections.abc import Iterator

from evalkit._rendering.blocks import Block, Heading, Listing, Text, Tone, view
from evalkit._rendering.numbers import interval
from evalkit._status.status import Status
from evalkit._study.annotators import AnnotatorFigures
from evalkit._study.next_step import PLACEHOLDERS, Stage
from evalkit._study.standing.rules import Rank
from evalkit._study.standing.words import standing_in_words
from evalkit._study.status import JudgeStatus, StudyStatus
from evalkit._values.wording import count

_STAGES = {
    Stage.INVALID: "its protocol has an error",
    Stage.REGISTERED: "registered, and waiting for items",
    Stage.RESOLVING: "annotators disagree on some items",
    Stage.READY: "labelled, and ready to test judges",
}
_FILES = ("ITEMS", "POOL", "FILE", "CASES", "OUTPUTS")
_EMPTY = (
    "There is no study or suite yet. Copy protocols/study.toml.example to protocols/NAME.toml, edit it, and "
    "run `evalkit register NAME`."
)


def _annotator(one: AnnotatorFigures) -> str:
    if one.withdrawn:
        return f"withdrawn, so their {count(one.n, 'label')} count for nothing: {one.withdrawn}"
    said = [count(one.n, "label"), ", ".join(f"{share:.0%} {answer}" for answer, share in one.shares.items())]
    if one.agreement.value is not None:
        said.append(f"agrees with the others on {interval(one.agreement)}")
    if one.median_seconds is not None:
        said.append(f"{one.median_seconds:.1f} s an answer")
    warning = (
        f". ! Stands out: {one.stands_out}. Look at their labels. To set them all aside for good, add "
        'withdrawn = "your reason" to their line in the protocol, and run `evalkit register` with --amend.'
    )
    return "; ".join(said) + warning * bool(one.stands_out)


def _standing(name: str, judge: JudgeStatus) -> str:
    mark, more = Tone.GOOD.mark * (judge.standing is Rank.GRADUATED), judge.more_items
    notes = [
        "not tested yet"
        if judge.standing is Rank.UNCALIBRATED
        else standing_in_words(judge.standing, judge.n),
        judge.post_hoc and "post hoc (the result may flatter the judge, so a gate warns)",
        more and f"needs about {count(more, 'more labelled item')}",
        judge.claim,
    ]
    return ". ".join([f"{mark}{name}: {', '.join(note for note in notes if note)}", *judge.notes])


def _facts(study: StudyStatus) -> Iterator[list[str]]:
    items = f"{study.items:,}"
    if study.incomplete or study.unresolved:
        items += f"; {study.incomplete:,} lack labels" * bool(study.incomplete)
        items += f"; annotators disagree on {study.unresolved:,}" * bool(study.unresolved)
        items += ", which holds nothing up" * (study.stage in (Stage.READY, Stage.CALIBRATED))
    yield ["Items", items]
    if study.round or study.pilot:
        latest = f"; the latest is {study.round}" if study.round else ""
        pilot = f"; a pilot of {count(study.pilot, 'item')}" if study.pilot else ""
        yield ["Rounds", f"{study.rounds:,}{latest}{pilot}"]
    if split := study.split:
        home = f" of round {study.round}" if study.round else ""
        yield ["Split", f"{split.dev:,} to try judges on; {split.holdout:,}{home} held back to test them"]
    for name, one in study.annotators.items():
        yield [f"Annotator {name}", _annotator(one) if one.n else "no labels"]
    yield from (["Note", note] for note in study.notes)


def _study(name: str, study: StudyStatus) -> list[Block]:
    parts = {"Judge": study.judges} | {f"Judge of {key}": one.judges for key, one in study.criteria.items()}
    judges = [[title, _standing(*entry)] for title, part in parts.items() for entry in part.items()]
    stage = _STAGES.get(study.stage, study.stage)
    if study.stage is Stage.CALIBRATED:
        passed = sum(one.standing is Rank.GRADUATED for part in parts.values() for one in part.values())
        stage = f"tested; {count(passed, 'judge') if passed else 'no judge'} graduated (met every threshold)"
    facts = _facts(study) if study.labels else ()
    return [Heading(f'Study "{name}": {stage}'), Listing([], [*facts, *judges, ["Next", study.next_step]])]


@view.register
def _status(result: Status) -> list[Block]:
    blocks = [block for name, study in result.studies.items() for block in _study(name, study)]
    for name, suite in result.suites.items():
        state = f"version {suite.suite_version}, {count(suite.n, 'case')}" if suite.n else "not published"
        state += ", with unpublished changes" if suite.n and not suite.published else ""
        pins = [
            [f"Baseline of {pin.subject}", f"{pin.run}, {interval(pin.pass_rate)}"] for pin in suite.baselines
        ]
        blocks += [Heading(f'Suite "{name}": {state}'), Listing([], [*pins, ["Next", suite.next_step]])]
    steps = " ".join(one.next_step for part in (result.studies, result.suites) for one in part.values())
    if files := [f"{word} is {PLACEHOLDERS[word]}" for word in _FILES if word in re.split(r"\W", steps)]:
        blocks += [Heading("In these commands"), Text(f"{'; '.join(files)}.")]
    return blocks or [Text(_EMPTY)]
