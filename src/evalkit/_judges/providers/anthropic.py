"""Anthropic's Messages API."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import anthropic
from anthropic.types import Message

from evalkit._judges.model import Access, Model, Prompt, Reply, errors_of
from evalkit._judges.settings import Connection
from evalkit._judges.verdict import Fault

_STOPS: dict[str | None, Fault | None] = {
    "end_turn": None,
    "max_tokens": Fault.cut_off,
    "refusal": Fault.refused,
    "model_context_window_exceeded": Fault.too_long,
}


@contextmanager
def connect(connection: Connection, access: Access) -> Iterator[Model]:
    @errors_of(anthropic)
    def model(prompt: Prompt) -> Reply:
        output: dict[str, Any] = (
            {"effort": connection.reasoning_effort} if connection.reasoning_effort else {}
        )
        if connection.structured_output:
            output["format"] = {"type": "json_schema", "schema": prompt.schema}
        message = create(
            model=connection.model,
            max_tokens=connection.max_tokens,
            system=prompt.system,
            messages=[{"role": "user", "content": prompt.user}],
            timeout=anthropic.Timeout(connection.timeout, connect=min(connection.timeout, 5)),
            extra_headers=dict.fromkeys(access.unwanted_headers, anthropic.omit),
            output_config=output or anthropic.omit,  # type: ignore[arg-type]
            # The SDK has no parameter for temperature.
            extra_body=connection.model_dump(include={"temperature"}, exclude_none=True),
        )
        return _reply(message)

    # The environment can have traces record the graded text.
    with anthropic.Anthropic(**access.client, open_telemetry=False) as client:
        create = client.messages.create
        yield model


def _reply(message: Message) -> Reply:
    usage = message.usage
    inputs = (usage.input_tokens, usage.cache_read_input_tokens, usage.cache_creation_input_tokens)
    return Reply(
        text="".join(block.text for block in message.content if block.type == "text"),
        fault=_STOPS.get(message.stop_reason, Fault.unreadable),
        model=message.model,
        input_tokens=sum(count or 0 for count in inputs),
        output_tokens=usage.output_tokens or 0,
    )
