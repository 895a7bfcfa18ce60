"""Writes that survive a crash."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def write_synced(path: Path, data: bytes) -> None:
    with path.open("wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def sync_folder(folder: Path) -> None:
    """Make a new or renamed entry durable. Windows has no such call, and journals names itself."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def make_folder(folder: Path) -> None:
    if not folder.is_dir():
        make_folder(folder.parent)
        folder.mkdir(exist_ok=True)
        sync_folder(folder.parent)


def move(source: Path, target: Path) -> None:
    make_folder(target.parent)
    source.replace(target)
    sync_folder(target.parent)


@contextmanager
def drafted(data: bytes, scratch: Path) -> Iterator[Path]:
    """A complete file in the scratch folder, which `move` can put in place without needing room."""
    draft = scratch / f"{uuid.uuid4().hex}.draft"
    try:
        write_synced(draft, data)
        yield draft
    finally:
        draft.unlink(missing_ok=True)
