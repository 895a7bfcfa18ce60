"""`status`, as a person reads it."""

from evalkit._rendering.blocks import Block, Heading, Listing, Text, Tone, view
from evalkit._rendering.numbers import interval
from evalkit._status.status import Status
from evalkit._study.annotators import AnnotatorFigures
from evalkit._study.standing.rules import Rank
from evalkit._study.standing.words import standing_in_words
from evalkit._study.status import JudgeStatus
from evalkit._values.wording import count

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
    mark = Tone.GOOD.mark if judge.standing is Rank.GRADUATED else ""
    notes = [
        standing_in_words(judge.standing, judge.n),
        *(
            ["post hoc (decided after results on these labels were seen, so a gate warns)"]
            if judge.post_hoc
            else []
        ),
        *([f"needs about {count(judge.more_items, 'more labelled item')}"] if judge.more_items else []),
        *filter(None, [judge.claim]),
    ]
    return ". ".join([f"{mark}{name}: {', '.join(notes)}", *judge.notes])


@view.register
def _status(result: Status) -> list[Block]:
    blocks: list[Block] = []
    for name, study in result.studies.items():
        labels = ", ".join(f"{annotator} {n:,}" for annotator, n in study.labels.items())
        facts = [
            [
                "Items",
                f"{study.items:,}; {study.incomplete:,} lack labels, {study.unresolved:,} disputed",
            ],
            ["Labels", labels],
        ]
        if split := study.split:
            facts.insert(
                1, ["Split", f"{split.dev:,} to try judges on, {split.holdout:,} held out to test them"]
            )
        if study.round or study.pilot:
            latest = f"; the latest is {study.round}" if study.round else ""
            pilot = f"; a pilot of {count(study.pilot, 'item')}" if study.pilot else ""
            facts.insert(1, ["Rounds", f"{study.rounds:,}{latest}{pilot}"])
        facts += [[f"Annotator {who}", _annotator(one)] for who, one in study.annotators.items() if one.n]
        facts += [["Note", note] for note in study.notes]
        judges = [["Judge", _standing(*entry)] for entry in study.judges.items()]
        judges += [
            [f"Judge of {criterion}", _standing(*entry)]
            for criterion, part in study.criteria.items()
            for entry in part.judges.items()
        ]
        blocks += [
            Heading(f"Study {name}: {study.stage}"),
            Listing([], [*(facts if labels else []), *judges, ["Next", study.next_step]]),
        ]
    for name, suite in result.suites.items():
        state = f"version {suite.suite_version}, {count(suite.n, 'case')}" if suite.n else "not published"
        state += ", with unpublished changes" if suite.n and not suite.published else ""
        pins = [
            [f"Baseline of {pin.subject}", f"{pin.run}, {interval(pin.pass_rate)}"] for pin in suite.baselines
        ]
        blocks += [Heading(f"Suite {name}: {state}"), Listing([], [*pins, ["Next", suite.next_step]])]
    return blocks or [Text(_EMPTY)]
