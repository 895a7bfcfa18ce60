"""What voids a study before any verdict is looked at."""

from evalkit._study.calibration.pool import unrepresented
from evalkit._study.calibration.rules import Reason
from evalkit._study.changes import changed_evidence, changed_protocol
from evalkit._study.gold import State
from evalkit._study.study import Study
from evalkit._values.wording import count, some

Obstacles = dict[Reason, list[str]]
# The share of a pool that a calibration may leave out, and say so.
_NEGLIGIBLE = 0.01


def obstacles(study: Study) -> Obstacles:
    """The details of each reason. A changed protocol, and then changed evidence, hide the others."""
    if changes := changed_protocol(study):
        return {Reason.PROTOCOL_CHANGED: changes}
    if changes := changed_evidence(study):
        return {Reason.EVIDENCE_CHANGED: changes}
    found: Obstacles = {}
    latest = study.latest
    for criterion in latest.protocol.by_criterion.values() if latest.is_open else ():
        gold = latest.labelled(criterion.name)
        incomplete, unresolved = (
            latest.waiting(criterion.name, s) for s in (State.INCOMPLETE, State.UNRESOLVED)
        )
        total = f"the {count(len(latest.holdout), 'item')}"
        if incomplete:
            needed = count(latest.protocol.labels_per_item or 1, "label") + criterion.place
            found.setdefault(Reason.LABELS_INCOMPLETE, []).append(
                f"Each item needs {needed}, and {len(incomplete):,} of {total} fall short: "
                f"{some(incomplete)}."
            )
        if unresolved:
            found.setdefault(Reason.DISAGREEMENTS_UNRESOLVED, []).append(
                f"The annotators disagree{criterion.place} on {len(unresolved):,} of {total}, and nobody has "
                f"chosen the final label: {some(unresolved)}."
            )
        if not (incomplete or unresolved) and len({*gold.values()}) < 2 and not latest.place:
            items = count(len(gold), "item") + " that the dev share leaves for the test" * bool(latest.dev)
            found.setdefault(Reason.SINGLE_CLASS_GOLD, []).append(
                f"The {items} all have the same label{criterion.place}, so nothing shows whether a judge "
                "can tell items apart. Add items that deserve another label."
            )
        if not (incomplete or unresolved) and latest.draw:
            unseen = unrepresented(latest, gold)
            if unseen > max(latest.protocol.max_fault_rate or 0, _NEGLIGIBLE) * latest.draw.n:
                found.setdefault(Reason.LABELS_INCOMPLETE, []).append(
                    f"The judge gave {count(unseen, 'item')} of the pool an answer that it gave to no "
                    f"labelled item{criterion.place}, so nothing shows whether that answer is right. Draw "
                    f"more with `{latest.how_to_add(len(latest.draw.groups))}`."
                )
    return found
