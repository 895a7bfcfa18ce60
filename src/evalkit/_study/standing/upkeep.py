"""What has happened around a graduated judge, for the gate and `status` to warn of."""

from collections.abc import Sequence
from datetime import datetime
from itertools import takewhile
from typing import NamedTuple

from evalkit._judges import file_hashes
from evalkit._scales import Point
from evalkit._study.calibration.history import Entry, held_rows, own_entries, terms_of
from evalkit._study.calibration.judge_result import Role
from evalkit._study.calibration.rules import Outcome
from evalkit._study.calibration.watch import fall
from evalkit._study.measure import Graded, evened
from evalkit._study.rounds import Round, title
from evalkit._study.standing.facts import later_gold, same_question
from evalkit._study.standing.rules import Facts
from evalkit._study.study import Study


class Upkeep(NamedTuple):
    """`checked_at` is when it gave its oldest verdict, or since then passed a full recheck.

    `files` are those that it read, with their hashes of that time, and `changed_files` differ now.
    """

    checked_at: datetime
    files: set[tuple[str, str]]
    changed_files: list[str]
    failed_elsewhere: str | None
    # Its verdicts in the rounds since it graduated, beside today's gold.
    later: dict[str | None, list[Graded]]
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
    files = {file for entry in [*rechecks[-1:], *since] for file in entry.judge.files.items()}
    now = file_hashes(study.workspace.root, {name for name, _ in files})
    golds, later = _later_rounds(study, facts, own, measured)
    # Asking for the latest round reads the whole pack, which most gates need not do.
    latest = [x for x in golds if x is study.latest and x.is_open]
    pending = next((x for x in latest if any(map(x.waiting, x.protocol.by_criterion))), None)
    unwatched = [x.name for x, gold in golds.items() if gold and x is not pending and x.name not in later]
    today = {x.name: gold for x, gold in golds.items() if x.name in later}
    corrected = [x for x in today if any(today[x][row.item.task_id] != row.gold for row in later[x])]
    later |= {x: [row._replace(gold=today[x][row.item.task_id]) for row in later[x]] for x in corrected}
    if corrected and fall(facts.scale, facts.terms.thresholds, facts.graded, later, since=corrected):
        unwatched += corrected
    return Upkeep(
        max([given, *(entry.record.at for entry in rechecks)]),
        files,
        sorted({name for name, then in files if now[name] != then}),
        _failed_elsewhere(study, measured),
        later,
        [*map(title, unwatched)],
        title(pending.name) if pending else None,
    )


def _later_rounds(
    study: Study, facts: Facts, own: Sequence[Entry], measured: Sequence[Entry]
) -> tuple[dict[Round, dict[str, Point]], dict[str | None, list[Graded]]]:
    """Their gold, if it can have changed; and each that a calibration holds whole, as it holds it."""
    if facts.today is None:
        golds, decided = {}, {row.item.task_id for row in facts.graded}
        names = facts.latest.judge.rounds if facts.latest.judge.role is Role.WATCHED else ()
        held = held_rows(own if names else ())
        fullest = {name: max(reversed(held[name]), key=len) for name in names if held[name]}
        later = {name: [rows[key] for key in rows if key not in decided] for name, rows in fullest.items()}
    else:
        golds = later_gold(study, facts)
        held = held_rows(own if golds else ())
        later = {
            one.name: [rows[key] for key in gold]
            for one, gold in golds.items()
            for rows in held[one.name]
            if gold.keys() <= rows.keys()
        }
    if facts.amended:
        # A round on another scale cannot watch the old standing. It waits until the judge has faced it.
        faced = {entry.record.round for entry in measured}
        for one in [*takewhile(lambda one: one.name not in faced, reversed(study.rounds))][::-1]:
            golds.setdefault(one, one.labelled(facts.latest.criterion))
    return golds, {name: evened(rows) for name, rows in later.items() if rows}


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
