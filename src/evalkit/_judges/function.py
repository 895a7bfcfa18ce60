"""A python judge's function: imported for that judge alone, and again when a file that it read changes.

Two judges never share a module, or one could use what the other had read and remembered.
"""

import inspect
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from pathlib import Path
from threading import current_thread
from types import ModuleType
from typing import Any

from evalkit._judges.reads import Reads
from evalkit._values.errors import BadInputError
from evalkit._workspace import plugins
from evalkit._workspace.stopping import within

_IMPORT_SECONDS = 600


class Function:
    """With no `sources`, it is installed, or else it is `given` itself, and what it reads is not noted."""

    def __init__(
        self, name: str, folder: Path, sources: plugins.Sources, given: Callable[..., Any] | None = None
    ) -> None:
        self.folder, self._name, self._sources, self._given = folder, name, sources, given
        self._start()

    def _start(self) -> None:
        self.reads = Reads(self.folder, {source.path for source in self._sources.values()})
        self._modules: dict[str, ModuleType] = {}
        self._thread = current_thread()

    def refresh(self) -> None:
        """Forget the import if a file has changed. What it opened may also be tied to its thread."""
        if self.reads.is_stale() or (self._sources and self._thread is not current_thread()):
            if not self._sources and (module := self._name.partition(":")[0]) != "__main__":
                sys.modules.pop(module, None)
            self._start()

    @cached_property
    def source_sha256(self) -> str:
        if hashed := plugins.hash_of(self._sources):
            return hashed
        with self.imported() as function:
            return plugins.installed_hash(inspect.getmodule(function))

    @contextmanager
    def imported(self) -> Iterator[Callable[..., Any]]:
        if self._given:
            yield self._given
            return
        with plugins.apart(self.folder, self._sources, self._modules):
            with self.reads.noted(importing=True):
                function = within(_IMPORT_SECONDS, partial(plugins.resolve, self._name))
            if isinstance(function, BaseException):
                raise unusable(self._name, function)
            with self.reads.noted():
                yield function


def unusable(name: str, cause: object) -> BadInputError:
    return BadInputError(f'The judge\'s function "{name}" {cause}.')


_KNOWN: dict[tuple[str, Path, str | None], Function] = {}


def function_named(name: str, folder: Path) -> Function:
    """As its source is now. While that is the same, so is the import."""
    try:
        sources = plugins.sources_of(name, folder := folder.resolve())
    except plugins.PluginError as error:
        raise unusable(name, error) from None
    return _KNOWN.setdefault((name, folder, plugins.hash_of(sources)), Function(name, folder, sources))
