"""A study that stays up to date while it is open, at a cost that does not grow with its size."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from evalkit._labelling.queue import Slot
from evalkit._ledger import Ledger
from evalkit._study.calibration.result import Calibration
from evalkit._study.changes import require_labelling
from evalkit._study.items import PACK, Pack
from evalkit._study.labels import Label, Labels, label_files, parse_labels
from evalkit._study.registration import Registration
from evalkit._study.study import Study
from evalkit._values.digest import digest
from evalkit._values.errors import DamagedEvidenceError, EvalkitError
from evalkit._workspace import Workspace


class _Stamp(NamedTuple):
    inode: int
    size: int
    modified: int


def _stamp(path: Path) -> _Stamp | None:
    try:
        status = path.stat()
    except FileNotFoundError:
        return None
    return _Stamp(status.st_ino, status.st_size, status.st_mtime_ns)


class _Bookmark(NamedTuple):
    """Where a file's last whole line starts, and that line: if it has moved, the file was rewritten."""

    stamp: _Stamp | None = None
    start: int = 0
    line: bytes = b""


class _RewrittenError(Exception):
    """A file changed in some other way than by growing."""


class _GrowingLabels(Labels):
    def __init__(self, study: Study) -> None:
        super().__init__(study.rivals)
        self._folder = study.folder
        self._bookmarks: dict[Path, _Bookmark] = {}

    def read_on(self, *only: Path) -> set[str]:
        """Take in the lines that were appended, and name their items."""
        touched = set()
        for path in only or dict.fromkeys([*label_files(self._folder), *self._bookmarks]):
            if not (data := self._appended(path)):
                continue
            for label in parse_labels(data, path.relative_to(self._folder.parents[1]).as_posix()):
                if isinstance(label, Label) and self.add(label):
                    touched.add(label.task_id)
        return touched

    def _appended(self, path: Path) -> bytes:
        now, mark = _stamp(path), self._bookmarks.get(path, _Bookmark())
        if now == mark.stamp:
            return b""
        if now is None or (mark.stamp and (now.inode != mark.stamp.inode or now.size <= mark.stamp.size)):
            raise _RewrittenError
        with path.open("rb") as file:
            file.seek(mark.start)
            data = file.read()
        if not data.startswith(mark.line):
            raise _RewrittenError
        end = data.rfind(b"\n") + 1
        last = data.rfind(b"\n", 0, max(end - 1, 0)) + 1
        self._bookmarks[path] = _Bookmark(now, mark.start + last, data[last:end])
        return data[len(mark.line) :]


class StudyWatch:
    """Keeps `study` as it is on disk. Of the study's derived values, gold is not kept up.

    `touched` grows by the items that get new lines. If more than that changes, `study` becomes a new object.
    """

    def __init__(self, workspace: Workspace, name: str) -> None:
        self.study = Study(workspace, name)
        self.touched: list[str] = []
        self._labels: _GrowingLabels
        self._read_under: object = None

    def catch_up(self) -> None:
        workspace, name = self.study.workspace, self.study.name
        ledger = Ledger(workspace)
        conditions = (
            _stamp(workspace.protocol(name)),
            _stamp(self.study.folder / PACK),
            ledger.ids(Registration, name),
            ledger.ids(Pack, name),
            ledger.ids(Calibration, name),
        )
        # Cleared meanwhile, so that whatever goes wrong below, the next call starts afresh.
        read_under, self._read_under = self._read_under, None
        touched = self._read_on() if conditions == read_under else None
        if touched is None:
            study = Study(workspace, name, ledger)
            study.labels = study.prepared(labels := _GrowingLabels(study))
            labels.read_on()
            require_labelling(study, blind=True)
            self.study, self._labels, self.touched = study, labels, []
            self.slots = {key: [Slot(key, x) for x in study.protocol.by_criterion] for key in study.items}
            self._places: dict[str, dict[str, Slot]] = {}
        self.touched.extend(touched or ())
        self._read_under = conditions

    def take_in(self, saved: Sequence[Label]) -> None:
        """Read only the files that have just got these lines. Whatever is wrong, `catch_up` meets again."""
        with suppress(_RewrittenError, EvalkitError, OSError):
            read_under, self._read_under = self._read_under, None
            for line in saved:
                self.touched.extend(self._labels.read_on(self.study.folder / line.file))
            self._read_under = read_under

    def place_of(self, slot: Slot, work: str) -> str:
        """What a browser knows a slot by. It outlasts a restart, and only the workspace can tell it."""
        item = self.study.items[slot.task_id]
        return digest([self.study.registrations[0].id, work, item.fingerprint, slot.criterion])

    def slot_at(self, place: str, work: str) -> Slot | None:
        if work not in self._places:
            self._places[work] = {self.place_of(x, work): x for slots in self.slots.values() for x in slots}
        return self._places[work].get(place)

    def _read_on(self) -> set[str] | None:
        try:
            return self._labels.read_on()
        except (_RewrittenError, FileNotFoundError, DamagedEvidenceError):
            # Damage is met again on reading from the top, where its line number is known.
            return None
