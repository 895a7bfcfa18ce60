"""Reading what a standing depends on."""

import itertools
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress

from evalkit._judges import Identity, JudgeSettings
from evalkit._scales import Point, Scale
from evalkit._study.calibration.history import Entry, entries, heads, line_stopped, own_entries, terms_of
from evalkit._study.calibration.judge_result import Role, Terms
from evalkit._study.calibration.rules import Outcome, Reason
from evalkit._study.changes import changed_evidence
from evalkit._study.drift import Calibrated
from evalkit._study.gold import ItemGold, State
from evalkit._study.measure import Graded, evened
from evalkit._study.registration import Registration
from evalkit._study.rounds import Round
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
                    withdrawal=_lost_labels(study, latest),
                )
            )
    return decide(branches)


def _lost_labels(study: Study, latest: Entry) -> bool:
    """Whether an annotator who labelled in the rounds that failed a judge has been withdrawn since."""
    judge, since = latest.judge, study.withdrawn.keys() - latest.record.provenance.withdrawn.keys()
    if not since or judge.outcome is not Outcome.NOT_GRADUATED:
        return False
    names = judge.watch.rounds if judge.watch and Reason.FELL_BELOW_FLOOR in judge.reasons else judge.rounds
    items = set[str]().union(*(one.items for one in study.rounds if one.name in names))
    return any(line.annotator in since and line.task_id in items for line in study.labels.by_id.values())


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


def later_gold(study: Study, facts: Facts) -> dict[Round, dict[str, Point]]:
    last = facts.decided.judge.measured_on[-1]
    return gold_after(study, last, facts.latest.criterion, facts.terms, facts.scale, facts.graded)


def gold_after(
    study: Study,
    last: str | None,
    criterion: str | None,
    terms: Terms,
    scale: Scale,
    graded: Sequence[Graded],
) -> dict[Round, dict[str, Point]]:
    """What a judge is watched on, once the `graded` items, up to the round `last`, have decided it.

    That is every later round on its scale; while its wording is today's, only those in that wording. Gold
    that came to its last round afterwards counts too, unless that is the first round and is still open.
    """
    amended, golds = terms.wording != study.protocol.wording.get(criterion), {}
    for one in itertools.dropwhile(lambda one: one.name != last, study.rounds):
        asked = one.protocol.by_criterion.get(criterion)
        if asked and (amended or asked.wording == terms.wording) and asked.scale.points == scale.points:
            gold = one.labelled(criterion, strays=True)
            if one.name != last:
                golds[one] = gold
            elif (one.place or not one.is_open) and (
                new := gold.keys() - {x.item.task_id for x in graded} - one.seen_before
            ):
                golds[one] = {key: gold[key] for key in sorted(new)}
    return golds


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
            return None, changes[0]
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


def same_question(study: Study, criterion: str | None) -> set[tuple[str, str | None]]:
    """The studies and criteria, these among them, that have been registered with this question and rubric."""
    asked = {
        (record.study, name, one.asks)
        for record in study.ledger.all(Registration)
        for name, one in record.protocol.by_criterion.items()
    }
    own = {asks for name, key, asks in asked if (name, key) == (study.name, criterion)}
    return {(name, key) for name, key, asks in asked if asks in own}
