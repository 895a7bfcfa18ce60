"""From labels and resolutions to gold. Pure."""

from collections.abc import Callable, Sequence
from enum import StrEnum
from typing import NamedTuple

from evalkit._scales import Point
from evalkit._study.criterion import Criterion
from evalkit._study.labels import Label, Origin, live
from evalkit._study.protocol import Protocol


class State(StrEnum):
    SETTLED = "settled"
    EXCLUDED = "excluded"
    INCOMPLETE = "incomplete"
    UNRESOLVED = "unresolved"


class ItemGold(NamedTuple):
    """`people` are those who stand behind the gold."""

    state: State
    label: Point | None = None
    people: frozenset[str] = frozenset()


def item_gold(
    history: Sequence[Label],
    protocol: Protocol,
    is_timely: Callable[[Label], bool] | None = None,
    criterion: str | None = None,
) -> ItemGold:
    """An item's gold on one criterion: its resolution, else what the rule makes of its labels.

    An exclusion counts only if it `is_timely`: if it came before any statistics were shown.
    """
    asked, labels, resolutions = (
        protocol.by_criterion[criterion],
        live(history),
        live(history, resolutions=True),
    )
    if any(protocol.is_person(line.annotator) for line in history):
        resolutions = [line for line in resolutions if protocol.is_person(line.annotator)]
    answers = {line.label for line in resolutions} or {_vote(labels, protocol, asked)} - {None}
    agreed = len(answers) == 1
    if resolutions and asked.gold == "unanimous":
        # A dissent that no resolution weighed opens the item again.
        seen = {label for resolution in resolutions for label in resolution.saw or ()}
        agreed &= all(line.label in answers or line.id in seen for line in labels)
    if answers == {None}:
        in_time = is_timely is None or any(map(is_timely, resolutions))
        return ItemGold(State.EXCLUDED if agreed and in_time else State.UNRESOLVED)
    if len({line.annotator for line in labels}) < (protocol.labels_per_item or 1):
        return ItemGold(State.INCOMPLETE)
    if not agreed or (answer := answers.pop()) is None:
        return ItemGold(State.UNRESOLVED)
    people = {
        x.annotator for x in [*resolutions, *labels] if x.label == answer and protocol.is_person(x.annotator)
    }
    return ItemGold(State.SETTLED, asked.scale.points[asked.scale.code(answer)], frozenset(people))


def _vote(labels: Sequence[Label], protocol: Protocol, criterion: Criterion) -> Point | None:
    """Models must join a unanimous vote, but cannot outvote a person."""
    if criterion.gold != "unanimous":
        labels = [line for line in labels if protocol.is_person(line.annotator)] or labels
    votes = {(line.annotator, line.label) for line in labels if line.label is not None}
    # After a merge, an annotator can have two live labels.
    if not votes or len(dict(votes)) < len(votes):
        return None
    return criterion.scale.gold([point for _, point in votes], criterion.gold)


def spot_check_agrees(history: Sequence[Label], protocol: Protocol) -> bool | None:
    """Whether a person's blind label matched what the models alone had made gold, if there is one."""
    checks = [line for line in history if line.origin is Origin.SPOT_CHECK]
    if not checks:
        return None
    # Going back within a spot check is still blind; a later audit is not, and does not count.
    blind, by_models = checks[-1], [line for line in history if not protocol.is_person(line.annotator)]
    gold = item_gold(by_models, protocol, None, blind.criterion).label
    if gold is None or blind.label is None:
        return None
    return protocol.by_criterion[blind.criterion].scale.agrees(blind.label, gold)
