"""One record's folder: how it is named, and how to tell that it is whole."""

import hashlib
import json
import os
import re
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from evalkit._ledger import notebooks
from evalkit._ledger.upgrades import newer
from evalkit._values.errors import DamagedEvidenceError

FORMAT = 1
# Records that replace no earlier one, and so cannot fork. They pile up, and do not list what they saw.
MEASUREMENTS = frozenset({"run", "gate", "comparison", "monitor"})
KINDS = MEASUREMENTS | {"registration", "pack", "calibration", "publication", "baseline", "override"}
RECORD = "record.json"
RENDERING = "rendering.json"
REPORT = "report.html"
NOTEBOOK = "report.ipynb"
RENDERED = frozenset({RENDERING, REPORT, NOTEBOOK})
# What file managers and JupyterLab leave in any folder that they open.
LITTER = frozenset(
    {".DS_Store", "Thumbs.db", "desktop.ini", ".ipynb_checkpoints", ".gitkeep", f".~{NOTEBOOK}"}
)
_ASIDE = LITTER | RENDERED
# The time, kind and study or suite stand in the id, so that a decision opens only its own records.
ID = re.compile(r"(?P<at>\d{8}T\d{6}\.\d{6}Z)-(?P<kind>[a-z]+)-(?P<scope>[\w-]*)-(?P<hash>[0-9a-f]{16})")
_TIME = "%Y%m%dT%H%M%S.%fZ"


def file_hash(data: bytes) -> str:
    """SHA-256 with LF line ends, so that a clone with `core.autocrlf` has the same hashes."""
    return hashlib.sha256(data.replace(b"\r\n", b"\n")).hexdigest()


def as_file(value: object) -> bytes:
    return (json.dumps(value, indent=1, allow_nan=False) + "\n").encode()


def slug(scope: str) -> str:
    return re.sub(r"[^a-z0-9-]", "_", scope.lower())[:40]


def record_id(fields: Mapping[str, Any], data: bytes) -> str:
    at = datetime.fromisoformat(fields["at"])
    return f"{at:{_TIME}}-{fields['kind']}-{slug(fields['scope'])}-{file_hash(data)[:16]}"


def time_of(record: str) -> datetime:
    try:
        return datetime.strptime(record.partition("-")[0], _TIME).replace(tzinfo=UTC)
    except ValueError:
        raise damaged(record, "this record's folder was renamed") from None


def kind_of(record: str) -> str:
    return record.split("-", 2)[1]


def slug_of(record: str) -> str:
    return record.split("-", 2)[2].rpartition("-")[0]


def damaged(record: str, cause: str) -> DamagedEvidenceError:
    return DamagedEvidenceError(
        f"reports/{record}: {cause}. A record must stay as evalkit wrote it. Restore it from git: the whole "
        "folder, as it was first committed."
    )


def names_in(reports: Path) -> list[str]:
    """All that is not litter. Git leaves a record's folder behind on another branch, if it holds litter."""

    def is_husk(entry: os.DirEntry[str]) -> bool:
        if os.access(f"{entry.path}/{RECORD}", os.F_OK) or not entry.is_dir():
            return False
        left = {path.name for path in Path(entry).iterdir()}
        return bool(left) and left <= LITTER

    entries = os.scandir(reports) if reports.is_dir() else ()
    return [entry.name for entry in entries if entry.name not in LITTER and not is_husk(entry)]


def evidence_in(folder: Path) -> dict[str, bytes]:
    """A record's files, without its report."""
    paths = folder.iterdir() if folder.is_dir() else ()
    return {
        path.name: path.read_bytes() if path.is_file() else b"" for path in paths if path.name not in _ASIDE
    }


def forms(name: str, data: bytes) -> Iterator[bytes]:
    """A file as it is, and as it may have been before it was harmlessly saved."""
    yield data
    if name.endswith(".ipynb"):
        yield from notebooks.before_saving(data)


def differences(files: Mapping[str, bytes], hashes: Mapping[str, str]) -> Iterator[str]:
    for name in sorted(hashes.keys() | files.keys()):
        if name not in files:
            yield f"{name} is missing"
        elif name not in hashes:
            yield f"{name} was added"
        elif hashes[name] not in map(file_hash, forms(name, files[name])):
            yield f"{name} was edited"


def open_folder(folder: Path) -> dict[str, Any]:
    """The fields of `record.json`, once it and the data files are known to be as they were written."""
    name, files = folder.name, evidence_in(folder)
    if RECORD not in files:
        raise damaged(name, f"{RECORD} is missing")
    data = files.pop(RECORD)
    try:
        fields: dict[str, Any] = json.loads(data)
        if int(fields["format"]) > FORMAT:
            raise newer(name, f"format {fields['format']}")
        expected_id, hashes = record_id(fields, data), dict(fields["files"])
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise damaged(name, f"{RECORD} was edited") from None
    if expected_id != name:
        raise damaged(name, f"{RECORD} was edited, or the folder was renamed")
    if fields["kind"] not in KINDS:
        raise newer(name, f'the kind "{fields["kind"]}"')
    for cause in differences(files, hashes):
        raise damaged(name, cause)
    return fields


def read_sealed(reports: Path, record: str, name: str, sha256: str) -> bytes:
    """One file of a record, given the start of its hash."""
    try:
        with open(f"{reports}/{record}/{name}", "rb", buffering=0) as file:  # noqa: PTH123 (twice as quick)
            data = file.read()
    except FileNotFoundError:
        raise damaged(record, f"{name} is missing") from None
    if not file_hash(data).startswith(sha256):
        raise damaged(record, f"{name} was edited")
    return data
