"""Where things lie in a workspace."""

import os
import re
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from evalkit._values.errors import BadInputError
from evalkit._values.wording import some

Location = str | os.PathLike[str]

_NAME = re.compile(r"\w([\w.@+ -]{0,62}\w)?")
_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)
_WAY_OUT = "Start a workspace with `evalkit init` or `evalkit demo`, or name yours with --workspace DIR."
_PACKAGE = Path(__file__).parents[1]
# The notebooks and the worked example. A wheel carries copies; in a checkout they lie at the top.
BUNDLE = _PACKAGE / "_bundled" if (_PACKAGE / "_bundled").is_dir() else _PACKAGE.parents[1]


def is_name(name: str) -> bool:
    """Whether a name is safe as a file name on every system, and so cannot leave the workspace."""
    return bool(_NAME.fullmatch(name)) and not _WINDOWS_DEVICE.fullmatch(name)


def checked_name(what: str, name: str) -> str:
    if not is_name(name):
        raise BadInputError(
            f'"{name[:80]}" cannot name {what}. Give a name, not a path: up to 64 letters and digits, '
            "with spaces or . _ - + @ between them."
        )
    return name


@dataclass(frozen=True)
class Workspace:
    """A folder with `protocols/`."""

    root: Path

    @classmethod
    def find(cls, folder: Location | None = None) -> Self:
        """The given folder, or the nearest workspace from the current folder upward."""
        if not folder:
            return cls.above(Path.cwd())
        if not Path(folder, "protocols").is_dir():
            raise BadInputError(f"{folder} is not a workspace: it has no protocols/ folder. {_WAY_OUT}")
        return cls(Path(folder).resolve())

    @classmethod
    def above(cls, start: Path) -> Self:
        for folder in (start.resolve(), *start.resolve().parents):
            if (folder / "protocols").is_dir():
                return cls(folder)
        raise BadInputError(
            f"This is not a workspace: there is no protocols/ folder here or in any folder above. {_WAY_OUT}"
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

    def notebook(self, name: str) -> Path:
        """The workspace's own copy of a notebook, or else ours."""
        own = self.root / "notebooks" / f"{name}.ipynb"
        return own if own.is_file() else BUNDLE / "notebooks" / own.name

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
            others = f"Choose from: {some(known, 20)}. " if known else ""
            raise BadInputError(
                f'There is no {what} "{name}". {others}To start a new {what}, copy a .toml.example file in '
                f"{folder}/ to {folder}/{name}.toml, and edit the copy."
            )
        return self.root / folder / f"{name}.toml"


def _toml_names(folder: Path) -> list[str]:
    return sorted(path.stem for path in folder.glob("*.toml") if is_name(path.stem))
