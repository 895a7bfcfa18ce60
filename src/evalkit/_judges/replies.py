"""From a model's reply to an answer, unless the reply is unfinished or the prompt was not read whole."""

import re
from collections.abc import Mapping
from pathlib import PureWindowsPath

from evalkit._judges.asking import Arrivals, dispatch
from evalkit._judges.calling import connect
from evalkit._judges.causes import STOPS
from evalkit._judges.model import Prompt, Reply
from evalkit._judges.parsing import read_verdict
from evalkit._judges.settings import Connection
from evalkit._judges.verdict import Answer, Fault, NoVerdictError, Verdict
from evalkit._scales import Scale

_STOPPED = {
    Fault.cut_off: "the reply was cut off at max_tokens, which counts thinking too; raise max_tokens",
    Fault.refused: "the model refused to answer; read the item, or try another model",
    Fault.too_long: "the prompt and the reply exceed the model's context; shorten the item or change model",
}


def ask_model(
    connection: Connection, scale: Scale, prompts: Mapping[str, Prompt], sent: set[str]
) -> Arrivals:
    def answer(prompt: Prompt) -> Answer:
        reply = model(prompt)
        try:
            _check(reply, prompt, connection.max_tokens)
            verdict, reason = read_verdict(reply.text, prompt.user, scale)
            verdict = verdict.model_copy(update={"served_model": _model_name(reply.model)})
        except NoVerdictError as error:
            verdict, reason = Verdict(fault=error.fault), str(error)
        read, written = reply.input_tokens, reply.output_tokens + reply.thinking_tokens
        return Answer(verdict, reason, read, written, unmetered=not read or bool(reply.text and not written))

    with connect(connection) as model:
        yield from dispatch(answer, connection.workers, prompts, sent)


def _check(reply: Reply, prompt: Prompt, max_tokens: int) -> None:
    # A reply that used its last token was cut off, whatever reason the server gives.
    at_limit = max_tokens in (reply.output_tokens, reply.output_tokens + reply.thinking_tokens)
    if fault := STOPS.get(reply.stop.lower(), Fault.unreadable) or (Fault.cut_off if at_limit else None):
        raise NoVerdictError(
            fault, _STOPPED.get(fault, f'the server ended the reply for an unknown reason, "{reply.stop}"')
        )
    # Ollama cuts a prompt that overflows to half of its context, 2,048 tokens or more, and answers as if
    # nothing had happened (github.com/ollama/ollama/issues/17427). So tokens are compared with words.
    if 1024 <= reply.input_tokens < 0.8 * len(re.findall(r"\w+", prompt.system + prompt.user)):
        raise NoVerdictError(
            Fault.too_long,
            "the server read only part of the prompt; enlarge the model's context window there",
        )


def _model_name(served: str | None) -> str | None:
    """A name that is fit for a record. llama.cpp gives the path of its file, which may hold a login name."""
    name = served or ""
    if re.search(r"^[/~.]|^\w:/|\\|\.(gguf|bin|safetensors)$", name):
        name = PureWindowsPath(name).name
    return name if re.fullmatch(r"\w[\w.:@+/-]{0,119}", name, re.ASCII) and "//" not in name else None
