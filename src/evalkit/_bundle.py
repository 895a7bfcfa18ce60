"""The notebooks and the worked example that come with evalkit."""

from pathlib import Path

from evalkit._workspace import Workspace

_PACKAGE = Path(__file__).parent
# A wheel carries copies. In a checkout, each file exists once, at the top of the repository.
BUNDLE = _PACKAGE / "_bundled" if (_PACKAGE / "_bundled").is_dir() else _PACKAGE.parents[1]


def notebook_path(workspace: Workspace, name: str) -> Path:
    """The workspace's own copy of a notebook, or else ours."""
    own = workspace.root / "notebooks" / f"{name}.ipynb"
    return own if own.is_file() else BUNDLE / "notebooks" / own.name
