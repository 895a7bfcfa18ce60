"""What a calibration is to do with one judge: decide it, watch it, or measure it for information."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from evalkit._judges import Identity, load_judges
from evalkit._scales import Point
from evalkit._study.calibration.history import entries, held_rows, own_entries, terms_of
from evalkit._study.calibration.judge_result import PostHoc, Role, Terms
from evalkit._study.calibration.rules import Outcome
from evalkit._study.criterion import Criterion
from evalkit._study.rounds import Round
from evalkit._study.standing.facts import standing
from evalkit._study.standing.rules import Facts, Rank, Standing
from evalkit._study.study import Study

# A first round of this size is decided by the protocol's rule. Smaller ones add up, sequentially.
LARGE = 100
_MAX_ITEMS = 300
_SUCCESSORS = 3


class Plan(NamedTuple):
    """A judge is `facing` these rounds in turn, on this gold. `held` is a decision that it comes with."""

    terms: Terms
    facing: Mapping[Round, Mapping[str, Point]] = {}
    held: Standing | None = None
    predecessor: Standing | None = None
    marks: tuple[PostHoc, ...] = ()
    # Whether it faces the latest round with no part in the study before, and so may have been fitted to it.
    is_new: bool = False


def plan_for(
    study: Study, criterion: Criterion, identity: Identity, found: Standing, tried: set[str]
) -> Plan:
    """`tried` are the successors so far, which this one may join."""
    facts, latest = found.facts if found.graded else None, study.latest
    if facts and facts.terms.wording == criterion.wording:
        if not _is_decided_again(latest, facts, found):
            return Plan(facts.terms, held=found, marks=found.post_hoc)
        if facts.decided.judge.replaces:
            return Plan(facts.terms, _same_items(study, found), marks=found.post_hoc)
    own = [entry for entry in own_entries(study, identity, criterion.name) if not entry.record.is_recheck]
    if predecessor := predecessor_of(study, criterion, identity):
        assert predecessor.facts
        terms = predecessor.facts.terms
        tried.add(identity.id)
        allowed = _SUCCESSORS * sum(one.is_measured for one in study.rounds)
        earlier = [entry.judge.post_hoc_reasons for entry in own if entry.judge.replaces]
        too_many = [PostHoc.TOO_MANY_SUCCESSORS] if len(tried) > allowed else []
        facing = _same_items(study, predecessor)
        rule = next(iter(facing), latest).protocol.by_criterion[criterion.name].thresholds.decide_on
        fixed = {"decide_on": "lower_bound" if rule == "lower_bound" else "estimate", "max_items": None}
        return Plan(
            terms.model_copy(update={"thresholds": terms.thresholds.model_copy(update=fixed)}),
            facing,
            predecessor=predecessor,
            marks=(*predecessor.post_hoc, *(earlier[0] if earlier else too_many)),
        )
    # A successor's rounds were its predecessor's, and open to `try`.
    faced = [
        e
        for e in own
        if e.faced and not (e.judge.replaces and terms_of(study, e).wording == criterion.wording)
    ]
    rounds = [
        r
        for r in study.rounds
        if r.protocol.wording.get(criterion.name) == criterion.wording
        and not r.abandoned
        and not _is_disputed(r)
    ]
    seen = held_rows(faced)
    first = next((one for one in rounds if one.name in seen), latest if latest.is_open else None)
    facing = {
        one: {
            key: gold
            for key, gold in deciding_gold(one, criterion.name).items()
            if key not in one.seen_before
        }
        for one in (rounds[rounds.index(first) :] if first else ())
    }
    alike = [
        e for e in faced if terms_of(study, e).wording == criterion.wording and e.judge.role is Role.DECIDED
    ]
    return Plan(
        terms_of(study, alike[0]) if alike else _first_terms(first or latest, criterion.name, facing),
        facing,
        held=found
        if facts
        and facts.amended
        and found.rank is Rank.GRADUATED
        and facts.terms.wording != criterion.wording
        else None,
        marks=tuple(
            mark for e in alike if e.record.round != latest.name for mark in e.judge.post_hoc_reasons
        ),
        is_new=not any(e.record.round != latest.name or e.judge.replaces for e in own if e.faced),
    )


def _is_decided_again(latest: Round, facts: Facts, found: Standing) -> bool:
    """While the round that decided it is open. But a sequential decision stands while its gold does."""
    judge = facts.decided.judge
    if facts.decided.part.registered_thresholds and not judge.passed:
        return True
    if not (latest.is_open and judge.measured_on[-1] == latest.name):
        return False
    if any(row.item.task_id in latest.items - latest.holdout - latest.dev for row in found.graded[-1:]):
        return False  # It was decided on another branch's draw.
    gold = latest.labelled(facts.latest.criterion)
    changed = any(
        gold.get(row.item.task_id) != row.gold for row in found.graded if row.item.task_id in latest.items
    )
    return bool(changed or found.missed) or not (facts.terms.thresholds.max_items or judge.replaces)


def _is_disputed(batch: Round) -> bool:
    """A round that ended with its gold and the verifier at odds graduates nobody."""
    outcomes = [one.outcome for one in batch.calibrations if one.outcome is not Outcome.VOID]
    return not batch.is_open and outcomes[-1:] == [Outcome.STOP_THE_LINE]


def deciding_gold(batch: Round, criterion: str | None) -> dict[str, Point]:
    """A round that is over has been open to `try` and `audit`, so its gold is as it was recorded.

    Only an item that has lost a withdrawn annotator's label takes today's, as does a round with no record.
    """
    if batch.is_open or not (recorded := batch.recorded(criterion)):
        return batch.labelled(criterion)
    study = batch.study
    since = study.withdrawn.keys() - batch.calibrations[-1].provenance.withdrawn.keys()
    redone = (
        {line.task_id for line in study.labels.by_id.values() if line.annotator in since} if since else ()
    )
    today = batch.labelled(criterion) if redone else {}
    return {
        k: today[k] if k in redone else gold for k, gold in recorded.items() if k not in redone or k in today
    }


def _same_items(study: Study, found: Standing) -> dict[Round, dict[str, Point]]:
    assert found.facts
    keys, name = {row.item.task_id for row in found.graded}, found.facts.latest.criterion
    rounds = (one for one in study.rounds if one.name in found.facts.decided.judge.measured_on)
    golds = {one: {k: gold for k, gold in deciding_gold(one, name).items() if k in keys} for one in rounds}
    return {one: gold for one, gold in golds.items() if gold}


def _first_terms(first: Round, name: str | None, facing: Mapping[Round, Collection[str]]) -> Terms:
    criterion = first.protocol.by_criterion[name]
    thresholds = criterion.thresholds
    if first.place and len(facing.get(first, ())) < LARGE:
        sequential = {"decide_on": "sequential", "max_items": thresholds.max_items or _MAX_ITEMS}
        thresholds = thresholds.model_copy(update=sequential)
    return Terms(wording=criterion.wording, thresholds=thresholds, tolerance=criterion.scale.tolerance)


def predecessor_of(study: Study, criterion: Criterion, identity: Identity) -> Standing | None:
    """The standing of a judge that differs only in its model, provider, version or decoding settings."""

    def prompt(one: Identity) -> object:
        return one.prompt_version and (one.prompt_version, one.rubric, one.examples_digest)

    recorded = [e for e in entries(study.calibrations) if e.criterion == criterion.name]
    own = (e for e in recorded if e.judge.identity == identity and e.judge.outcome is not Outcome.VOID)
    if not prompt(identity) or any(
        terms_of(study, e).wording == criterion.wording or e.judge.replaces for e in own
    ):
        return None
    alike = {e.judge.identity.id: e for e in recorded if prompt(e.judge.identity) == prompt(identity)}
    listed = {
        name: one.identity().id
        for name, one in load_judges(study.workspace.judges).items()
        if one.asks_a_model
    }
    standings = [
        (standing(study, entry.judge.identity, criterion.name), key, entry) for key, entry in alike.items()
    ]
    # Of several, the one that had its name in judges.toml, or else one that has left that file.
    usable = {
        (listed.get(entry.name) != identity.id, key in listed.values(), bool(found.post_hoc)): found
        for found, key, entry in standings
        if found.rank is Rank.GRADUATED and found.scale.points == criterion.scale.points
    }
    graduated = any(key == identity.id and found.rank is Rank.GRADUATED for found, key, _ in standings)
    return usable[min(usable)] if usable and not graduated else None
