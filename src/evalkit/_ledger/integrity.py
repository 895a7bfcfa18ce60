"""Finding records and lines that are not as they were written."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path

from evalkit._ledger import folder as layout
from evalkit._ledger import rendering
from evalkit._ledger.commits import files_at
from evalkit._values.digest import canonical
from evalkit._values.errors import DamagedEvidenceError
from evalkit._workspace import lines


def record_folders(root: Path) -> list[Path]:
    return [root / "reports" / name for name in sorted(layout.names_in(root / "reports"))]


def record_problems(root: Path) -> Iterator[str]:
    """Damage to records, their reports aside."""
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


def report_problems(root: Path, ref: str | None) -> Iterator[str]:
    """Reports that differ from their seals, or whose seals differ from those at a git commit."""
    for folder in record_folders(root):
        for cause in rendering.damage(folder.name, rendering.files_in(folder)):
            yield (
                f"reports/{folder.name}: {cause}. Only the readable report is affected, not the recorded "
                f"result. Restore it from git, or make it again with `evalkit show {folder.name} --render`."
            )
    for record, files in ({} if ref is None else _records_at(root, ref)).items():
        then = {name: data for name, data in files.items() if name in layout.RENDERED}
        seals = (
            found.get(layout.RENDERING, b"")
            for found in (then, rendering.files_in(root / "reports" / record))
        )
        # A report that the commit already had in a damaged state may be made again.
        if len({*map(layout.file_hash, seals)}) > 1 and not any(rendering.damage(record, then)):
            yield f"reports/{record}: its report is not the one that {ref} had. Restore it from git."


def changes_since(root: Path, ref: str) -> Iterator[str]:
    """Records and stored lines that a git commit had, and that are now changed or gone. Reports aside."""
    restore = f"Restore the file as {ref} had it."
    for record, files in _records_at(root, ref).items():
        now = layout.evidence_in(root / "reports" / record)
        for name in sorted((files.keys() - layout.RENDERED) | now.keys()):
            if name not in now:
                yield f"reports/{record}/{name} was removed since {ref}. {restore}"
            elif name not in files:
                yield f"reports/{record}/{name} was added to a record that {ref} already had. Remove it."
            elif not _alike(name, files[name], now[name]):
                yield f"reports/{record}/{name} was changed since {ref}. {restore}"
    stored: dict[str, set[str]] = {}
    for name, data in files_at(root, ref, _holds_lines).items():
        study = name.split("/")[1]
        if study not in stored:
            paths = (root / "labels" / study).rglob("*.jsonl")
            kept = (path for path in paths if _holds_lines(path.relative_to(root).as_posix()))
            stored[study] = {line for path in kept for line in _lines(path.read_bytes())}
        then = _lines(data)
        lost = then.keys() - stored[study]
        if name == f"labels/{study}/pack.jsonl":
            # Where a merge left two lines for one id, one of them has to go.
            remaining = {then[line] for line in then.keys() - lost}
            lost = {line for line in lost if then[line] not in remaining}
        if lost:
            yield (
                f"{name}: {len(lost)} of the lines that {ref} had were changed or removed. Lines may only be "
                "added: put the old ones back from git, and correct a label with `evalkit import --revise`."
            )


def _records_at(root: Path, ref: str) -> dict[str, dict[str, bytes]]:
    records: dict[str, dict[str, bytes]] = defaultdict(dict)
    for path, data in files_at(root, ref, lambda name: name.startswith("reports/")).items():
        _, *parts = path.split("/")
        if len(parts) == 2 and layout.LITTER.isdisjoint(parts):
            records[parts[0]][parts[1]] = data
    return records


def _alike(name: str, *versions: bytes) -> bool:
    then, now = ({*map(layout.file_hash, layout.forms(name, data))} for data in versions)
    return not then.isdisjoint(now)


def _holds_lines(name: str) -> bool:
    return (
        name.startswith("labels/") and name.endswith(".jsonl") and layout.LITTER.isdisjoint(name.split("/"))
    )


def _lines(data: bytes) -> Mapping[str, str]:
    """Each line in one spelling, with the id of its item."""
    parsed = (line for line in map(lines.parse, data.split(b"\n")) if line is not None)
    return {canonical(line): str(line.get("task_id")) for line in parsed}
