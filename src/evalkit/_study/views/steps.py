"""The steps of a study, as a person reads them."""

import shlex
from collections.abc import Iterator

from evalkit._judges.verdict import cost
from evalkit._ledger.views import where
from evalkit._rendering.blocks import Banner, Block, Command, Listing, Text, Tone, view
from evalkit._study.annotate import Annotated
from evalkit._study.import_labels import Imported
from evalkit._study.items import Pack
from evalkit._study.masking import MAX_CHARACTERS
from evalkit._study.registration import Registration
from evalkit._study.rounds import title
from evalkit._values.wording import count, some

_GOLD = {
    "unanimous": "where annotators disagree, one of them decides in an audit",
    "majority": "where annotators disagree, the majority's answer counts",
    "median": "where annotators disagree, the median counts",
}


@view.register
def _registration(result: Registration) -> list[Block]:
    if result.unchanged:
        headline = f"{result.study} is already registered as written."
    elif result.amendment:
        headline = f"Amended {result.study} ({', '.join(result.changes)}): {result.amendment}"
    else:
        headline = f"Registered {result.study}. Its question, thresholds and judges are now fixed."
    protocol = result.protocol
    facts = [
        ["Judges", some(result.judges, 20)],
        [
            "Annotators",
            f"{some(protocol.annotators, 20)}; {count(protocol.labels_per_item or 1, 'label')} per item",
        ],
    ]
    for criterion in protocol.by_criterion.values():
        limits = (f"{name} {str(value).lower()}" for name, value in criterion.thresholds if value is not None)
        facts.append([f"Labels{criterion.place}", f"{criterion.scale.choices}; {_GOLD[criterion.gold]}"])
        facts.append([f"Thresholds{criterion.place}", ", ".join(limits)])
    if protocol.dev_share:
        facts.append(
            ["Split", f"{protocol.dev_share:.0%} of the items are to try judges on; the rest test them"]
        )
    return [Banner(headline, Tone.GOOD), Listing([], facts), *where(result)]


@view.register
def _pack(result: Pack) -> list[Block]:
    place = "the pilot of " if result.pilot else f"round {result.round} of " if result.round else ""
    headline = (
        f"Added {count(result.added, 'item')} to {place}{result.study}; the pack holds {result.items:,}."
    )
    label = Command(shlex.join(["evalkit", "label", result.study, "--annotator", "NAME"]))
    next_step: list[Block] = [Text("Next, label them:"), label] if result.added else []
    return [Banner(headline, Tone.GOOD), *map(Text, _remarks_on(result)), *next_step]


def _remarks_on(result: Pack) -> Iterator[str]:
    if draw := result.draw:
        # The groups would tell an annotator how many items the judge failed.
        graded = f", which the judge {draw.judge} graded" if draw.judge else ""
        yield f"They are drawn at random from a pool of {draw.n:,}{graded}."
    if result.left_out:
        yield f"Left out, as the pilot or another round has them already: {count(result.left_out, 'item')}."
    if given_up := result.abandoned:
        yield f"You gave up {title(given_up.round)}. Reports will say so, with your reason."
    if (usage := result.usage) and (usage.calls or usage.cached):
        yield f"Cost: {cost(usage)}."
    if result.blank:
        yield (
            f"{count(result.blank, 'item has', 'items have')} nothing to show to an annotator or a judge. "
            "That is fine if you import the labels and verdicts. If evalkit missed a column of text, name "
            "it, as in --column output=NAME."
        )
    if ids := result.read_differently:
        yield (
            f"An earlier release of evalkit read these items differently from the same file: {some(ids)}. "
            "They stay as they were packed. To use the new reading, give them new ids or start a new study."
        )
    if result.dropped_columns:
        yield f"Columns left out, so that they cannot sway an annotator: {', '.join(result.dropped_columns)}."
    if result.masked:
        yield f"Masked {count(result.masked, 'secret')} in the items' text, such as a key or a password."
    if result.cut:
        yield f"Cut the middle out of {count(result.cut, 'text')} of over {MAX_CHARACTERS:,} characters."
    if result.added and (result.labelling_began if result.late is None else result.late):
        yield "Labelling had begun, and reports will say that these items came late."


@view.register
def _imported(result: Imported) -> list[Block]:
    added, left_out = (
        count(result.added, "resolution" if result.resolutions else "label"),
        result.rationales_left_out,
    )
    said = [
        result.revised and f"{result.revised:,} more replaced an earlier answer.",
        result.unchanged and f"Skipped {count(result.unchanged, 'answer')} that the study has already.",
        result.outdated
        and f"Of those, {result.outdated:,} are out of date, because the answer, another label or the rubric "
        "has changed since. To give them afresh, import with --revise.",
        result.blank and f"Skipped {count(result.blank, 'row')} with no label.",
        left_out
        and f"The rationale was not stored for {some(left_out)}: the row has no label, or has several "
        "annotators' labels. To keep each person's rationale, put it in a column named NAME rationale.",
    ]
    tone = Tone.WARN if result.outdated or left_out else Tone.GOOD
    return [Banner(f"Imported {added} into {result.study}.", tone, " ".join(text for text in said if text))]


@view.register
def _annotated(result: Annotated) -> list[Block]:
    headline = (
        f"{result.annotator} labelled {count(result.labelled, 'item')}; "
        f"{result.already_labelled:,} had its label already."
    )
    blocks: list[Block] = [
        Banner(headline, Tone.BAD if result.failed else Tone.GOOD, f"Cost: {cost(result.usage)}.")
    ]
    if result.failed:
        failed = some(f"{task_id} ({fault})" for task_id, fault in result.failed.items())
        again = shlex.join(["evalkit", "annotate", result.study, "--annotator", result.annotator])
        blocks += [Text(f"No label for {failed}. To retry just those: {again}"), *map(Text, result.causes)]
    return blocks
