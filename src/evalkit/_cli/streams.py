"""Output whose reader may leave early, as `head` does, and which others may write to."""

import errno
import io
import os
from typing import Any, TextIO


class _Pipe(io.FileIO):
    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError as error:
            # Windows reports a closed pipe as EINVAL.
            if error.errno not in (errno.EPIPE, errno.EINVAL):
                raise
            return len(data)


def unbreakable(stream: TextIO) -> TextIO:
    """The stream, dropping what nobody reads. Rich and Typer would exit 1, which means "no"."""
    if stream.isatty():
        return stream
    pipe = io.BufferedWriter(_Pipe(stream.fileno(), "w", closefd=False))
    return io.TextIOWrapper(pipe, stream.encoding, line_buffering=True)


def reserved(stdout: TextIO) -> TextIO:
    """Standard output for us alone: what a subprocess or compiled code prints goes to standard error."""
    own = os.fdopen(os.dup(stdout.fileno()), "w", encoding=stdout.encoding, closefd=False)
    os.dup2(2, stdout.fileno())
    return unbreakable(own)
