"""Writes that survive a crash."""

import os
import shutil
import sys
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

STAGED = "staged"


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
    with drafting(scratch):
        try:
            write_synced(draft, data)
            yield draft
        finally:
            draft.unlink(missing_ok=True)


@contextmanager
def drafting(scratch: Path) -> Iterator[None]:
    """Clear away the drafts of killed commands, and keep others from clearing those made inside."""
    if sys.platform == "win32":
        _clear(scratch, older_than=time.time() - 24 * 3600)
        yield
        return
    import fcntl

    # Writers share this lock, so whoever gets it alone knows that no draft has a living owner.
    with (scratch / "drafts.lock").open("a+") as lock:
        with suppress(OSError):
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            _clear(scratch, older_than=float("inf"))
        with suppress(OSError):
            fcntl.flock(lock, fcntl.LOCK_SH)
        yield


def _clear(scratch: Path, older_than: float) -> None:
    for draft in [*scratch.glob("*.draft"), *scratch.glob(f"{STAGED}/*")]:
        with suppress(OSError):
            if draft.stat().st_mtime < older_than:
                shutil.rmtree(draft) if draft.is_dir() else draft.unlink()
