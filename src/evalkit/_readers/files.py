"""From a path to bytes, and from bytes to text."""

import gzip
import io
import os
import re
import sys
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import BinaryIO

from evalkit._readers import limits
from evalkit._values.errors import BadInputError

ZIP_MARK = b"PK\x03\x04"


def read_bytes(path: str | os.PathLike[str], name: str, limit: int) -> bytes:
    """The whole of a file or pipe, unpacked if it is gzip's; "-" is standard input."""
    try:
        size = 0 if path == "-" else Path(path).stat().st_size
        with nullcontext(sys.stdin.buffer) if path == "-" else Path(path).open("rb") as stream:
            data = _drained(stream, name, limit, size)
    except FileNotFoundError:
        raise BadInputError(f"{name}: there is no such file. Check the path.") from None
    except OSError as error:
        cause = f"cannot be read: {error.strerror}. Check its permissions, and close it in other programs"
        cause = "is a folder. Give the path of a file" if os.path.isdir(path) else cause  # noqa: PTH112
        raise BadInputError(f"{name} {cause}.") from None
    if not data.startswith(b"\x1f\x8b"):
        return data
    with unpacking(
        data, name, "a gzip file, though it starts like one. It may be cut off: compress the original again."
    ):
        return _drained(gzip.GzipFile(fileobj=io.BytesIO(data)), f"{name}, once unpacked,", limit)


def _drained(stream: BinaryIO | gzip.GzipFile, name: str, limit: int, size: int = 0) -> bytes:
    buffer = io.BytesIO()
    while size <= limit and buffer.write(stream.read(limits.MIB)):
        size = buffer.tell()
    if size > limit:
        raise BadInputError(f"{name} is over the limit of {limit // limits.MIB:,} MiB. Split the file.")
    return buffer.getvalue()


def decode(data: bytes, name: str) -> str:
    from charset_normalizer import from_bytes

    # With no sample to weigh, the first encoding that fits every byte wins: the one that a byte-order
    # mark names, then UTF-8, then Windows-1252. Weighing misreads UTF-8 that holds odd characters.
    match = from_bytes(
        data, steps=1, chunk_size=0, cp_isolation=["utf_8", "utf_16", "cp1252"], preemptive_behaviour=False
    ).best()
    if match is None or match.encoding == "cp1252":
        text = data.decode(errors="surrogateescape")
        if re.search("[^\0-\x7f\udc80-\udcff]", text) and (stray := re.search("[\udc80-\udcff]", text)):
            line = max(text.count(end, 0, stray.start()) for end in "\r\n") + 1
            raise BadInputError(
                f"{name}, line {line}: a byte here is not UTF-8, though other text in the file is. "
                "Find the garbled character on that line, type it again, and save the file as UTF-8."
            )
    if match is None:
        raise BadInputError(f"{name} is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8.")
    return str(match)


@contextmanager
def unpacking(data: bytes, name: str, if_damaged: str) -> Iterator[None]:
    """Guard another library's reader, whose errors are of any kind and may quote the file."""
    try:
        if data.startswith(ZIP_MARK):
            # A zip bomb is told by the sizes that it declares, which zipfile does not read past.
            size = sum(member.file_size for member in zipfile.ZipFile(io.BytesIO(data)).infolist())
            limit = min(limits.FILE_BYTES, max(limits.SMALL_ARCHIVE_BYTES, limits.UNPACKED_RATIO * len(data)))
            if size > limit:
                raise BadInputError(
                    f"{name} unpacks to {size // limits.MIB:,} MiB, over the limit of "
                    f"{limit // limits.MIB:,} MiB for an archive of its size. Save the table as CSV or JSON."
                )
        yield
    except (BadInputError, MemoryError):
        raise
    except Exception:
        raise BadInputError(f"{name} is damaged or is not {if_damaged}") from None
