"""Anthropic's Messages API."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import anthropic

from evalkit._judges.model import Access, Model, Prompt, Reply, exchange
from evalkit._judges.settings import Connection


@contextmanager
def connect(connection: Connection, access: Access) -> Iterator[Model]:
    def request(prompt: Prompt) -> object:
        output: dict[str, Any] = (
            {"effort": connection.reasoning_effort} if connection.reasoning_effort else {}
        )
        if connection.structured_output:
            output["format"] = {"type": "json_schema", "schema": prompt.schema}
        return create(
            model=connection.model,
            max_tokens=connection.max_tokens,
            system=prompt.system,
            messages=[{"role": "user", "content": prompt.user}],
            extra_headers=dict.fromkeys(access.unwanted_headers, anthropic.omit),
            output_config=output or anthropic.omit,  # type: ignore[arg-type]
            # The SDK has no parameter for temperature.
            extra_body=connection.model_dump(include={"temperature"}, exclude_none=True),
        )

    # The environment can have traces record the graded text.
    with anthropic.Anthropic(**access.client, open_telemetry=False) as client:
        create = client.messages.with_raw_response.create
        yield lambda prompt: exchange(anthropic, lambda: request(prompt), _reply)


def _reply(message: Any) -> Reply:
    usage, stop = message.get("usage") or {}, message.get("stop_reason") or ""
    blocks = message.get("content") or () if stop else message["content"]
    return Reply(
        text="".join(block["text"] for block in blocks if block["type"] == "text"),
        stop=stop,
        model=message.get("model"),
        input_tokens=sum(usage.get(f"{x}input_tokens") or 0 for x in ("", "cache_read_", "cache_creation_")),
        output_tokens=usage.get("output_tokens") or 0,
    )
