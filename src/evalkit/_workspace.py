"""Where things lie in a workspace."""

import os
import re
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from evalkit._errors import BadInputError
from evalkit._wording import some

Location = str | os.PathLike[str]

_NAME = re.compile(r"\w([\w.@+ -]{0,62}\w)?")
_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)


def checked_name(what: str, name: str) -> str:
    """A name that is safe as a file name on every system, and so cannot leave the workspace."""
    if not _NAME.fullmatch(name) or _WINDOWS_DEVICE.fullmatch(name):
        raise BadInputError(
            f'"{name[:80]}" cannot name {what}. Use up to 64 letters and digits, with spaces or '
            ". _ - + @ between them; it is a name, not a path."
        )
    return name


@dataclass(frozen=True)
class Workspace:
    """A folder with `protocols/`."""

    root: Path

    @classmethod
    def find(cls, folder: Location | None = None) -> Self:
        """The given folder, or the nearest workspace from the current folder upward."""
        start = Path(folder or ".").resolve()
        for candidate in [start] if folder else [start, *start.parents]:
            if (candidate / "protocols").is_dir():
                return cls(candidate)
        where = f"in {folder}" if folder else "here or in any folder above"
        raise BadInputError(
            f"There is no protocols/ folder {where}. Start a workspace with `evalkit init` or "
            "`evalkit demo`, or name one with --workspace."
        )

    @property
    def judges(self) -> Path:
        return self.root / "protocols" / "judges.toml"

    @property
    def cache(self) -> Path:
        return self.scratch() / "verdicts.sqlite"

    def studies(self) -> list[str]:
        return [name for name in _toml_names(self.root / "protocols") if name != self.judges.stem]

    def suites(self) -> list[str]:
        return _toml_names(self.root / "protocols" / "suites")

    def protocol(self, study: str) -> Path:
        return self._toml("study", study, "protocols", self.studies())

    def suite(self, suite: str) -> Path:
        return self._toml("suite", suite, "protocols/suites", self.suites())

    def labels(self, study: str) -> Path:
        return self.root / "labels" / checked_name("a study", study)

    def scratch(self) -> Path:
        """`.evalkit/`, which git ignores and anyone may delete."""
        folder = self.root / ".evalkit"
        if not (folder / ".gitignore").exists():
            folder.mkdir(exist_ok=True)
            (folder / ".gitignore").write_text("*\n", encoding="utf-8")
        return folder

    def lock(self, *names: str) -> AbstractContextManager[object]:
        """A lock among processes, which the system frees if its holder dies."""
        from filelock import FileLock

        return FileLock(self.scratch() / f"{'.'.join(names)}.lock")

    def _toml(self, what: str, name: str, folder: str, known: list[str]) -> Path:
        # Looking the name up, not the file, keeps its letter case exact on every file system.
        if checked_name(f"a {what}", name) not in known:
            raise BadInputError(
                f'There is no {what} "{name}": {folder}/{name}.toml does not hold one. '
                f"Write it, or choose from: {some(known, 20)}."
            )
        return self.root / folder / f"{name}.toml"


def _toml_names(folder: Path) -> list[str]:
    return sorted(path.stem for path in folder.glob("*.toml") if _NAME.fullmatch(path.stem))
