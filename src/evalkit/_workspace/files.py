"""Writes that survive a crash."""

import os
import shutil
import sys
import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from evalkit._values.errors import BadInputError

STAGED = "staged"
_MOVED = ContextVar[list[Path]]("moved")


@contextmanager
def noting_moves() -> Iterator[list[Path]]:
    """A list that gains each file or record which is put in place inside."""
    token = _MOVED.set([])
    try:
        yield _MOVED.get()
    finally:
        _MOVED.reset(token)


def require_expendable(target: str | os.PathLike[str] | None, inputs: Iterable[object]) -> None:
    """Refuse to write an export over one of the command's `inputs`, or over a workspace's evidence."""
    if not target or not Path(target).is_file():
        return
    path = Path(target).resolve()
    # Unlike Path.is_file, isfile takes any text, however long.
    read = (x for x in inputs if isinstance(x, str | os.PathLike) and os.path.isfile(x))  # noqa: PTH113
    if (stored := _is_evidence(path)) or any(map(path.samefile, read)):
        what = "is part of the workspace's stored evidence" if stored else "is also this command's input"
        raise BadInputError(f"{target} {what}, and writing to it would destroy it. Name another file.")


def _is_evidence(path: Path) -> bool:
    if path.parent.parent.name == "reports":
        return path.with_name("record.json").exists()
    folders = (folder for folder in path.parents if folder.name in ("labels", "protocols"))
    return path.suffix in (".jsonl", ".toml") and any(x.with_name("protocols").is_dir() for x in folders)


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
    _MOVED.get([]).append(target)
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
