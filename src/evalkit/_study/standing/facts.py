"""Reading what a standing depends on."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

from evalkit._judges import Identity, JudgeSettings
from evalkit._scales import Point, Scale
from evalkit._study.calibration.history import Entry, entries, heads, line_stopped, own_entries, terms_of
from evalkit._study.calibration.judge_result import Role, Terms
from evalkit._study.calibration.rules import Outcome
from evalkit._study.changes import changed_evidence
from evalkit._study.drift import Calibrated
from evalkit._study.gold import ItemGold, State
from evalkit._study.measure import Graded, evened
from evalkit._study.registration import Registration
from evalkit._study.rounds import Round, title
from evalkit._study.standing.rules import Facts, Rank, Standing, decide
from evalkit._study.study import Study
from evalkit._values.errors import BadInputError, DamagedEvidenceError
from evalkit._values.frozen import in_bulk


def standing(study: Study, identity: Identity, criterion: str | None) -> Standing:
    """A void calibration changes no standing. A recheck can take one away, and never gives one."""
    own = own_entries(study, identity, criterion)
    measured = {
        e.record.id: e for e in own if e.judge.outcome is not Outcome.VOID and not e.record.is_recheck
    }
    if not measured:
        return Standing()
    drifts = (entry.record.id for entry in entries(study.calibrations, identity) if entry.drifted)
    drifted_in, wording, branches = next(drifts, None), study.protocol.wording.get(criterion), []
    by_wording = defaultdict(list)
    for entry in measured.values():
        by_wording[terms_of(study, entry).wording].append(entry)
    older = [found for key, found in by_wording.items() if key != wording]
    older.sort(key=lambda found: (any(entry.judge.is_decided for entry in found), found[-1].record.id))
    for found in (by_wording[wording or ""], *older[-1:]):
        # A calibration that stopped the line measured nobody.
        results = [entry for entry in found if entry.judge.outcome is not Outcome.STOP_THE_LINE]
        for head in heads(study.ledger, found):
            latest = results[-1] if results and head.judge.outcome is Outcome.STOP_THE_LINE else head
            decided = measured[latest.judge.decided_in or latest.record.id]
            terms, graded = terms_of(study, decided), _graded_in(decided)
            branches.append(
                Facts(
                    latest,
                    decided,
                    terms,
                    graded,
                    *(_gold_today(study, latest, graded) if decided.judge.passed else (None, None)),
                    drifted_in=drifted_in,
                    line_stopped_in=line_stopped(study.ledger, head.record),
                    look_spent_elsewhere=any(
                        _spent_elsewhere(study, e) for e in [e for e in found if e.judge.free_look][:1]
                    ),
                    amended=terms.wording != wording,
                )
            )
    return decide(branches)


def graduates(study: Study, judges: Mapping[str, JudgeSettings], criterion: str | None) -> list[str]:
    """The judges that later rounds watch: those with a standing and no graduated successor."""
    identities = {}
    for name, judge in judges.items():
        with suppress(BadInputError):  # Its function or examples are gone, so it is not what graduated.
            identities[name] = judge.identity()
    retired = predecessors(study, criterion)
    return [
        name
        for name, identity in identities.items()
        if identity.id not in retired and standing(study, identity, criterion).rank is Rank.GRADUATED
    ]


def predecessors(study: Study, criterion: str | None, of: Identity | None = None) -> set[str]:
    """The identities that a graduated successor has replaced, directly or not: any, or this one."""
    links = {
        e.judge.identity.id: (e.judge.identity, e.judge.replaces.identity)
        for e in entries(study.calibrations)
        if e.judge.replaces and e.criterion == criterion
    }
    found: set[str] = set()
    for successor, replaced in links.values():
        if of in (None, successor) and standing(study, successor, criterion).rank is Rank.GRADUATED:
            while replaced not in found:
                found.add(replaced)
                replaced = links[replaced][1] if replaced in links else replaced
    return found


def later_rounds(study: Study, facts: Facts) -> list[Round]:
    return rounds_after(
        study, facts.decided.judge.measured_on[-1], facts.latest.criterion, facts.terms, facts.scale
    )


def rounds_after(
    study: Study, last: str | None, criterion: str | None, terms: Terms, scale: Scale
) -> list[Round]:
    """Those that a standing is watched on: in its own wording or in today's, and on its scale."""
    wordings = (terms.wording, study.protocol.wording.get(criterion))
    return [
        one
        for one in [*itertools.dropwhile(lambda one: one.name != last, study.rounds)][1:]
        if (asked := one.protocol.by_criterion.get(criterion))
        and asked.wording in wordings
        and asked.scale.points == scale.points
    ]


def whole(found: Standing) -> Standing:
    """For a command that would act on a standing."""
    if found.facts and found.facts.damage:
        raise DamagedEvidenceError(found.facts.damage)
    return found


def with_items(study: Study, found: Standing) -> list[Calibrated]:
    """The items behind a standing, with their text, gold and the judge's verdict."""
    return [(study.items[row.item.task_id], row.gold, row.verdict.point) for row in found.graded]


@in_bulk()
def _graded_in(entry: Entry) -> list[Graded]:
    """The items that decided a judge, if this entry did."""
    by_round = defaultdict(list)
    for row in entry.rows if entry.judge.is_decided else ():
        if "aside" not in row.verdicts.get(entry.name, {"aside"}):
            by_round[row.round].append(Graded(row, row.gold, row.verdict(entry.name), row.weight or 1))
    return [row for rows in by_round.values() for row in evened(rows)]


def _gold_today(
    study: Study, latest: Entry, graded: Sequence[Graded]
) -> tuple[dict[str, ItemGold] | None, str | None]:
    """The gold of a graduate's items, or else what is damaged."""
    if latest.record.provenance.evidence == study.fingerprint:
        return None, None
    try:
        if changes := changed_evidence(study):
            return None, f"{changes[0]} Restore it from git."
    except DamagedEvidenceError as error:
        return None, str(error)
    homes = {key: study.round_of(key) for key in (row.item.task_id for row in graded)}
    gone = ItemGold(State.INCOMPLETE)  # A merge can give an item to the pilot.
    return {
        key: home.gold_of(latest.criterion).get(key, gone) if home else gone for key, home in homes.items()
    }, None


def _spent_elsewhere(study: Study, first: Entry) -> bool:
    """Whether another branch put another identity before the hold-out, unaware of this one."""
    saw, own = study.ledger.saw, first.record.id
    return any(
        (other.criterion, other.record.round, other.judge.role)
        == (first.criterion, first.record.round, Role.DECIDED)
        and not other.judge.replaces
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
    later, criterion = [] if facts.today is None else later_rounds(study, facts), facts.latest.criterion
    pending = next((one for one in later[-1:] if one.is_open and one.waiting(criterion)), None)
    golds = {one.name: one.labelled(criterion, strays=True) for one in later if one is not pending}
    held = held_gold(own if golds else ())
    return Upkeep(
        max([given, *(entry.record.at for entry in rechecks)]),
        {file for entry in [*rechecks[-1:], *since] for file in entry.judge.files.items()},
        _failed_elsewhere(study, measured),
        [
            title(name)
            for name, gold in golds.items()
            if gold and not any(gold.keys() <= x.keys() for x in held[name])
        ],
        title(pending.name) if pending else None,
    )


def held_gold(own: Iterable[Entry]) -> dict[str | None, list[dict[str, Point]]]:
    """For each round, the gold beside which each calibration holds a judge's verdicts."""
    held = defaultdict(list)
    for entry in (entry for entry in own if not entry.record.is_recheck):
        rows = (row for row in entry.rows if entry.name in row.verdicts)
        for name, group in itertools.groupby(rows, lambda row: row.round):
            held[name].append({row.task_id: row.gold for row in group})
    return held


def _failed_elsewhere(study: Study, measured: Sequence[Entry]) -> str | None:
    """A study of the same question that first failed the judge after this one last gave it new items."""
    order = [*dict.fromkeys(name for entry in measured for name in entry.judge.measured_on)]
    last = max(
        measured, key=lambda e: (order.index(e.judge.measured_on[-1]), getattr(e.judge.agreement, "n", 0))
    )
    for name, criterion in sorted(same_question(study, last.criterion), key=str):
        others = own_entries(Study(study.workspace, name, study.ledger), last.judge.identity, criterion)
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
