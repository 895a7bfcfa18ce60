"""From labels and resolutions to gold. Pure."""

from collections.abc import Collection, Sequence
from enum import StrEnum
from typing import NamedTuple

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
    label: bool | None = None
    people: frozenset[str] = frozenset()


def item_gold(
    history: Sequence[Label], protocol: Protocol, valid_exclusions: Collection[str] | None = None
) -> ItemGold:
    """An item's gold: its resolution, else its annotators' unanimous label.

    Once statistics have been shown, `valid_exclusions` holds the ids of the lines that came before.
    """
    labels, resolutions = live(history), live(history, resolutions=True)
    if any(protocol.is_person(line.annotator) for line in history):
        resolutions = [line for line in resolutions if protocol.is_person(line.annotator)]
    deciding = resolutions or labels
    answers = {line.label for line in deciding}
    seen = {label for resolution in resolutions for label in resolution.saw or ()}
    agreed = len(answers) == 1 and all(line.label in answers or line.id in seen for line in labels)

    if answers == {None}:
        in_time = valid_exclusions is None or any(line.id in valid_exclusions for line in resolutions)
        return ItemGold(State.EXCLUDED if agreed and in_time else State.UNRESOLVED)
    if len({line.annotator for line in labels}) < (protocol.labels_per_item or 1):
        return ItemGold(State.INCOMPLETE)
    if not agreed:
        return ItemGold(State.UNRESOLVED)
    people = {
        x.annotator for x in [*deciding, *labels] if x.label in answers and protocol.is_person(x.annotator)
    }
    return ItemGold(State.SETTLED, answers == {1}, frozenset(people))


def spot_check_agrees(history: Sequence[Label], protocol: Protocol) -> bool | None:
    """Whether a person's blind label matched what the models alone had made gold, if there is one."""
    checks = [line for line in history if line.origin is Origin.SPOT_CHECK]
    if not checks:
        return None
    by_models = item_gold([line for line in history if not protocol.is_person(line.annotator)], protocol)
    # Going back within a spot check is still blind; a later audit is not, and does not count.
    return checks[-1].label == by_models.label if by_models.state is State.SETTLED else None
