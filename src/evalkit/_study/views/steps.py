"""The steps of a study, as a person reads them."""

import shlex

from evalkit._judges.verdict import cost
from evalkit._ledger.views import where
from evalkit._rendering.blocks import Banner, Block, Command, Listing, Text, Tone, view
from evalkit._study.annotate import Annotated
from evalkit._study.import_labels import Imported
from evalkit._study.items import Pack
from evalkit._study.registration import Registration
from evalkit._study.rounds import title
from evalkit._values.wording import count, some


@view.register
def _registration(result: Registration) -> list[Block]:
    if result.unchanged:
        headline = f"{result.study} is already registered as written."
    elif result.amendment:
        headline = f"Amended {result.study} ({', '.join(result.changes)}): {result.amendment}"
    else:
        headline = f"Registered {result.study}. Its protocol, judges and notebook are frozen."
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
        facts.append([f"Labels{criterion.place}", f"{criterion.scale.choices}; gold is {criterion.gold}"])
        facts.append([f"Thresholds{criterion.place}", ", ".join(limits)])
    if protocol.dev_share:
        facts.append(["Dev share", f"{protocol.dev_share:.0%} of the items, to try judges on"])
    return [Banner(headline, Tone.GOOD), Listing([], facts), *where(result)]


@view.register
def _pack(result: Pack) -> list[Block]:
    place = "the pilot of " if result.pilot else f"round {result.round} of " if result.round else ""
    headline = (
        f"Added {count(result.added, 'item')} to {place}{result.study}; the pack holds {result.items:,}."
    )
    blocks: list[Block] = [Banner(headline, Tone.GOOD)]
    if draw := result.draw:
        # The groups would tell an annotator how many items the judge failed.
        graded = f", which the judge {draw.judge} graded" if draw.judge else ""
        blocks.append(Text(f"They are drawn from a pool of {draw.n:,}{graded}."))
    if result.left_out:
        blocks.append(
            Text(
                f"Left out, as the pilot or another round has them already: {count(result.left_out, 'item')}."
            )
        )
    if given_up := result.abandoned:
        blocks.append(
            Text(
                f"The labelling of {title(given_up.round)} is abandoned. Reports will say so, with your "
                f"reason."
            )
        )
    if (usage := result.usage) and (usage.calls or usage.cached):
        blocks.append(Text(f"Cost: {cost(usage)}."))
    if result.blank:
        blocks.append(
            Text(
                f"{count(result.blank, 'item has', 'items have')} nothing to show, which suits only recorded "
                "verdicts and imported labels. If a column was missed, name it with --column."
            )
        )
    if ids := result.read_differently:
        blocks.append(
            Text(
                f"An earlier release packed these from another reading of the file: {some(ids)}. They stand "
                "as they are. To use the new reading, give them new ids or start a new study."
            )
        )
    if result.dropped_columns:
        blocks.append(Text(f"Dropped, so that the pack stays blind: {', '.join(result.dropped_columns)}."))
    if result.masked or result.cut:
        blocks.append(
            Text(f"Masked {count(result.masked, 'secret')} and cut {count(result.cut, 'over-long text')}.")
        )
    if result.added and (result.labelling_began if result.late is None else result.late):
        blocks.append(Text("Labelling had begun, and reports will say that these items came late."))
    if result.added:
        blocks += [
            Text("Next, label them:"),
            Command(shlex.join(["evalkit", "label", result.study, "--annotator", "NAME"])),
        ]
    return blocks


@view.register
def _imported(result: Imported) -> list[Block]:
    added = count(result.added, "resolution" if result.resolutions else "label")
    detail = (
        f"{result.revised:,} revised, {result.unchanged:,} stored already."
        if result.revised or result.unchanged
        else ""
    )
    if result.outdated:
        detail += (
            f" Of those, {result.outdated:,} no longer stand; to give them afresh, import with --revise."
        )
    return [
        Banner(f"Imported {added} into {result.study}.", Tone.WARN if result.outdated else Tone.GOOD, detail)
    ]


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
