"""From prompts to answers: each distinct prompt is looked up, or else sent, read and cached."""

import re
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from pathlib import PureWindowsPath
from typing import TypeVar

from evalkit._judges.cache import Cache, key_of
from evalkit._judges.calling import connect
from evalkit._judges.dispatch import Dispatch, with_progress
from evalkit._judges.judge import Judge, Prompt, Reply
from evalkit._judges.settings import Connection
from evalkit._judges.verdict import Answer, Fault, NoVerdictError, Usage

A = TypeVar("A", bound=Answer)

_STOPPED = {
    Fault.cut_off: "the reply reached max_tokens; raise it",
    Fault.refused: "the model refused to answer",
    Fault.too_long: "the prompt and the reply do not fit in the model's context",
}


def ask(
    connection: Connection,
    prompts: Sequence[Prompt | None],
    kind: type[A],
    read: Callable[[str, str], tuple[A, str]],
    *,
    cache: Cache | None = None,
    on_answer: Callable[[int, A, str], None] | None = None,
    judge: Judge | None = None,
) -> tuple[list[A], Usage]:
    """An answer for each prompt, in order. None stands for an item with nothing to grade.

    `on_answer` gets each index, answer and reason on arrival. The reason goes nowhere else.
    """
    places: dict[str | None, list[int]] = {}
    distinct: dict[str, Prompt] = {}
    for index, prompt in enumerate(prompts):
        if prompt is None:
            places.setdefault(None, []).append(index)
        else:
            key = key_of(prompt)
            places.setdefault(key, []).append(index)
            distinct[key] = prompt
    answers: dict[int, A] = {}

    def settle(key: str | None, answer: A, reason: str) -> None:
        for index in places.get(key, ()):
            answers[index] = answer
            if on_answer:
                on_answer(index, answer, reason)

    settle(None, kind(fault=Fault.ungradable), "the item has no output, transcript or workspace")
    for key, stored in (cache.read(distinct) if cache else {}).items():
        settle(key, kind.model_validate_json(stored), "from the cache, which keeps no reasons")
        del distinct[key]
    cached = sum(answer.fault is None for answer in answers.values())

    calls = input_tokens = output_tokens = 0
    if distinct:
        with (
            nullcontext(judge) if judge else connect(connection) as live,
            Dispatch(live, distinct, connection.concurrency) as dispatch,
        ):
            for key, outcome in with_progress(dispatch, len(distinct), connection.model):
                if isinstance(outcome, Reply):
                    input_tokens += outcome.input_tokens
                    output_tokens += outcome.output_tokens
                answer, reason = _answer(outcome, distinct[key], connection.max_tokens, kind, read)
                if cache and answer.fault is None:
                    cache.write(key, answer.model_dump_json(exclude_none=True))
                settle(key, answer, reason)
        calls = len(dispatch.sent)
    return [answers[index] for index in range(len(prompts))], Usage(
        calls=calls,
        cached=cached,
        input_tokens=input_tokens,
        output_tokens=output_tokens,
        cost_usd=connection.cost(input_tokens, output_tokens),
    )


def _answer(
    outcome: Reply | NoVerdictError,
    prompt: Prompt,
    max_tokens: int,
    kind: type[A],
    read: Callable[[str, str], tuple[A, str]],
) -> tuple[A, str]:
    if isinstance(outcome, NoVerdictError):
        return kind(fault=outcome.fault), str(outcome)
    # A reply that used its last token was cut off, whatever reason the server gives.
    if fault := outcome.fault or (Fault.cut_off if outcome.output_tokens == max_tokens else None):
        return kind(fault=fault), _STOPPED.get(fault, "the model did not finish its reply")
    if _was_shortened(prompt, outcome.input_tokens):
        return kind(fault=Fault.too_long), "the server read only part of the prompt; enlarge its context"
    try:
        answer, reason = read(outcome.text, prompt.user)
    except NoVerdictError as error:
        return kind(fault=error.fault), str(error)
    return answer.model_copy(update={"served_model": _model_name(outcome.model)}), reason


def _was_shortened(prompt: Prompt, tokens_read: int) -> bool:
    """Whether the server counted clearly fewer tokens than the prompt has words.

    Ollama cuts a prompt that overflows to half of its context, 2,048 tokens or more, and answers as if
    nothing had happened (github.com/ollama/ollama/issues/17427).
    """
    return tokens_read >= 1024 and tokens_read < 0.8 * len(re.findall(r"\w+", prompt.system + prompt.user))


def _model_name(served: str | None) -> str | None:
    """A name that is fit for a record. llama.cpp gives the path of its file, which may hold a login name."""
    name = served or ""
    if re.search(r"^[/~.]|^\w:/|\\|\.(gguf|bin|safetensors)$", name):
        name = PureWindowsPath(name).name
    return name if re.fullmatch(r"\w[\w.:@+/-]{0,119}", name, re.ASCII) and "//" not in name else None
