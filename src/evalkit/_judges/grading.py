"""Pass or fail for each item, from a judge or from a model annotator."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path

from evalkit._item_view import ItemView
from evalkit._judges.asking import ask
from evalkit._judges.cache import Cache, key_of
from evalkit._judges.judge import Judge, Prompt
from evalkit._judges.parsing import read_verdict
from evalkit._judges.prompt import annotation_prompt, grading_prompt, has_work
from evalkit._judges.settings import Connection, JudgeSettings
from evalkit._judges.verdict import Usage, Verdict
from evalkit._result import Frozen

# Room for what a server adds to a prompt: its chat template and the reply's schema.
_ADDED_TOKENS = 512


class Grading(Frozen):
    verdicts: tuple[Verdict, ...]
    usage: Usage


def grade(
    settings: JudgeSettings,
    views: Sequence[ItemView],
    *,
    cache: Path,
    explain: Callable[[int, str], None] | None = None,
    judge: Judge | None = None,
) -> Grading:
    """A verdict or a fault for each view, in order.

    `cache` is the SQLite file. `explain` gets each index with the judge's reason or the error, which may
    quote the output and must not be stored. `judge` stands in for the settings' provider.
    Raises BrokenRunError if no call can succeed, as with a rejected key.
    """

    def on_answer(index: int, verdict: Verdict, reason: str) -> None:
        if explain:
            explain(index, _one_line(reason)[:500])

    verdicts, usage = ask(
        settings,
        _prompts(settings, views),
        Verdict,
        read_verdict,
        cache=Cache(cache, settings.identity()),
        on_answer=on_answer,
        judge=judge,
    )
    return Grading(verdicts=tuple(verdicts), usage=usage)


def worst_case_cost(settings: JudgeSettings, views: Sequence[ItemView], *, cache: Path) -> float:
    """The most that `grade` can cost, in USD: a token for each byte, and every reply at `max_tokens`.

    Infinite if a call is needed and the judge has no prices.
    """
    sizes = {
        key_of(prompt): len((prompt.system + prompt.user).encode()) + _ADDED_TOKENS
        for prompt in _prompts(settings, views)
        if prompt
    }
    for key in Cache(cache, settings.identity()).read(sizes):
        del sizes[key]
    if not sizes:
        return 0.0
    cost = settings.cost(sum(sizes.values()), len(sizes) * settings.max_tokens)
    return math.inf if cost is None else cost


def annotate_views(
    connection: Connection,
    views: Sequence[ItemView],
    *,
    question: str,
    rubric: str,
    sceptical: bool,
    on_label: Callable[[int, bool, str], None],
) -> Grading:
    """Have a model label each view. `on_label` gets each index, label and rationale on arrival."""

    def on_answer(index: int, verdict: Verdict, reason: str) -> None:
        if verdict.passed is not None:
            on_label(index, verdict.passed, _one_line(reason))

    prompts = [
        annotation_prompt(question, rubric, view, sceptical=sceptical) if has_work(view) else None
        for view in views
    ]
    verdicts, usage = ask(connection, prompts, Verdict, read_verdict, on_answer=on_answer)
    return Grading(verdicts=tuple(verdicts), usage=usage)


def _prompts(settings: JudgeSettings, views: Sequence[ItemView]) -> list[Prompt | None]:
    return [grading_prompt(settings.rubric or "", view) if has_work(view) else None for view in views]


def _one_line(text: str) -> str:
    """A model's words without the control characters that a terminal would obey."""
    return " ".join("".join(c if c.isprintable() else " " for c in text).split())
