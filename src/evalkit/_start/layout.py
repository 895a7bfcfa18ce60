"""Laying out a new workspace, without overwriting anything."""

from collections.abc import Mapping
from pathlib import Path

from evalkit._rendering.result import Result
from evalkit._values.errors import BadInputError
from evalkit._workspace import BUNDLE, Workspace
from evalkit._workspace.files import drafted, move

TEMPLATES = Path(__file__).with_name("templates")


class Started(Result):
    """A workspace that was laid out.

    Attributes
    ----------
    workspace
        Its folder, as it was given.
    created, kept
        The files that were written, and those that were there and were left as they were.

    Examples
    --------
    >>> "notebooks/tour.ipynb" in evalkit.init("mine").created
    True
    """

    workspace: str
    created: tuple[str, ...]
    kept: tuple[str, ...]


def files_under(root: Path, *patterns: str) -> dict[str, bytes]:
    paths = sorted(path for pattern in patterns for path in root.glob(pattern) if path.is_file())
    return {path.relative_to(root).as_posix(): path.read_bytes() for path in paths}


def lay_out(folder: Path, own: Mapping[str, bytes]) -> Started:
    """Write the notebooks, git's settings and `own`."""
    for place in (folder, *folder.parents):
        if place.is_file():
            raise BadInputError(
                f"{place} is a file, so no workspace can be made there. Name a folder. To start from a "
                "table, run `evalkit init DIR --table FILE`."
            )
    files = files_under(BUNDLE, "notebooks/*.ipynb") | {
        ".gitignore": b".evalkit/\n.ipynb_checkpoints/\n",
        **own,
    }
    # Union merges let people label in separate clones. An existing .gitattributes is left alone.
    rule, attributes = b"labels/**/*.jsonl merge=union", folder / ".gitattributes"
    if attributes.exists() and rule not in attributes.read_bytes():
        files["labels/.gitattributes"] = b"*.jsonl merge=union\n"
    else:
        files[".gitattributes"] = rule + b"\n"
    kept = [name for name in files if (folder / name).exists()]
    (folder / "protocols").mkdir(parents=True, exist_ok=True)
    for name in files.keys() - kept:
        with drafted(files[name], Workspace(folder).scratch()) as draft:
            move(draft, folder / name)
    return Started(
        workspace=str(folder), created=tuple(sorted(files.keys() - kept)), kept=tuple(sorted(kept))
    )
