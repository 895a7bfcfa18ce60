"""The files of the workspace that a python judge reads, since its verdicts depend on them.

Python's audit events tell of each file that is opened. Asking whether a file exists raises no event, and
is all that pandas does before compiled code reads a Parquet file. So `os.stat` is watched too.
"""

import os
import sys
import threading
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from importlib.util import source_from_cache
from pathlib import Path
from stat import S_ISREG
from traceback import walk_stack
from typing import Any
from urllib.parse import unquote
from weakref import WeakKeyDictionary

from evalkit._ledger.folder import file_hash

_EVALKIT = Path(__file__).resolve().parents[1]
# A .env file holds keys, and CI has none.
_NOT_DATA = frozenset({".evalkit", ".git", ".env", "__pycache__", "site-packages"})
# They list the folders of sys.path in search of a module.
_SEARCHERS = ("importlib", "pkgutil", "pkg_resources")
_EVENTS = {"open", "stat", "sqlite3.connect", "subprocess.Popen"}
_EVENTS |= {"os.listdir", "os.scandir", "os.mkdir", "os.rename"}
_CHANGED = "changed while it was being read"

# None while a file is being hashed.
_READER: ContextVar["Reads | None"] = ContextVar("reader")
_STARTED_BY: WeakKeyDictionary[threading.Thread, "Reads"] = WeakKeyDictionary()
_RUNNING: list["Reads"] = []
_stat = os.stat


def file_hashes(root: Path, names: Iterable[str]) -> dict[str, str]:
    """A hash of each file as it is now, line ends aside, or of the names in a folder; "" if it is absent."""
    return {name: _hash(root / name) for name in names}


def _hash(path: Path) -> str:
    with suppress(OSError):
        if path.is_dir():
            names = sorted(
                one.name for one in path.iterdir() if not one.name.startswith((".", "__pycache__"))
            )
            return file_hash(ascii(names).encode())
        if path.is_file():
            # SQLite keeps its newest rows in a second file.
            parts = (path, Path(f"{path}-wal"))
            return file_hash(b"".join(part.read_bytes() for part in parts if part.is_file()))
    return ""


def _stamp(path: Path) -> tuple[int, ...]:
    with suppress(OSError):
        return (found := _stat(path)).st_mtime_ns, found.st_size
    return ()


class Reads:
    """`files` has the hash of each file when it was first read, by its path within `root`.

    `own` are those of them that the judge itself went on to change, such as a cache.
    """

    def __init__(self, root: Path, modules: Collection[Path] = ()) -> None:
        self._root, self._modules = root, modules
        self.files: dict[str, str] = {}
        self.own: set[str] = set()
        self._stamps: dict[str, tuple[int, ...]] = {}
        self._writable: set[str] = set()
        self._opened: set[str] = set()
        self.bystanders: set[threading.Thread] = set()

    @property
    def data(self) -> dict[str, str]:
        return {name: hashed for name, hashed in sorted(self.files.copy().items()) if name not in self.own}

    def is_stale(self) -> bool:
        return file_hashes(self._root, [*self.files]) != self.files

    @contextmanager
    def noted(self, *, importing: bool = False) -> Iterator[None]:
        """Note what this thread opens, and any that it starts. What an import writes and reads is data."""
        _listen()
        self._stamps = {name: _stamp(self._root / name) for name in [*self._stamps]}
        token, before, os.stat = _READER.set(self), os.stat, _watched_stat
        self.bystanders = {*threading.enumerate()}
        _RUNNING.append(self)
        try:
            yield
        finally:
            os.stat = before
            _STARTED_BY.update(dict.fromkeys({*threading.enumerate()} - self.bystanders, self))
            _RUNNING.pop()
            _READER.reset(token)
            for name in self._writable & {*self.files}:
                if not (now := _stamp(self._root / name)) or now != self._stamps[name]:
                    self.files[name] = _hash(self._root / name)
                    self.own.update([] if importing else [name])

    def note(self, path: Path, reads: bool | None, writes: bool) -> None:
        """`reads` is None for a file that is only looked for. Raises ValueError outside the workspace."""
        within = (path if path.is_relative_to(self._root) else path.resolve()).relative_to(self._root)
        installed = any(_stamp(self._root / folder / "pyvenv.cfg") for folder in within.parents[:-1])
        if installed or path in self._modules or path.is_relative_to(_EVALKIT) or _NOT_DATA & {*within.parts}:
            return
        name, stamp = within.as_posix(), _stamp(path)
        touched = self._stamps.setdefault(name, stamp) != stamp and name not in self._writable
        if writes:
            self._writable.add(name)
        if reads:
            self._opened.add(name)
        if name in self._writable and name not in self._opened:
            self.files.pop(name, None)
        elif touched or name not in self.files:
            now = _hash(path)
            self.files[name] = now if self.files.get(name, now) == now else _CHANGED


def _paths(event: str, args: tuple[Any, ...], caller: str) -> list[tuple[Any, bool | None, bool]]:
    """Each path in an audit event, whether it is read, and whether it may be written."""
    if event == "open":
        access, path = args[2] & (os.O_WRONLY | os.O_RDWR), os.fsdecode(args[0])
        # A module that is not in the identity is data, and Python may open only its bytecode.
        path = source_from_cache(path) if path.endswith(".pyc") else path
        return [] if caller == "tokenize" else [(path, access != os.O_WRONLY, bool(access))]
    if event == "sqlite3.connect":
        path, _, options = os.fsdecode(args[0]).partition("?")
        path = unquote(path.removeprefix("file:").removeprefix("//")) if path.startswith("file:") else path
        return [] if path in ("", ":memory:") else [(path, True, "mode=ro" not in options)]
    if event == "subprocess.Popen":
        words = [word for arg in map(os.fsdecode, args[1]) for word in (arg, *arg.split())]
        paths = [Path(args[2] or "", word) for word in words]
        return [(path, True, True) for path in filter(os.path.isfile, paths)]
    if event in ("os.mkdir", "os.rename"):
        return [(args[event == "os.rename"], False, True)]
    return [] if caller.startswith(_SEARCHERS) else [(args[0] or ".", event != "stat" or None, False)]


def _starter() -> Reads | None:
    """The judge that started this thread, unless the thread does evalkit's own work."""
    thread = threading.current_thread()
    found = _STARTED_BY.get(thread) or next((one for one in _RUNNING if thread not in one.bystanders), None)
    modules = (frame.f_globals.get("__name__", "") for frame, _ in walk_stack(sys._getframe()))
    return found if found and not any(m.startswith("evalkit.") and m != __name__ for m in modules) else None


def _hear(event: str, args: tuple[Any, ...]) -> None:
    if event not in _EVENTS or not (reader := _READER.get(_starter())):
        return
    token = _READER.set(None)
    with suppress(Exception):  # It would come out of the judge's own call.
        for given, reads, writes in _paths(event, args, sys._getframe(1).f_globals.get("__name__", "")):
            # A pool's thread may have been started by another judge than the one that it now serves.
            for one in _RUNNING or [reader]:
                with suppress(ValueError):
                    one.note(Path(os.path.abspath(os.fsdecode(given))), reads, writes)  # noqa: PTH100
    _READER.reset(token)


def _watched_stat(path: Any, **options: Any) -> os.stat_result:
    found = None
    try:
        return (found := _stat(path, **options))
    finally:
        # A traceback looks at every module's source.
        if found is None or (S_ISREG(found.st_mode) and not str(path).endswith(".py")):
            _hear("stat", (path,))


@cache
def _listen() -> None:
    sys.addaudithook(_hear)
    os.supports_follow_symlinks.add(_watched_stat)  # shutil looks for os.stat there.
