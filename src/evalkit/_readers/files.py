"""From a path to bytes, and from bytes to text."""

import io
import os
import sys
import zipfile
from pathlib import Path
from typing import BinaryIO

from evalkit._errors import BadInputError
from evalkit._readers import limits

ZIP_MARK = b"PK\x03\x04"


def read_bytes(path: str | os.PathLike[str], name: str, limit: int) -> bytes:
    """The whole of a file or pipe; "-" is standard input."""
    try:
        if path == "-":
            return _read(sys.stdin.buffer, name, limit)
        if Path(path).is_dir():
            raise BadInputError(f"{name} is a folder. Name the file in it.")
        if Path(path).stat().st_size > limit:
            raise _too_large(name, limit)
        with Path(path).open("rb") as stream:
            return _read(stream, name, limit)
    except FileNotFoundError:
        raise BadInputError(f"{name}: there is no such file. Check the path.") from None
    except OSError as error:
        raise BadInputError(
            f"{name} cannot be read: {error.strerror}. Check the path, and close any program that holds it."
        ) from None


def decode(data: bytes, name: str) -> str:
    from charset_normalizer import from_bytes

    # With no sample to weigh, the first encoding that fits every byte wins: the one that a byte-order
    # mark names, then UTF-8, then Windows-1252. Weighing misreads UTF-8 that holds odd characters.
    match = from_bytes(
        data, steps=1, chunk_size=0, cp_isolation=["utf_8", "utf_16", "cp1252"], preemptive_behaviour=False
    ).best()
    if match is None:
        raise BadInputError(f"{name} is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8.")
    return str(match)


def check_archive(data: bytes, name: str) -> None:
    """Refuse a zip bomb by the sizes that it declares, which zipfile does not read past."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        size = sum(member.file_size for member in archive.infolist())
    limit = min(limits.FILE_BYTES, max(limits.SMALL_ARCHIVE_BYTES, limits.UNPACKED_RATIO * len(data)))
    if size > limit:
        raise BadInputError(
            f"{name} unpacks to {size // limits.MIB:,} MiB, over the limit of {limit // limits.MIB:,} MiB "
            "for an archive of its size. Save it as CSV or JSON."
        )


def _read(stream: BinaryIO, name: str, limit: int) -> bytes:
    buffer = io.BytesIO()
    while block := stream.read(limits.MIB):
        buffer.write(block)
        if buffer.tell() > limit:
            raise _too_large(name, limit)
    return buffer.getvalue()


def _too_large(name: str, limit: int) -> BadInputError:
    return BadInputError(f"{name} is over the limit of {limit // limits.MIB:,} MiB. Split it or trim it.")
