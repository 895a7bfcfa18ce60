"""What has happened around a graduated judge, for the gate and `status` to warn of."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from evalkit._scales import Point
from evalkit._study.calibration.history import Entry, held_rows, own_entries, terms_of
from evalkit._study.calibration.rules import Outcome
from evalkit._study.calibration.watch import dip
from evalkit._study.measure import Graded
from evalkit._study.rounds import title
from evalkit._study.standing.facts import later_gold, same_question
from evalkit._study.standing.rules import Facts
from evalkit._study.study import Study


class Upkeep(NamedTuple):
    """`checked_at` is when it gave its oldest verdict, or since then passed a full recheck. `files` are the
    hashes, as they were then, of the files that it read.
    """

    checked_at: datetime
    files: set[tuple[str, str]]
    failed_elsewhere: str | None
    # Later rounds whose gold it has not been measured on, and the one that is still being labelled.
    unwatched: list[str]
    in_progress: str | None


def upkeep(study: Study, facts: Facts) -> Upkeep:
    own = own_entries(study, facts.latest.judge.identity, facts.latest.criterion)
    measured = [e for e in own if e.judge.outcome is not Outcome.VOID and not e.record.is_recheck]
    rechecks = [entry for entry in own if entry.judge.recheck]
    given = min(
        e.judge.verdicts_from or e.record.at
        for e in measured
        if terms_of(study, e).wording == facts.terms.wording
    )
    since = [
        e
        for e in own
        if not e.record.is_recheck
        and not any(study.ledger.saw(r.record.id, e.record.id) for r in rechecks[-1:])
    ]
    # With no gold of today, nothing has happened since the latest calibration.
    criterion = facts.latest.criterion
    golds = {} if facts.today is None else later_gold(study, facts)
    if (
        facts.amended
        and (latest := study.latest).is_open
        and all(e.record.round != latest.name for e in measured)
    ):
        golds.setdefault(latest, latest.labelled(criterion))  # It may be on another scale.
    # Asking for the latest round reads the whole pack, which most gates need not do.
    pending = next((x for x in golds if x is study.latest and x.is_open and x.waiting(criterion)), None)
    held = held_rows(own if golds else ())
    return Upkeep(
        max([given, *(entry.record.at for entry in rechecks)]),
        {file for entry in [*rechecks[-1:], *since] for file in entry.judge.files.items()},
        _failed_elsewhere(study, measured),
        [
            title(x.name)
            for x, gold in golds.items()
            if x is not pending and _is_unwatched(facts, gold, held[x.name])
        ],
        title(pending.name) if pending else None,
    )


def _is_unwatched(facts: Facts, gold: Mapping[str, Point], held: Sequence[Mapping[str, Graded]]) -> bool:
    """No calibration has its verdicts on all this gold, or corrections would now make it fall."""
    rows = next((rows for rows in reversed(held) if gold.keys() <= rows.keys()), None)
    if rows is None or all(rows[key].gold == point for key, point in gold.items()):
        return bool(gold) and rows is None
    today = [rows[key]._replace(gold=point) for key, point in gold.items()]
    found = dip(facts.scale, facts.terms.thresholds, facts.graded, [(None, today)])
    return bool(found and found.is_a_fall)


def _failed_elsewhere(study: Study, measured: Sequence[Entry]) -> str | None:
    """A study of the same question that first failed the judge after this one last gave it new items."""
    identity = measured[0].judge.identity
    for name, criterion in sorted(same_question(study, measured[0].criterion), key=str):
        others = own_entries(Study(study.workspace, name, study.ledger), identity, criterion)
        failures = (e for e in others if e.judge.outcome is Outcome.NOT_GRADUATED and not e.record.is_recheck)
        if name != study.name and (first := next(failures, None)):
            places = {one.name: one.place for one in study.rounds if one.holdout - one.seen_before}
            last = max(
                measured,
                key=lambda e: (places.get(e.judge.measured_on[-1], -1), getattr(e.judge.agreement, "n", 0)),
            )
            if not study.ledger.saw(last.record.id, first.record.id):
                return name
    return None
