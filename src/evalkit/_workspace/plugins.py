"""Users' own functions, named `module:function`, and a hash of the source that they run."""

import ast
import importlib
import inspect
import pkgutil
import site
import sys
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import decode_source, resolve_name, spec_from_file_location
from pathlib import Path
from threading import RLock
from types import CodeType, ModuleType
from typing import Any, NamedTuple

from evalkit._values.digest import canonical, sha256
from evalkit._values.errors import BadInputError


class Plugin(NamedTuple):
    function: Callable[..., Any]
    source_sha256: str


class PluginError(BadInputError):
    """The message continues a sentence that starts with the plug-in's name, and has no full stop."""


class _Source(NamedTuple):
    path: Path
    text: str


Sources = dict[str, _Source]


def load(name: str, folder: Path) -> Plugin:
    """The function, installed or else in `folder`, as its source is now."""
    with _WORKSPACE.lock:
        _WORKSPACE.switch(folder, sources := sources_of(name, folder))
        function = resolve(name)
    return Plugin(function, hash_of(sources) or installed_hash(inspect.getmodule(function)))


def source_sha256(name: str, folder: Path) -> str:
    """The hash that `load` gives. A module in `folder` is read, but not run."""
    return hash_of(sources_of(name, folder)) or load(name, folder).source_sha256


@contextmanager
def apart(folder: Path, sources: Sources, own: dict[str, ModuleType]) -> Iterator[None]:
    """Have `own` stand in for the folder's modules, and keep in it those that are imported meanwhile."""

    def local() -> dict[str, ModuleType]:
        modules, beside = dict(sys.modules), {path.stem for path in folder.glob("*")} - {"__main__"}
        tops = {name.partition(".")[0] for name in sources}
        tops |= {name for name in beside & modules.keys() if _lies_in(folder, modules[name])}
        return {name: module for name, module in modules.items() if name.partition(".")[0] in tops}

    with _WORKSPACE.lock:
        _WORKSPACE.switch(folder, sources)
        others = {name: sys.modules.pop(name) for name in local()}
        sys.modules.update(own)
        try:
            yield
        finally:
            own |= local()
            sys.modules.update({name: x for name, x in others.items() if name.partition(".")[0] not in own})
            _WORKSPACE.lent = True


def _lies_in(folder: Path, module: ModuleType) -> bool:
    places = getattr(module, "__path__", None) or [getattr(module, "__file__", None) or ""]
    return any(Path(place).parent == folder for place in places)


@contextmanager
def _importing() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        raise
    except BaseException as error:  # A script may call sys.exit.
        way_out = "Correct the name or the module's code"
        if isinstance(error, ModuleNotFoundError):
            way_out = "Install that module, or put its .py file in the workspace's top folder"
        raise PluginError(f"cannot be imported ({type(error).__name__}: {error}). {way_out}") from None


def resolve(name: str) -> Callable[..., Any]:
    with _importing():
        function: object = pkgutil.resolve_name(name)
    if not callable(function):
        raise PluginError("is not a function. Name a function, written module:function")
    return function


def hash_of(sources: Sources) -> str | None:
    return sha256(canonical({module: source.text for module, source in sources.items()})) if sources else None


@cache  # Python imports it once, so later edits are not what runs.
def installed_hash(module: ModuleType | None) -> str:
    with suppress(OSError, TypeError):  # A compiled module has no source.
        return sha256(inspect.getsource(module))  # type: ignore[arg-type]
    return sha256("")


@_importing()
def sources_of(name: str, folder: Path) -> Sources:
    """The named module, and all in `folder` that its import statements lead to, even inside a function."""
    found: Sources = {}
    wanted = [name.partition(":")[0]]
    while wanted:
        module = wanted.pop()
        if not module or module in found:
            continue
        wanted.append(module.rpartition(".")[0])
        if path := _file(module, folder):
            # This also gives a checkout with Windows line ends the same hash.
            found[module] = source = _Source(path, decode_source(path.read_bytes()))
            wanted += _imports(source, module if path.stem == "__init__" else module.rpartition(".")[0])
    return found


def _file(module: str, folder: Path) -> Path | None:
    parts = module.split(".")
    stem = folder.joinpath(*parts)
    for path in (stem / "__init__.py", stem.with_name(f"{stem.name}.py")):
        if path.is_file() and not _is_installed(parts[0]):
            return path
    return None


def _is_installed(name: str) -> bool:
    # Not sys.path, which may hold the current folder, and so another workspace.
    return name in sys.stdlib_module_names or bool(PathFinder.find_spec(name, site.getsitepackages()))


def _imports(source: _Source, package: str) -> Iterator[str]:
    for node in ast.walk(ast.parse(source.text, source.path.name)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            parent = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{parent}.{alias.name}" for alias in node.names)


class _Loader(SourceFileLoader):
    """Runs the text that was hashed. Bytecode misses an edit of the same size within one second."""

    def get_code(self, fullname: str) -> CodeType:
        return compile(_WORKSPACE.sources[fullname].text, self.path, "exec", dont_inherit=True)


class _Finder:
    """Serves the modules of one workspace at a time."""

    def __init__(self) -> None:
        self.lock = RLock()
        self.folder: str | None = None
        self.sources: Sources = {}
        # Whether the modules in place are a judge's own, which no other plug-in may use.
        self.lent = False

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        if source := self.sources.get(name):
            return spec_from_file_location(name, source.path, loader=_Loader(name, str(source.path)))
        return None

    def switch(self, folder: Path, sources: Sources) -> None:
        """Forget what was imported from another workspace, or from sources that have changed since."""
        edited = any(self.sources.get(name, source) != source for name, source in sources.items())
        deleted = not all(source.path.is_file() for source in self.sources.values())
        if edited or deleted or self.lent or str(folder) != self.folder:
            _forget(self.sources)
            self.sources, self.lent = {}, False
        # Whoever else imported these may have had other files, or older ones.
        _forget(sources.keys() - self.sources.keys())
        self.sources |= sources
        # The folder stays on the path, for what a plug-in imports by a computed name.
        if self.folder in sys.path:
            del sys.path[-1 - sys.path[::-1].index(self.folder)]
        self.folder = str(folder)
        sys.path.append(self.folder)
        if self not in sys.meta_path:
            sys.meta_path.insert(0, self)
        importlib.invalidate_caches()


def _forget(names: Collection[str]) -> None:
    """These modules and their submodules, which a new copy of a package would lack as attributes."""
    inside = tuple(f"{name}." for name in names)
    gone = [name for name in [*sys.modules] if name in names or name.startswith(inside)]
    for name in gone:
        del sys.modules[name]
    # `from package import module` looks at the package's attribute first.
    for package, _, child in (name.rpartition(".") for name in gone):
        if package in sys.modules:
            vars(sys.modules[package]).pop(child, None)


_WORKSPACE = _Finder()
