"""OpenAI's Chat Completions API, or a server that imitates it."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import openai
from openai.types.chat import ChatCompletion

from evalkit._judges.model import Access, Model, Prompt, Reply, StatusError, errors_of
from evalkit._judges.settings import Connection
from evalkit._judges.verdict import Fault

_STOPS = {
    "stop": None,
    "eos": None,  # Together
    "length": Fault.cut_off,
    "model_length": Fault.too_long,  # Mistral
    "content_filter": Fault.refused,
}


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
            if "max_tokens" not in options or "max_completion_tokens" not in error.response.text:
                raise
            limit_name = "max_completion_tokens"
            return model(prompt)
        return _reply(completion)

    # Azure's dated API looks for the key in a header of its own.
    azure = {"api-key": access.client["api_key"]} if "api-version" in access.client["default_query"] else {}
    with openai.OpenAI(**access.client, default_headers=azure) as client:
        create = client.chat.completions.create
        yield model


def _reply(completion: ChatCompletion) -> Reply:
    # Once a model has started, OpenRouter reports an error under HTTP 200 (openrouter.ai/docs/errors).
    for part in (completion, *(completion.choices or ())):
        error = getattr(part, "error", None)
        if isinstance(error, dict) and isinstance(error.get("code"), int):
            raise StatusError(error["code"], json.dumps(error), {})
    (choice,) = completion.choices
    content: Any = choice.message.content or ""
    if isinstance(content, list):  # Mistral's reasoning models send chunks of thinking and of text.
        content = "".join(chunk["text"] for chunk in content if chunk["type"] == "text")
    counts = ("prompt_tokens", "completion_tokens", "total_tokens")
    read, written, total = (getattr(completion.usage, name, None) or 0 for name in counts)
    return Reply(
        text=content,
        fault=Fault.refused if choice.message.refusal else _STOPS.get(choice.finish_reason, Fault.unreadable),
        model=completion.model,
        input_tokens=read,
        output_tokens=written,
        thinking_tokens=max(total - read - written, 0),  # Gemini and xAI count them only in the total.
    )
