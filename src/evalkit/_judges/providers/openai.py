"""OpenAI's Chat Completions API, or a server that imitates it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import openai

from evalkit._judges.model import Access, Model, Prompt, Reply, exchange
from evalkit._judges.settings import Connection


@contextmanager
def connect(connection: Connection, access: Access) -> Iterator[Model]:
    # OpenAI's reasoning models refuse max_tokens, but Ollama silently ignores its successor
    # (github.com/ollama/ollama/issues/7125). So the old name is used until the server asks for the new.
    limit_name = "max_tokens"

    def request(prompt: Prompt) -> object:
        nonlocal limit_name
        options = connection.model_dump(include={"temperature", "reasoning_effort"}, exclude_none=True)
        options[limit_name] = connection.max_tokens
        if connection.structured_output:
            schema = {"name": "verdict", "strict": True, "schema": prompt.schema}
            options["response_format"] = {"type": "json_schema", "json_schema": schema}
        try:
            return create(
                model=connection.model,
                messages=[
                    {"role": "system", "content": prompt.system},
                    {"role": "user", "content": prompt.user},
                ],
                extra_headers=dict.fromkeys(access.unwanted_headers, openai.omit),
                **options,
            )
        except openai.BadRequestError as error:
            if "max_tokens" not in options or "max_completion_tokens" not in error.response.text:
                raise
            limit_name = "max_completion_tokens"
            return request(prompt)

    # Azure's dated API looks for the key in a header of its own.
    azure = {"api-key": access.client["api_key"]} if "api-version" in access.client["default_query"] else {}
    with openai.OpenAI(**access.client, default_headers=azure) as client:
        create = client.chat.completions.with_raw_response.create
        yield lambda prompt: exchange(openai, lambda: request(prompt), _reply)


def _reply(completion: Any) -> Reply:
    (choice,) = completion["choices"]
    message, usage = choice.get("message") or {}, completion.get("usage") or {}
    if completion.get("error") or choice.get("error") or not (message or choice["finish_reason"]):
        raise ValueError("This is no reply.")
    content = message.get("content") or ""
    if isinstance(content, list):  # Mistral's reasoning models send chunks of thinking and of text.
        content = "".join(chunk["text"] for chunk in content if chunk["type"] == "text")
    read, written, total = (
        int(usage.get(f"{name}_tokens") or 0) for name in ("prompt", "completion", "total")
    )
    return Reply(
        text=content,
        stop="refusal" if message.get("refusal") else choice.get("finish_reason") or "",
        model=completion.get("model"),
        input_tokens=read,
        output_tokens=written,
        thinking_tokens=max(total - read - written, 0),  # Gemini and xAI count them only in the total.
    )
