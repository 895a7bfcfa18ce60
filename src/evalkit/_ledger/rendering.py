"""A record's report. It shows the id, so it is sealed afterwards; and no decision rests on it."""

import json
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from evalkit._ledger import folder as layout
from evalkit._ledger import notebooks

# Given a record's id, returns the files that show it: the executed notebook and the HTML.
Render = Callable[[str], Mapping[str, bytes]]


def rendered(record: str, render: Render) -> dict[str, bytes]:
    """The report's files, and last their seal."""
    files = {
        name: notebooks.plain(data) if name == layout.NOTEBOOK else data
        for name, data in render(record).items()
    }
    hashes = {name: layout.file_hash(data) for name, data in files.items()}
    return files | {layout.RENDERING: _seal(record, hashes)}


def files_in(folder: Path) -> dict[str, bytes]:
    return {name: (folder / name).read_bytes() for name in layout.RENDERED if (folder / name).is_file()}


def damage(record: str, files: Mapping[str, bytes]) -> Iterator[str]:
    """How a report's files differ from their seal."""
    seal = files.get(layout.RENDERING, _seal(record, {}))
    try:
        hashes = dict(json.loads(seal)["files"])
        whole = layout.file_hash(_seal(record, hashes)) == layout.file_hash(seal)
    except (ValueError, KeyError, TypeError, RecursionError):
        whole = False
    if whole:
        yield from layout.differences({k: v for k, v in files.items() if k != layout.RENDERING}, hashes)
    else:
        yield f"{layout.RENDERING} was edited"


def _seal(record: str, hashes: Mapping[str, str]) -> bytes:
    return layout.as_file({"format": layout.FORMAT, "record": record, "files": dict(hashes)})
