"""Finding records and lines that are not as they were written."""

import subprocess
from collections.abc import Iterator
from pathlib import Path

from evalkit._digest import canonical
from evalkit._errors import BadInputError, DamagedEvidenceError
from evalkit._ledger import folder as layout
from evalkit._ledger import lines


def record_folders(root: Path) -> list[Path]:
    return sorted(path for path in root.glob("reports/*") if path.name not in layout.LITTER)


def record_problems(root: Path) -> Iterator[str]:
    folders = record_folders(root)
    names = {folder.name for folder in folders}
    for folder in folders:
        if not (folder.is_dir() and layout.ID.fullmatch(folder.name)):
            yield f"reports/{folder.name} was added, and is not a record. Move it out of reports/."
            continue
        try:
            parents = layout.open_folder(folder)["parents"]
        except DamagedEvidenceError as error:
            yield str(error)
            continue
        for parent in sorted(set(parents) - names):
            yield str(layout.damaged(parent, f"this record is missing, and {folder.name} relied on it"))


def changes_since(root: Path, ref: str) -> Iterator[str]:
    """Records and stored lines that a git commit had, and that are now changed or gone."""
    commit = _git(root, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}").decode().strip()
    listing = _git(root, "ls-tree", "-r", "-z", commit, "--", "reports", "labels").decode()
    entries = [entry.split(None, 3) for entry in listing.split("\0") if entry]
    blobs = {path: blob for _, kind, blob, path in entries if kind == "blob"}
    records = {path.split("/")[1] for path in blobs if path.startswith("reports/")}
    for path in root.glob("reports/*/*"):
        name = path.relative_to(root).as_posix()
        if path.parent.name in records and name not in blobs and path.name not in layout.LITTER:
            yield f"{name} was added to a record that {ref} already had."
    stored: dict[str, set[str]] = {}
    for (name, _), then in zip(blobs.items(), _contents(root, list(blobs.values())), strict=True):
        area, owner, *_ = name.split("/")
        if layout.LITTER.intersection(name.split("/")):
            continue
        if area == "labels" and name.endswith(".jsonl"):
            if owner not in stored:
                files = (root / area / owner).rglob("*.jsonl")
                kept = (file for file in files if layout.LITTER.isdisjoint(file.parts))
                stored[owner] = {line for file in kept for line in _line_set(file.read_bytes())}
            if lost := _line_set(then) - stored[owner]:
                yield f"{name}: {len(lost)} of the lines that {ref} had were changed or removed."
        elif area == "reports" and not (root / name).is_file():
            yield f"{name} was removed since {ref}."
        elif area == "reports" and layout.file_hash((root / name).read_bytes()) != layout.file_hash(then):
            yield f"{name} was changed since {ref}."


def _line_set(data: bytes) -> set[str]:
    return {canonical(line) for line in map(lines.parse, data.split(b"\n")) if line is not None}


def _contents(root: Path, blobs: list[str]) -> Iterator[bytes]:
    data, start = _git(root, "cat-file", "--batch", stdin="".join(f"{blob}\n" for blob in blobs)), 0
    for _ in blobs:
        header = data.index(b"\n", start)
        end = header + 1 + int(data[start:header].split()[2])
        yield data[header + 1 : end]
        start = end + 1


def _git(root: Path, *arguments: str, stdin: str = "") -> bytes:
    try:
        done = subprocess.run(["git", *arguments], cwd=root, input=stdin.encode(), capture_output=True)
    except FileNotFoundError:
        raise BadInputError("--since needs git, which is not on the PATH.") from None
    if done.returncode:
        raise BadInputError(
            f"--since needs a commit of this workspace's repository, and git says: "
            f"{done.stderr.decode(errors='replace').strip()}. In a shallow clone, fetch the commit first."
        )
    return done.stdout
