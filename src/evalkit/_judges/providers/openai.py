"""OpenAI's Chat Completions API, or a server that imitates it."""

from collections.abc import Iterator
from contextlib import contextmanager

import openai
from openai.types.chat import ChatCompletion

from evalkit._judges.model import Access, Model, Prompt, Reply, errors_of
from evalkit._judges.settings import Connection
from evalkit._judges.verdict import Fault

_STOPS = {"stop": None, "length": Fault.cut_off, "content_filter": Fault.refused}


@contextmanager
def connect(connection: Connection, access: Access) -> Iterator[Model]:
    # OpenAI's reasoning models refuse max_tokens, but Ollama silently ignores its successor
    # (github.com/ollama/ollama/issues/7125). So the old name is used until the server asks for the new.
    limit_name = "max_tokens"

    @errors_of(openai)
    def model(prompt: Prompt) -> Reply:
        nonlocal limit_name
        options = connection.model_dump(include={"temperature", "reasoning_effort"}, exclude_none=True)
        options[limit_name] = connection.max_tokens
        if connection.structured_output:
            schema = {"name": "verdict", "strict": True, "schema": prompt.schema}
            options["response_format"] = {"type": "json_schema", "json_schema": schema}
        try:
            completion = create(
                model=connection.model,
                messages=[
                    {"role": "system", "content": prompt.system},
                    {"role": "user", "content": prompt.user},
                ],
                timeout=openai.Timeout(connection.timeout, connect=min(connection.timeout, 5)),
                extra_headers=dict.fromkeys(access.unwanted_headers, openai.omit),
                **options,
            )
        except openai.BadRequestError as error:
            if "max_tokens" not in options or "max_completion_tokens" not in str(error):
                raise
            limit_name = "max_completion_tokens"
            return model(prompt)
        return _reply(completion)

    with openai.OpenAI(**access.client) as client:
        create = client.chat.completions.create
        yield model


def _reply(completion: ChatCompletion) -> Reply:
    (choice,) = completion.choices
    usage = completion.usage
    return Reply(
        text=choice.message.content or "",
        fault=Fault.refused if choice.message.refusal else _STOPS.get(choice.finish_reason, Fault.unreadable),
        model=completion.model,
        input_tokens=(usage and usage.prompt_tokens) or 0,
        output_tokens=(usage and usage.completion_tokens) or 0,
    )
