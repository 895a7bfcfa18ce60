"""The records of a workspace. There is no index: everything is derived from the folders."""

import json
import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, TypeVar

from pydantic import Field

from evalkit._errors import UnknownRecordError
from evalkit._ledger import folder as layout
from evalkit._ledger.files import make_folder, move, sync_folder, write_synced
from evalkit._ledger.order import Links, Order
from evalkit._result import Result
from evalkit._workspace import Workspace

# Given a record's id, returns the files that show it: the executed notebook and the HTML.
Render = Callable[[str], Mapping[str, bytes]]
# Records that replace no earlier one, and so cannot fork. They pile up, and do not list what they saw.
_MEASUREMENTS = frozenset({"run", "gate", "comparison", "monitor"})
_TICK = timedelta(microseconds=1)


class Recorded(Result):
    """A result that is kept as a record. `parents` are the records that it relied on."""

    # Fields that are worked out on reading, or that belong to one call and not to the record.
    _not_stored: ClassVar[frozenset[str]] = frozenset()

    id: str = ""
    kind: str
    at: datetime = Field(default_factory=lambda: datetime.now(UTC))
    parents: tuple[str, ...] = ()
    report: str | None = None

    @property
    def _scope(self) -> str:
        """The study or suite that the record belongs to."""
        raise NotImplementedError


R = TypeVar("R", bound=Recorded)


def kind_of(model: type[Recorded]) -> str:
    return str(model.model_fields["kind"].default)


class Ledger:
    """`reports/` as it was when first listed, with the records added through this object."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.folder = workspace.root / "reports"
        self._links: dict[str, Links] = {}
        self._order = Order(self._links_of)

    @cached_property
    def _ids(self) -> set[str]:
        names = set(os.listdir(self.folder)) if self.folder.is_dir() else set()  # noqa: PTH208
        for name in [name for name in names if not layout.ID.fullmatch(name)]:
            if (self.folder / name / layout.RECORD).exists():
                raise layout.damaged(name, "this record's folder was renamed")
            names.remove(name)
        return names

    def ids(self, model: type[Recorded], scope: str | None = None) -> list[str]:
        """Oldest first. Names can share a slug, so this may hold a few records of other scopes."""
        part = f"Z-{kind_of(model)}-" + ("" if scope is None else f"{layout.slug(scope)}-")
        return sorted(name for name in self._ids if part in name)

    def newest_first(self, model: type[R], scope: str | None = None) -> Iterator[R]:
        for record in reversed(self.ids(model, scope)):
            result = self.read(model, record)
            if scope in (None, result._scope):
                yield result

    def all(self, model: type[R], scope: str | None = None) -> list[R]:
        """Oldest first."""
        return list(self.newest_first(model, scope))[::-1]

    def latest(self, model: type[R], scope: str) -> R | None:
        return next(self.newest_first(model, scope), None)

    def saw(self, later: str, earlier: str) -> bool:
        """Whether one record is known to have been made with another in sight. Both are ids."""
        return self._order.saw(later, earlier)

    def heads(self, records: Iterable[R]) -> list[R]:
        """Those that none of the others had seen, oldest first. More than one is a fork."""
        by_id = {record.id: record for record in records}
        return [by_id[record] for record in self._order.heads(by_id)]

    def _links_of(self, record: str) -> Links:
        if record not in self._links:
            try:
                data = (self.folder / record / layout.RECORD).read_bytes()
            except OSError:
                data = b""
            whole = record.endswith(layout.file_hash(data)[:16])
            self._links[record] = Links.of(json.loads(data)) if whole else Links()
        return self._links[record]

    def find(self, typed: str) -> tuple[str, str]:
        """The id and kind of the record that a person named: by id, or by the start of its hash."""
        typed = typed.strip().rstrip("/").removeprefix("reports/")
        found = [typed] if typed in self._ids else []
        if not found and len(typed) >= 6:
            found = [name for name in self._ids if name.rpartition("-")[2].startswith(typed)]
        if len(found) != 1:
            raise UnknownRecordError(
                f'{"Several records match" if found else "There is no record"} "{typed[:120]}". Give '
                "the name of a folder in reports/, or six or more characters of the hash that ends it."
            )
        return found[0], layout.kind_of(found[0])

    def read(self, model: type[R], record: str) -> R:
        """A record, which must be whole and have its parents."""
        folder = self._place(record)
        fields = layout.open_folder(folder)
        for parent in fields["parents"]:
            if parent not in self._ids:
                raise layout.damaged(parent, f"this record is missing, and {record} relied on it")
        self._links[record] = Links.of(fields)
        at = fields.get("clock", fields["at"])
        return model.model_validate(fields | {"id": record, "at": at, "report": _report(folder)})

    def data(self, record: str, name: str) -> bytes:
        """A data file of a record that `read` has checked."""
        return (self._place(record) / name).read_bytes()

    def add(self, result: R, files: Mapping[str, bytes] | None = None, render: Render | None = None) -> R:
        """Freeze a result. The folder is built aside and appears whole, by one rename."""
        files = files or {}
        fields = {
            "format": layout.FORMAT,
            "scope": result._scope,
            **result.model_dump(mode="json", exclude={"id", "report", *result._not_stored}),
            "files": {name: layout.file_hash(data) for name, data in files.items()},
        }
        if result.kind not in _MEASUREMENTS:
            # Its own study or suite's heads too, so that its place there rests on no other's records.
            groups = (self.ids(type(result), scope) for scope in (None, result._scope))
            fields["saw"] = sorted({head for group in groups for head in self._order.heads(group)})
        record, data = self._claim(fields, result.at)
        staged = self._staged(record)
        try:
            _write_all(staged, {**files, layout.RECORD: data})
            try:
                if render:
                    rendered = render(record)
                    hashes = {name: layout.file_hash(data) for name, data in rendered.items()}
                    _write_all(staged, {**rendered, layout.RENDERING: layout.seal(record, hashes)})
            finally:
                # The verdict has been reached, so it is kept even if its notebook fails.
                move(staged, self.folder / record)
        finally:
            shutil.rmtree(staged, ignore_errors=True)
        self._ids.add(record)
        return result.model_copy(update={"id": record, "report": _report(self.folder / record)})

    def _claim(self, fields: dict[str, Any], clock: datetime) -> tuple[str, bytes]:
        """An id that sorts after all in sight and is nobody else's, and its `record.json`."""
        at = max(clock, layout.time_of(max(self._ids)) + _TICK) if self._ids else clock
        while True:
            dated = fields | (
                {} if at == clock else {"at": f"{at:%Y-%m-%dT%H:%M:%S.%fZ}", "clock": fields["at"]}
            )
            data = layout.as_file(dated)
            record = layout.record_id(dated, data)
            make_folder(self._staged(record).parent)
            with suppress(FileExistsError):
                self._staged(record).mkdir()
                if not (self.folder / record).exists():
                    return record, data
                self._staged(record).rmdir()
            at += _TICK

    def _staged(self, record: str) -> Path:
        return self.workspace.scratch() / "staged" / record

    def _place(self, record: str) -> Path:
        # The notebook that renders a record reads it before it is moved into place.
        if record not in self._ids and layout.ID.fullmatch(record) and self._staged(record).is_dir():
            return self._staged(record)
        return self.folder / self.find(record)[0]


def _report(folder: Path) -> str | None:
    return f"reports/{folder.name}/{layout.REPORT}" if (folder / layout.REPORT).exists() else None


def _write_all(folder: Path, files: Mapping[str, bytes]) -> None:
    try:
        for name, data in files.items():
            write_synced(folder / name, data)
        sync_folder(folder)
    except BaseException:
        for name in files:
            (folder / name).unlink(missing_ok=True)
        raise
