"""A round: one batch of fresh items, as the records of `pack` tell it."""

import itertools
import json
import math
import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from evalkit._scales import Point
from evalkit._study.calibration.result import Calibration
from evalkit._study.criterion import Criterion
from evalkit._study.gold import ItemGold, State, item_gold
from evalkit._study.items import DRAWN, Draw, Pack, PoolGroup
from evalkit._study.labels import Label
from evalkit._study.protocol import Protocol
from evalkit._study.registration import Registration
from evalkit._values.frozen import in_bulk

if TYPE_CHECKING:
    from evalkit._study.study import Study


def title(name: str | None) -> str:
    return "the first round" if name is None else f"round {name}"


class Round:
    """`items` are the ids that it has. The pilot is no round, and measures nothing."""

    def __init__(
        self, study: "Study", place: int, name: str | None, packs: Sequence[Pack], items: set[str]
    ) -> None:
        self.study, self.place, self.name, self.packs, self.items = study, place, name, packs, items
        self._gold: dict[str | None, dict[str, ItemGold]] = {}

    @property
    def dev_share(self) -> float:
        """A later round is all hold-out."""
        return 0 if self.place else self.study.protocol.dev_share or 0

    @cached_property
    def dev(self) -> set[str]:
        study, keys = self.study, self.items if self.dev_share else ()
        return {key for key in keys if study.in_dev(key, study.items[key].cluster)}

    @cached_property
    def draw(self) -> Draw | None:
        return next((pack.draw for pack in self.study.ledger.heads(self.packs) if pack.draw), None)

    @cached_property
    def drawn(self) -> dict[str, PoolGroup]:
        """The group of each item that the draw gave. After a merge, the round may hold others too."""
        return {
            task_id: self.draw.groups[place]
            for pack in self.study.ledger.heads(self.packs)
            if self.draw and pack.draw == self.draw
            for task_id, place in json.loads(self.study.ledger.data(pack.id, DRAWN)).items()
        }

    @cached_property
    def holdout(self) -> set[str]:
        return (self.items & self.drawn.keys() if self.draw else self.items) - self.dev

    @cached_property
    def seen_before(self) -> set[str]:
        """Its copies and cluster-mates of earlier items. A judge may have been fitted to those."""
        study = self.study
        if not (self.place or study.pilot):
            return set()
        # What joins the pilot after a round was measured cannot take items out of that round.
        early = (pack for pack in study.packs if pack.pilot and pack.id < (self._measured_first or "~"))
        pilot = {mark for key in study.ids_in(early) & study.pilot for mark in study.items[key].kin}
        return {
            key
            for key in self.holdout
            if any(mark in pilot or study.first_seen[mark] < self.place for mark in study.items[key].kin)
        }

    @property
    def _measured_first(self) -> str | None:
        return next((one.id for one in self.calibrations if one.found_gold_complete), None)

    @cached_property
    def registrations_used(self) -> set[str]:
        """By its hold-out's labels, withdrawn ones too."""
        return set().union(*(self.study.labelled_under.get(key, ()) for key in self.items - self.dev))

    @cached_property
    def registration(self) -> Registration:
        """The one that held at its first hold-out label. It decides the round."""
        used = (one for one in self.study.registrations if one.id in self.registrations_used)
        return next(used, self.study.registration)

    @cached_property
    def protocol(self) -> Protocol:
        """As that registration has it, with the people who have been added since."""
        now, then = self.study.protocol, self.registration.protocol
        if now is then:
            return now
        added = {name: one for name, one in now.annotators.items() if now.is_person(name)}
        return then.model_copy(update={"annotators": added | then.annotators})

    @cached_property
    def is_open(self) -> bool:
        """Only the latest round is held out from `try`. A change of wording closes that too, for good."""
        later = (one for one in self.study.registrations if one.id > (self._measured_first or "~"))
        protocols = (self.study.protocol, *(one.protocol for one in later))
        return self is self.study.latest and all(one.wording == self.protocol.wording for one in protocols)

    def was_drawn_on(self, criterion: Criterion) -> bool:
        """Whether its draw's verdicts are on this criterion, and on its scale."""
        then = [one.protocol for one in self.study.registrations if self.packs and one.id < self.packs[0].id]
        asked = (then or [self.protocol])[-1].by_criterion.get(criterion.name)
        return bool(
            self.draw
            and self.draw.criterion == criterion.name
            and asked
            and asked.scale.points == criterion.scale.points
        )

    @cached_property
    def calibrations(self) -> list[Calibration]:
        """Those that were made while it was the latest."""
        return [one for one in self.study.calibrations if one.round == self.name and not one.is_recheck]

    @cached_property
    def shown(self) -> list[Calibration]:
        """The calibrations that showed statistics on its items."""
        return [
            one
            for one in self.study.calibrations
            if one.shows_statistics
            and (one.round == self.name or any(r.task_id in self.items for r in one.shown_rows()))
        ]

    @cached_property
    def is_measured(self) -> bool:
        complete = (one for one in reversed(self.calibrations) if one.found_gold_complete)
        return any(self.holdout <= self.study.digests_seen_by(one).keys() for one in complete)

    @property
    def awaits_calibration(self) -> bool:
        return bool(self.registrations_used) and not self.is_measured

    @property
    def abandoned(self) -> str | None:
        """Why, if it was."""
        return self.study.abandoned.get(self.name)

    def gold_of(self, criterion: str | None) -> dict[str, ItemGold]:
        """Of the items outside its dev share, from labels in its own wording. Newer ones correct nothing."""
        if criterion not in self._gold:
            keys = sorted(self.items - self.dev) if criterion in self.protocol.by_criterion else ()
            with in_bulk():
                self._gold[criterion] = {key: self.item_gold(key, criterion) for key in keys}
        return self._gold[criterion]

    def item_gold(self, task_id: str, criterion: str | None) -> ItemGold:
        return item_gold(self.history(task_id, criterion), self.protocol, self.study.is_timely, criterion)

    def history(self, task_id: str, criterion: str | None) -> list[Label]:
        study, wordings = self.study, (self.protocol.by_criterion[criterion].wording, None)
        return [x for x in study.labels.on_any_scale(task_id, criterion) if study.wording_of(x) in wordings]

    def labelled(self, criterion: str | None, *, strays: bool = False) -> dict[str, Point]:
        """The hold-out items that have gold. `strays` are those of another branch's draw."""
        gold = self.gold_of(criterion).items()
        return {
            key: one.label for key, one in gold if one.label is not None and (strays or key in self.holdout)
        }

    def waiting(self, criterion: str | None, *states: State) -> list[str]:
        """The hold-out items that lack labels or a resolution, or just one of the two."""
        wanted = states or (State.INCOMPLETE, State.UNRESOLVED)
        return [
            key for key, one in self.gold_of(criterion).items() if one.state in wanted and key in self.holdout
        ]

    def recorded(self, criterion: str | None) -> dict[str, Point]:
        """Its gold as the last calibration found it while the round was still held out."""
        records = (one.stored_rows.get(criterion, ()) for one in reversed(self.calibrations))
        golds = ({row.task_id: row.gold for row in rows if row.task_id in self.holdout} for rows in records)
        return next(filter(None, golds), {})

    def weights(self, labelled: Collection[str]) -> dict[str, float]:
        """How many items of the pool each stands for. A group with no label goes to its verdict's others."""
        taken = Counter(self.drawn[key] for key in labelled if key in self.drawn)
        if not (self.draw and taken):
            return dict.fromkeys(labelled, 1.0)
        whole, covered = Counter[object](), Counter[object]()
        for group in self.draw.groups:
            whole[group.verdict] += group.size
            covered[group.verdict] += group.size * (group in taken)
        each = {g: g.size / n * whole[g.verdict] / covered[g.verdict] for g, n in taken.items()}
        return {
            key: each[self.drawn[key]] if key in self.drawn else self.draw.n / taken.total()
            for key in labelled
        }

    def how_to_add(self, holdout_items: int) -> str:
        """The command that adds about so many items to a hold-out."""
        study, more = self.study, math.ceil(holdout_items / (1 - self.dev_share))
        if not self.is_open or (self.draw and len(self.drawn) >= self.draw.n):
            return study.how_to_open_a_round(holdout_items)
        pack = f"evalkit pack {shlex.quote(study.name)}"
        if self.draw:
            return f"{pack} POOL --sample {min(len(self.drawn) + more, self.draw.n)}"
        return f"{pack} ITEMS with about {more:,} more"


def rounds_of(study: "Study") -> list[Round]:
    """In the order in which they were opened. An id belongs to the pilot or else to the first that has it."""
    batches: dict[str | None, list[Pack]] = defaultdict(list)
    for pack in study.packs:
        if not pack.pilot:
            batches[pack.round].append(pack)
    left, rounds = study.items.keys() - study.pilot, list[Round]()
    for place, (name, packs) in enumerate((batches or {None: []}).items()):
        own = study.ids_in(packs) & left
        left -= own
        rounds.append(Round(study, place, name, packs, own))
    rounds[0].items |= left  # No record has these.
    return rounds


def marked(task_id: str, name: str) -> str:
    """An id that was made from an item's text bears its round, since the text may come again."""
    return f"{task_id}@{name}"


def unmarked(task_id: str) -> str:
    return task_id.partition("@")[0]


def how_to_open(study: str, rounds: Sequence[str | None], size: int) -> str:
    """The command that opens the next round, under a name that follows the latest's."""
    stem, number = re.split(r"(?=\d*$)", rounds[-1] or "round-1", maxsplit=1)
    names = (f"{stem}{n:0{len(number)}}" for n in itertools.count(int(number or 1) + 1))
    name = next(name for name in names if name not in rounds)
    return f"evalkit pack {shlex.quote(study)} POOL --sample {size} --round {shlex.quote(name)}"
