"""The items that a person skipped, with their notes. These are no evidence, so they lie in `.evalkit/`."""

import time

from evalkit._labelling.content import Draft
from evalkit._workspace import Workspace, lines


class Skip(Draft):
    place: str
    at: float


class Skips:
    def __init__(self, workspace: Workspace, name: str) -> None:
        self._file = workspace.scratch() / "skips" / f"{name}.jsonl"
        stored = filter(None, map(lines.parse, lines.contents(self._file).splitlines()))
        self.by_place = {line["place"]: Skip(**line) for line in stored}

    def add(self, place: str, draft: Draft) -> Skip:
        skip = Skip(place=place, at=time.time(), **dict(draft))
        lines.append(self._file, lines.encode([dict(skip)]))
        self.by_place[place] = skip
        return skip
