"""Finding records and lines that are not as they were written."""

from collections.abc import Iterator
from pathlib import Path

from evalkit._digest import canonical
from evalkit._errors import DamagedEvidenceError
from evalkit._ledger import folder as layout
from evalkit._ledger import lines
from evalkit._ledger.commits import files_at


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
    blobs = files_at(root, ref, lambda name: name.startswith(("reports/", "labels/")))
    records = {path.split("/")[1] for path in blobs if path.startswith("reports/")}
    for path in root.glob("reports/*/*"):
        name = path.relative_to(root).as_posix()
        if path.parent.name in records and name not in blobs and path.name not in layout.LITTER:
            yield f"{name} was added to a record that {ref} already had."
    stored: dict[str, set[str]] = {}
    for name, then in blobs.items():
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
