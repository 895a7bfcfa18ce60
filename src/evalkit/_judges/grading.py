"""A verdict for each item, on any scale, from a judge or from a model annotator."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path

from evalkit._item_view import ItemView
from evalkit._judges.asking import ask
from evalkit._judges.cache import Cache
from evalkit._judges.model import Model
from evalkit._judges.prompt import annotation_prompt, grading_prompt
from evalkit._judges.replies import model_session
from evalkit._judges.settings import Connection, JudgeSettings
from evalkit._judges.showing import Showings
from evalkit._judges.verdict import Usage, Verdict
from evalkit._result import Frozen
from evalkit._scales import PASS_FAIL, Point, Scale

# Room for what a server adds to a prompt: its chat template and the reply's schema.
_ADDED_TOKENS = 512


class Grading(Frozen):
    verdicts: tuple[Verdict, ...]
    usage: Usage


def grade(
    settings: JudgeSettings,
    views: Sequence[ItemView | tuple[ItemView, ItemView]],
    *,
    cache: Path,
    scale: Scale = PASS_FAIL,
    explain: Callable[[int, str], None] | None = None,
    judge: Model | None = None,
) -> Grading:
    """A verdict or a fault for each view, in order. A preference may also be asked of two whole views.

    `cache` is the SQLite file. `explain` gets each index with the judge's reason or the error, which may
    quote the output and must not be stored. `judge` stands in for the settings' provider.
    Raises BrokenRunError if no call can succeed, as with a rejected key.
    """
    showings = Showings(views, scale, lambda index, _, reason: explain and explain(index, reason[:500]))
    prompts = showings.requests(lambda shown: grading_prompt(settings.rubric or "", *shown, scale=scale))
    session = model_session(settings, scale, judge)
    usage = ask(settings, prompts, session, Cache(cache, settings.identity()), showings.take)
    return Grading(verdicts=showings.verdicts, usage=usage)


def worst_case_cost(settings: JudgeSettings, views: Sequence[ItemView], *, cache: Path) -> float:
    """The most that `grade` can cost, in USD: a token for each byte, and every reply at `max_tokens`.

    Infinite if a call is needed and the judge has no prices.
    """
    prompts = Showings(views, PASS_FAIL).requests(lambda shown: grading_prompt(settings.rubric or "", *shown))
    sizes = {p.key: len((p.system + p.user).encode()) + _ADDED_TOKENS for p in prompts if p}
    for key in Cache(cache, settings.identity()).read(sizes):
        del sizes[key]
    cost = settings.cost(sum(sizes.values()), len(sizes) * settings.max_tokens) if sizes else 0.0
    return math.inf if cost is None else cost


def annotate_views(
    connection: Connection,
    views: Sequence[ItemView],
    *,
    question: str,
    rubric: str,
    sceptical: bool,
    on_label: Callable[[int, Point, str], None],
    scale: Scale = PASS_FAIL,
) -> Grading:
    """Have a model label each view. `on_label` gets each index, label and rationale on arrival."""

    def on_verdict(index: int, verdict: Verdict, reason: str) -> None:
        if verdict.point is not None:
            on_label(index, verdict.point, reason)

    showings = Showings(views, scale, on_verdict)
    prompts = showings.requests(lambda shown: annotation_prompt(question, rubric, shown, scale, sceptical))
    usage = ask(connection, prompts, model_session(connection, scale), None, showings.take)
    return Grading(verdicts=showings.verdicts, usage=usage)
