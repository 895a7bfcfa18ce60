"""Taking a port, and waiting there for Ctrl-C."""

import os
import signal
import socket
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress

from evalkit._values.errors import BadInputError

LOOPBACK = "127.0.0.1"


def listening(host: str, port: int) -> socket.socket:
    if not 0 < port < 2**16:
        raise BadInputError(f"--port is {port}. Give a number from 1 to 65535, or leave it out.")
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        cause = os.strerror(error.errno).lower() if error.errno and error.errno > 0 else "no such address"
        raise BadInputError(
            f"Port {port} of {host} cannot be used: {cause}. If this command is already running in another "
            "terminal, keep using it there. Otherwise choose another --port or --host."
        ) from None


def wait_for_interrupt(news: str, ended: Callable[[], bool] = lambda: False) -> None:
    """Ctrl-C is caught, since a program that a script starts with & inherits ignoring it."""
    caught: list[int] = []
    with ExitStack() as stack, suppress(KeyboardInterrupt):
        with suppress(ValueError):  # Only the main thread gets signals.
            before = signal.signal(signal.SIGINT, lambda number, _: caught.append(number))
            stack.callback(signal.signal, signal.SIGINT, before)
        print(news, file=sys.stderr, flush=True)
        while not caught and not ended():
            time.sleep(0.2)
