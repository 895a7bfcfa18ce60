"""Append-only JSON Lines. The evidence is the set of lines, whatever their order or line ends.

Writers hold a lock; readers need none.
"""

import codecs
import json
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from evalkit._values.errors import DamagedEvidenceError
from evalkit._workspace.files import drafted, make_folder, move, sync_folder

Line = dict[str, Any]


def encode(lines: Iterable[Mapping[str, Any]]) -> bytes:
    dump = json.JSONEncoder(ensure_ascii=False, allow_nan=False).encode
    # Half of a surrogate pair, as a browser can send, becomes its JSON escape.
    return "".join(f"{dump(line)}\n" for line in lines).encode("utf-8", "backslashreplace")


def parse(text: bytes) -> Line | None:
    try:
        line = json.loads(text)
    except (ValueError, RecursionError):
        return None
    return line if isinstance(line, dict) else None


def _whole(data: bytes) -> bytes:
    """The data less a last line that a crash tore. Nobody was told that such a line was saved."""
    tail = data[data.rfind(b"\n") + 1 :]
    if not tail:
        return data
    return data + b"\n" if parse(tail) is not None else data[: -len(tail)]


def is_torn(data: bytes) -> bool:
    return bool(data[len(_whole(data)) :].strip())


def decode(data: bytes, name: str) -> Iterator[tuple[int, Line]]:
    """Each line with its number."""
    for number, text in enumerate(_whole(data.removeprefix(codecs.BOM_UTF8)).split(b"\n"), 1):
        if not text.strip():
            continue
        if (line := parse(text)) is None:
            raise DamagedEvidenceError(
                f"{name}, line {number}: this line is not a JSON object. If it is a git merge marker or a "
                "fragment left by a crash, delete that line alone. Otherwise restore the file from git."
            )
        yield number, line


def decode_trusted(data: bytes) -> Iterator[Line]:
    """The lines of a record's file, whose hash has been checked. Parsing many at once is quicker."""
    start = 0
    while start < len(data):
        end = data.find(b"\n", start + 2**20) + 1 or len(data)
        yield from json.loads(b"[%s]" % data[start:end].rstrip().replace(b"\n", b","))
        start = end


def contents(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return b""


def append(path: Path, data: bytes) -> None:
    """Add lines to one file. They are on disk when this returns, and absent if it raises."""
    make_folder(path.parent)
    with path.open("a+b", buffering=0) as file:
        end = file.seek(0, os.SEEK_END)
        file.seek(max(end - 1, 0))
        if end and file.read(1) != b"\n":
            file.seek(0)
            kept = len(_whole(file.read()))
            data, end = (b"\n" + data, end) if kept > end else (data, file.truncate(kept))
        try:
            while data:
                data = data[file.write(data) :]
            os.fsync(file.fileno())
        except OSError:
            file.truncate(end)
            raise
    if not end:
        sync_folder(path.parent)


def extend(additions: Mapping[Path, bytes], *, scratch: Path, journal: Path | None = None) -> None:
    """Add lines to files, each replaced whole.

    Several files cannot be replaced at one stroke, so all new lines go first to a `journal` that
    readers count as evidence too. From that moment they are all in; before it, none is.
    """
    with ExitStack() as stack:
        drafts = {
            path: stack.enter_context(drafted(_whole(contents(path)) + data, scratch))
            for path, data in additions.items()
        }
        if journal:
            move(stack.enter_context(drafted(b"".join(additions.values()), scratch)), journal)
        for path, draft in drafts.items():
            move(draft, path)
        if journal:
            journal.unlink()
