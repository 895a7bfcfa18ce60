"""The web server: one page, which holds nothing of the study, and one route for that page's requests."""

import asyncio
import base64
import hashlib
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any
from urllib.parse import unquote, urlsplit

from pydantic import ValidationError
from tornado.httpserver import HTTPServer
from tornado.web import Application, HTTPError, RequestHandler

from evalkit._labelling import page
from evalkit._labelling.content import Request
from evalkit._labelling.ports import LOOPBACK, listening
from evalkit._labelling.share.address import Address
from evalkit._labelling.share.links import Links
from evalkit._labelling.share.office import Office

MOST_BYTES = 2**20
# In a second: from one link, and from all who show none.
MOST_REQUESTS, MOST_STRANGERS = 40, 400

_SCRIPT = page.script("link")
_PAGE = (
    '<!doctype html><html lang="en" class="ek-page"><meta charset="utf-8"><title>Labelling</title>'
    '<meta name="viewport" content="width=device-width, initial-scale=1, interactive-widget=resizes-content">'
    f'<style>{page.STYLE}</style><script type="module">{_SCRIPT}</script></html>'
)
_SCRIPT_HASH, _STYLE_HASH = (
    base64.b64encode(hashlib.sha256(x.encode()).digest()).decode() for x in (_SCRIPT, page.STYLE)
)
_HEADERS = {
    "Content-Security-Policy": f"default-src 'none'; script-src 'sha256-{_SCRIPT_HASH}'; "
    f"style-src 'sha256-{_STYLE_HASH}'; connect-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'; require-trusted-types-for 'script'",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
    "Server": "evalkit",
}
_REFUSALS = {
    403: "This link is wrong.",
    421: "The server does not answer at this address. Its owner can name the address with --url.",
}


class _Rate:
    def __init__(self) -> None:
        self._second, self._counts = 0, Counter[str | None]()

    def allows(self, name: str | None) -> bool:
        if self._second != (second := int(time.monotonic())):
            self._second, self._counts = second, Counter()
        self._counts[name] += 1
        return self._counts[name] <= (MOST_REQUESTS if name else MOST_STRANGERS)


class _Handler(RequestHandler):
    def initialize(self, office: Office, links: Links, address: Address, rate: _Rate) -> None:
        self._office, self._links, self._address, self._rate = office, links, address, rate

    def set_default_headers(self) -> None:
        for name, value in _HEADERS.items():
            self.set_header(name, value)

    def prepare(self) -> None:
        request, public = self.request, urlsplit(self._address.public())
        # A proxy may pass on the public name or the one that it calls, and may cut off the path or not.
        hosts = (public.hostname, self._address.host, LOOPBACK, "localhost")
        origins = (None, f"{public.scheme}://{public.netloc}", f"{request.protocol}://{request.host}")
        if request.host_name.strip("[]") not in hosts or request.headers.get("Origin") not in origins:
            raise HTTPError(421)
        if unquote(request.path).rstrip("/") not in ("", unquote(public.path).rstrip("/")):
            raise HTTPError(404)
        self._name = self._links.owner(request.headers.get("Evalkit-Link", ""))
        if not self._rate.allows(self._name):
            raise HTTPError(429)

    def get(self) -> None:
        self.write(_PAGE)

    def post(self) -> None:
        if self._name is None:
            raise HTTPError(403)
        try:
            request = Request.model_validate_json(self.request.body)
        except ValidationError:
            raise HTTPError(400) from None
        if not (reply := self._office.reply(self._name, request)):
            raise HTTPError(403)
        self.set_header("Content-Type", "application/json")
        self.write(reply.model_dump_json())

    def write_error(self, status_code: int, **_: Any) -> None:
        self.set_header("Content-Type", "text/plain")
        self.finish(_REFUSALS.get(status_code, self._reason))


@contextmanager
def serving(office: Office, links: Links, address: Address) -> Iterator[None]:
    """On a thread of its own, since the caller may be a notebook, which has an event loop running."""
    shared = {"office": office, "links": links, "address": address, "rate": _Rate()}
    application = Application([(".*", _Handler, shared)], log_function=lambda _: None)
    server = HTTPServer(
        application,
        ssl_options=address.tls(),
        max_body_size=MOST_BYTES,
        body_timeout=60,
        idle_connection_timeout=120,
    )
    stop = asyncio.Event()

    async def serve() -> None:
        server.add_socket(listener)
        await stop.wait()
        server.stop()
        await server.close_all_connections()

    with listening(address.host, address.port or 0) as listener, closing(asyncio.SelectorEventLoop()) as loop:
        listener.setblocking(False)
        thread = threading.Thread(target=loop.run_until_complete, args=[serve()], daemon=True)
        thread.start()
        try:
            yield
        finally:
            loop.call_soon_threadsafe(stop.set)
            thread.join()
