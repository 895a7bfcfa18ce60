"""Where the server listens, and the address that its links have."""

import socket
import ssl
from ipaddress import ip_address
from typing import NamedTuple
from urllib.parse import urlsplit

from evalkit._labelling.ports import LOOPBACK
from evalkit._values.errors import BadInputError
from evalkit._workspace import Location


class Address(NamedTuple):
    """As the command was given it."""

    host: str = LOOPBACK
    port: int | None = None
    url: str | None = None
    certfile: Location | None = None
    keyfile: Location | None = None

    def public(self) -> str:
        """What a link starts with. Beyond this machine it must be encrypted, since the link is a secret."""
        name = socket.gethostname() if self.host in ("", "0.0.0.0", "::") else self.host
        own = f"http{'s' * bool(self.certfile)}://{f'[{name}]' if ':' in name else name}:{self.port}"
        try:
            url = urlsplit(self.url or own)
            usable = url.scheme in ("http", "https") and url.hostname and url.port != 0
        except ValueError:
            usable = False
        if not usable or url.query or url.fragment or url.username:
            raise BadInputError(
                f'"{self.url or own}" cannot be the address of the links. Give --url the address that people '
                "will open, such as https://example.com/labels."
            )
        if url.scheme == "http" and not (is_loopback(self.host) and is_loopback(url.hostname or "")):
            raise BadInputError(
                "Other machines could reach this address, and over plain HTTP anyone on the network could "
                "read the links and the items. Give --certfile and --keyfile, or put a proxy or tunnel in "
                "front and give its https address as --url."
            )
        place = url.netloc.lower().removesuffix(":443" if url.scheme == "https" else ":80")
        return f"{url.scheme}://{place}{url.path.rstrip('/')}/"

    def tls(self) -> ssl.SSLContext | None:
        if not (self.certfile or self.keyfile):
            return None
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        try:
            context.load_cert_chain(self.certfile or "", self.keyfile)
        except OSError as error:
            is_read = isinstance(error, ssl.SSLError)
            cause = "the files are not a certificate and the key that fits it" if is_read else error.strerror
            raise BadInputError(
                f"The certificate cannot be used: {cause}. Give --certfile a certificate and --keyfile its "
                "private key, both as PEM files."
            ) from None
        return context


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
