"""A verdict for each item, on any scale, from a judge or from a model annotator."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from datetime import datetime
from functools import partial
from pathlib import Path

from evalkit._judges.asking import GIVEN_UP, ask
from evalkit._judges.cache import Cache, FunctionCache
from evalkit._judges.model import Prompt
from evalkit._judges.prompt import annotation_prompt, grading_prompt, worded_examples
from evalkit._judges.python_judge import ask_function, call_of
from evalkit._judges.replies import ask_model
from evalkit._judges.settings import Connection, JudgeSettings
from evalkit._judges.showing import Showings, Shown
from evalkit._judges.verdict import Answer, Usage, Verdict
from evalkit._scales import PASS_FAIL, Point, Scale
from evalkit._values.frozen import Frozen
from evalkit._values.item_view import ItemView

# Room for what a server adds to a prompt: its chat template and the reply's schema.
_ADDED_TOKENS = 512
_LONGEST_REASON = 500
_NOT_KEPT = "the verdict came from the cache, which did not keep its reason"


class Grading(Frozen):
    """Only if reasons are kept: each view's reason or error (None if it was cached without), and
    the commonest errors.

    `files` are those of the workspace that a python judge read for these verdicts, each with its hash.
    """

    verdicts: tuple[Verdict, ...]
    usage: Usage
    reasons: tuple[str | None, ...] = ()
    messages: tuple[str, ...] = ()
    files: dict[str, str] = {}


def grade(
    settings: JudgeSettings,
    views: Sequence[ItemView | Shown],
    *,
    cache: Path | None,
    scale: Scale = PASS_FAIL,
    explain: Callable[[int, str], None] | None = None,
    fresh: bool = False,
    keep_reasons: bool = False,
    since: datetime | None = None,
    cached_only: bool = False,
) -> Grading:
    """A verdict or a fault for each view, in order. A preference may also be asked of two whole views.

    `cache` is the SQLite file: `fresh` neither reads nor writes it, and `since` ignores its older rows.
    A reason or an error may quote the output, so `keep_reasons` is never for a candidate's, and what
    `explain` gets with each index must not be stored. With `cached_only` no call is made, and what
    is not cached is `missing`. Raises BrokenRunError if no call can succeed, as with a rejected key.
    """

    def on_answer(index: int, answer: Answer) -> None:
        if explain:
            explain(index, _NOT_KEPT if answer.reason is None else answer.reason[:_LONGEST_REASON])

    showings = Showings(views, scale, on_answer)
    path, identity = None if fresh else cache, settings.identity()
    if not settings.function:
        store = Cache(path, identity, since, keep_reasons) if path else None
        send = None if cached_only else partial(ask_model, settings, scale)
        usage = ask(settings, _prompts(settings, showings, scale), send, store, showings.take)
        return _grading(showings.answers, usage, keep_reasons)
    function = settings.loaded
    function.refresh()
    by_files = FunctionCache(path, identity, since, keep_reasons, function) if path else None
    calls = showings.requests(lambda shown: call_of(shown, scale))
    try:
        call = None if cached_only else partial(ask_function, settings, scale)
        usage = ask(settings, calls, call, by_files, showings.take)
    finally:
        files = by_files.close() if by_files else function.reads.data
    return _grading(showings.answers, usage, keep_reasons).model_copy(update={"files": files})


def worst_case_cost(
    settings: JudgeSettings,
    views: Sequence[ItemView],
    *,
    cache: Path,
    scale: Scale = PASS_FAIL,
    fresh: bool = False,
    since: datetime | None = None,
) -> float:
    """The most that `grade` can cost, in USD: a token for each byte, and every reply at `max_tokens`.

    Infinite if a call is needed and the judge has no prices. What a function spends cannot be seen.
    """
    prompts = [] if settings.function else _prompts(settings, Showings(views, scale), scale)
    sizes = {p.key: len((p.system + p.user).encode()) + _ADDED_TOKENS for p in prompts if p}
    for key in () if fresh else Cache(cache, settings.identity(), since).read(sizes):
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

    def on_answer(index: int, answer: Answer) -> None:
        if answer.verdict.point is not None:
            on_label(index, answer.verdict.point, answer.reason or "")

    showings = Showings(views, scale, on_answer)
    prompts = showings.requests(lambda shown: annotation_prompt(question, rubric, shown, scale, sceptical))
    usage = ask(connection, prompts, partial(ask_model, connection, scale), None, showings.take)
    return _grading(showings.answers, usage, keep_reasons=True)


def _prompts(settings: JudgeSettings, showings: Showings, scale: Scale) -> list[Prompt | None]:
    examples = worded_examples(settings.example_set.on(scale), scale) if settings.example_set else ""
    rubric = settings.rubric or ""
    return showings.requests(lambda shown: grading_prompt(rubric, *shown, scale=scale, examples=examples))


def _grading(answers: list[Answer], usage: Usage, keep_reasons: bool) -> Grading:
    kept = answers if keep_reasons else []
    errors = Counter((answer.reason or "")[:_LONGEST_REASON] for answer in kept if answer.verdict.fault)
    del errors[GIVEN_UP]
    return Grading(
        verdicts=tuple(answer.verdict for answer in answers),
        usage=usage,
        reasons=tuple(answer.reason and answer.reason[:_LONGEST_REASON] for answer in kept),
        messages=tuple(message for message, _ in errors.most_common(3)),
    )
