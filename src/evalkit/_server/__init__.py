"""A Jupyter Server extension: the commands over HTTP, behind Jupyter's own authentication.

The workspace is found from the server's root folder upward. Nothing heavy loads before a request.
"""

import asyncio
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from jupyter_server.auth.decorator import authorized
from jupyter_server.base.handlers import APIHandler
from jupyter_server.serverapp import ServerApp
from jupyter_server.utils import url_path_join
from tornado import web
from tornado.iostream import StreamClosedError

import evalkit
from evalkit._values.errors import BadInputError, EvalkitError, UnknownRecordError

T = TypeVar("T")
_TEXTS = ("suite", "subject", "subject_kind", "revision", "base")
_TABLES = ("outputs", "verdicts")
_REQUIRED = {"suite", "subject", "outputs"}


class _Handler(APIHandler):
    auth_resource = "evalkit"

    async def call(self, command: Callable[[Path], T]) -> T:
        """Run a command on the workspace in a thread, so that the server goes on answering."""

        def work() -> T:
            from evalkit._workspace import Workspace

            return command(Workspace.above(Path(self.settings["server_root_dir"]).expanduser()).root)

        try:
            return await asyncio.to_thread(work)
        except EvalkitError as error:
            message, code = str(error), error.exit_code
            status = 404 if isinstance(error, UnknownRecordError) else 400 if code == 2 else 500
        except Exception as error:
            # Jupyter would log the exception, whose text might quote an output.
            message, code, status = (
                f"evalkit broke with {type(error).__name__}. To see why, run the same command in a terminal.",
                3,
                500,
            )
        self.set_status(status)
        raise web.Finish(json.dumps({"error": message, "exit_code": code}))

    async def answer(self, command: Callable[[Path], Any]) -> None:
        await self.finish(await self.call(lambda root: json.dumps(command(root).to_dict())))


class _Score(_Handler):
    @web.authenticated
    @authorized
    async def post(self, route: str) -> None:
        def score(root: Path) -> object:
            body = _request(self.request.body)
            if route == "runs" and "base" in body:
                raise BadInputError("Only a gate takes `base`. Leave it out, or post to /evalkit/gate.")
            if route == "runs":
                return evalkit.run(**body, workspace=root)
            return evalkit.gate(**body, notebook=False, workspace=root)

        await self.answer(score)


class _Record(_Handler):
    @web.authenticated
    @authorized
    async def get(self, record: str) -> None:
        await self.answer(lambda root: evalkit.show(record, workspace=root))


class _Scorecards(_Handler):
    @web.authenticated
    @authorized
    async def get(self) -> None:
        suite, subject = (self.get_query_argument(name, None) for name in ("suite", "subject"))
        await self.answer(lambda root: evalkit.scorecard(suite=suite, subject=subject, workspace=root))


class _Stream(_Handler):
    @web.authenticated
    @authorized
    async def get(self, record: str) -> None:
        def read(root: Path) -> Any:
            if (found := evalkit.show(record, workspace=root)).kind not in ("run", "gate"):
                raise UnknownRecordError(f"{found.id} is a {found.kind}, not a run or a gate.")
            return found

        run, last = await self.call(read), self.request.headers.get("Last-Event-ID", "")
        sent = int(last) if last.isdecimal() and len(last) < 12 else 0
        if sent > len(run.cases):
            # A browser's EventSource connects again whenever a stream ends, until it is told this.
            self.set_status(204)
            raise web.Finish
        numbered = "text/event-stream" in self.request.headers.get("Accept", "")

        def frame(number: int, event: str, data: object) -> str:
            return f"id: {number}\n" * numbered + f"event: {event}\ndata: {json.dumps(data)}\n\n"

        self.set_header("Content-Type", "text/event-stream")
        self.set_header("Cache-Control", "no-cache")
        try:
            for number, case in enumerate(run.cases[sent:], sent + 1):
                self.write(frame(number, "case", case._asdict()))
                if number % 500 == 1:
                    await self.flush()
                    await asyncio.sleep(0)
            await self.finish(
                frame(len(run.cases) + 1, "summary", run.to_dict()), set_content_type="text/event-stream"
            )
        except StreamClosedError:
            pass


def _request(data: bytes) -> dict[str, Any]:
    """The arguments in a request's body. Tables must be inline: a path would read the server's files."""
    from evalkit._readers.json_text import DECODER, explain

    try:
        body = DECODER.decode(data.decode())
    except UnicodeDecodeError:
        raise BadInputError("The body must be UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise BadInputError(f"The body {explain(error)}") from None
    if not isinstance(body, dict) or not _REQUIRED <= body.keys() <= {*_TEXTS, *_TABLES}:
        raise BadInputError(
            "The body must be a JSON object with the keys suite, subject and outputs. The only other keys "
            "allowed are subject_kind, revision, verdicts and, for a gate, base."
        )
    body = {name: value for name, value in body.items() if value is not None or name in _REQUIRED}
    for name, value in body.items():
        if name in _TEXTS and not isinstance(value, str):
            raise BadInputError(f"In the body, `{name}` must be a string.")
        if name in _TABLES and not (isinstance(value, list) and all(isinstance(row, dict) for row in value)):
            raise BadInputError(f"In the body, `{name}` must be a list of objects, each with a case_id.")
    return body


def _load_jupyter_server_extension(server: ServerApp) -> None:
    routes = {
        "(runs|gate)": _Score,
        "records/([^/]+)": _Record,
        "scorecards": _Scorecards,
        "runs/([^/]+)/stream": _Stream,
    }
    base = url_path_join(server.web_app.settings["base_url"], "evalkit")
    handlers = [(f"{base}/{route}", handler) for route, handler in routes.items()]
    server.web_app.add_handlers(".*$", handlers)  # type: ignore[no-untyped-call]
