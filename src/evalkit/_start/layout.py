"""Laying out a new workspace, without overwriting anything."""

from collections.abc import Mapping
from hashlib import sha256
from pathlib import Path

from evalkit._rendering.result import Result
from evalkit._values.errors import BadInputError
from evalkit._workspace import BUNDLE, Workspace
from evalkit._workspace.files import drafted, move

TEMPLATES = Path(__file__).with_name("templates")
# While a workspace is laid out, this file lists a hash of each file to come.
_UNFINISHED = ".evalkit/unfinished"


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
    new = {name: files[name] for name in sorted(files.keys() - kept)}
    folder.mkdir(parents=True, exist_ok=True)
    for name, data in {_UNFINISHED: "\n".join(map(_hash, new, new.values())).encode(), **new}.items():
        with drafted(data, Workspace(folder).scratch()) as draft:
            move(draft, folder / name)
    (folder / "protocols").mkdir(exist_ok=True)
    (folder / _UNFINISHED).unlink(missing_ok=True)
    return Started(workspace=str(folder), created=tuple(new), kept=tuple(sorted(kept)))


def left_unfinished(folder: Path) -> list[Path]:
    """The folders that a killed `lay_out` left, if nobody has added or changed a file in them since."""
    if not (folder / _UNFINISHED).is_file():
        return []
    ours = {*(folder / _UNFINISHED).read_text(encoding="utf-8").split()}
    left = (folder / name for name in ("labels", "notebooks", "protocols", "reports", "verdicts"))
    return [
        one
        for one in left
        if one.is_dir()
        and all(_hash(*file) in ours for file in files_under(folder, f"{one.name}/**/*").items())
    ]


def _hash(name: str, data: bytes) -> str:
    return sha256(name.encode() + data).hexdigest()
