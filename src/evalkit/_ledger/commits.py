"""A workspace as a git commit had it."""

import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from evalkit._ledger import folder as layout
from evalkit._values.errors import BadInputError
from evalkit._workspace import Workspace


@contextmanager
def workspace_at(workspace: Workspace, ref: str) -> Iterator[Workspace]:
    """A throw-away copy of the commit's protocols, records and Python files, without labels or reports."""

    def wanted(name: str) -> bool:
        if name.startswith("reports/"):
            return name.rpartition("/")[2] not in layout.RENDERED
        return name.startswith("protocols/") or name.endswith(".py")

    with tempfile.TemporaryDirectory(prefix="evalkit-") as folder:
        root = Path(folder).resolve()
        (root / "protocols").mkdir()
        for name, data in files_at(workspace.root, ref, wanted).items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_bytes(data)
        yield Workspace(root)


def files_at(root: Path, ref: str, wanted: Callable[[str], bool]) -> dict[str, bytes]:
    """The commit's files under `root`, by relative path. `git archive` would obey `export-ignore`."""
    listing = _git(root, ref, "ls-tree", "-r", "-z", commit_of(root, ref)).decode(errors="surrogateescape")
    entries = (entry.replace("\t", " ", 1).split(" ", 3) for entry in listing.split("\0") if entry)
    blobs = {
        name: blob
        for _, kind, blob, name in entries
        if kind == "blob" and wanted(name) and ".." not in Path(name).parts
    }
    data = _git(root, ref, "cat-file", "--batch", stdin="".join(f"{blob}\n" for blob in blobs.values()))
    files, start = {}, 0
    for name in blobs:
        header = data.index(b"\n", start)
        end = header + 1 + int(data[start:header].split()[2])
        files[name], start = data[header + 1 : end], end + 1
    return files


def commit_of(root: Path, ref: str) -> str:
    return _git(root, ref, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}").decode().strip()


def _git(root: Path, ref: str, *arguments: str, stdin: str = "") -> bytes:
    try:
        done = subprocess.run(["git", *arguments], cwd=root, input=stdin.encode(), capture_output=True)
    except FileNotFoundError:
        raise BadInputError(
            "Comparing with a commit needs git, which is not on the PATH. Install git."
        ) from None
    if b"not a git repository" in done.stderr:
        raise BadInputError(
            f'Comparing with "{ref}" needs a commit, and this workspace is not in a git repository. Run the '
            "command in your clone, or leave out the flag that names the commit."
        )
    if done.returncode:
        raise BadInputError(
            f'Comparing with "{ref}" needs a commit of that name in the workspace\'s git repository, but git '
            f'says "{done.stderr.decode(errors="replace").strip()}". Check the name. In a shallow clone, as '
            "CI often makes, fetch the commit first."
        )
    return done.stdout
