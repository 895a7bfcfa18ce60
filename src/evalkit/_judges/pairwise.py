"""Which of two sets of outputs a judge prefers, case by case."""

from collections.abc import Sequence
from datetime import datetime
from enum import StrEnum
from pathlib import Path

from evalkit._judges.grading import grade
from evalkit._judges.settings import JudgeSettings
from evalkit._judges.verdict import Usage
from evalkit._scales import PREFERENCE
from evalkit._values.frozen import Frozen
from evalkit._values.item_view import ItemView
from evalkit.stats import Estimate


class Winner(StrEnum):
    a = "a"
    b = "b"
    tie = "tie"
    error = "error"


class Preferences(Frozen):
    """`position_consistency` is the share of judged pairs, errors included, on which both orders agree."""

    wins_a: int
    wins_b: int
    ties: int
    errors: int
    position_consistency: Estimate
    usage: Usage
    winners: tuple[Winner, ...]


def prefer(
    settings: JudgeSettings,
    pairs: Sequence[tuple[ItemView, ItemView]],
    *,
    cache: Path,
    since: datetime | None = None,
) -> Preferences:
    """The winner of each pair, where both orders name the same one. Identical outputs tie unjudged."""
    from evalkit.stats import proportion

    grading = grade(settings, pairs, cache=cache, scale=PREFERENCE, since=since)
    winners = tuple(Winner(str(verdict.label or Winner.error)) for verdict in grading.verdicts)
    orders = [verdict.orders for verdict in grading.verdicts if verdict.orders]
    errors = winners.count(Winner.error)
    return Preferences(
        wins_a=winners.count(Winner.a),
        wins_b=winners.count(Winner.b),
        ties=winners.count(Winner.tie),
        errors=errors,
        position_consistency=proportion(sum(ab == ba for ab, ba in orders), len(orders) + errors),
        usage=grading.usage,
        winners=winners,
    )
