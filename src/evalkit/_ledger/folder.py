"""One record's folder: how it is named, and how to tell that it is whole."""

import hashlib
import json
import re
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from evalkit._errors import DamagedEvidenceError

FORMAT = 1
RECORD = "record.json"
RENDERING = "rendering.json"
REPORT = "report.html"
NOTEBOOK = "report.ipynb"
RENDERED = frozenset({RENDERING, REPORT, NOTEBOOK})
# What file managers and JupyterLab leave in any folder that they open.
LITTER = frozenset({".DS_Store", "Thumbs.db", "desktop.ini", ".ipynb_checkpoints", ".gitkeep"})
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
    return datetime.strptime(record.partition("-")[0], _TIME).replace(tzinfo=UTC)


def kind_of(record: str) -> str:
    return record.split("-", 2)[1]


def slug_of(record: str) -> str:
    return record.split("-", 2)[2].rpartition("-")[0]


def seal(record: str, hashes: Mapping[str, str]) -> bytes:
    return as_file({"format": FORMAT, "record": record, "files": dict(hashes)})


def damaged(record: str, cause: str) -> DamagedEvidenceError:
    return DamagedEvidenceError(f"reports/{record}: {cause}. Restore it from git; records never change.")


def open_folder(folder: Path) -> dict[str, Any]:
    """The fields of `record.json`, once every file in the folder is known to be as it was written."""
    name = folder.name
    present = {path.name: path for path in folder.iterdir() if path.name not in LITTER}
    if RECORD not in present:
        raise damaged(name, f"{RECORD} is missing")
    data = present.pop(RECORD).read_bytes()
    try:
        fields: dict[str, Any] = json.loads(data)
        version, expected_id, hashes = int(fields["format"]), None, dict(fields.get("files", {}))
        if version <= FORMAT:
            expected_id = record_id(fields, data)
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise damaged(name, f"{RECORD} was edited") from None
    if version > FORMAT:
        raise DamagedEvidenceError(
            f"reports/{name} has format {version}, and this evalkit reads up to {FORMAT}: "
            "a newer version wrote it. Upgrade evalkit."
        )
    if expected_id != name:
        raise damaged(name, f"{RECORD} was edited, or the folder was renamed")
    if RENDERING in present:
        hashes = _sealed(name, present.pop(RENDERING).read_bytes()) | hashes
    for file in sorted(hashes.keys() | present.keys()):
        if file not in present:
            raise damaged(name, f"{file} is missing")
        if file not in hashes:
            raise damaged(name, f"{file} was added")
        if not present[file].is_file() or file_hash(present[file].read_bytes()) != hashes[file]:
            raise damaged(name, f"{file} was edited")
    return fields


def _sealed(record: str, data: bytes) -> dict[str, str]:
    try:
        hashes = dict(json.loads(data)["files"])
        if file_hash(seal(record, hashes)) == file_hash(data):
            return hashes
    except (ValueError, KeyError, TypeError, RecursionError):
        pass
    raise damaged(record, f"{RENDERING} was edited")
