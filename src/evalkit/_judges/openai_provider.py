"""A judge behind OpenAI's Chat Completions API, or a server that imitates it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import openai
from openai.types.chat import ChatCompletion

from evalkit._judges.judge import Judge, Prompt, Reply, StatusError
from evalkit._judges.settings import Connection
from evalkit._judges.verdict import Fault, NoVerdictError

_STOPS = {"stop": None, "length": Fault.cut_off, "content_filter": Fault.refused}


@contextmanager
def connect(connection: Connection, key: str, unwanted_headers: Sequence[str]) -> Iterator[Judge]:
    timeout = openai.Timeout(connection.timeout, connect=min(connection.timeout, 5))
    client = openai.OpenAI(api_key=key, base_url=connection.base_url, timeout=timeout, max_retries=0)
    create = client.chat.completions.create
    # OpenAI's reasoning models refuse max_tokens, but Ollama silently ignores its successor
    # (github.com/ollama/ollama/issues/7125). So the old name is used until the server asks for the new.
    limit_name = "max_tokens"

    def judge(prompt: Prompt) -> Reply:
        nonlocal limit_name
        options = {limit_name: connection.max_tokens, **_options(connection, prompt)}
        try:
            completion = create(
                model=connection.model,
                messages=[
                    {"role": "system", "content": prompt.system},
                    {"role": "user", "content": prompt.user},
                ],
                extra_headers=dict.fromkeys(unwanted_headers, openai.omit),
                **options,
            )
            return _reply(completion)
        except openai.APIStatusError as error:
            if error.status_code == 400 and "max_tokens" in options and "max_completion_tokens" in str(error):
                limit_name = "max_completion_tokens"
                return judge(prompt)
            raise StatusError(
                error.status_code, str(error), error.response.headers.get("retry-after")
            ) from None
        except openai.APITimeoutError:
            raise NoVerdictError(Fault.timed_out, "the server did not answer in time") from None
        except openai.APIConnectionError as error:
            raise NoVerdictError(Fault.unavailable, f"no connection: {error.__cause__}") from None
        except (AttributeError, LookupError, TypeError, ValueError):  # The SDK does not validate replies.
            raise NoVerdictError(
                Fault.unreadable, "the reply is no chat completion; check base_url"
            ) from None

    with client:
        yield judge


def _options(connection: Connection, prompt: Prompt) -> dict[str, Any]:
    options = connection.model_dump(include={"temperature", "reasoning_effort"}, exclude_none=True)
    if connection.structured_output:
        schema = {"name": "verdict", "strict": True, "schema": prompt.schema}
        options["response_format"] = {"type": "json_schema", "json_schema": schema}
    return options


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
