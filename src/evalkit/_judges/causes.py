"""What each way of failing means. Servers agree on no status or code, so their words have to be read."""

import re

from evalkit._judges.settings import Connection
from evalkit._judges.verdict import Fault, NoVerdictError
from evalkit._values.errors import BrokenRunError

_STOPS = {
    None: "stop end_turn stop_sequence eos eos_token complete",
    Fault.cut_off: "length max_tokens max_output_tokens token_limit",
    Fault.too_long: "model_length model_context_window_exceeded",
    Fault.refused: "refusal content_filter content_filtered safety recitation blocklist prohibited_content "
    "sensitive guardrail_intervened error_toxic",
    Fault.unavailable: "abort network_error insufficient_system_resource",
}
STOPS = {word: fault for fault, words in _STOPS.items() for word in words.split()} | {"": None}
"""Why a reply ended. A server that gives no reason is believed if the reply is whole."""

_TOO_LONG = (
    r"context[ _]?(length|size|window|limit)|(prompt|input)( is)? too long|request too large"
    r"|`inputs` (tokens|must have less)|exceeds the maximum number of tokens|range of input length"
    r"|max(imum)? (prompt|input|model) length|reduce the length of the messages|model token limit"
    r"|input tokens exceed|payload size exceeds|prompt exceeds max|too many (input )?tokens(?!, please| per)"
)
_BAD_KEY = r"(invalid|incorrect)[ _]api[ _]key|api key not valid|pass a valid api key|api_key_invalid"
_NO_CREDIT = (
    r"insufficient[_ ](quota|balance|credit)|credit balance|reached your [\w ]*usage limits"
    r"|billing_hard_limit|budget[_ ](has been )?exceeded|(exceeded|crossed) ?budget"
    r"|spending limit|used all available credits|key limit exceeded"
)
_FLAGGED = (
    r"content[_ ](filter(?!_results)|policy)|invalid_prompt|requires moderation|flagged_input"
    r'|"filtered": *true|block_?reason|data_inspection_failed'
)
_NO_MODEL = (
    r"model_not_found|(invalid|unknown)[ _]model|not a valid model|model \S+ (not found|does not exist)"
)
_PASSING = r"overloaded|rate[ _]limit|server[ _]error|unavailable|timed? ?out|try again|temporar"
# Groq's error quotes the model, whose words say nothing about the account.
_QUOTED = re.compile(r'"failed_generation"\s*:\s*"(?:[^"\\]|\\.)*+')


def meaning(status: int, body: str, connection: Connection) -> NoVerdictError | BrokenRunError:
    """A fault of this item, or the end of the run, whose message never quotes the server."""

    own_words = _QUOTED.sub("", body)

    def says(pattern: str, *statuses: int) -> bool:
        return status in (200, 400, 422, *statuses) and bool(re.search(pattern, own_words, re.IGNORECASE))

    server, said = f"The server of the model {connection.model}", f"the server said (HTTP {status}): {body}"
    if status == 200 and not body.strip():
        return NoVerdictError(Fault.unavailable, "the server sent an empty reply (HTTP 200)")
    if status == 200 and not body.lstrip().startswith(("{", "[")):
        return NoVerdictError(Fault.unreadable, f"the reply is not JSON, so base_url may be wrong; {said}")
    # First, since such a body quotes the graded text, which may hold any of the other words.
    if says(_FLAGGED, 403):
        return NoVerdictError(Fault.refused, said)
    if status == 402 or says(_NO_CREDIT, 401, 403, 429):
        return BrokenRunError(
            f"{server} says that the account has no credit, or is at its budget or usage limit "
            f"(HTTP {status}). Add credit or raise the limit with the provider, and run the command again."
        )
    if status in (401, 403) or says(_BAD_KEY):
        if variable := connection.key_variable:
            return BrokenRunError(
                f"{server} rejected the key in {variable} (HTTP {status}). Set that environment variable to "
                "a valid key that may use this model."
            )
        return BrokenRunError(
            f"{server} wants a key (HTTP {status}), and none was sent. Put the key in an environment "
            "variable, and give that variable's name as the judge's api_key_env."
        )
    if status in (404, 405) or says(_NO_MODEL):
        return BrokenRunError(
            f"{server} knows no such model or path (HTTP {status}). Check the judge's `model` and "
            "`base_url`; an OpenAI-compatible base_url usually ends in /v1."
        )
    if status == 413 or says(_TOO_LONG, status):
        return NoVerdictError(Fault.too_long, said)
    if status in (408, 409, 429, 498) or status >= 500 or (status == 200 and says(_PASSING)):
        return NoVerdictError(Fault.unavailable, said)
    return NoVerdictError(Fault.unreadable if status == 200 else Fault.rejected, said)
