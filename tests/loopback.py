"""A server on 127.0.0.1 that speaks OpenAI's and Anthropic's APIs, and answers as a test scripts it.

    with Loopback(lambda prompt: verdict("4" in shown(prompt))) as server:
        settings = server.settings("anthropic")   # or server.toml("strict"), for judges.toml
        ...
        assert server.calls == 2

The script gets the system and user text, joined. It returns a reply's text, a Say or an Error.
"""

import json
import re
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from evalkit._judges import JudgeSettings

STOPS = {  # OpenAI's word, then Anthropic's
    "done": ("stop", "end_turn"),
    "cut_off": ("length", "max_tokens"),
    "refused": ("content_filter", "refusal"),
    "tool": ("tool_calls", "tool_use"),
}


@dataclass
class Say:
    """A reply. `stop` is a key of STOPS, or is sent as it is."""

    text: str | None
    stop: str | None = "done"
    model: str | None = None
    delay: float = 0
    input_tokens: int = 100
    output_tokens: int = 20


@dataclass
class Error:
    """An HTTP error, or with `raw` any body at all."""

    status: int
    message: str = "error"
    headers: dict = field(default_factory=dict)
    raw: str | None = None


@dataclass
class Request:
    path: str
    headers: dict
    body: dict
    prompt: str


def verdict(passed, score=None, *, reason="Decided by the script.", analysis="Weighed by the script."):
    score = float(passed) if score is None else score
    return json.dumps({"analysis": analysis, "reason": reason, "pass": passed, "score": score})


def choice(winner):
    """A pairwise reply: "first", "second" or "tie"."""
    return json.dumps({"analysis": "Weighed by the script.", "reason": "Scripted.", "winner": winner})


def rating(point, *, reason="Scripted."):
    """A reply on an ordinal scale."""
    return json.dumps({"analysis": "Weighed by the script.", "reason": reason, "rating": point})


def shown(prompt, block="output"):
    """One block of a prompt: output, input, reference, first-output or second-output."""
    return re.search(rf"<({block}-[0-9a-f]{{16}})>\n(.*)\n</\1>", prompt, re.DOTALL)[2]


def in_turn(*replies):
    """A script that gives each reply once, and then the last one for good."""
    remaining = list(replies)
    return lambda prompt: remaining.pop(0) if len(remaining) > 1 else remaining[0]


class Loopback(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, script=lambda prompt: verdict(True)):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script = script
        self.requests = []
        self.closing = threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.closing.set()
        self.shutdown()
        self.server_close()

    @property
    def calls(self):
        return len(self.requests)

    def base_url(self, provider="openai"):
        return f"http://127.0.0.1:{self.server_port}" + ("/v1" if provider == "openai" else "")

    def keys(self, provider="openai", **changes):
        """A judge at this server that needs no key. A key given as None is left out."""
        keys = {"provider": provider, "model": "judge-1", "rubric": "Pass only a correct answer."}
        keys |= {"base_url": self.base_url(provider), "api_key_env": "", **changes}
        return {name: value for name, value in keys.items() if value is not None}

    def settings(self, provider="openai", **changes):
        return JudgeSettings(**self.keys(provider, **changes))

    def toml(self, name, provider="openai", **changes):
        lines = [f"{key} = {json.dumps(value)}\n" for key, value in self.keys(provider, **changes).items()]
        return f"[{name}]\n" + "".join(lines)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError):  # A client that timed out has hung up.
            super().handle()

    def log_message(self, *arguments):
        pass

    def do_POST(self):
        length = int(self.headers["Content-Length"])
        content = self.rfile.read(length)
        if len(content) < length or self.server.closing.is_set():
            raise ConnectionAbortedError
        body = json.loads(content)
        texts = [body.get("system"), *(message["content"] for message in body["messages"])]
        prompt = "\n\n".join(filter(None, texts))
        headers = {name.lower(): value for name, value in self.headers.items()}
        self.server.requests.append(Request(self.path, headers, body, prompt))
        shape = {"/v1/chat/completions": _completion, "/v1/messages": _message}.get(
            self.path.partition("?")[0]
        )
        reply = self.server.script(prompt) if shape else Error(404, "no such path")
        if isinstance(reply, Error):
            error = {"type": "error", "error": {"type": "api_error", "message": reply.message}}
            self._send(reply.status, json.dumps(error) if reply.raw is None else reply.raw, reply.headers)
        else:
            say = reply if isinstance(reply, Say) else Say(reply)
            self.server.closing.wait(say.delay)
            self._send(200, json.dumps({"id": "1", "model": say.model or body["model"], **shape(say)}), {})

    def _send(self, status, text, headers):
        content = text.encode()
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", **headers}.items():
            self.send_header(name, value)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)


def _completion(say):
    stop = STOPS[say.stop][0] if say.stop in STOPS else say.stop
    return {
        "object": "chat.completion",
        "created": 0,
        "choices": [
            {"index": 0, "finish_reason": stop, "message": {"role": "assistant", "content": say.text}}
        ],
        "usage": {
            "prompt_tokens": say.input_tokens,
            "completion_tokens": say.output_tokens,
            "total_tokens": say.input_tokens + say.output_tokens,
        },
    }


def _message(say):
    return {
        "type": "message",
        "role": "assistant",
        "content": [] if say.text is None else [{"type": "text", "text": say.text}],
        "stop_reason": STOPS[say.stop][1] if say.stop in STOPS else say.stop,
        "usage": {"input_tokens": say.input_tokens, "output_tokens": say.output_tokens},
    }
