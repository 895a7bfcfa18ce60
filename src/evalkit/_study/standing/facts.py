"""Reading what a standing depends on."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from evalkit._judges import Identity
from evalkit._study.calibration.history import Entry, entries, heads, line_stopped
from evalkit._study.calibration.rules import Outcome
from evalkit._study.changes import changed_evidence
from evalkit._study.drift import Calibrated
from evalkit._study.gold import ItemGold
from evalkit._study.measure import Graded
from evalkit._study.registration import Registration
from evalkit._study.standing.rules import Facts, Standing, decide
from evalkit._study.study import Study
from evalkit._values.errors import DamagedEvidenceError
from evalkit._values.frozen import in_bulk


def standing(study: Study, identity: Identity, criterion: str | None) -> Standing:
    """A void calibration changes no standing. A recheck can take one away, and never gives one."""
    own = _own(study, identity, criterion)
    measured = {
        e.record.id: e for e in own if e.judge.outcome is not Outcome.VOID and not e.record.is_recheck
    }
    drifts = (entry.record.id for entry in entries(study.calibrations, identity) if entry.drifted)
    drifted_in, branches = next(drifts, None), []
    for latest in heads(study.ledger, measured.values()):
        # A calibration that stopped the line measured nobody.
        results = [e for e in measured.values() if e.judge.outcome is not Outcome.STOP_THE_LINE]
        last = results[-1] if results and latest.judge.outcome is Outcome.STOP_THE_LINE else latest
        decided = measured[last.judge.decided_in or last.record.id]
        graded = graded_in(decided)
        today, damage = _gold_today(study, last, graded)
        spent = latest.judge.free_look and _spent_elsewhere(study, next(iter(measured.values())))
        stopped_in = line_stopped(study.ledger, latest.record)
        branches.append(Facts(latest, decided, graded, today, damage, drifted_in, stopped_in, spent))
    return decide(branches)


def whole(found: Standing) -> Standing:
    """For a command that would act on a standing."""
    if found.facts and found.facts.damage:
        raise DamagedEvidenceError(found.facts.damage)
    return found


def with_items(study: Study, found: Standing) -> list[Calibrated]:
    """The items behind a standing, with their text, gold and the judge's verdict."""
    return [(study.items[row.item.task_id], row.gold, row.verdict.point) for row in found.graded]


def _own(study: Study, identity: Identity, criterion: str | None) -> list[Entry]:
    return [entry for entry in entries(study.calibrations, identity) if entry.criterion == criterion]


@in_bulk()
def graded_in(entry: Entry) -> list[Graded]:
    rows = entry.rows if entry.judge.is_decided else ()
    return [Graded(row, row.gold, row.verdict(entry.name), row.weight or 1) for row in rows]


def _gold_today(
    study: Study, latest: Entry, graded: Sequence[Graded]
) -> tuple[dict[str, ItemGold] | None, str | None]:
    """The gold of a graduate's items, or else what is damaged."""
    if (
        latest.judge.outcome is not Outcome.GRADUATED
        or latest.record.provenance.evidence == study.fingerprint
    ):
        return None, None
    try:
        if changes := changed_evidence(study, calibrated=True):
            return None, f"{changes[0]} Restore it from git."
    except DamagedEvidenceError as error:
        return None, str(error)
    gold = study.gold_of(latest.criterion)
    return {row.item.task_id: gold[row.item.task_id] for row in graded}, None


def _spent_elsewhere(study: Study, first: Entry) -> bool:
    """Whether another branch put another identity before the hold-out, unaware of this one."""
    saw, own = study.ledger.saw, first.record.id
    return any(
        other.criterion == first.criterion
        and other.judge.identity != first.judge.identity
        and other.judge.outcome is not Outcome.VOID
        and not (other.record.id == own or saw(other.record.id, own) or saw(own, other.record.id))
        for other in entries(study.calibrations)
    )


class Upkeep(NamedTuple):
    """What has happened around a graduated judge, for the gate to warn of.

    `checked_at` is when it gave its oldest verdict, or since then passed a full recheck. `files` are the
    hashes, as they were then, of the files that it read.
    """

    checked_at: datetime
    files: set[tuple[str, str]]
    failed_elsewhere: str | None


def upkeep(study: Study, facts: Facts) -> Upkeep:
    own = _own(study, facts.latest.judge.identity, facts.latest.criterion)
    measured = [e for e in own if e.judge.outcome is not Outcome.VOID and not e.record.is_recheck]
    rechecks = [entry for entry in own if entry.judge.recheck]
    given = min(entry.judge.verdicts_from or entry.record.at for entry in measured)
    since = [
        e
        for e in own
        if not e.record.is_recheck
        and not any(study.ledger.saw(r.record.id, e.record.id) for r in rechecks[-1:])
    ]
    return Upkeep(
        max([given, *(entry.record.at for entry in rechecks)]),
        {file for entry in [*rechecks[-1:], *since] for file in entry.judge.files.items()},
        _failed_elsewhere(study, measured),
    )


def _failed_elsewhere(study: Study, measured: Sequence[Entry]) -> str | None:
    """A study of the same question that first failed the judge after this one last gave it new items."""
    last = max(measured, key=lambda entry: entry.judge.agreement.n if entry.judge.agreement else 0)
    for name, criterion in sorted(same_question(study, last.criterion), key=str):
        others = _own(Study(study.workspace, name, study.ledger), last.judge.identity, criterion)
        failures = (e for e in others if e.judge.outcome is Outcome.NOT_GRADUATED and not e.record.is_recheck)
        first = next(failures, None)
        if name != study.name and first and not study.ledger.saw(last.record.id, first.record.id):
            return name
    return None


def same_question(study: Study, criterion: str | None) -> set[tuple[str, str | None]]:
    """The studies and criteria, these among them, that have been registered with this question and rubric."""
    asked = {
        (record.study, name, one.asks)
        for record in study.ledger.all(Registration)
        for name, one in record.protocol.by_criterion.items()
    }
    own = {asks for name, key, asks in asked if (name, key) == (study.name, criterion)}
    return {(name, key) for name, key, asks in asked if asks in own}
