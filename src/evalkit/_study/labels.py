"""Labels and resolutions, as stored in `labels/<study>/`. Each line is named by its own hash."""

from bisect import insort
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from datetime import datetime
from enum import StrEnum
from pathlib import Path
from typing import Any

from pydantic import ConfigDict, ValidationError

from evalkit._scales import Point
from evalkit._study.items import PACK
from evalkit._values.digest import digest
from evalkit._values.errors import DamagedEvidenceError
from evalkit._values.frozen import Frozen, in_bulk
from evalkit._workspace import lines

FORMAT = 1
# Holds the lines of an import while they are copied to their annotators' files.
_JOURNAL = ".importing.jsonl"


class Origin(StrEnum):
    NOTEBOOK = "notebook"
    SPOT_CHECK = "spot_check"
    IMPORT = "import"
    MODEL = "model"


class Label(Frozen):
    """A label; or, if it names the labels that it `saw`, a resolution.

    Only a resolution that excludes its item has a null `label`; a pass is 1 and a fail 0. `item` is
    the fingerprint of the item as it was labelled.
    """

    model_config = ConfigDict(extra="forbid")

    task_id: str
    label: Point | None
    annotator: str
    rationale: str
    id: str
    at: datetime
    registration: str
    item: str
    origin: Origin
    supersedes: str | None = None
    saw: tuple[str, ...] | None = None
    criterion: str | None = None
    format: int = FORMAT

    @classmethod
    def named(cls, **fields: Any) -> "Label":
        """A new line, with its id."""
        label = cls(id="", **fields)
        return label.model_copy(update={"id": _id_of(label.line())})

    @property
    def is_resolution(self) -> bool:
        return self.saw is not None

    @property
    def file(self) -> str:
        """Its place in the study's folder."""
        return f"{'resolutions/' * self.is_resolution}{self.annotator}.jsonl"

    def line(self) -> dict[str, Any]:
        absent = {name for name in ("supersedes", "saw", "criterion") if getattr(self, name) is None}
        return self.model_dump(mode="json", exclude=absent)


def _id_of(line: dict[str, Any]) -> str:
    return digest({key: value for key, value in line.items() if key != "id"})


class Labels:
    """A study's labels and resolutions by id, and the places of lines that no longer match theirs.

    Every line is kept, but an item's history lacks those of the `withdrawn`, those that do not `fit` today's
    scale, and those of `rivals`: items, by id and fingerprint, that lost their id to another in a merge.
    """

    def __init__(self, rivals: Collection[tuple[str, str]] = ()) -> None:
        self.by_id: dict[str, Label] = {}
        self.edited: list[str] = []
        self.withdrawn: Collection[str] = ()
        self.fit: Callable[[Label], bool] | None = None
        self._rivals = rivals
        self._histories: dict[tuple[str, str | None], list[Label]] = {}

    def add(self, label: Label) -> bool:
        """Whether the line is new."""
        if label.id in self.by_id:
            return False
        self.by_id[label.id] = label
        if label.annotator not in self.withdrawn and (label.task_id, label.item) not in self._rivals:
            history = self._histories.setdefault((label.task_id, label.criterion), [])
            insort(history, label, key=lambda line: (line.at, line.id))
        return True

    def ids_by_file(self, wanted: Callable[[Label], bool]) -> dict[str, list[str]]:
        files = defaultdict(list)
        for key, label in sorted(self.by_id.items()):
            if wanted(label):
                files[label.file].append(key)
        return files

    def history(self, task_id: str, criterion: str | None = None) -> list[Label]:
        """Every line about an item on a criterion as it is today, oldest first."""
        found = self.on_any_scale(task_id, criterion)
        return [*filter(self.fit, found)] if self.fit else found

    def on_any_scale(self, task_id: str, criterion: str | None) -> list[Label]:
        return self._histories.get((task_id, criterion), [])

    def live(self, task_id: str, criterion: str | None = None, *, resolutions: bool = False) -> list[Label]:
        """An item's labels, or resolutions, that no revision supersedes."""
        return live(self.history(task_id, criterion), resolutions=resolutions)


def live(history: Sequence[Label], *, resolutions: bool = False) -> list[Label]:
    superseded = {label.supersedes for label in history}
    return [label for label in history if label.id not in superseded and label.is_resolution == resolutions]


def label_files(folder: Path) -> list[Path]:
    """The journal comes first: a line that leaves it meanwhile is then met in its own file."""
    files = [*folder.glob("[!.]*.jsonl"), *folder.glob("resolutions/[!.]*.jsonl")]
    return [folder / _JOURNAL, *sorted(path for path in files if path != folder / PACK)]


def parse_labels(data: bytes, name: str) -> Iterator[Label | str]:
    """Each label in a file's bytes; for a line that was edited, its place."""
    for number, line in lines.decode(data, name):
        place = f"{name}, line {number}"
        if isinstance(version := line.get("format"), int) and version > FORMAT:
            raise _newer(place)
        if "id" not in line or "registration" not in line:
            raise DamagedEvidenceError(
                f"{place}: evalkit did not write this line. Move it out of labels/, and bring it in "
                "with `evalkit import`."
            )
        try:
            yield Label.model_validate(line) if line["id"] == _id_of(line) else place
        except ValidationError:
            raise _newer(place) from None
        except ValueError:
            yield place


def _newer(place: str) -> DamagedEvidenceError:
    return DamagedEvidenceError(f"{place}: a newer version wrote this line. Upgrade evalkit.")


@in_bulk()
def read_labels(folder: Path, labels: Labels) -> Labels:
    for path in label_files(folder):
        for label in parse_labels(lines.contents(path), path.relative_to(folder.parents[1]).as_posix()):
            if isinstance(label, str):
                labels.edited.append(label)
            else:
                labels.add(label)
    return labels


def append_labels(folder: Path, labels: Sequence[Label]) -> None:
    """Store one annotator's answer, synced, at a cost that does not grow with the study."""
    for path, data in _by_file(folder, labels).items():
        lines.append(path, data)


def import_lines(folder: Path, labels: Sequence[Label], scratch: Path) -> None:
    """Store any annotators' labels, all or none, after finishing an import that was cut short."""
    journal = folder / _JOURNAL
    if journal.exists():
        unfinished = [x for x in parse_labels(journal.read_bytes(), _JOURNAL) if isinstance(x, Label)]
        stored = {
            line["id"]
            for path in _by_file(folder, unfinished)
            for _, line in lines.decode(lines.contents(path), path.name)
        }
        lines.extend(_by_file(folder, (x for x in unfinished if x.id not in stored)), scratch=scratch)
        journal.unlink()
    if labels:
        lines.extend(_by_file(folder, labels), scratch=scratch, journal=journal)


def _by_file(folder: Path, labels: Iterable[Label]) -> dict[Path, bytes]:
    groups = defaultdict(list)
    for label in labels:
        groups[label.file].append(label.line())
    return {folder / file: lines.encode(group) for file, group in groups.items()}
