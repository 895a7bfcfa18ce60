"""A judge behind Anthropic's Messages API."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import anthropic
from anthropic.types import Message

from evalkit._judges.judge import Judge, Prompt, Reply, StatusError
from evalkit._judges.settings import Connection
from evalkit._judges.verdict import Fault, NoVerdictError

_STOPS: dict[str | None, Fault | None] = {
    "end_turn": None,
    "max_tokens": Fault.cut_off,
    "refusal": Fault.refused,
    "model_context_window_exceeded": Fault.too_long,
}


@contextmanager
def connect(connection: Connection, key: str, unwanted_headers: Sequence[str]) -> Iterator[Judge]:
    client = anthropic.Anthropic(
        api_key=key,
        base_url=connection.base_url,
        max_retries=0,
        open_telemetry=False,  # The environment can have traces record the graded text.
    )
    create = client.messages.create

    def judge(prompt: Prompt) -> Reply:
        try:
            message = create(
                model=connection.model,
                max_tokens=connection.max_tokens,
                system=prompt.system,
                messages=[{"role": "user", "content": prompt.user}],
                timeout=anthropic.Timeout(connection.timeout, connect=min(connection.timeout, 5)),
                extra_headers=dict.fromkeys(unwanted_headers, anthropic.omit),
                **_options(connection, prompt),
            )
            return _reply(message)
        except anthropic.APIStatusError as error:
            raise StatusError(
                error.status_code, str(error), error.response.headers.get("retry-after")
            ) from None
        except anthropic.APITimeoutError:
            raise NoVerdictError(Fault.timed_out, "the server did not answer in time") from None
        except anthropic.APIConnectionError as error:
            raise NoVerdictError(Fault.unavailable, f"no connection: {error.__cause__}") from None
        except (AttributeError, LookupError, TypeError, ValueError):  # The SDK does not validate replies.
            raise NoVerdictError(Fault.unreadable, "the reply is no message; check base_url") from None

    with client:
        yield judge


def _options(connection: Connection, prompt: Prompt) -> dict[str, Any]:
    output: dict[str, Any] = {}
    if connection.reasoning_effort:
        output["effort"] = connection.reasoning_effort
    if connection.structured_output:
        output["format"] = {"type": "json_schema", "schema": prompt.schema}
    return {
        "output_config": output or anthropic.omit,
        # The SDK has no parameter for temperature.
        "extra_body": connection.model_dump(include={"temperature"}, exclude_none=True),
    }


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
