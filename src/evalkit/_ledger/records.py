"""The records of a workspace. There is no index: everything is derived from the folders."""

import json
import shutil
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any, ClassVar, TypeVar

from pydantic import Field, PrivateAttr

from evalkit._ledger import folder as layout
from evalkit._ledger.order import Links, Order
from evalkit._ledger.rendering import Render, rendered
from evalkit._ledger.upgrades import newer, understood
from evalkit._rendering.result import Result
from evalkit._values.errors import UnknownRecordError
from evalkit._workspace import Workspace, lines
from evalkit._workspace.files import STAGED, drafted, drafting, make_folder, move, sync_folder, write_synced

_LEDGER_KEYS = frozenset({"format", "scope", "files", "saw", "clock"})
_TICK = timedelta(microseconds=1)


class Recorded(Result):
    """A result that is kept as a record. `parents` are the records that it relied on."""

    # Fields that are worked out on reading, or that belong to one call and not to the record.
    _not_stored: ClassVar[frozenset[str]] = frozenset()
    # Where it was read from or written to.
    _workspace: Workspace | None = PrivateAttr(None)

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
T = TypeVar("T")


def kind_of(model: type[Recorded]) -> str:
    return str(model.model_fields["kind"].default)


class Ledger:
    """`reports/` as it was when first listed, with the records added through this object."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.folder = workspace.root / "reports"
        self._links: dict[str, Links] = {}
        self._read: dict[str, Recorded] = {}
        self._order = Order(self._links_of)

    @cached_property
    def _shelves(self) -> dict[tuple[str, str], list[str]]:
        """The ids, by kind and slug."""
        shelves = defaultdict(list)
        for name in layout.names_in(self.folder):
            if match := layout.ID.fullmatch(name):
                shelves[match["kind"], match["scope"]].append(name)
            elif (self.folder / name / layout.RECORD).exists():
                raise layout.damaged(name, "this record's folder was renamed")
        return shelves

    @cached_property
    def _ids(self) -> set[str]:
        return set(chain.from_iterable(self._shelves.values()))

    def __contains__(self, record: str) -> bool:
        return record in self._ids

    def ids(self, model: type[Recorded], scope: str | None = None) -> list[str]:
        """Oldest first. Names can share a slug, so this may hold a few records of other scopes."""
        slug = None if scope is None else layout.slug(scope)
        # A kind that this release does not know might revoke or replace any record beside it.
        for (kind, other), names in self._shelves.items():
            if kind not in layout.KINDS and slug in (None, other):
                raise newer(names[0], f'the kind "{kind}"')
        return self._listed(kind_of(model), slug)

    def _listed(self, kind: str, slug: str | None) -> list[str]:
        shelves = (names for key, names in self._shelves.items() if key[0] == kind and slug in (None, key[1]))
        return sorted(chain.from_iterable(shelves))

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
                "the name of a folder in reports/, or the first six or more characters of the hash after "
                "that name's last dash."
            )
        return found[0], layout.kind_of(found[0])

    def read(self, model: type[R], record: str) -> R:
        """A record, which must be whole and have its parents."""
        if isinstance(known := self._read.get(record), model):
            return known
        folder = self._place(record)
        fields = layout.open_folder(folder)
        for parent in fields["parents"]:
            if parent not in self._ids:
                raise layout.damaged(parent, f"this record is missing, and {record} relied on it")
        self._links[record] = Links.of(fields)
        own = {key: value for key, value in fields.items() if key not in _LEDGER_KEYS}
        own |= {"id": record, "at": fields.get("clock", fields["at"]), "report": _report(folder)}
        result = understood(model, record, own)
        result._workspace = self.workspace
        if result.kind not in layout.MEASUREMENTS:
            self._read[record] = result
        return result

    def data(self, record: str, name: str) -> bytes:
        """A data file of a record that `read` has checked, as it was written."""
        folder = self._place(record)
        data = (folder / name).read_bytes()
        if name.endswith(".ipynb"):
            sealed = layout.open_folder(folder)["files"][name]
            return next(form for form in layout.forms(name, data) if layout.file_hash(form) == sealed)
        return data

    def unparsed(self, model: type[Recorded], scope: str) -> Iterator[tuple[str, bytes]]:
        """Each record's id and `record.json`, checked but not parsed, for a search through very many."""
        own = f'"scope": {json.dumps(scope)},'.encode()
        for record in self.ids(model, scope):
            if own in (fields := layout.read_sealed(self.folder, record, layout.RECORD, record[-16:])):
                yield record, fields

    def sealed(self, record: str, fields: bytes, name: str, *, seen: set[bytes]) -> bytes:
        """A data file of such a record. Empty if it has none, or if a file with its hash has been `seen`."""
        sha256 = fields.rpartition(b'"files": {')[2].partition(f'"{name}": "'.encode())[2][:64]
        if not sha256 or sha256 in seen:
            return b""
        seen.add(sha256)
        return layout.read_sealed(self.folder, record, name, sha256.decode())

    def rows(self, record: str, name: str, build: Callable[[lines.Line], T]) -> list[T]:
        """The lines of such a file, as `build` makes them. It must raise on what it does not know."""
        try:
            return [*map(build, lines.decode_trusted(self.data(record, name)))]
        except (KeyError, TypeError, ValueError):
            raise newer(record, f"a key or value in {name}") from None

    def add(self, result: R, files: Mapping[str, bytes] | None = None, render: Render | None = None) -> R:
        """Freeze a result. The folder is built aside and appears whole, by one rename."""
        files = files or {}
        fields = {
            "format": layout.FORMAT,
            "scope": result._scope,
            **result.model_dump(mode="json", exclude={"id", "report", *result._not_stored}),
            "files": {name: layout.file_hash(data) for name, data in files.items()},
        }
        if result.kind not in layout.MEASUREMENTS:
            # Its own study or suite's heads too, so that its place there rests on no other's records.
            groups = (self._listed(result.kind, slug) for slug in (None, layout.slug(result._scope)))
            fields["saw"] = sorted({head for group in groups for head in self._order.heads(group)})
        with drafting(self.workspace.scratch()):
            record, data = self._claim(fields, result.at)
            staged = self._staged(record)
            try:
                _write_all(staged, {**files, layout.RECORD: data})
                try:
                    if render:
                        _write_all(staged, rendered(record, render))
                finally:
                    # The verdict has been reached, so it is kept even if its notebook fails.
                    move(staged, self.folder / record)
            finally:
                shutil.rmtree(staged, ignore_errors=True)
        self._ids.add(record)
        self._shelves[result.kind, layout.slug_of(record)].append(record)
        result = result.model_copy(update={"id": record, "report": _report(self.folder / record)})
        result._workspace = self.workspace
        return result

    def render_again(self, record: str, render: Render | None) -> None:
        """Replace a record's report; with no `render`, remove what poses as one."""
        files = rendered(record, render) if render else {}
        self._read.pop(record, None)
        for name, data in files.items():
            with drafted(data, self.workspace.scratch()) as draft:
                move(draft, self.folder / record / name)
        for name in layout.RENDERED - files.keys():
            (self.folder / record / name).unlink(missing_ok=True)

    def _claim(self, fields: dict[str, Any], clock: datetime) -> tuple[str, bytes]:
        """An id that sorts after all in sight and is nobody else's, and its `record.json`."""
        at = max(clock, layout.time_of(max(self._ids)) + _TICK) if self._ids else clock
        while True:
            moved = {"at": f"{at:%Y-%m-%dT%H:%M:%S.%fZ}", "clock": fields["at"]}
            dated = fields if at == clock else fields | moved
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
        return self.workspace.scratch() / STAGED / record

    def _place(self, record: str) -> Path:
        # The notebook that renders a record reads it before it is moved into place.
        if layout.ID.fullmatch(record) and (self.folder / record).is_dir():
            return self.folder / record
        if layout.ID.fullmatch(record) and self._staged(record).is_dir():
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
