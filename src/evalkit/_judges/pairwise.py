"""Which of two outputs is better, asked in both orders because judges favour a position."""

from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path

from evalkit._item_view import ItemView
from evalkit._judges.asking import ask
from evalkit._judges.cache import Cache
from evalkit._judges.judge import Judge
from evalkit._judges.parsing import read_choice
from evalkit._judges.prompt import has_work, pairwise_prompt
from evalkit._judges.settings import JudgeSettings
from evalkit._judges.verdict import Choice, Position, Usage
from evalkit._result import Frozen
from evalkit.stats import Estimate


class Winner(StrEnum):
    a = "a"
    b = "b"
    tie = "tie"
    error = "error"


_AGREEMENTS: dict[tuple[Position | None, Position | None], Winner] = {
    (Position.first, Position.second): Winner.a,
    (Position.second, Position.first): Winner.b,
    (Position.tie, Position.tie): Winner.tie,
}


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
    judge: Judge | None = None,
) -> Preferences:
    """The winner of each pair, where both orders name the same one. Identical outputs tie unjudged."""
    from evalkit.stats import proportion

    judged = {index: (a, b) for index, (a, b) in enumerate(pairs) if a != b or not has_work(a)}
    prompts = [
        pairwise_prompt(settings.rubric or "", *order) if has_work(a) and has_work(b) else None
        for a, b in judged.values()
        for order in ((a, b), (b, a))
    ]
    choices, usage = ask(
        settings, prompts, Choice, read_choice, cache=Cache(cache, settings.identity()), judge=judge
    )
    winners, consistent = [Winner.tie] * len(pairs), 0
    for index, ab, ba in zip(judged, choices[::2], choices[1::2], strict=True):
        if ab.fault or ba.fault:
            winners[index] = Winner.error
        elif agreed := _AGREEMENTS.get((ab.winner, ba.winner)):
            winners[index] = agreed
            consistent += 1
    return Preferences(
        wins_a=winners.count(Winner.a),
        wins_b=winners.count(Winner.b),
        ties=winners.count(Winner.tie),
        errors=winners.count(Winner.error),
        position_consistency=proportion(consistent, len(judged)),
        usage=usage,
        winners=tuple(winners),
    )
